"""Loads what `--target MODULE:ATTR` names."""

from __future__ import annotations

import importlib
import os
from collections.abc import Sequence
from typing import Any

from anyorder.harness.errors import OptionError, unloadable
from anyorder.harness.guest.core.loading import missing_module, resolve
from anyorder.passes import Pass


def load_passes(name: str, folders: Sequence[str]) -> list[type[Pass[Any]]]:
    if name == "builtin":
        return []
    importlib.invalidate_caches()
    try:
        named = resolve(name, [*folders, os.getcwd()])
    except Exception as error:  # Importing runs the user's code, which may raise anything.
        raise unloadable(name, f"{type(error).__name__}: {error}", missing_module(error)) from None
    listed = list(named) if isinstance(named, list | tuple) else [named]
    if not listed or not all(isinstance(each, type) and issubclass(each, Pass) for each in listed):
        raise OptionError("target", f"{name}: expected a subclass of Pass, a list of them, or a class with `passes()`")
    for each in listed:
        if each.__abstractmethods__:
            raise OptionError(
                "target", f"{name}: {each.__name__} lacks {' and '.join(sorted(each.__abstractmethods__))}"
            )
    return listed
