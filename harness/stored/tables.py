"""Reading a table of a stored file into a dataclass, with an error that names the key at fault."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypeVar, get_args, get_origin

if TYPE_CHECKING:
    import cattrs

_T = TypeVar("_T")

_PLAIN_TYPES = {str: "a string", int: "a whole number", float: "a number", bool: "true or false"}


class BadTable(ValueError):
    """Its message is a key and what is wrong with it, as in "target.seed must be a whole number"."""


def _plain_value(value: object, wanted: type) -> object:
    """cattrs would convert anything, so that `strict = "no"` became true."""
    if type(value) is not wanted and not (wanted is float and type(value) is int):
        raise BadTable(f"must be {_PLAIN_TYPES[wanted]}")
    return float(value) if wanted is float and isinstance(value, int) else value


def _is_choice(kind: Any) -> bool:
    origin: object = get_origin(kind)
    return origin is Literal


def _choice(value: object, wanted: Any) -> object:
    if value not in get_args(wanted):
        raise BadTable(f"is {value!r}, not one of {', '.join(map(str, get_args(wanted)))}")
    return value


def _list_reader(wanted: Any, converter: cattrs.Converter) -> Callable[[object, Any], object]:
    """cattrs would take a string for a list of its letters."""
    items = list[get_args(wanted)[0]]  # type: ignore[misc,valid-type]
    read = converter.get_structure_hook(items)

    def read_list(value: object, _: Any) -> object:
        if not isinstance(value, (list, tuple)):
            raise BadTable("must be a list")
        return tuple(read(value, items))

    return read_list


@functools.cache
def _converter() -> cattrs.Converter:
    import cattrs  # Not at the top: a check that reads no file should not pay for this import.

    converter = cattrs.Converter()
    for plain in _PLAIN_TYPES:
        converter.register_structure_hook(plain, _plain_value)
    converter.register_structure_hook_func(_is_choice, _choice)
    converter.register_structure_hook_factory(lambda kind: get_args(kind)[1:] == (...,), _list_reader)
    return converter


def _explained(error: BaseException, key: str) -> str:
    """Follows cattrs's nested errors down to the first, whose notes say which key or item it is about."""
    if isinstance(error, BaseExceptionGroup):
        inner = error.exceptions[0]
        for note in getattr(inner, "__notes__", ()):
            if hasattr(note, "name"):
                return _explained(inner, f"{key}.{note.name}" if key else note.name)
            if not callable(note.index):
                return _explained(inner, f"{key}[{note.index!r}]")
        return _explained(inner, key)
    if isinstance(error, BadTable):
        return f"{key} {error}"
    return f"{key} is missing" if isinstance(error, KeyError) else f"{key} is not of the right type"


def read_table(data: object, record: type[_T], name: str = "") -> _T:
    """`data` as an instance of the dataclass `record`. Keys that it has no field for are ignored.

    `name` is the table's own key, for messages. Declare a list as `tuple[X, ...]`. Raises `BadTable`.
    """
    if not isinstance(data, dict):
        raise BadTable(f"{name} must be a table")
    try:
        return _converter().structure(data, record)
    except (ExceptionGroup, TypeError, ValueError, OverflowError) as error:
        raise BadTable(_explained(error, name)) from None
