"""What `check` says about a cause: the finding, with its kind, summary and hints."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, TypeVar

from anyorder.harness.compare.difference import describe, first_difference
from anyorder.harness.engine.outcome import Outcome, Run
from anyorder.harness.findings import WORST_FIRST, Finding, Kind, OrderClass, finding_id
from anyorder.harness.guest.core.sites import Source

from .cause import Cause
from .evidence import MAX_PLACES
from .graph_order import GRAPH_ORDER

_SOURCES: Mapping[Source, str] = {
    "set": "the order of a set",
    "steady set": "the order of a set",
    "id()": "an object's address",
    "hash()": "a hash that differs from run to run",
    "random": "unseeded random numbers",
    "listing": "the order of a directory listing",
    "completion": "the order in which tasks complete",
    "id reuse": "whether a new object gets the id() of a dead one",
    "graph": GRAPH_ORDER,
    "graph read first": GRAPH_ORDER,
}


@dataclass(frozen=True)
class Explained:
    """A finding with what it was made from: the cause, and a run in each of its two orders."""

    finding: Finding
    cause: Cause
    failing: Run
    passing: Run
    ignores_result: bool = False
    call_number: int = 1  # Which call in one process shows it.


def severity(outcome: Outcome) -> int:
    return WORST_FIRST.index(outcome.kind)


def worse_first(one: Run, other: Run) -> tuple[Run, Run]:
    return (other, one) if severity(other.outcome) < severity(one.outcome) else (one, other)


def kind_of(failing: Outcome, passing: Outcome) -> Kind:
    """A command that always exits with status 1, as a linter does, has not crashed because its output varies."""
    is_same_exit = failing.error == "SystemExit" and failing.failure() == passing.failure()
    return "divergent" if is_same_exit else failing.kind


def _hints(cause: Cause) -> Iterator[str]:
    if len(cause.key) > 1:
        yield "no one of these lines is enough: the outcome changes only when they change together"
    if "id reuse" in cause.sources:
        yield "keep the object alive for as long as its id is stored, or key by the object in a WeakKeyDictionary"
    if cause.swap and not any(place.role == "iterated" for place in cause.places):
        yield (
            "no line was seen to read this order, so the call shown only hands the graph over; "
            "look behind it for code that takes the order for granted, or reads it in native code"
        )
    for package in cause.inside:
        yield f"the order comes from inside {package}; add --package {package} to find the line there"


def explained_by(
    cause: Cause, failing: Run, passing: Run, summary: str, key: Iterable[str], hints: Iterable[str] = ()
) -> Explained:
    """The finding for a cause whose `places` are complete. `key` makes its id."""
    sides = ("one run", "another") if cause.order == "uncontrolled" else ("failing", "passing")
    difference = first_difference(failing.outcome, passing.outcome)
    finding = Finding(
        id=finding_id(*key),
        kind=kind_of(failing.outcome, passing.outcome),
        order=cause.order,
        summary=summary,
        blame=cause.places[:MAX_PLACES],
        failing_order=cause.failing_order,
        passing_order=cause.passing_order,
        difference=difference.text(sides),
        hints=tuple(hints),
        swap=cause.swap,
        error=failing.outcome.error,
        sources=tuple(dict.fromkeys(cause.sources)),
        operand=cause.operand,
        elements=cause.elements,
        differing=difference[1:],
    )
    return Explained(finding, cause, failing, passing, call_number=cause.failing.calls_before + 1)


def for_cause(cause: Cause, failing: Run, passing: Run) -> Explained:
    if severity(passing.outcome) < severity(failing.outcome):
        cause, failing, passing = cause.swapped(), passing, failing
    sources = " and ".join(dict.fromkeys(_SOURCES[source] for source in cause.sources))
    summary = f"the outcome depends on {sources}"
    if kind_of(failing.outcome, passing.outcome) != "divergent":
        summary = f"{describe(failing.outcome)}, depending on {sources}"
        cause = replace(cause, places=(*cause.places, *(at for at in failing.raised if at not in cause.places)))
    return explained_by(cause, failing, passing, summary, cause.key, _hints(cause))


class _HasFinding(Protocol):
    """A dataclass such as `Explained`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def finding(self) -> Finding: ...


_Found = TypeVar("_Found", bound=_HasFinding)


def told_apart(found: Sequence[_Found]) -> list[_Found]:
    """Gives each set on a line that has several to blame an id and a hint of its own. The leftmost keeps its id."""
    operands: dict[str, dict[str, None]] = {}
    for each in found:
        if each.finding.operand:
            operands.setdefault(each.finding.id, {})[each.finding.operand] = None

    def renamed(explained: _Found) -> _Found:
        finding = explained.finding
        if not finding.operand or len(operands[finding.id]) < 2:
            return explained
        lines = "\n".join(place.source for place in finding.blame)
        is_leftmost = finding.operand == min(operands[finding.id], key=lambda operand: (lines.find(operand), operand))
        name = finding.id if is_leftmost else finding_id(finding.id, finding.operand)
        hint = f"more than one set on this line changes the outcome; this finding is about {finding.operand}"
        return replace(explained, finding=replace(finding, id=name, hints=(*finding.hints, hint)))

    return list(map(renamed, found))


def in_second_call(explained: Explained) -> Explained:
    """For a cause that was found only once the target had been called before."""
    hints = (*explained.finding.hints, "this shows only when the target is called a second time in the same process")
    return replace(explained, finding=replace(explained.finding, hints=hints), call_number=2)


def _unblamed(one: Run, other: Run, order: OrderClass) -> tuple[Cause, Run, Run]:
    """A cause with no site, then the worse run and the better."""
    failing, passing = worse_first(one, other)
    return Cause(failing.order, passing.order, order, places=failing.raised), failing, passing


def for_unsteady(name: str, one: Run, other: Run) -> Explained:
    summary = "two runs in the same order differ, so no line can be blamed"
    hint = "look for the clock, process ids, threads, native code, or addresses used outside the chosen packages"
    return explained_by(*_unblamed(one, other, "uncontrolled"), summary, ("uncontrolled", name), [hint])


def for_unfinished(name: str, deviant: Run, base: Run, why: str) -> Explained:
    summary = f"the outcome differs between two orders, but {why} before a line was blamed"
    return explained_by(*_unblamed(deviant, base, "varies"), summary, ("unfinished", name))


def for_hash_seed(name: str, seeded: Run, base: Run) -> Explained:
    summary = "the outcome depends on the hash seed, but no line of the chosen packages is the cause"
    hint = "look for a child process, native code that reads a set, or hash() in a package that is not chosen"
    cause, failing, passing = _unblamed(seeded, base, "varies")
    bad, good = (f"PYTHONHASHSEED={run.order.hash_seed}" for run in (failing, passing))
    cause = replace(cause, places=(*cause.places, *base.entry), failing_order=bad, passing_order=good)
    return explained_by(cause, failing, passing, summary, ("hash seed", name), [hint])
