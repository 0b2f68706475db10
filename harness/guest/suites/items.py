"""How tests are named, and what pytest made of its command line. The installed plugin uses this too."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

# The markers by which pytest-order, pytest-ordering, pytest-dependency, pytest-depends and the recipe in pytest's
# manual say that a test is meant to follow others.
_ORDERING_MARKERS = ("order", "run", "dependency", "depends", "incremental")


def path_of(node: Any) -> Path:
    return Path(getattr(node, "path", None) or node.fspath)  # Before pytest 7, there is only the second.


def name_of(item: pytest.Item) -> str:
    """A test's name within its file. Its node id would also depend on how pytest was called."""
    chain = item.listchain()
    files = [depth for depth, node in enumerate(chain) if isinstance(node, pytest.File)]
    return "::".join(node.name for node in chain[files[-1] + 1 if files else -1 :])


def node_id_naming(item: pytest.Item) -> str:
    """The argument of the form FILE::NAME that selects this test, or "" if none does."""
    for argument in item.config.args:
        place, separator, name = argument.partition("::")
        is_in_file = separator and place.removesuffix(".py").endswith(path_of(item).stem)
        if is_in_file and f"{name_of(item)}::".startswith((f"{name}::", f"{name}[")):
            return argument
    return ""


def declares_its_place(item: pytest.Item) -> bool:
    return any(marker.name in _ORDERING_MARKERS for marker in item.iter_markers())


def places_of(config: pytest.Config, as_text: Callable[[Path | str], str] = str) -> dict[str, Any]:
    """Which of pytest's arguments are paths, and where it found its root and its configuration."""
    paths = list(map(as_text, config.option.file_or_dir or ()))
    return {"paths": paths, "rootdir": as_text(config.rootpath), "inifile": config.inipath and as_text(config.inipath)}
