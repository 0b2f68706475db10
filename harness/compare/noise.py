"""Setting aside the parts of an outcome that differ within one order, so that a timestamp hides no bug beside it.

Another order may move such a part, so it is known by its surroundings where they tell it from every steady part, and
by its position only where they do not.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from anyorder.harness.engine.outcome import Outcome

from .difference import parts_of, path_name, with_parts

SET_ASIDE = "\N{HORIZONTAL ELLIPSIS}"

# Finest first: numbers (with dates, times and digests), words, lines.
_GRAINS = (
    re.compile(r"(?<![0-9a-f])(?=[a-f]*\d)[0-9a-f]{8,}(?![0-9a-f]|[.:]\d)|\d+(?:(?:[.:T-]|e[-+]?)\d+)*"),
    re.compile(r"\w+"),
    re.compile(r".+"),
)
_CONTEXT = 12  # Characters: about a label, such as "generated at", and seldom the item beside it.
_LONG = 7  # Characters. Clocks and addresses are this long; counts and indices seldom are.
_REMEMBERED = 4  # Each run is judged several times, against one reference, and a long text takes a second.
_DIGITS = re.compile(r"\d+")
_ONLY_SET_ASIDE = re.compile(rf"(?=.*{SET_ASIDE})\W+", re.DOTALL)

Path = tuple[str | int, ...]  # "result", "message" or an output's name; then positions among `parts_of` it.
_Mark = tuple[object, ...]


def _marks(path: Path, text: str, index: int, piece: re.Match[str]) -> list[_Mark]:
    """The ways to recognise a piece of text again, the widest first."""
    start, end = piece.span()
    before = _DIGITS.sub("", text[max(0, start - _CONTEXT) : start].rpartition("\n")[2])
    after = _DIGITS.sub("", text[end : end + _CONTEXT].partition("\n")[0])
    shape = (path[0], end - start >= _LONG)
    return [(*shape, "before", before), (*shape, "after", after), (*shape, before, after), (path, index)]


def _parts(outcome: Outcome) -> dict[str, Any]:
    return {"result": outcome.value, "message": outcome.message, **outcome.outputs}


def _aligned(path: Path, one: Any, other: Any) -> Iterator[tuple[Path, Any, Any]]:
    """The leaves of two encoded values side by side, and whole the parts whose shapes differ."""
    ones, others = parts_of(one), parts_of(other)
    if ones and len(ones) == len(others) and one[:-1] == other[:-1]:
        for index, pair in enumerate(zip(ones, others, strict=True)):
            yield from _aligned((*path, index), *pair)
    else:
        yield path, one, other


def _as_text(leaf: object) -> str | None:
    return leaf if isinstance(leaf, str) else repr(leaf) if type(leaf) in (int, float) else None


def _shared_lines(one: list[str], other: list[str]) -> int:
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))


def is_all_set_aside(cleaned: Outcome) -> bool:
    """Whether `Noise.removed_from` has left no word or number of an outcome to compare."""
    texts = [cleaned.value or "", *cleaned.outputs.values()]
    return all(isinstance(text, str) for text in texts) and bool(_ONLY_SET_ASIDE.fullmatch("".join(texts)))


@dataclass
class Noise:
    """What has been seen to differ between runs in one order. `names` says where, in words."""

    names: dict[str, None] = field(default_factory=dict)
    _marked: tuple[set[_Mark], ...] = field(default_factory=lambda: tuple(set() for _ in _GRAINS))
    _kept_ends: dict[Path, tuple[int, int]] = field(default_factory=dict)  # Lines kept of a text whose length varies.
    _whole: set[Path] = field(default_factory=set)
    _recent: list[tuple[Outcome, Outcome]] = field(default_factory=list)  # Before and after.

    def learn(self, one: Outcome, other: Outcome, finely: bool = False) -> bool:
        """Set aside whatever still differs between these two, and say whether that made them alike.

        With `finely`, nothing but numbers is set aside.
        """
        self._recent.clear()
        for grain in range(1 if finely else len(_GRAINS)):
            self._learn_pieces(grain, one, other)
        for path, left, right in () if finely else self._leaves(one, other, len(_GRAINS)):
            if left != right:
                self._learn_whole(path, left, right)
                self.names[path_name(path, one.value)] = None
        return _parts(self.removed_from(one)) == _parts(self.removed_from(other))

    def _leaves(self, one: Outcome, other: Outcome, grains: int) -> list[tuple[Path, Any, Any]]:
        left, right = (self._cleaned(outcome, grains) for outcome in (one, other))
        return [leaf for name in left if name in right for leaf in _aligned((name,), left[name], right[name])]

    def _learn_pieces(self, grain: int, one: Outcome, other: Outcome) -> None:
        pattern, steady, unsteady = _GRAINS[grain], set[_Mark](), list[list[_Mark]]()
        for path, *pair in self._leaves(one, other, grain):
            left, right = map(_as_text, pair)
            if left is None or right is None or pattern.split(left) != pattern.split(right):
                continue
            line, counted = 1, 0
            for index, (this, that) in enumerate(zip(pattern.finditer(left), pattern.finditer(right), strict=True)):
                marks = _marks(path, left, index, this), _marks(path, right, index, that)
                if this[0] == that[0]:
                    steady.update(marks[0][:-1])
                    continue
                unsteady += marks
                line, counted = line + left.count("\n", counted, this.start()), this.start()
                self.names[path_name(path, one.value) + (f", line {line}" if "\n" in left.strip() else "")] = None
        for *wide, position in unsteady:
            self._marked[grain].update([mark for mark in wide if mark not in steady] or [position])

    def _learn_whole(self, path: Path, left: Any, right: Any) -> None:
        if isinstance(left, str) and isinstance(right, str) and path not in self._kept_ends:
            ones, others = left.split("\n"), right.split("\n")
            head = _shared_lines(ones, others)
            self._kept_ends[path] = head, _shared_lines(ones[head:][::-1], others[head:][::-1])
        else:
            self._whole.add(path)

    def _replacer(self, grain: int, path: Path, text: str) -> Callable[[re.Match[str]], str]:
        marked, indices = self._marked[grain], itertools.count()
        return lambda piece: piece[0] if marked.isdisjoint(_marks(path, text, next(indices), piece)) else SET_ASIDE

    def _without(self, path: Path, node: Any, grains: int) -> Any:
        if path in self._whole:
            return SET_ASIDE
        if isinstance(node, list):
            parts = enumerate(parts_of(node))
            return with_parts(node, [self._without((*path, index), part, grains) for index, part in parts])
        text = original = _as_text(node)
        if text is None:
            return node
        for grain in range(grains):
            if self._marked[grain]:
                text = _GRAINS[grain].sub(self._replacer(grain, path, text), text)
        if path in self._kept_ends and grains == len(_GRAINS):
            (head, tail), lines = self._kept_ends[path], text.split("\n")
            text = "\n".join([*lines[:head], SET_ASIDE, *lines[max(head, len(lines) - tail) :]])
        return node if text == original else text

    def _cleaned(self, outcome: Outcome, grains: int) -> dict[str, Any]:
        return {name: self._without((name,), part, grains) for name, part in _parts(outcome).items()}

    def removed_from(self, outcome: Outcome) -> Outcome:
        if not self.names:
            return outcome
        cleaned = next((after for before, after in self._recent if before is outcome), None)
        if cleaned is None:
            parts = self._cleaned(outcome, len(_GRAINS))
            cleaned = replace(outcome, value=parts.pop("result"), message=parts.pop("message"), outputs=parts)
        self._recent = [(outcome, cleaned), *(pair for pair in self._recent if pair[0] is not outcome)][:_REMEMBERED]
        return cleaned
