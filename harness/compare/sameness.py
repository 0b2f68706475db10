"""When two findings have one cause. Replay, the gate and campaigns all ask here, and nowhere else.

What there is to go by differs, and so does the side on which a doubt must fall:

- `is_same_cause`: a saved or known finding against one that was just made. A replay takes a doubt for the same bug, so
  that nothing passes for fixed. The gate takes it for a new one, so that nothing is excused.
- `is_counterpart`: the same for two searches of one check, which also find causes that have no site.
- `explains`: two failures of passes within one campaign, where programs differ but the code does not.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from anyorder.harness.findings import WORST_FIRST, Finding, Kind

from .edited_lines import InCheckout, has_become, is_elsewhere, shared_elements

__all__ = [
    "Blamed",
    "PassFault",
    "are_two_lines",
    "are_two_sets_on_a_line",
    "blame_one_line",
    "explains",
    "have_same_symptom",
    "is_counterpart",
    "is_same_cause",
    "is_worse",
    "severity_of",
    "shared_elements",
]

Blamed = Literal["site", "variable", "nothing"]
"""What a check blamed a finding on: a site, a variable that outlives a call, or neither."""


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
    ours, theirs = InCheckout(one, tops[0]), InCheckout(other, tops[1])
    pairs = zip(one.blame[:1], other.blame[:1], strict=False)
    return any(
        is_elsewhere(here, ours, there, theirs) or is_elsewhere(there, theirs, here, ours) for here, there in pairs
    )


def is_same_cause(one: Finding, other: Finding, behave_alike: bool, tops: tuple[Path, Path] | None = None) -> bool:
    """The same behaviour, the same id, or the same place in the code.

    A replay has one version of the code, and takes any line of the function. The gate gives the `tops` of both
    checkouts, and lets a bug excuse only what its own line has become.
    """
    shares_id = one.id in (other.id, *other.aliases) or other.id in one.aliases
    # Which of a campaign's causes gets which of their ids is chance. Unrelated findings with no site share an alias
    # too, which only the gate must not go by.
    if one.pass_name or tops is None:
        shares_id |= not set(one.aliases).isdisjoint(other.aliases)
    if behave_alike:
        return True
    if are_two_sets_on_a_line(one, other):
        return False
    if tops is not None:
        return has_become(InCheckout(one, tops[0]), InCheckout(other, tops[1]), shares_id)
    # Many faults of a pass end in one line of the validator, so there only the behaviour tells.
    pairs = () if one.pass_name else zip(one.blame[:1], other.blame[:1], strict=False)
    return shares_id or any(a.function == b.function or (a.source and a.source == b.source) for a, b in pairs)


def is_counterpart(
    one: Finding, other: Finding, blamed: tuple[Blamed, Blamed], behave_alike: bool, tops: tuple[Path, Path]
) -> bool:
    """For findings of one check in two checkouts. `behave_alike` says that their orders give the same two outcomes."""
    if blamed[0] != blamed[1]:
        return False
    if blamed[0] == "site":
        return is_same_cause(one, other, behave_alike, tops)
    if one.id == other.id:
        return True
    if blamed[0] == "variable":  # It may have been renamed.
        here, there = ([place.source for place in each.blame[:1]] for each in (one, other))
        return behave_alike or here == there
    is_alike = (one.order, one.error, bool(one.blame)) == (other.order, other.error, bool(other.blame))
    return is_alike and not are_two_lines(one, other, tops)


@dataclass(frozen=True)
class PassFault:
    """What tells one failure of a pass from another.

    Its traits are what the guilty rewrite did and met, as its target sees them. Reduction leaves only those that the
    failure needs.
    """

    pass_name: str
    kind: Kind
    symptom: tuple[str, ...]
    message: str = ""
    cause: str = ""  # The id that its symptom gives it, once it is confirmed.
    traits: frozenset[str] = frozenset()
    is_reduced: bool = False
    blamed: tuple[str, ...] = ()  # The code that took the order, without line numbers.


def have_same_symptom(one: PassFault, other: PassFault) -> bool:
    """For two failures on one program. Renaming a function or a pass changes a symptom, but not what goes wrong."""
    return one.symptom == other.symptom or (one.kind, one.message) == (other.kind, other.message)


def explains(known: PassFault, other: PassFault) -> bool:
    """Whether the cause of a confirmed failure is enough for another, which may be as the search met it.

    A reduced failure explains each failure of its pass that has all of its traits, whatever the symptom. One that lacks
    any has another cause. Without traits, the symptom alone decides.
    """
    if not (known.is_reduced and known.traits and other.traits):
        return known.cause == other.cause if other.cause else known.symptom == other.symptom
    is_same_code = known.pass_name == other.pass_name or known.cause == other.cause
    return is_same_code and known.traits <= other.traits


def blame_one_line(one: PassFault, other: PassFault) -> bool:
    """A line that gives two different outputs, and also fails in a worse way, has one cause for both."""
    return "divergent" in (one.kind, other.kind) and bool(one.blamed) and one.blamed == other.blamed


def severity_of(finding: Finding) -> tuple[int, bool]:
    """A sort key that puts the worst first: by kind, and then a failure in every order before one in some."""
    return WORST_FIRST.index(finding.kind), finding.order != "any"


def is_worse(finding: Finding, than: Finding) -> bool:
    """A failure in every order is worse than one in some, even if it is of a milder kind."""
    return severity_of(finding) < severity_of(than) or (finding.order == "any" and than.order != "any")
