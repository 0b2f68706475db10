"""Brings the state of a campaign folder of an earlier format to the present one."""

from __future__ import annotations

from typing import Any

from anyorder.fuzz.campaign.tallies import TWO_OUTPUTS

Data = dict[str, Any]

_NO_CONTROLS = "an earlier release ran part of this campaign, without checking that its comparisons could fail"
_NO_REASON = "an earlier release of anyorder skipped it; the notes say why"


def up_to_date(state: Data) -> Data:
    if state["format"] == 1:
        state = _from_format_1(state)
    return _from_format_2(state) if state["format"] <= 2 else state


def _from_format_2(state: Data) -> Data:
    """Format 2 has no verdict for each program and pass. It only says whether any output was found right."""
    tally, corpus = state.get("tally", {}), state.get("corpus", {})
    is_tested = bool(tally.get("tested"))
    if dropped := tally.get("dropped"):
        tally["unusable"] = {_NO_REASON: dropped}
    counters = tally.get("counters", {})
    if count := counters.pop("cases with two correct outputs for two presentations", 0):
        counters[TWO_OUTPUTS] = count
    if is_tested:
        state["notes"] = [*state.get("notes", ()), _NO_CONTROLS]
        for each in tally.get("passes", {}).values():
            each["compared"] = each.get("programs", 0)
        if not corpus:
            tally["compared"] = max((each["compared"] for each in tally.get("passes", {}).values()), default=0)
    for program in corpus.values():
        program["group"] = "the corpus"
        program["compared"] = program.get("applied", []) if is_tested else []
        program["edit_sites"] = program.get("hints", [])
        program["why_unusable"] = _NO_REASON if program.get("is_unusable") else ""
    for pending in state.get("pending", {}).values():
        for recipe in (pending.get("search") or {}).get("recipes", ()):
            recipe["edit_sites" if recipe.get("is_near_miss") else "lessons"] = recipe.get("hints", [])
    return state


def _from_format_1(state: Data) -> Data:
    for symptom in state.get("symptoms", {}).values():
        symptom["waiting"] = symptom.get("waiting") and symptom["waiting"]["witness"]
    for pending in state.get("pending", {}).values():
        if triage := pending.get("triage"):
            triage["evidence"] = triage["witness"]
        for recipe in (pending.get("search") or {}).get("recipes", ()):
            if parent := recipe.get("specimen"):
                recipe.update(subject=parent, is_near_miss=True, rounds=[[recipe["focus"]]])
    state["findings"] = {name: _evidence(found) for name, found in state.get("findings", {}).items()}
    return state


def _evidence(found: Data) -> Data:
    """The case itself is in the reproducer. Of the variants, only what the failure depends on is still needed."""
    finding = found["finding"]
    passing: Data | None = ({"order": {}}, {"order": {}, "presentation": 1}, None)[found["dependence"]]
    return found | {
        "case": {"subject": {"text": ""}, "steps": []},
        "failure": {"kind": finding["kind"], "message": finding["difference"], "pass_name": finding["pass_name"]},
        "failing": {"order": {}},
        "passing": passing,
        "cause": finding["id"],
        "is_reduced": True,
        "texts": {name: found[name] for name in ("before", "after") if found.get(name)},
        "suffix": ".air",
    }
