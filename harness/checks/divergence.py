"""Where two runs part, when no site accounts for it: a difference is followed back to the statement that made it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from anyorder.harness.blame.evidence import MAX_PLACES
from anyorder.harness.blame.wording import Explained
from anyorder.harness.engine.facts import TrailFacts
from anyorder.harness.findings import Place

from .runner import Runner

_TRIES = 4  # Two runs in one order need not differ every time.
_ONE_OF = "each of these lines gives values that differ; at least one of them reaches the outcome"

_Pair = tuple[int, int]  # The checksums of one value in the two runs.


class _Executed(NamedTuple):
    """One statement as both runs executed it, with the values in which they differ."""

    place: Place
    read: list[_Pair]
    made: list[_Pair]
    reads_clock: bool


def _differing(ours: Sequence[int], theirs: Sequence[int]) -> list[_Pair]:
    return [pair for pair in itertools.zip_longest(ours, theirs, fillvalue=0) if pair[0] != pair[1]]


def _side_by_side(one: TrailFacts, other: TrailFacts) -> Iterator[_Executed]:
    """The statements that both runs executed, up to where they take different branches."""
    for ours, theirs in zip(one.steps, other.steps, strict=False):
        if ours.place != theirs.place:
            return
        read = _differing(ours.read, theirs.read)
        assigned = [pair for pair in _differing(ours.left, theirs.left) if pair not in read]
        yield _Executed(ours.place, read, assigned + _differing(ours.given, theirs.given), ours.reads_clock)


def _origins(steps: Sequence[_Executed], have_branched: bool) -> Iterator[_Executed]:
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


def located(explained: Explained, runner: Runner) -> Explained:
    """`explained`, with the line at which its two runs part if that can be told."""
    is_unsteady = explained.finding.order == "uncontrolled"
    if explained.failing.died or explained.passing.died:
        return explained
    first = runner.run(explained.failing.order, trail=True)
    others = (runner.run(explained.passing.order, trail=True) for _ in range(_TRIES if is_unsteady else 1))
    second = next((run for run in others if runner.verdict(run) != runner.verdict(first)), None)
    if second is None or first.died or second.died:
        return explained
    one, other = first.facts.trail, second.facts.trail
    steps = list(_side_by_side(one, other))
    origins = list(_origins(steps, have_branched=len(steps) < max(len(one.steps), len(other.steps))))
    native = [step for step in origins if not step.reads_clock and not (is_unsteady and one.has_threads)]
    places = list(dict.fromkeys(step.place for step in native or origins))
    finding = explained.finding
    if native:
        what = "native code or a child process that this line calls"
        summary = f"two runs in the same order differ, from {what}"
        if not is_unsteady:
            summary = f"the outcome depends on the hash seed, through {what}"
        blame = (*places, *(place for place in finding.blame if place.role == "raised"))[:MAX_PLACES]
        finding = replace(finding, summary=summary, blame=blame, hints=(_ONE_OF,) * (len(places) > 1))
    elif places and is_unsteady:
        hint = f"the runs part in {places[0].function}, line {places[0].line}: {places[0].source}"
        finding = replace(finding, hints=(*finding.hints, hint))
    return replace(explained, finding=finding)
