"""The first difference between two outcomes, in words."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from anyorder.harness.engine.outcome import Outcome
from anyorder.harness.guest.meaning import canonical

_WIDTH = 100
_ABSENT = ["text", "", "(nothing)"]


class Difference(NamedTuple):
    """Where two outcomes first differ, and what each has there, as short texts."""

    where: str
    left: str
    right: str

    def text(self, labels: tuple[str, str] = ("failing", "passing")) -> str:
        width = max(map(len, labels)) + 1
        return f"{self.where}\n  {labels[0] + ':':{width}} {self.left}\n  {labels[1] + ':':{width}} {self.right}"


def _clipped(text: str, start: int = 0) -> str:
    return ("..." if start else "") + text[start : start + _WIDTH] + ("..." if len(text) > start + _WIDTH else "")


def _spelled(node: Any, depth: int = 3) -> str:
    if not isinstance(node, list):
        return repr(node)
    tag, name, parts = node[0], node[1], node[-1]
    if tag == "text":
        return str(parts)
    if depth == 0:
        return "..."
    if tag == "map":
        pairs = (f"{_spelled(key, depth - 1)}: {_spelled(value, depth - 1)}" for key, value in parts[:20])
        return f"{{{', '.join(pairs)}}}"
    if tag == "fields":
        return f"{name}({', '.join(f'{key}={_spelled(value, depth - 1)}' for key, value in parts[:20])})"
    inner = ", ".join(_spelled(part, depth - 1) for part in parts[:40])
    if tag == "array":
        return f"{name} array of shape {tuple(node[2])} [{inner}]"
    return {"set": f"{{{inner}}}", "tuple": f"({inner})", "list": f"[{inner}]"}.get(name, f"{name}({inner})")


def parts_of(node: Any) -> list[Any]:
    """What an encoded value holds: its text, its items, its fields' values, or its keys and values in turn."""
    if not isinstance(node, list):
        return []
    if node[0] == "text":
        return [node[-1]]
    if node[0] == "map":
        return [part for pair in node[-1] for part in pair]
    return [value for _, value in node[-1]] if node[0] == "fields" else list(node[-1])


def with_parts(node: list[Any], parts: list[Any]) -> list[Any]:
    if node[0] == "map":
        return [*node[:-1], [list(pair) for pair in zip(parts[::2], parts[1::2], strict=True)]]
    if node[0] == "fields":
        return [*node[:-1], [[name, part] for (name, _), part in zip(node[-1], parts, strict=True)]]
    return [*node[:-1], parts[0] if node[0] == "text" else parts]


def path_name(path: Sequence[Any], node: Any) -> str:
    """In words, the part of an outcome that `path` leads to: a name, then positions among `parts_of` the result."""
    name: str = "the error's message" if path[0] == "message" else path[0]
    for index in path[1:]:
        if node[0] == "fields":
            name += f".{node[-1][index][0]}"
        elif node[0] == "map":
            name += f"[{_spelled(node[-1][index // 2][0])}]" if index % 2 else ", a key"
        elif node[0] != "text":
            name += f"[{index}]"
        node = parts_of(node)[index]
    return name


def _key(node: Any) -> str:
    return json.dumps(canonical(node))


