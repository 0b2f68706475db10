"""The part of the order engine that runs inside the target's interpreter.

It uses the standard library only, runs on CPython 3.10 and later, and imports its own modules relatively, because
`boot.py` loads it by path, under the name `anyorder_guest`, into environments where anyorder is not installed.
Importing it changes nothing; `engine.start` does.

The names below are what plug-ins import from `anyorder_guest`. The modules among them are for anyorder's own.

PYTEST_DONT_REWRITE: without this mark, a pytest that runs in the guest warns that the module is already imported.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import meaning
    from .core import loading
    from .core.control import paused
    from .core.evidence import shown
    from .core.native import real_id
    from .core.sites import place_in
    from .graphs.libraries import Call, Role
    from .graphs.presentation import Arranger, lowest_first
    from .graphs.views import View, ViewedList, viewing
    from .record.literals import literal
    from .record.recorder import PassCall
    from .tracing import branches


class Declined(Exception):
    """A pass raises this for a program that it is not meant for. The run is then neither right nor wrong."""


__all__ = [
    "Arranger",
    "Call",
    "Declined",
    "PassCall",
    "Role",
    "View",
    "ViewedList",
    "branches",
    "literal",
    "loading",
    "lowest_first",
    "meaning",
    "paused",
    "place_in",
    "real_id",
    "shown",
    "viewing",
]

# Loaded on demand, since every Python that a target starts imports this package, and needs none of these.
_MODULES = {"branches": "tracing.branches", "loading": "core.loading", "meaning": "meaning"}
_HOMES = {
    "Arranger": "graphs.presentation",
    "Call": "graphs.libraries",
    "PassCall": "record.recorder",
    "Role": "graphs.libraries",
    "View": "graphs.views",
    "ViewedList": "graphs.views",
    "literal": "record.literals",
    "lowest_first": "graphs.presentation",
    "paused": "core.control",
    "place_in": "core.sites",
    "real_id": "core.native",
    "shown": "core.evidence",
    "viewing": "graphs.views",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f".{_MODULES[name]}", __name__)
    if name in _HOMES:
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
