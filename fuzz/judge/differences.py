"""How the correct outputs for two listings of one program differ, and the swap that decides it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from anyorder.fuzz.judge.executor import Executor, Observation
from anyorder.fuzz.model import Case, CaseVariant
from anyorder.harness.blame.swaps import Arrangement, Presentation, explain_order
from anyorder.harness.engine.order import Order
from anyorder.harness.findings import SwappedPair

_MOST_NAMED_OPERATORS = 6
IN_MORE_THAN_LISTING = "the outputs really differ, not just in the order of their nodes"


@dataclass(frozen=True)
class OutputDifference:
    """Between the output for a program as written, and that for another listing. Both are correct."""

    counts: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each operator whose number differs: as written, and in the other listing. Empty if the target counts none."""
    other: CaseVariant | None = None
    """The other listing, until its swap has been looked for."""
    swap: SwappedPair | None = None

    def describe(self) -> str:
        what = (
            f"with the input's nodes in another order, the output has {describe_counts(self.counts)}"
            if self.counts
            else IN_MORE_THAN_LISTING
        )
        if self.swap is None:
            return f"{what}; the campaign ended before it found which two nodes matter" if self.other else what
        return f"{what}; it changes once {self.swap.first} is listed before {self.swap.second}"


def changed_counts(written: Mapping[str, int], other: Mapping[str, int]) -> dict[str, tuple[int, int]]:
    pairs = {name: (written.get(name, 0), other.get(name, 0)) for name in sorted({*written, *other})}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def describe_counts(counts: Mapping[str, tuple[int, int]]) -> str:
    """What was lost comes first, since that is mostly a fusion."""
    ordered = sorted(counts.items(), key=lambda item: item[1][1] > item[1][0])
    parts = [f"{other} {name} in place of {written}" for name, (written, other) in ordered[:_MOST_NAMED_OPERATORS]]
    if len(ordered) > len(parts):
        parts.append(f"and different counts of {len(ordered) - len(parts)} more")
    return ", ".join(parts)


def output_content(executor: Executor, seen: Observation) -> object:
    """What is left of an output when its listing is set aside, or None if that is not known."""
    result = seen.result
    if result.summary is not None:
        return "counts", sorted(result.summary.items())
    return result.program and executor.target.listing_free(result.program) if result.applications else "unchanged"


def differences_in(seen: Sequence[Observation], other: CaseVariant) -> list[OutputDifference]:
    """`seen` are the runs of one case, the written listing first. `other` is known to give another output."""
    written = seen[0].result.summary
    if written is None:
        return [OutputDifference(other=other)]
    listed = (each for each in seen if each.is_correct and each.variant.order == Order())
    found = (OutputDifference(changed_counts(written, each.result.summary or {}), each.variant) for each in listed)
    return [each for each in found if each.counts]


def with_swap(executor: Executor, case: Case, difference: OutputDifference) -> OutputDifference:
    """Finds one swap of neighbours after which the output is no longer the written listing's."""
    assert difference.other is not None
    order, ends = difference.other.order, (difference.other.presentation, 0)
    written = output_content(executor, executor.observe(case, CaseVariant(order)))

    def run(presentation: Presentation) -> tuple[Hashable, Mapping[str, Any]]:
        if isinstance(presentation, Arrangement) and presentation.pair:
            return None, {}  # No line is at fault, so none is looked for.
        is_as_written = (
            presentation == 0
            or output_content(executor, executor.observe(case, CaseVariant(order, presentation))) == written
        )
        if presentation not in ends:
            return is_as_written, {}
        return is_as_written, executor.observe(case.untransformed, CaseVariant(Order(), presentation)).result.listing

    cause = explain_order(run, *ends)
    return replace(difference, other=None, swap=cause.swap if cause else None)
