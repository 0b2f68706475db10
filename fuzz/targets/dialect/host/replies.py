"""Turns the guest's replies into results, and a campaign's counters into notes and a verdict on the class."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from anyorder.fuzz.model import LESSON, AppliedRewrite, Failure, RunResult, Unusable
from anyorder.harness.compare.difference import value_difference
from anyorder.harness.findings import Place

_DECLINED = "runs in which the pass declined its input"
_ONLY_RELISTED = "outputs that only put their input's lines in another order"
# What was seen in the runs, and in those that asked for another listing. The report does not show these.
_PRESENTED, _PERMUTED, _RELISTED = "_presented", "_permuted", "_relisted"
_RUNS, _MISREPRESENTED, _MET_A_SET = "_runs", "_misrepresented", "_met a set"
_ENOUGH_RUNS = 5
"""Fewer may all be the program as written, by chance."""
_TOLERATED = 0.1
"""The share of the listings that may change a program's meaning, as for programs that are dropped."""
_ROUNDING = 1e-6
"""A few steps of single precision."""


def result_of(reply: Mapping[str, Any], pass_name: str, met_a_set: bool) -> RunResult:
    if "unusable" in reply:
        return RunResult(skipped=f"a program fails before any pass runs: {reply['unusable']}")
    if kind := reply.get("misrepresented"):
        advice = "check that `needs` lists everything that must come before each item"
        return RunResult(
            skipped=f"reordering the program with present() changed its meaning ({kind}); {advice}",
            counters={_MISREPRESENTED: 1},
        )
    if "undecided" in reply:
        return RunResult(skipped=f"no verdict, since {reply['undecided']}")
    seen = {_DECLINED: "declined" in reply, _ONLY_RELISTED: reply.get("only_relisted")}
    seen |= {_RUNS: True, _MET_A_SET: met_a_set}
    if "is_permuted" in reply:
        seen |= {_PRESENTED: True, _PERMUTED: reply["is_permuted"], _RELISTED: reply["is_relisted"]}
    counters = {name: 1 for name, is_so in seen.items() if is_so}
    if "declined" in reply:  # To decline in one order of a set and not in another is to give two outputs.
        return RunResult(fingerprint="declined", counters=counters, listing=reply["listing"])
    verdict = _worded(reply["failure"])
    if verdict and reply.get("faulty_edit"):
        place = Place.from_data(reply["faulty_edit"])
        verdict = {**verdict, "places": (place,)}
        # One faulty edit may break several of the validator's rules, so the function alone tells its cause.
        if verdict["kind"] == "invalid" or "signature" not in verdict:
            verdict["signature"] = f"changed in {place.function}"
    return RunResult(
        applications=(AppliedRewrite(pass_name),) if reply["changed"] else (),
        program=reply["text"],
        fingerprint=reply["text"] or "",
        failure=Failure(**verdict, pass_name=pass_name) if verdict else None,
        is_only_validated=reply.get("is_only_validated", False),
        counters=counters,
        coverage=frozenset(LESSON + each for each in reply.get("lessons", ())),
        summary=reply.get("summary"),
        listing=reply["listing"],
        traits=frozenset(reply.get("traits", ())),
    )


def saved_programs_failure(reply: Mapping[str, Any]) -> Failure | None:
    """As `OutputJudge.judge_saved`."""
    verdict = _worded(reply["failure"])
    if verdict and verdict["kind"] == "undecided":
        raise Unusable(verdict["message"])
    if not verdict and reply["is_only_validated"]:
        raise Unusable("it is valid, but its plug-in cannot run it")
    return Failure(**verdict) if verdict else None


def _worded(verdict: dict[str, Any] | None) -> dict[str, Any] | None:
    if verdict and "results" in verdict:
        return {"kind": "wrong", "message": _difference(*verdict["results"])}
    return verdict


def _difference(new: Any, old: Any) -> str:
    where, ours, theirs = value_difference(new, old)
    message = f"{where} is {ours} in place of {theirs}"
    with suppress(ValueError, OverflowError):
        if "." in ours + theirs and math.isclose(float(ours), float(theirs), rel_tol=_ROUNDING, abs_tol=_ROUNDING):
            return f"{message}; if that is only rounding, judge with compare() in place of run()"
    return message


def notes(counters: Mapping[str, int]) -> list[str]:
    if counters.get(_ONLY_RELISTED):
        return [
            "some outputs only reorder the input's lines, so they count as unchanged; "
            "define is_rewritten() to count them"
        ]
    return []


def why_untested(counters: Mapping[str, int]) -> str:
    """A slip in `present` that leaves a campaign with no other order to test, if there is one."""
    count = Counter(counters)
    if count[_MISREPRESENTED] > _TOLERATED * max(count[_PRESENTED], _ENOUGH_RUNS):
        return "present() often changed what a program computes, so few other orders were tested"
    if count[_RELISTED] or count[_RUNS] < _ENOUGH_RUNS:
        return ""
    if count[_PERMUTED]:
        return (
            "reordering never changed a program's text: "
            "present() must use what `arrange` returns, and print() must show it"
        )
    return (
        ""
        if count[_MET_A_SET]
        else "no order was varied: no pass iterated over a set, and no program could be listed in a second order"
    )
