"""A campaign's state as a report."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from anyorder.fuzz.campaign.backlog import key_of
from anyorder.fuzz.campaign.search import TWO_OUTPUTS
from anyorder.fuzz.campaign.state import State
from anyorder.fuzz.campaign.tasks import OWN_FAULT, PassTally
from anyorder.harness.findings import Report
from anyorder.harness.reports.diagnostic import plural

_SHOWN_REASONS = 5
_MOST_DROPPED = 0.1
"""Programs are dropped for what they hold, so past this share whole features go untested."""


def summarise(state: State, folder: Path, is_aimed: bool = False) -> Report:
    """An aimed campaign is meant to leave most passes and programs alone, so it does not list them."""
    tally = state.tally
    findings = [found.reported for found in state.findings.values()]
    return Report(
        findings=[replace(each, reproducer=os.path.join(folder, each.reproducer or "")) for each in findings],
        notes=[*state.notes, *state.verdict_notes, *_remarks(state, is_aimed)],
        programs=tally.programs,
        variants=tally.variants,
        compiled=tally.counters["compiled"],
        sites=len(tally.sites),
        inconclusive=None if findings else _why_inconclusive(state),
        details={
            "seed": state.identity.seed,
            "seconds": round(state.seconds, 1),
            "passes": per_pass(state),
            "left_out": dict(state.description.left_out),
            "tested": tally.tested,
            "dropped": tally.dropped,
            "corpus": {name: visit.tested for name, visit in state.corpus.items() if not visit.is_unusable},
            "counters": {name: count for name, count in sorted(tally.counters.items()) if not name.startswith("_")},
        },
    )


def per_pass(state: State) -> dict[str, dict[str, Any]]:
    """For each pass that could or did run: how often it applied, and how much of it was exercised."""
    description, reached = state.description, state.feedback.hits
    applied_within_others = [name for name in state.tally.passes if name not in description.passes]
    table = {}
    for name in [*description.passes, *sorted(applied_within_others)]:
        tally, checks = state.tally.passes.get(name, PassTally()), description.checks.get(name, ())
        both_ways = [each for each in checks if all(f"{name} check {each} {way}" in reached for way in (True, False))]
        table[name] = {
            "applications": tally.applications,
            "programs": tally.programs,
            "presented": tally.presented,
            "checks": len(checks),
            "checks_both_ways": len(both_ways),
            "checks_not_both_ways": [each for each in checks if each not in both_ways],
            "branches": description.branches.get(name, 0),
            "branches_taken": sum(feature.startswith(f"{name} branch ") for feature in reached),
            "sites": len(tally.sites),
        }
    return table


def in_triage(state: State) -> set[str]:
    return {key_of(each.triage.evidence) for each in state.pending.values() if each.triage}


def _unreported(state: State) -> list[str]:
    """Symptoms that were seen but neither reported nor dismissed."""
    unsettled = {key: each for key, each in state.symptoms.items() if each.reported is None}
    return [key.rstrip(" |") for key, each in unsettled.items() if key in in_triage(state) or not each.is_dismissed]


def _remarks(state: State, is_aimed: bool) -> list[str]:
    skipped = state.tally.skipped.most_common()
    remarks = [f"{plural(count, 'time')}: {reason}" for reason, count in skipped[:_SHOWN_REASONS]]
    if rest := sum(count for _, count in skipped[_SHOWN_REASONS:]):
        remarks.append(f"{plural(rest, 'time')}: something was left out for another reason; campaign.json lists them")
    if unreported := _unreported(state):
        remarks.append(f"seen but not yet confirmed, which --resume goes on to do: {'; '.join(unreported)}")
    if unreduced := [each.unreduced for each in state.symptoms.values() if each.unreduced in state.findings]:
        remarks.append(f"saved but not yet reduced, which --resume goes on to do: {', '.join(unreduced)}")
    if count := state.tally.counters[TWO_OUTPUTS]:
        remarks.append(f"{plural(count, 'case')} gave two correct outputs for two presentations; --strict reports them")
    untested = [name for name, visit in state.corpus.items() if not visit.tested and not visit.is_unusable]
    if untested and not is_aimed:
        shown = ", ".join(untested[:_SHOWN_REASONS]) + ", ..." * (len(untested) > _SHOWN_REASONS)
        remarks.append(f"no pass has applied yet to {plural(len(untested), 'corpus program')}: {shown}")
    idle = [name for name, row in per_pass(state).items() if not row["applications"]]
    if idle and state.tally.tested and not is_aimed:
        remarks.append(f"never applied, so not tested: {', '.join(idle)}")
    if not state.compile:
        remarks.append("nothing was compiled (--no-compile): every verdict is the interpreter's")
    return remarks


def _why_inconclusive(state: State) -> str | None:
    if reason := state.description.inconclusive or state.inconclusive:
        return reason
    if not state.tally.programs and not state.tally.skipped and state.planned and state.seconds_left is not None:
        return "the time ran out before one program was finished; raise --time"
    if not state.tally.tested:
        outcome = "gave an output that could be judged for" if state.symptoms or state.tally.dropped else "applied to"
        return f"no pass {outcome} any of {plural(state.tally.programs, 'program')}"
    if 2 * sum(count for reason, count in state.tally.skipped.items() if OWN_FAULT in reason) > state.tally.programs:
        return f"{OWN_FAULT} on most programs; please report the notes"
    if state.tally.dropped > _MOST_DROPPED * state.tally.programs:
        return f"{plural(state.tally.dropped, 'generated program')} could not be run even untransformed; see the notes"
    if _unreported(state):
        return "failures were seen, but the campaign ended before one was confirmed"
    return None
