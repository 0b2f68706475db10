"""CPython's shortcuts that read a set's table directly, made to go through its iterator."""

from __future__ import annotations

import builtins
import io
import operator
import pickle
import pickletools
import sys
from typing import Any

from ..core import sites
from ..core.control import state
from ..core.native import call_through_init, patch_for_subclasses, patch_type, replace_builtin
from . import rewrite

_SETS = (set, frozenset)
_SET_OPCODES = ("EMPTY_SET", "FROZENSET")

_fromkeys = vars(dict)["fromkeys"]
_list_init, _list_iadd, _extend, _sorted = list.__init__, list.__iadd__, list.extend, sorted
_dumps, _dump = pickle.dumps, pickle.dump


def _walked(iterable: Any) -> Any:
    return iter(iterable) if type(iterable) in _SETS else iterable


def fromkeys(cls: type, iterable: Any, value: Any = None, /) -> Any:
    """Create a new dictionary with keys from iterable and values set to value."""
    return _fromkeys(cls, _walked(iterable), value)


def _is_ours() -> bool:
    return not state.variant.native and sites.nearest_chosen(sys._getframe())[0] is not None


def _holds_set(data: bytes) -> bool:
    if pickle.EMPTY_SET not in data and pickle.FROZENSET not in data:
        return False
    return any(opcode.name in _SET_OPCODES for opcode, _, _ in pickletools.genops(data))


def dumps(obj: Any, protocol: int | None = None, **options: Any) -> bytes:
    data = _dumps(obj, protocol, **options)
    if "buffer_callback" in options or not (_is_ours() and _holds_set(data)):
        return data
    try:
        return vars(pickle)["_dumps"](obj, protocol, **options)  # type: ignore[no-any-return]
    except RecursionError:  # The Python pickler needs a deeper stack than the native one.
        return data


def dump(obj: Any, file: io.BytesIO, protocol: int | None = None, **options: Any) -> None:
    if _is_ours():
        file.write(dumps(obj, protocol, **options))
    else:
        _dump(obj, file, protocol, **options)


def __init__(self: list[Any], iterable: Any = (), /, **options: Any) -> None:
    _list_init(self, iter(iterable) if type(iterable) in _SETS else iterable, **options)


def extend(self: list[Any], iterable: Any, /) -> None:
    _extend(self, iter(iterable) if type(iterable) in _SETS else iterable)


def __iadd__(self: list[Any], iterable: Any, /) -> list[Any]:
    return _list_iadd(self, _walked(iterable))


def _in_place(operation: Any) -> Any:
    return lambda left, right, /: operation(left, rewrite.added(left, right))


def _sorted_walk(iterable: Any, /, **options: Any) -> list[Any]:
    return _sorted(_walked(iterable), **options)


def _printing(original: Any) -> Any:
    def __repr__(self: Any) -> str:
        if type(self) not in _SETS or len(self) < 2 or state.variant.native:
            return original(self)  # type: ignore[no-any-return]
        listed = "{" + repr([*iter(self)])[1:-1] + "}"
        return listed if type(self) is set else f"frozenset({listed})"

    return __repr__


def __reduce__(self: Any) -> Any:
    reduce: Any = _set_reduce if isinstance(self, set) else _frozenset_reduce
    kind, _, *rest = reduce(self)
    return kind, ([*iter(self)],), *rest


_set_reduce, _frozenset_reduce = set.__reduce__, frozenset.__reduce__


def install() -> None:
    fromkeys.__qualname__ = "dict.fromkeys"
    patch_type(dict, "fromkeys", classmethod(fromkeys))
    replace_builtin(pickle, "dumps", dumps)
    replace_builtin(pickle, "dump", dump)
    if sys.version_info < (3, 13):
        return
    # From 3.13 on, everything that fills a list from a set takes a shortcut.
    patch_type(list, "__init__", __init__)
    call_through_init(list)
    extend.__qualname__, extend.__module__ = "list.extend", "builtins"
    patch_type(list, "extend", extend)
    __iadd__.__qualname__ = "list.__iadd__"
    patch_for_subclasses(list, "__iadd__", __iadd__)  # A plain list keeps its fast `+=`, which `rewrite` sees to.
    replace_builtin(builtins, "sorted", _sorted_walk)
    for name in ("iadd", "iconcat"):
        replace_builtin(operator, name, _in_place(getattr(operator, name)))
        setattr(operator, f"__{name}__", getattr(operator, name))
    for owner in _SETS:
        patch_type(owner, "__repr__", _printing(owner.__repr__))
        patch_type(owner, "__reduce__", __reduce__)
    rewrite.install()
