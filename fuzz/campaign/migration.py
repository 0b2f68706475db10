"""Brings the state of a campaign folder of format 1 to format 2."""

from __future__ import annotations

from typing import Any

Data = dict[str, Any]


def from_format_1(state: Data) -> Data:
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
