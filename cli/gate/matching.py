"""Deciding whether a finding of one side is also the other side's."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from anyorder.cli.gate.carrying import carried, shows_again
from anyorder.harness.checking import CheckSpec, is_note
from anyorder.harness.explore import Exploration
from anyorder.harness.findings import WORST_FIRST
from anyorder.harness.stale import similarity
from anyorder.harness.wording import Explained

_SIMILAR_TEXT = 0.6


@dataclass
class Side:
    """One check, searched in one checkout, with its guests still running."""

    spec: CheckSpec
    exploration: Exploration
    is_own: Callable[[Explained], bool] = lambda _: True
    claimed: set[str] = field(default_factory=set)  # Ids that a finding of the other side has been matched with.

    def counts(self, found: Explained) -> bool:
        return not is_note(found.finding, self.spec.strict) and self.is_own(found)

    @property
    def found(self) -> list[Explained]:
        return list(filter(self.counts, self.exploration.explained))

    def still_has(self, foreign: Explained) -> bool:
        """Whether the lines that another side's finding blames take an order here too."""
        sites = self.exploration.runner.known_sites
        return all(any(site.startswith(key) for site in sites) for key in foreign.cause.key)

    def defines(self, function: str, beside: Explained) -> bool:
        """Whether the file that `beside` blames has a function of this name."""
        file = Path(beside.finding.blame[0].file)
        name = re.escape(function.rpartition(".")[2]).encode()
        return file.is_file() and re.search(rb"\bdef\s+" + name + rb"\b", file.read_bytes()) is not None


def _behaviour(found: Explained, side: Side) -> tuple[object, ...]:
    verdicts = sorted(side.exploration.runner.verdict(run) for run in (found.failing, found.passing))
    return verdicts, sorted((found.finding.failing_order, found.finding.passing_order))


def _is_edit_of(found: Explained, own: Side, twin: Explained) -> bool:
    """The line was reworded in its function, or its function was renamed or moved."""
    if not (found.finding.blame and twin.finding.blame) or own.still_has(twin):
        return False
    here, there = found.finding.blame[0], twin.finding.blame[0]
    is_same_function = here.function == there.function or not own.defines(there.function, found)
    codes = [" ".join(key.partition(": ")[2] for key in each.cause.key) for each in (found, twin)]
    return is_same_function and similarity(*codes) >= _SIMILAR_TEXT


def _is_successor(found: Explained, own: Side, twin: Explained, other: Side) -> bool:
    """Two ids for one bug. Each is matched once, so a copy of an old bug is still new."""
    if twin.finding.id in other.claimed or any(twin.finding.id == each.finding.id for each in own.found):
        return False
    if not (found.cause.sites and twin.cause.sites):
        return found.cause.sites == twin.cause.sites and found.finding.order == twin.finding.order
    return _behaviour(found, own) == _behaviour(twin, other) or _is_edit_of(found, own, twin)


def _is_as_bad(twin: Explained, found: Explained) -> bool:
    return WORST_FIRST.index(twin.finding.kind) <= WORST_FIRST.index(found.finding.kind)


def counterpart(found: Explained, own: Side, other: Side, as_bad: bool) -> Explained | None:
    """The same bug on the other side. With `as_bad`, a milder form of it will not do."""

    def fits(twin: Explained) -> bool:
        is_same = twin.finding.id == found.finding.id or _is_successor(found, own, twin, other)
        return is_same and other.counts(twin) and (not as_bad or _is_as_bad(twin, found))

    same_id = [each for each in other.found if each.finding.id == found.finding.id]
    # The very order comes before the search's own findings: it tells two similar lines apart.
    replayed = carried(found, own.exploration, other.exploration) if found.cause.sites else iter(())
    twin = next(filter(fits, itertools.chain(same_id, replayed, other.found)), None)
    if twin is None and not found.cause.sites and other.is_own(found) and shows_again(found, other.exploration):
        twin = found
    if twin is not None:
        other.claimed.add(twin.finding.id)
    return twin
