"""Running code when a module has been imported, or round the calls of a function in it, without importing it."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Around = Callable[..., Any]
"""Is called in place of a function, with that function and then its arguments."""

_callbacks: dict[str, list[Callable[[ModuleType], None]]] = {}
_importer = vars(vars(importlib)["_bootstrap"])
_load: Callable[[ModuleSpec], ModuleType] = _importer["_load_unlocked"]


def _load_and_tell(spec: ModuleSpec) -> ModuleType:
    """Every import comes through here, whatever its loader."""
    module = _load(spec)
    for callback in _callbacks.pop(spec.name, ()):
        callback(module)
    return module


# Tracebacks and the `stacklevel` of warnings leave out the importer's frames, which they know by this file name.
_load_and_tell.__code__ = _load_and_tell.__code__.replace(co_filename=_load.__code__.co_filename)


def is_being_imported(name: str) -> bool:
    return bool(getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False))


def after_import(name: str, callback: Callable[[ModuleType], None]) -> None:
    if name in sys.modules and not is_being_imported(name):
        callback(sys.modules[name])
    else:
        _callbacks.setdefault(name, []).append(callback)
        _importer["_load_unlocked"] = _load_and_tell


def intercept(reference: str, around: Around) -> None:
    """Sends the calls of `module:function` or `module:Class.method` through `around`, once the module is imported.

    A method is intercepted in every subclass too. A name that this release of the module lacks is passed over.
    """
    module_name, _, path = reference.partition(":")
    *holders, name = path.split(".")

    def install(module: ModuleType) -> None:
        owner: object = module
        for holder in holders:
            owner = getattr(owner, holder, None)
        if isinstance(owner, type):
            _intercept_method(owner, name, around)
        elif callable(function := getattr(owner, name, None)):
            _replace_everywhere(function, _wrapped(function, around))

    after_import(module_name, install)


def _wrapped(function: Any, around: Around) -> Any:
    @functools.wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True  # For pytest, whose report then looks as it does without us.
        return around(function, *arguments, **options)

    return wrapper


def _replace_everywhere(old: object, new: object) -> None:
    """Other modules may have imported the function by name already."""
    for module in list(sys.modules.values()):
        names = object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
        names.update({name: new for name, value in list(names.items()) if value is old})


def _intercept_method(base: Any, name: str, around: Around) -> None:
    def wrap_in(owner: type, member: Any) -> None:
        if isinstance(member, (classmethod, staticmethod)):
            setattr(owner, name, type(member)(_wrapped(member.__func__, around)))
        elif callable(member) and not isinstance(member, type):
            setattr(owner, name, _wrapped(member, around))

    def on_subclass(subclass: Any, /, **options: Any) -> None:
        if earlier is None:
            super(base, subclass).__init_subclass__(**options)
        else:
            earlier.__func__(subclass, **options)
        wrap_in(subclass, vars(subclass).get(name))

    wrap_in(base, next((vars(owner)[name] for owner in base.__mro__ if name in vars(owner)), None))
    for subclass in _descendants(base):
        wrap_in(subclass, vars(subclass).get(name))
    earlier = vars(base).get("__init_subclass__")
    base.__init_subclass__ = classmethod(on_subclass)


def _descendants(base: type) -> dict[type, None]:
    children: list[type] = type.__subclasses__(base)
    return {each: None for child in children for each in (child, *_descendants(child))}
