"""A campaign's state as a report."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from anyorder.fuzz.campaign.accounting import CampaignAccount
from anyorder.fuzz.campaign.model_rows import model_rows
from anyorder.fuzz.campaign.state import CampaignState
from anyorder.fuzz.campaign.tallies import TWO_OUTPUTS, PassTally
from anyorder.harness.findings import Report
from anyorder.harness.reports.diagnostic import plural

_SHOWN_REASONS = 5


def summarise(state: CampaignState, folder: Path, *, is_aimed: bool = False, is_interrupted: bool = False) -> Report:
    tally, rows = state.tally, CampaignAccount(state, is_aimed)
    findings = [found.reported for found in state.findings.values()]
    report = Report(
        findings=[replace(each, reproducer=os.path.join(folder, each.reproducer or "")) for each in findings],
        notes=[*state.notes, *unusable_notes(state), *state.verdict_notes, *_remarks(state)],
        programs=tally.programs,
        variants=tally.variants,
        compiled=tally.counters["compiled"],
        sites=len(tally.sites),
        compared=rows.what_was_compared(),
        details={
            "seed": state.identity.seed,
            "seconds": round(state.seconds, 1),
            "passes": per_pass(state),
            "left_out": dict(state.description.left_out),
            "tested": tally.tested,
            "listings": count_listings(state),
            "dropped": tally.dropped,
            "corpus": {name: program.tested for name, program in state.corpus.items() if not program.is_unusable},
            "counters": {name: count for name, count in sorted(tally.counters.items()) if not name.startswith("_")},
        },
    )
    if state.corpus:
        report.details["models"] = model_rows(state)
    if is_interrupted:
        report.account.leave_unjudged("campaign", "the campaign", _what_remains(state))
    report.account.add(rows.account)
    return report


def count_listings(state: CampaignState) -> int:
    """The distinct listings that each case was run in, with the written one, summed over the cases."""
    of_corpus = sum(program.count_listings(key) for program in state.corpus.values() for key in program.listings)
    return state.tally.listings + of_corpus


def unusable_notes(state: CampaignState) -> list[str]:
    return [f"skipped {name}: {program.why_unusable}" for name, program in state.corpus.items() if program.is_unusable]


def _what_remains(state: CampaignState) -> str:
    parts = []
    if state.seconds_left is not None and state.seconds_left >= 1:
        parts.append(f"{state.seconds_left:.0f} s of search")
    if state.program_limit is not None:
        shard, shards = state.identity.shard
        running = sum(len(each.search.recipes) for each in state.pending.values() if each.search)
        if programs := len(range(shard, state.program_limit, shards)) - state.planned + running:
            parts.append(plural(programs, "program"))
    if state.unreduced:
        parts.append(f"{plural(len(state.unreduced), 'finding')} to reduce")
    return f"interrupted with {' and '.join(parts) or 'its last tasks'} left; add --resume to continue"


def per_pass(state: CampaignState) -> dict[str, dict[str, Any]]:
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
            "compared": tally.compared,
            "validated": tally.validated,
            "unjudged": tally.unjudged.total(),
            "presented": tally.presented,
            "checks": len(checks),
            "checks_both_ways": len(both_ways),
            "checks_not_both_ways": [each for each in checks if each not in both_ways],
            "branches": description.branches.get(name, 0),
            "branches_taken": sum(feature.startswith(f"{name} branch ") for feature in reached),
            "sites": len(tally.sites),
        }
    return table


def _only_changed_copies_fail(state: CampaignState) -> bool:
    """A finding keeps the program that first showed it, so the rows are asked whether a user's program fails too."""
    subjects = [each.case.subject for each in state.findings.values()]
    if not subjects or not all(subject.is_near_miss for subject in subjects):
        return False
    return all(row["verdict"] != "fails" for row in model_rows(state))


def _remarks(state: CampaignState) -> list[str]:
    skipped = state.tally.skipped.most_common()
    remarks = [f"{plural(count, 'time')}: {reason}" for reason, count in skipped[:_SHOWN_REASONS]]
    if rest := sum(count for _, count in skipped[_SHOWN_REASONS:]):
        remarks.append(
            f"{plural(rest, 'time')}: a program or run was skipped for another reason; campaign.json lists the reasons"
        )
    if _only_changed_copies_fail(state):
        remarks.append(
            "every finding is in a copy that anyorder changed, and none is in your own programs; "
            f"to test only those, give --programs {len(state.corpus)}"
        )
    if state.unreduced:
        remarks.append(
            f"these findings are saved but not yet reduced (--resume reduces them): {', '.join(state.unreduced)}"
        )
    if count := state.tally.counters[TWO_OUTPUTS]:
        remarks.append(
            f"{plural(count, 'time')}, a pass gave two different outputs for one program listed in two orders, "
            "and no fault was seen in either; --strict makes that a finding"
        )
    if not state.compile:
        remarks.append("nothing was compiled, because of --no-compile")
    return remarks
