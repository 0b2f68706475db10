"""Takes one line of the text format apart, and knows the column of everything in it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import TypeVar, cast

from anyorder.ir.errors import ParseError
from anyorder.ir.expr import is_name

T = TypeVar("T")

_BLANKS = re.compile(r"[ \t]*(?:#.*)?")
_WORD = re.compile(r"\w+", re.ASCII)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_PUNCTUATION = re.compile(r"[()\[\]{},#]")


class Scanner:
    """Blanks between the parts of a line, and a comment at its end, are skipped."""

    def __init__(self, text: str, line: int, position: int = 0) -> None:
        self.text, self.line = text, line
        self._advance(position)

    def _advance(self, position: int) -> None:
        blanks = _BLANKS.match(self.text, position)
        self.position = position if blanks is None else blanks.end()

    @property
    def at_end(self) -> bool:
        return self.position == len(self.text)

    def error(self, reason: str, position: int | None = None) -> ParseError:
        return ParseError(reason, self.line, (self.position if position is None else position) + 1)

    def expected(self, what: str) -> ParseError:
        found = "the end of the line" if self.at_end else repr(self.text[self.position :].split(" ")[0][:20])
        return self.error(f"expected {what}, but found {found}")

    def sees(self, punctuation: str) -> bool:
        return self.text.startswith(punctuation, self.position)

    def accept(self, punctuation: str) -> bool:
        if not self.text.startswith(punctuation, self.position):
            return False
        self._advance(self.position + len(punctuation))
        return True

    def expect(self, punctuation: str) -> None:
        if not self.accept(punctuation):
            raise self.expected(repr(punctuation))

    def finish(self) -> None:
        if not self.at_end:
            raise self.expected("the end of the line")

    def keyword(self, *choices: str) -> str | None:
        """Take the next word if it is one of these."""
        match = _WORD.match(self.text, self.position)
        if match is None or match.group() not in choices:
            return None
        self._advance(match.end())
        return match.group()

    def one_of(self, choices: Collection[str]) -> str:
        word = self.keyword(*choices)
        if word is None:
            raise self.expected(f"one of {', '.join(choices)}" if len(choices) > 1 else repr(next(iter(choices))))
        return word

    def word(self, what: str) -> str:
        match = _WORD.match(self.text, self.position)
        if match is None:
            raise self.expected(what)
        self._advance(match.end())
        return match.group()

    def name(self) -> str:
        start = self.position
        word = self.word("a name")
        if not is_name(word):
            raise self.error(f"{word[:20]!r} cannot be a name", start)
        return word

    def label(self) -> str:
        """A string in JSON's syntax, if one comes next."""
        if not self.sees('"'):
            return ""
        match = _STRING.match(self.text, self.position)
        if match is None:
            raise self.error("the string does not end")
        try:
            text: str = json.loads(match.group())
        except json.JSONDecodeError as error:
            raise self.error("the string has a bad escape or character", self.position + error.pos) from None
        self._advance(match.end())
        return text

    def name_or_string(self) -> str:
        return self.label() if self.sees('"') else self.name()

    def listed(self, brackets: str, item: Callable[[], T]) -> list[T]:
        """Items separated by commas, between a pair of brackets such as "()"."""
        self.expect(brackets[0])
        items = []
        while not self.accept(brackets[1]):
            items.append(item())
            if not self.sees(brackets[1]) and not self.accept(","):
                raise self.expected(f"',' or {brackets[1]!r}")
        return items

    def embedded(self, parse: Callable[[str], T], commas: bool = False) -> T:
        """Give another parser the text up to the bracket that closes round it, or to a comma unless `commas`."""
        start, end, depth = self.position, len(self.text), 0
        for match in _PUNCTUATION.finditer(self.text, start):
            mark = match.group()
            depth += (mark in "([{") - (mark in ")]}")
            if depth < 0 or mark == "#" or (mark == "," and not depth and not commas):
                end = match.start()
                break
        try:
            value = parse(self.text[start:end])
        except ParseError as error:
            raise self.error(error.reason, min(start + error.column - 1, end)) from None
        self._advance(end)
        return value

    def remembered(self, read: Callable[[Scanner], T]) -> T:
        """`read(self)`, for an immutable result. The variants of a program share most of their lines."""
        try:
            value, self.position = _read_from(read, self.text, self.position)
        except ParseError as error:
            raise ParseError(error.reason, self.line, error.column) from None
        return cast(T, value)

    def enclosed(self, brackets: str, parse: Callable[[str], T]) -> T:
        self.expect(brackets[0])
        value = self.embedded(parse, commas=True)
        self.expect(brackets[1])
        return value


@lru_cache(maxsize=8192)
def _read_from(read: Callable[[Scanner], object], text: str, position: int) -> tuple[object, int]:
    line = Scanner(text, 0, position)
    return read(line), line.position
