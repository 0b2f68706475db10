"""Following a blamed line from one version of the code to another: which line has it become?"""

from __future__ import annotations

import ast
import difflib
import re
from dataclasses import dataclass
from pathlib import Path

from anyorder.harness.findings import Finding, Place

from .moved_code import similarity

_SIMILAR_TEXT = 0.6  # difflib's own threshold for a close match.
_SAME_WORDS = 0.8  # Above that of two short loops over two sets, which is 0.75.
_WORD, _SORTED = re.compile(r"\w+"), re.compile(r"\bsorted\(\s*([\w.]*)")
# Mending a line, or breaking it, changes these words and leaves it the same line.
_ORDERING = frozenset("sorted list tuple set frozenset dict fromkeys OrderedSet OrderedDict iter".split())  # noqa: SIM905


@dataclass(frozen=True)
class InCheckout:
    """A finding, and the top folder of the checkout in which it was made."""

    finding: Finding
    top: Path


def _words(source: str) -> tuple[str, ...]:
    return tuple(word for word in _WORD.findall(source.partition("  #")[0]) if word not in _ORDERING)


def _words_by_line(file: Path, name: str) -> dict[int, tuple[str, ...]]:
    """The words of each line of the function with this qualified name. Empty if there is none."""
    try:
        source = file.read_bytes()
        scopes: list[ast.AST] = [ast.parse(source)]
    except (OSError, SyntaxError, ValueError, RecursionError):
        return {}
    for part in (part for part in name.split(".") if part.isidentifier()):
        inside = (node for scope in scopes for node in ast.walk(scope) if node is not scope and hasattr(node, "body"))
        scopes = [node for node in inside if getattr(node, "name", None) == part]
    lines = source.decode(errors="replace").split("\n")
    spans = (range(getattr(each, "lineno", 1), getattr(each, "end_lineno", len(lines)) + 1) for each in scopes)
    return {at: words for span in spans for at in span if at <= len(lines) and (words := _words(lines[at - 1]))}


def _aligned(line: int, ours: dict[int, tuple[str, ...]], theirs: dict[int, tuple[str, ...]]) -> int | None:
    """The line of `theirs` that a diff of the two functions pairs with this line of `ours`."""
    matcher = difflib.SequenceMatcher(None, list(ours.values()), list(theirs.values()), autojunk=False)
    numbers, others = list(ours), list(theirs)
    pairs = ((at + step, to + step) for at, to, size in matcher.get_matching_blocks() for step in range(size))
    return next((others[to] for at, to in pairs if numbers[at] == line), None)


def _relative_file(place: Place, top: Path) -> Path:
    """A library's file keeps its absolute path, which is the same for both versions."""
    file = Path(place.file)
    return file.relative_to(top) if file.is_relative_to(top) else file


def is_elsewhere(place: Place, own: InCheckout, rival: Place, other: InCheckout) -> bool:
    """Whether the other version has this line, mended or not, somewhere else than at `rival`."""
    name, rivals = _relative_file(place, own.top), (_relative_file(rival, other.top), rival.function)
    ours = _words_by_line(own.top / name, place.function)
    if ours.get(place.line) != _words(place.source):  # The file has changed since the finding was made.
        return False
    for home in dict.fromkeys([(name, place.function), rivals]):
        if line := _aligned(place.line, ours, _words_by_line(other.top / home[0], home[1])):
            return (home, line) != (rivals, rival.line)
    return False


def shared_elements(one: Finding, other: Finding) -> float:
    """The share of the elements in their orders that both have."""
    ours, theirs = set(one.elements), set(other.elements)
    return len(ours & theirs) / max(len(ours | theirs), 1)


def _is_edit(here: Place, one: InCheckout, there: Place, other: InCheckout) -> bool:
    """Whether one line became the other, by rewording it or by moving it to another function."""
    if is_elsewhere(here, one, there, other) or is_elsewhere(there, other, here, one):
        return False
    if shared_elements(one.finding, other.finding):
        return similarity(*(place.source.partition("  #")[0] for place in (here, there))) >= _SIMILAR_TEXT
    sorts_alike = _SORTED.findall(here.source) == _SORTED.findall(there.source)
    is_alike = similarity(_words(here.source), _words(there.source)) >= _SAME_WORDS
    return here.function == there.function and sorts_alike and is_alike


def _have_traded_places(one: InCheckout, other: InCheckout, role: str) -> bool:
    """Whether each blames a line that the other version has too, and has mended."""
    here, there = (next((at for at in each.finding.blame if at.role == role), None) for each in (one, other))
    if here is None or there is None:
        return False
    return is_elsewhere(here, one, there, other) and is_elsewhere(there, other, here, one)


def has_become(one: InCheckout, other: InCheckout, shares_id: bool) -> bool:
    """Whether the code that one finding blames has become the code that the other does."""
    is_other_set = not shared_elements(one.finding, other.finding) and _have_traded_places(one, other, "created")
    if shares_id or is_other_set:  # Two lines that read alike, in one function, take the same id in turn.
        return not (is_other_set or _have_traded_places(one, other, "iterated"))
    # A helper that walks its argument has a cause for each caller, so the first line that differs decides.
    for here, there in zip(one.finding.blame, other.finding.blame, strict=False):
        if here is not one.finding.blame[0] and not here.role == there.role == "caller":
            break
        if not _is_edit(here, one, there, other):
            return False
        ours, theirs = (
            (_relative_file(at, its.top), at.function, at.source) for at, its in ((here, one), (there, other))
        )
        if ours != theirs:
            break
    return bool(one.finding.blame and other.finding.blame)
