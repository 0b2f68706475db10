"""The report's `models`: for each corpus program as it was given, and each pass, what became of its listings."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from anyorder.fuzz.campaign.state import CampaignState
from anyorder.fuzz.campaign.tallies import ProgramTally
from anyorder.fuzz.judge.differences import OutputDifference
from anyorder.fuzz.listings import is_case_of

FEW_PASSES = 6
"""With no more, every pair has a row. Of more passes, most leave any one program alone, and get none for it."""
WORST_VERDICT_FIRST = ("fails", "unjudged", "differs", "same")


def model_rows(state: CampaignState) -> list[dict[str, Any]]:
    passes = state.description.passes
    return [
        _row(state, model, program, name)
        for model, program in state.corpus.items()
        for name in passes
        if len(passes) <= FEW_PASSES or name in (*program.applied, *program.symptoms, *program.unjudged)
    ]


def _row(state: CampaignState, model: str, program: ProgramTally, name: str) -> dict[str, Any]:
    verdict, note = _verdict(state, program, name)
    differences = program.differences.get(name, [])
    return {
        "model": model,
        "pass": name,
        "listings": max((program.count_listings(key) for key in program.listings if is_case_of(key, name)), default=0),
        "verdict": verdict,
        "differences": [each.describe() for each in differences],
        "counts": [_as_data(each) for each in differences],
        "note": note,
    }


def _as_data(difference: OutputDifference) -> dict[str, Any]:
    operators = {name: {"written": written, "other": other} for name, (written, other) in difference.counts.items()}
    return {"operators": operators, "swap": difference.swap and vars(difference.swap)}


def _verdict(state: CampaignState, program: ProgramTally, name: str) -> tuple[str, str]:
    """With what a reader needs to know besides."""
    keys = program.symptoms.get(name, set())
    if reported := sorted(key for key in keys if key in state.symptoms and state.symptoms[key].reported is not None):
        return "fails", f"see the finding in {_joined(state.symptoms[key].pass_name for key in reported)}"
    if keys:
        return "unjudged", "it failed, but the failure was not confirmed"
    if why := program.why_unusable or program.unjudged.get(name):
        return "unjudged", why
    if name not in program.tried:
        return "unjudged", "the campaign ended before it was tested"
    verdict = "differs" if program.differences.get(name) else "same"
    if name not in program.applied:
        return verdict, "the pass changed nothing"
    return verdict, "" if name in program.compared else "the outputs were validated, but not run"


def _joined(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))
