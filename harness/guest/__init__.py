"""The part of the order engine that runs inside the target's interpreter.

It uses the standard library only, runs on CPython 3.10 and later, and imports its own modules relatively, because
`boot.py` loads it by path, under the name `anyorder_guest`, into environments where anyorder is not installed.
Importing it changes nothing; `engine.start` does.

The names below are what plug-ins import from `anyorder_guest`. The modules among them are for anyorder's own.

PYTEST_DONT_REWRITE: without this mark, a pytest that runs in the guest warns that the module is already imported.
"""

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
