"""The elements of a collection as short texts that differ from each other and hold no address."""

from __future__ import annotations

import collections
import itertools
import os
import re
import types
from collections.abc import Sequence
from typing import Any

from . import ranking

_LONGEST = 60
_LONGEST_READ = 10_000  # Characters of one `repr` that are searched for what tells it from another.
_MAX_ITEMS, _MAX_FIELDS, _MAX_DEPTH = 8, 2, 3
_MAX_FIELDS_READ = 50
_ATOMS = (str, bytes, int, float, bool, type(None))
_NAMED = (type, types.FunctionType, types.BuiltinFunctionType, types.MethodType)
_BRACKETS: dict[type, tuple[str, str]] = {tuple: ("(", ")"), list: ("[", "]"), set: ("{", "}"), frozenset: ("{", "}")}
# In hexadecimal or decimal, with the words that introduce one.
_ADDRESS = re.compile(r"( at |\s*@\s*)?\b(0x[0-9a-fA-F]{8,}|[57][0-9a-f]{11}|(9\d|1[34]\d)\d{12})\b")


def _has_own_repr(item: object) -> bool:
    return type(item).__repr__ is not object.__repr__


def _spelled(item: Any, depth: int) -> str:
    """`repr`, except that an object which has none of its own shows its fields."""
    kind = type(item)
    if kind in ranking.special:  # An id or a hash.
        return "..."
    if kind in _ATOMS:
        return repr(item)
    if issubclass(kind, _NAMED):
        return str(getattr(item, "__qualname__", kind.__name__))
    if kind in _BRACKETS or kind is dict:
        return _container(item, depth - 1) if depth else "..."
    if _has_own_repr(item):
        return _ADDRESS.sub("", repr(item)[:_LONGEST_READ])
    fields = list(_fields(item, depth - 1).values())[:_MAX_FIELDS] if depth else []
    return f"{kind.__name__}({', '.join(fields)})"


def _container(item: Any, depth: int) -> str:
    if type(item) is dict:
        pairs = itertools.islice(item.items(), _MAX_ITEMS)
        return "{" + ", ".join(f"{_spelled(key, depth)}: {_spelled(value, depth)}" for key, value in pairs) + "}"
    if isinstance(item, (set, frozenset)):
        parts = sorted(_spelled(part, depth) for part in ranking.members(item)) if len(item) <= _MAX_ITEMS else ["..."]
    else:
        parts = [_spelled(part, depth) for part in item[:_MAX_ITEMS]]
    opening, closing = _BRACKETS[type(item)]
    return opening + ", ".join(parts) + closing


def _fields(item: object, depth: int) -> dict[str, str]:
    """As `name=value`, by name. Those that hold a hash or an address are left out."""
    return {
        name: f"{name}={_spelled(value, depth)}"
        for name, value in itertools.islice(ranking.fields(item), _MAX_FIELDS_READ)
        if not ranking.follows_process(name, value)
    }


def _telling_fields(items: Sequence[Any]) -> list[str]:
    """For each item, the few fields that best tell it from the others: the most distinct, and then the shortest."""
    every = [_fields(item, _MAX_DEPTH - 1) for item in items]
    names = dict.fromkeys(name for fields in every for name in fields)
    columns = [[fields.get(name, "") for fields in every] for name in names]
    columns.sort(key=lambda column: (-len(dict.fromkeys(column)), max(map(len, column))))
    chosen: list[list[str]] = []
    for column in columns:
        if len(chosen) < _MAX_FIELDS and _distinct_rows([*chosen, column]) > _distinct_rows(chosen):
            chosen.append(column)
    return [", ".join(column[at] for column in chosen if column[at]) for at in range(len(items))]


def _distinct_rows(columns: Sequence[Sequence[str]]) -> int:
    return max(1, len(dict.fromkeys(zip(*columns, strict=True))))


def _look_alikes(texts: Sequence[str]) -> list[list[int]]:
    """The positions of each text that is there more than once."""
    positions = collections.defaultdict(list)
    for at, text in enumerate(texts):
        positions[text].append(at)
    return [group for group in positions.values() if len(group) > 1]


def _whole_texts(items: Sequence[Any]) -> list[str]:
    has_no_repr = [not _has_own_repr(item) for item in items]
    texts = [_spelled(item, 0 if is_bare else _MAX_DEPTH) for item, is_bare in zip(items, has_no_repr, strict=True)]
    for group in _look_alikes(texts):
        for at, fields in zip(group, _telling_fields([items[at] for at in group]), strict=True):
            if fields:
                texts[at] = f"{type(items[at]).__name__}({fields})" if has_no_repr[at] else f"{texts[at]} ({fields})"
    # Such an object is alone in its class, or differs from the others in no field.
    bare = [at for at, item in enumerate(items) if has_no_repr[at] and texts[at] == _spelled(item, 0)]
    for at in bare:
        texts[at] = _spelled(items[at], 2)
    return texts


def _clipped(text: str, start: int = 0) -> str:
    """With a `start`, the beginning of the text and then what follows that position."""
    if start and len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 4]}...{text[max(_LONGEST // 4, start - _LONGEST // 4) :]}"
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 3]}..."


def labels_of(items: Sequence[Any]) -> list[str]:
    """Elements that nothing else tells apart are numbered, in the order given."""
    try:
        whole = [" ".join(text.split()) for text in _whole_texts(items)]
    except Exception:  # A `repr` of the target's has failed.
        whole = [ranking.description(item) for item in items]
    labels = list(map(_clipped, whole))
    for group in _look_alikes(labels):
        shared = len(os.path.commonprefix([whole[at] for at in group]))  # noqa: RUF071
        for at in group:
            labels[at] = _clipped(whole[at], shared)
    for group in _look_alikes(labels):
        for number, at in enumerate(group, 1):
            labels[at] += f" #{number}"
    return labels
