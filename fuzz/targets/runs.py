"""Verdicts on runs whose adapter never returned."""

from __future__ import annotations

from typing import TYPE_CHECKING

from anyorder.fuzz.targets.model import Failure

if TYPE_CHECKING:
    from anyorder.harness.session import Run


def failure_of(run: Run, pass_name: str = "") -> Failure | None:
    """The crash or hang that ended a run, or None if the adapter returned."""
    outcome = run.outcome
    if outcome.status == "returned":
        return None
    if outcome.status == "hung":
        return Failure("hang", outcome.message or "it did not end in time", pass_name=pass_name)
    if outcome.status != "raised":
        return Failure("crash", outcome.message or outcome.status, outcome.status, pass_name)
    places = tuple(outcome.frames)
    signature = f"{outcome.error} in {places[0].function}" if places else str(outcome.error)
    return Failure("crash", f"{outcome.error}: {outcome.message}", signature, pass_name, places)
