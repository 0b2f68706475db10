"""Controls: an oracle's "same" counts for a program only once it has rejected an output that was damaged on purpose.

A target makes the damage and says what its oracle made of it. This module decides what that is worth, for every IR.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Control:
    """One way of damaging a program's output, and whether the oracle objected to it."""

    damage: str
    """Completes "the comparison does not notice ...", such as "negating y". It is the same for all inputs."""
    is_noticed: bool
    is_required: bool = False
    """Whether the program gets no verdict unless this very damage is noticed. Otherwise any one damage will do."""
    explanation: str = ""
    """Why it went unnoticed and what to do, such as "y is all NaN; give inputs in a .npz file"."""


def over_all_inputs(controls: Iterable[Control]) -> list[Control]:
    """One control for each damage. It is noticed if it was noticed with any of the inputs that were tried."""
    best: dict[str, Control] = {}
    for control in controls:
        earlier = best.get(control.damage, control)
        best[control.damage] = max(earlier, control, key=lambda each: (each.is_noticed, each.is_required))
    return list(best.values())


def why_blind(controls: Iterable[Control]) -> str | None:
    """Why the oracle's "same" means nothing for this program, or None if it counts."""
    tried = list(controls)
    if not tried:
        return "it has no result that could be compared"
    missed = [each for each in tried if not each.is_noticed]
    required = [each for each in missed if each.is_required]
    if not required and len(missed) < len(tried):
        return None
    first = (required or missed)[0]
    reason = f"a wrong result could go unnoticed, since the comparison missed a deliberate error ({first.damage})"
    return f"{reason}: {first.explanation}" if first.explanation else reason
