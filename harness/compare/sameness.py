"""When two findings, from two versions of the code, have one cause. Replays and the gate both ask here."""

from __future__ import annotations

import ast
import difflib
import re
from dataclasses import dataclass
from pathlib import Path

from anyorder.harness.findings import WORST_FIRST, Finding, Place

from .moved_code import similarity

_SIMILAR_TEXT = 0.6  # difflib's own threshold for a close match.
_SAME_WORDS = 0.8  # Above that of two short loops over two sets, which is 0.75.
_WORD, _SORTED = re.compile(r"\w+"), re.compile(r"\bsorted\(\s*([\w.]*)")
# Mending a line, or breaking it, changes these words and leaves it the same line.
_ORDERING = frozenset("sorted list tuple set frozenset dict fromkeys OrderedSet OrderedDict iter".split())  # noqa: SIM905


@dataclass(frozen=True)
class _Sighted:
    """A finding, and the top folder of the checkout in which it was made."""

    finding: Finding
    top: Path


def _words(source: str) -> tuple[str, ...]:
    return tuple(word for word in _WORD.findall(source.partition("  #")[0]) if word not in _ORDERING)


def _function(file: Path, name: str) -> dict[int, tuple[str, ...]]:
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
    matcher = difflib.SequenceMatcher(None, list(ours.values()), list(theirs.values()), autojunk=False)
    numbers, others = list(ours), list(theirs)
    pairs = ((at + step, to + step) for at, to, size in matcher.get_matching_blocks() for step in range(size))
    return next((others[to] for at, to in pairs if numbers[at] == line), None)


def _name(place: Place, top: Path) -> Path:
    """A library's file keeps its absolute path, which is the same for both versions."""
    file = Path(place.file)
    return file.relative_to(top) if file.is_relative_to(top) else file


def _lives_on(place: Place, own: _Sighted, rival: Place, other: _Sighted) -> bool:
    """Whether the other version has this line, mended or not, somewhere else than at `rival`."""
    name, rivals = _name(place, own.top), (_name(rival, other.top), rival.function)
    ours = _function(own.top / name, place.function)
    for home in dict.fromkeys([(name, place.function), rivals]) if ours.get(place.line) == _words(place.source) else ():
        if line := _aligned(place.line, ours, _function(other.top / home[0], home[1])):
            return (home, line) != (rivals, rival.line)
    return False


def shared_elements(one: Finding, other: Finding) -> float:
    """The share of the elements in their orders that both have."""
    ours, theirs = set(one.elements), set(other.elements)
    return len(ours & theirs) / max(len(ours | theirs), 1)


def _is_edit(here: Place, one: _Sighted, there: Place, other: _Sighted) -> bool:
    """Whether one line became the other, by rewording it or by moving it to another function."""
    if _lives_on(here, one, there, other) or _lives_on(there, other, here, one):
        return False
    if shared_elements(one.finding, other.finding):
        return similarity(*(place.source.partition("  #")[0] for place in (here, there))) >= _SIMILAR_TEXT
    sorts_alike = _SORTED.findall(here.source) == _SORTED.findall(there.source)
    is_alike = similarity(_words(here.source), _words(there.source)) >= _SAME_WORDS
    return here.function == there.function and sorts_alike and is_alike


def _have_traded(one: _Sighted, other: _Sighted, role: str) -> bool:
    """Whether each blames a line that the other version has too, and has mended."""
    here, there = (next((at for at in each.finding.blame if at.role == role), None) for each in (one, other))
    if here is None or there is None:
        return False
    return _lives_on(here, one, there, other) and _lives_on(there, other, here, one)


def _is_successor(one: _Sighted, other: _Sighted, shares_id: bool) -> bool:
    is_other_set = not shared_elements(one.finding, other.finding) and _have_traded(one, other, "created")
    if shares_id or is_other_set:  # Two lines that read alike, in one function, take the same id in turn.
        return not (is_other_set or _have_traded(one, other, "iterated"))
    # A helper that walks its argument has a cause for each caller, so the first line that differs decides.
    for here, there in zip(one.finding.blame, other.finding.blame, strict=False):
        if here is not one.finding.blame[0] and not here.role == there.role == "caller":
            break
        if not _is_edit(here, one, there, other):
            return False
        ours, theirs = ((_name(at, its.top), at.function, at.source) for at, its in ((here, one), (there, other)))
        if ours != theirs:
            break
    return bool(one.finding.blame and other.finding.blame)


def are_two_sets_on_a_line(one: Finding, other: Finding) -> bool:
    """Whether each blames a set that the other's line has too, and does not blame."""

    def names(finding: Finding, operand: str) -> bool:
        lines = (place.source for place in finding.blame if place.role in ("iterated", "caller"))
        return any(re.search(rf"(?<![\w.]){re.escape(operand)}(?!\w)", line) for line in lines)

    if not one.operand or not other.operand or one.operand in other.operand or other.operand in one.operand:
        return False
    return names(one, other.operand) and names(other, one.operand)


def are_two_lines(one: Finding, other: Finding, tops: tuple[Path, Path]) -> bool:
    """Whether one version has both blamed lines, side by side. Then neither has become the other."""
    ours, theirs = _Sighted(one, tops[0]), _Sighted(other, tops[1])
    pairs = zip(one.blame[:1], other.blame[:1], strict=False)
    return any(_lives_on(here, ours, there, theirs) or _lives_on(there, theirs, here, ours) for here, there in pairs)


def is_same_cause(one: Finding, other: Finding, behave_alike: bool, tops: tuple[Path, Path] | None = None) -> bool:
    """The same behaviour, the same id, or the same place in the code.

    Doubt counts against the code. A replay has one version, and takes any line of the function. The gate gives the
    `tops` of both, and lets a bug excuse only what its own line has become.
    """
    shares_id = not {one.id, *one.aliases}.isdisjoint((other.id, *other.aliases))
    if behave_alike:
        return True
    if are_two_sets_on_a_line(one, other):
        return False
    if tops is not None:
        return _is_successor(_Sighted(one, tops[0]), _Sighted(other, tops[1]), shares_id)
    # Many faults of a pass end in one line of the validator, so there only the behaviour tells.
    pairs = () if one.pass_name else zip(one.blame[:1], other.blame[:1], strict=False)
    return shares_id or any(a.function == b.function or (a.source and a.source == b.source) for a, b in pairs)


def severity_of(finding: Finding) -> tuple[int, bool]:
    """The worst is least: by kind, and then a failure in every order before one in some."""
    return WORST_FIRST.index(finding.kind), finding.order != "any"


def is_worse(finding: Finding, than: Finding) -> bool:
    """A milder kind is worse too, once no order escapes it."""
    return severity_of(finding) < severity_of(than) or (finding.order == "any" and than.order != "any")
