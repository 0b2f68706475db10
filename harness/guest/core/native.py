"""The few places where the engine leans on CPython's memory layout. Each is checked before it is written."""

import builtins
import ctypes
import gc
import sys
import types
import weakref
from collections.abc import Callable
from typing import Any

real_id = builtins.id
real_hash = builtins.hash

HEAP_TYPE = 1 << 9  # In the `__flags__` of a class that is not built in.

_WORD = ctypes.sizeof(ctypes.c_void_p)
# Positions in PyTypeObject, in machine words.
_FLAGS, _MRO, _VECTORCALL = 21, 43, 50
_IMMUTABLE_TYPE = 1 << 8
_METH_VARARGS_KEYWORDS, _METH_FASTCALL_KEYWORDS = 0x03, 0x82


class UnsupportedInterpreter(Exception):
    """The engine cannot take this interpreter over."""


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_definitions: list[_MethodDef] = []  # CPython keeps only a pointer to each.
_replaced: list[object] = []  # Its caches may still point at these.


def reference(item: object) -> Callable[[], object]:
    """A weak one, if the object allows it."""
    return weakref.ref(item) if type(item).__weakrefoffset__ else lambda: item


def _word(owner: type, position: int) -> ctypes.c_size_t:
    return ctypes.c_size_t.from_address(real_id(owner) + position * _WORD)


def patch_for_subclasses(owner: type, name: str, value: object) -> None:
    """Set an attribute of a built-in type, but leave its slot. Only later subclasses and explicit calls see it."""
    (namespace,) = gc.get_referents(vars(owner))
    _replaced.append(namespace.get(name))
    namespace[name] = value
    ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyType_Modified", ctypes.pythonapi))(owner)


def patch_type(owner: type, name: str, value: object) -> None:
    """Set an attribute of a built-in type. Going through `setattr` lets CPython update the slots of all subclasses."""
    flags = _word(owner, _FLAGS)
    if flags.value != owner.__flags__:
        raise UnsupportedInterpreter("its internals differ from those of CPython 3.10 to 3.14, which anyorder supports")
    # On 3.12 `setattr` updates the slots from the type's dictionary but stores the value elsewhere.
    patch_for_subclasses(owner, name, value)
    flags.value &= ~_IMMUTABLE_TYPE
    try:
        setattr(owner, name, value)
    finally:
        flags.value |= _IMMUTABLE_TYPE


def call_through_init(owner: type) -> None:
    """Drop the shortcut by which calling a built-in type skips its `__init__`."""
    if _word(owner, _MRO).value == real_id(owner.__mro__):
        _word(owner, _VECTORCALL).value = 0


def disguise(function: Callable[..., Any], original: Any) -> Any:
    """Wrap `function` in a real built-in function named like `original`.

    A plain function would turn into a method when stored on a class (`key = id`), and would not pickle by name.
    """
    # A built-in whose `self` is a module has a bare qualified name and pickles as a global.
    holder = type("module", (types.ModuleType,), {"__call__": staticmethod(function)})(original.__module__)
    if sys.version_info >= (3, 11):
        entry, flags = ctypes.pythonapi.PyObject_Vectorcall, _METH_FASTCALL_KEYWORDS
    else:
        entry, flags = ctypes.pythonapi.PyObject_Call, _METH_VARARGS_KEYWORDS
    doc = original.__doc__ or ""
    if original.__text_signature__:
        doc = f"{original.__name__}{original.__text_signature__}\n--\n\n{doc}"
    definition = _MethodDef(original.__name__.encode(), ctypes.cast(entry, ctypes.c_void_p), flags, doc.encode())
    _definitions.append(definition)
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.py_object)
    create = signature(("PyCFunction_NewEx", ctypes.pythonapi))
    return create(ctypes.addressof(definition), holder, original.__module__)


def replace_builtin(module: types.ModuleType, name: str, function: Callable[..., Any]) -> None:
    original = getattr(module, name)
    replacement = disguise(function, original)
    setattr(module, name, replacement)
    setattr(sys.modules[original.__module__], original.__name__, replacement)  # Where pickle looks it up.