def text_difference(where: str, left: str, right: str) -> Difference:
    pairs = itertools.zip_longest(left.splitlines(keepends=True), right.splitlines(keepends=True))
    number, (one, other) = next((n, pair) for n, pair in enumerate(pairs, 1) if pair[0] != pair[1])
    if "\n" in left.strip() or "\n" in right.strip():
        where = f"{where}, line {number}"
    if one is None or other is None:
        one, other = (_clipped(line.rstrip()) if line is not None else "(no such line)" for line in (one, other))
        return Difference(where, one, other)
    one, other = (one.rstrip(), other.rstrip()) if one.rstrip() != other.rstrip() else (repr(one), repr(other))
    shared = next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
    start = max(0, shared - _WIDTH // 2) if max(len(one), len(other)) > _WIDTH else 0
    return Difference(where, _clipped(one, start), _clipped(other, start))


def _index(flat: int, shape: list[int]) -> str:
    indices = []
    for extent in reversed(shape):
        flat, index = divmod(flat, extent)
        indices.append(str(index))
    return ", ".join(reversed(indices))


def _step(where: str, left: list[Any], right: list[Any]) -> tuple[str, Any, Any] | None:
    """The first pair of parts that differ, if the two nodes are alike enough to have parts in common."""
    tag = left[0]
    if left[:-1] != right[:-1] or tag == "text":
        return None
    if tag in ("seq", "array"):
        pairs = enumerate(itertools.zip_longest(left[-1], right[-1], fillvalue=_ABSENT))
        position, (one, other) = next((n, pair) for n, pair in pairs if _key(pair[0]) != _key(pair[1]))
        return f"{where}[{_index(position, left[2]) if tag == 'array' else position}]", one, other
    if tag == "set":
        ones, others = ({_key(part): part for part in node[-1]} for node in (left, right))
        only = [next((v for k, v in a.items() if k not in b), _ABSENT) for a, b in ((ones, others), (others, ones))]
        return (f"{where}, an element", only[0], only[1]) if only != [_ABSENT, _ABSENT] else None
    ones, others = ({_key(key): (key, value) for key, value in node[-1]} for node in (left, right))
    for name, (key, _) in (ones | others).items():
        one, other = (entries[name][1] if name in entries else _ABSENT for entries in (ones, others))
        if _key(one) != _key(other):
            return (f"{where}.{key}" if tag == "fields" else f"{where}[{_spelled(key)}]"), one, other
    return None


def value_difference(left: Any, right: Any) -> Difference:
    """Where two encoded results first differ, and what each has there."""
    where = "result"
    while isinstance(left, list) and isinstance(right, list) and (step := _step(where, left, right)):
        where, left, right = step
    if isinstance(left, str) and isinstance(right, str):
        return text_difference(where, left, right)
    one, other = _spelled(left), _spelled(right)
    if one == other:
        return Difference(where, _clipped(one), "the same value, but of another type")
    return text_difference(where, one, other)


def describe(outcome: Outcome) -> str:
    if outcome.status != "returned":
        return _clipped(" ".join(outcome.failure().split()))
    return "it ended normally" if outcome.value is None else f"it returned {_clipped(_spelled(outcome.value))}"


def first_difference(left: Outcome, right: Outcome) -> Difference:
    if (left.status, left.error) != (right.status, right.error):
        return Difference("the outcome", describe(left), describe(right))
    if left.message != right.message:
        return text_difference(f"the message of {left.error}", left.message, right.message)
    if left.value_digest != right.value_digest:
        return value_difference(left.value, right.value)
    for name in {**left.outputs, **right.outputs}:
        one, other = left.outputs.get(name), right.outputs.get(name)
        if one is None or other is None:
            return Difference(name, *("(not written)" if text is None else "(written)" for text in (one, other)))
        if one != other:
            return text_difference(name, one, other)
    return Difference("the outcome", describe(left), describe(right))


def _lines_in(node: Any) -> Iterator[str]:
    yield from map(str.strip, node.splitlines()) if isinstance(node, str) else [_spelled(node)]
    for part in parts_of(node):
        yield from _lines_in(part)


def still_shows(outcome: Outcome, sides: Sequence[str]) -> bool:
    """Whether `outcome` holds either side of a `Difference` that was once found."""
    whole = [side.strip() for side in sides]
    clipped = [side.strip(".") for side in whole if len(side) > _WIDTH]
    lines = (line for part in (outcome.value, *outcome.outputs.values()) for line in _lines_in(part))
    return any(line in whole or any(side in line for side in clipped) for line in lines)
