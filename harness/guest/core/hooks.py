"""Running code when a module has been imported, without importing it."""

from __future__ import annotations

import importlib.machinery
import sys
from collections.abc import Callable
from types import ModuleType

_callbacks: dict[str, Callable[[ModuleType], None]] = {}
_Loader = importlib.machinery.SourceFileLoader
_execute = _Loader.exec_module


def _exec_module(self: importlib.machinery.SourceFileLoader, module: ModuleType) -> None:
    _execute(self, module)
    callback = _callbacks.pop(module.__name__, None)
    if callback is not None:
        callback(module)


def after_import(name: str, callback: Callable[[ModuleType], None]) -> None:
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        _callbacks[name] = callback
        _Loader.exec_module = _exec_module  # type: ignore[method-assign,assignment]
