"""Bytecode for the project's modules. A `__pycache__` in the view is thrown away, so each start would compile again."""

from __future__ import annotations

import _imp
import contextlib
import functools
import importlib.machinery
import marshal
import os
import sys
from collections.abc import Callable, Mapping
from importlib.util import source_hash
from types import CodeType
from typing import Any

_WORTH_CACHING = 4096  # Bytes. A smaller file compiles as fast as its cache is read.

_Loader: Any = importlib.machinery.SourceFileLoader
_source_to_code, _set_data = _Loader.source_to_code, _Loader.set_data
_view: dict[str, Any] = {}  # What `View.to_data` gives, and the cache's folder.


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


def cached(source: bytes, path: str, compiler: str, make: Callable[[], CodeType]) -> CodeType:
    """The code that `make` gives. The cache has one file for each path and `compiler`, checked by the source."""
    # What a run wrote must not outlive it.
    if len(source) < _WORTH_CACHING or not os.path.exists(path) or os.path.getmtime(path) >= _view["opened"]:
        return make()
    name = source_hash(os.fsencode(path.removeprefix(_view["root"]))).hex()  # Differs between versions of Python.
    file, checksum = os.path.join(_view["cache"], f"{name}.{compiler}.{sys.flags.optimize}"), source_hash(source)
    if code := _read(file, checksum):
        vars(_imp)["_fix_co_filename"](code, path)
        return code
    code = make()
    _write(file, checksum, code)
    return code


def install(view: Mapping[str, Any], cache: str) -> None:
    _view.update(view, cache=cache)
    folders = tuple(f"{folder}/" for folder in view["project"])

    def source_to_code(loader: Any, data: Any, path: Any, *rest: Any, **options: Any) -> Any:
        make = functools.partial(_source_to_code, loader, data, path, *rest, **options)
        is_plain = type(loader) is _Loader and isinstance(data, bytes) and isinstance(path, str) and not options
        return cached(data, path, "plain", make) if is_plain and path.startswith(folders) else make()

    def set_data(loader: Any, path: str, data: bytes, **options: Any) -> None:
        if not path.startswith(folders):
            _set_data(loader, path, data, **options)

    _Loader.source_to_code, _Loader.set_data = source_to_code, set_data
