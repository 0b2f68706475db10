"""Bytecode for the project's modules. A `__pycache__` in the view is thrown away, so each start would compile again."""

from __future__ import annotations

import _imp
import contextlib
import importlib.machinery
import marshal
import os
import sys
import time
from collections.abc import Sequence
from importlib.util import source_hash
from types import CodeType
from typing import Any

_WORTH_CACHING = 4096  # Bytes. A smaller file compiles as fast as its cache is read.

_Loader: Any = importlib.machinery.SourceFileLoader
_source_to_code, _set_data = _Loader.source_to_code, _Loader.set_data


def _read(file: str, checksum: bytes) -> CodeType | None:
    with contextlib.suppress(OSError, EOFError, ValueError), open(os.open(file, os.O_RDONLY), "rb") as stream:
        if stream.read(len(checksum)) == checksum:
            code: CodeType = marshal.loads(stream.read())
            return code
    return None


def _write(file: str, checksum: bytes, code: CodeType) -> None:
    partial = f"{file}.{os.getpid()}"
    with contextlib.suppress(OSError):  # A cache that cannot be written only costs time.
        os.makedirs(os.path.dirname(file), exist_ok=True)
        # By descriptor, or the engine would take it for a file that the target writes.
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as stream:
            stream.write(checksum + marshal.dumps(code))
        os.replace(partial, file)


def install(cache: str, project: Sequence[str], root: str) -> None:
    """Keep one file in `cache` for each module below `project`. `root` is what paths start with in this view only."""
    folders, began = tuple(f"{folder}/" for folder in project), time.time()

    def is_lasting(path: str) -> bool:
        """What a run wrote must not outlive it."""
        return path.startswith(folders) and os.path.exists(path) and os.path.getmtime(path) < began

    def source_to_code(loader: Any, data: Any, path: Any, *rest: Any, **options: Any) -> Any:
        is_plain = type(loader) is _Loader and isinstance(data, bytes) and isinstance(path, str) and not options
        if not (is_plain and len(data) >= _WORTH_CACHING and is_lasting(path)):
            return _source_to_code(loader, data, path, *rest, **options)
        name = source_hash(os.fsencode(path.removeprefix(root))).hex()  # Differs between versions of Python.
        file, checksum = os.path.join(cache, f"{name}.{sys.flags.optimize}"), source_hash(data)
        if code := _read(file, checksum):
            vars(_imp)["_fix_co_filename"](code, path)
            return code
        code = _source_to_code(loader, data, path, *rest)
        _write(file, checksum, code)
        return code

    def set_data(loader: Any, path: str, data: bytes, **options: Any) -> None:
        if not path.startswith(folders):
            _set_data(loader, path, data, **options)

    _Loader.source_to_code, _Loader.set_data = source_to_code, set_data
