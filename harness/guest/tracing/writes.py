"""Which files a run opens for writing, since those outside its private folders can be found in no other way."""

from __future__ import annotations

import builtins
import io
import os
from typing import Any

from ..core.native import replace_builtin

_MAX_FILES = 200  # Each is read after every run.

_open = builtins.open
_written: dict[str, None] = {}


def _noting_open(file: Any, mode: str = "r", *rest: Any, **options: Any) -> Any:
    stream = _open(file, mode, *rest, **options)
    if mode.strip("rbt") and not isinstance(file, int) and len(_written) < _MAX_FILES:
        _written[os.path.abspath(os.fsdecode(file))] = None
    return stream


def taken() -> list[str]:
    """The files written since the last call."""
    files = list(_written)
    _written.clear()
    return files


def install() -> None:
    replace_builtin(builtins, "open", _noting_open)
    vars(io)["open"] = builtins.open
