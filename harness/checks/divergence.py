"""Where two runs part, when no site accounts for it: a difference is followed back to the statement that made it."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from anyorder.harness.blame.evidence import MAX_PLACES
from anyorder.harness.blame.trials import Trials
from anyorder.harness.blame.wording import Explained
from anyorder.harness.engine.facts import TrailFacts
from anyorder.harness.findings import Finding, Place, finding_id

from .runner import Runner

_TRIES = 8  # Two runs in one order need not differ every time: a native map of two keys agrees in half of them.
_ONE_OF = "each of these lines computed different values in the two runs; at least one of them changes the outcome"

_Pair = tuple[int, int]  # The checksums of one value in the two runs.


class _Executed(NamedTuple):
    """One statement as both runs executed it, with the values in which they differ."""

    place: Place
    read: list[_Pair]
    made: list[_Pair]
    reads_clock: bool
    calls_extension: bool


def _differing(ours: Sequence[int], theirs: Sequence[int]) -> list[_Pair]:
    return [pair for pair in itertools.zip_longest(ours, theirs, fillvalue=0) if pair[0] != pair[1]]


def _side_by_side(one: TrailFacts, other: TrailFacts) -> Iterator[_Executed]:
    """The statements that both runs executed, up to where they take different branches."""
    for ours, theirs in zip(one.steps, other.steps, strict=False):
        if ours.place != theirs.place:
            return
        read = _differing(ours.read, theirs.read)
        assigned = [pair for pair in _differing(ours.left, theirs.left) if pair not in read]
        made = assigned + _differing(ours.given, theirs.given)
        yield _Executed(ours.place, read, made, ours.reads_clock, ours.calls_extension)


def _traced_back(steps: Sequence[_Executed], have_branched: bool) -> Iterator[_Executed]:
    """The steps that made a difference out of equal values, and that the last difference goes back to."""
    makers: dict[_Pair, int] = {}
    for at, step in enumerate(steps):
        for pair in step.made:
            makers.setdefault(pair, at)
    pending = [len(steps) - 1] if have_branched and steps else [at for at, step in enumerate(steps) if step.made][-1:]
    seen = set(pending)
    while pending:
        step = steps[pending.pop()]
        if not step.read:
            yield step
        earlier = {makers[pair] for pair in step.read if pair in makers} - seen
        seen |= earlier
        pending += sorted(earlier)


def _origins(steps: Sequence[_Executed], have_branched: bool) -> list[_Executed]:
    """The steps at which the last difference may have begun, the likeliest first.

    A checksum sees only so far into an object, so the way back can end at a line that merely reads what differs. If it
    ends at no call of an extension, the latest such call that made a difference is put first.
    """
    found = sorted(_traced_back(steps, have_branched), key=lambda step: not step.calls_extension)
    if any(step.calls_extension or step.reads_clock for step in found):
        return found
    calls = [step for step in steps if step.calls_extension and step.made and not (step.read or step.reads_clock)]
    return [calls[-1], *(step for step in found if step.made)] if calls else found


def _own_id(finding: Finding, *origin: str) -> Finding:
    """Findings with no site start with one id for the whole target, which stays as an alias for those who stored it."""
    return replace(finding, id=finding_id(finding.id, *origin), aliases=(finding.id,))


def _blamed_on_native_code(finding: Finding, places: Sequence[Place]) -> Finding:
    what = "native code or a child process that this line calls"
    if finding.order == "uncontrolled":
        summary = f"two runs in the same order differ, because of {what}"
    else:
        summary = f"the outcome depends on the hash seed, through {what}"
    blame = (*places, *(place for place in finding.blame if place.role == "raised"))[:MAX_PLACES]
    return replace(finding, summary=summary, blame=blame, hints=(_ONE_OF,) if len(places) > 1 else ())


def _trails(explained: Explained, runner: Runner) -> tuple[TrailFacts, TrailFacts] | None:
    """Those of two traced runs whose outcomes differ, if such runs can be had."""
    if explained.failing.died or explained.passing.died:
        return None
    traced = Trials(functools.partial(runner.run, trail=True), runner.verdict, runner.known_sites)
    first = traced.run(explained.failing.order)
    if first.died:
        return None
    tries = _TRIES if explained.finding.order == "uncontrolled" else 1
    second = traced.first_unlike(first, itertools.repeat(explained.passing.order, tries))
    return None if second is None or second.died else (first.facts.trail, second.facts.trail)


def located(explained: Explained, runner: Runner, arguments: Sequence[str]) -> Explained:
    """`explained` with the line at which its two runs first differ, if that can be told, and with an id of its own.

    The id is made from that line, or else from the target's `arguments` and the way in which the runs differ.
    """
    finding, is_unsteady = explained.finding, explained.finding.order == "uncontrolled"
    one, other = _trails(explained, runner) or (TrailFacts(), TrailFacts())
    steps = list(_side_by_side(one, other))
    origins = _origins(steps, have_branched=len(steps) < max(len(one.steps), len(other.steps)))
    native = [step for step in origins if not step.reads_clock and not (is_unsteady and one.has_threads)]
    places = list(dict.fromkeys(step.place for step in native or origins))
    if native:
        finding = _blamed_on_native_code(finding, places)
    elif places and is_unsteady:
        hint = f"the two runs first differ in {places[0].function}, line {places[0].line}: {places[0].source}"
        finding = replace(finding, hints=(*finding.hints, hint))
    if places and not one.has_threads:  # Where threads race, the first line to differ is itself a matter of chance.
        origin = [places[0].function, " ".join(places[0].source.split())]
    else:
        origin = [finding.kind, finding.error, *(place.source for place in explained.failing.raised), *arguments]
    return replace(explained, finding=_own_id(finding, *origin))
