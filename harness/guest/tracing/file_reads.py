"""The files of a project that its code reads without having written them, since any of them may be a cache.

An audit hook would see more, but it is also called for each frame that the engine looks at.
"""

from __future__ import annotations

import builtins
import io
import json
import os
import pathlib
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from ..core import hooks, sites
from ..core.native import replace_builtin

_open = io.open
_FIXTURE_CACHE = "/.pytest_cache/v/"
_WRITES_ONLY = os.O_WRONLY | os.O_TRUNC | os.O_EXCL


OnOpen = Callable[[str, bool, bool], None]
"""Is given the absolute path of a file that has been opened, whether it can be read, and whether it can be written."""


def _access_by_mode(mode: str = "r", *_: object, **__: object) -> tuple[bool, bool]:
    return "r" in mode or ("a" in mode and "+" in mode), bool(mode.strip("rbt"))


def _access_by_flags(flags: int = 0, *_: object, **__: object) -> tuple[bool, bool]:
    return not flags & _WRITES_ONLY, bool(flags & (os.O_WRONLY | os.O_RDWR))


def watch_opens(on_open: OnOpen) -> None:
    def watch(module: ModuleType, name: str, access: Callable[..., tuple[bool, bool]]) -> None:
        opener = getattr(module, name)

        def watched(*arguments: Any, **options: Any) -> Any:
            opened = opener(*arguments, **options)
            if arguments and isinstance(arguments[0], (str, os.PathLike)):
                on_open(os.path.abspath(os.fsdecode(arguments[0])), *access(*arguments[1:], **options))
            return opened

        replace_builtin(module, name, watched)

    watch(io, "open", _access_by_mode)
    builtins.open = io.open
    if accessor := getattr(pathlib, "_NormalAccessor", None):  # Python 3.10 keeps its own reference.
        accessor.open = io.open
    watch(os, "open", _access_by_flags)
    os.supports_dir_fd.add(os.open)
    hooks.after_import("sqlite3", lambda sqlite: watch(sqlite, "connect", lambda *_, **__: (True, True)))


class FileReads:
    """Appends a line to `log` for each such file below `root`: its path from there, and `reader`."""

    def __init__(self, root: str, log: str) -> None:
        self.reader: Sequence[str] | None = None
        self._root, self._log = os.path.join(root, ""), log
        self._opened: dict[str, None] = {}

    def install(self) -> None:
        watch_opens(self._note)

    def _note(self, path: str, is_read: bool, _: bool) -> None:
        if path in self._opened or not path.startswith(self._root) or path.endswith((".py", ".pyc")):
            return
        self._opened[path] = None
        # pytest reads for a test what that has put into its `cache` fixture. The rest of that folder is pytest's own.
        is_asked_for = _FIXTURE_CACHE in path and f"{_FIXTURE_CACHE}cache/" not in path
        if is_read and "-packages/" not in path and (is_asked_for or sites.nearest_chosen(sys._getframe())[0]):
            with _open(self._log, "a", encoding="utf-8") as log:
                log.write(json.dumps([path[len(self._root) :], self.reader]) + "\n")
