"""Loads what `--target MODULE:ATTR` names."""

from __future__ import annotations

import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from anyorder.harness.errors import UsageError, unloadable
from anyorder.passes import Pass


def load_attribute(name: str, folders: Sequence[str]) -> Any:
    """MODULE is a dotted name, or a `.py` file's path. It is looked for in `folders`, then in the current one."""
    module, _, attribute = name.replace("::", ":").rpartition(":")
    roots = [*folders, os.getcwd()]
    if module.endswith(".py"):
        file = next((Path(root, module) for root in roots if Path(root, module).is_file()), None)
        if file is None:
            raise UsageError(f"--target {name}: no such file")
        module, roots = file.stem, [str(file.parent)]
    sys.path[:0] = [root for root in roots if root not in sys.path]
    importlib.invalidate_caches()
    try:
        return pkgutil.resolve_name(f"{module}:{attribute}")
    except Exception as error:  # Importing runs the user's code, which may raise anything.
        raise unloadable(name, f"{type(error).__name__}: {error}") from None


def load_passes(name: str, folders: Sequence[str]) -> list[type[Pass[Any]]]:
    if name == "builtin":
        return []
    named = load_attribute(name, folders)
    listed = list(named) if isinstance(named, list | tuple) else [named]
    if not listed or not all(isinstance(each, type) and issubclass(each, Pass) for each in listed):
        raise UsageError(f"--target {name}: expected a subclass of Pass, a list of them, a Dialect or a FuzzTarget")
    for each in listed:
        if each.__abstractmethods__:
            raise UsageError(f"--target {name}: {each.__name__} lacks {' and '.join(sorted(each.__abstractmethods__))}")
    return listed
