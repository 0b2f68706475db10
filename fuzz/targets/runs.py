"""Verdicts on runs whose adapter never returned."""

from __future__ import annotations

from anyorder.fuzz.model import Failure
from anyorder.harness.engine.outcome import Run

_MAX_PLACES = 3


def failure_of(run: Run, pass_name: str = "") -> Failure | None:
    """The crash or hang that ended a run, or None if the adapter returned."""
    outcome = run.outcome
    if outcome.status == "returned":
        return None
    if outcome.status == "hung":
        return Failure("hang", outcome.failure() or "it did not end in time", pass_name=pass_name)
    if outcome.status != "raised":
        return Failure("crash", outcome.failure(), outcome.error, pass_name)
    places = (run.facts.chosen_frames or outcome.frames)[:_MAX_PLACES]
    signature = f"{outcome.error} in {places[0].function}" if places else str(outcome.error)
    return Failure("crash", outcome.failure(), signature, pass_name, places, outcome.error)
