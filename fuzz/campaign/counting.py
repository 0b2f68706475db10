"""Enters what one program's runs showed in a search's tallies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from anyorder.fuzz.campaign.tallies import ProgramTally, Tally
from anyorder.fuzz.campaign.tasks import Lead, Recipe, SearchResult
from anyorder.fuzz.judge.executor import Observation
from anyorder.fuzz.judge.verdicts import ProgramVerdict, applied_passes
from anyorder.fuzz.listings import case_key


@dataclass
class ProgramRuns:
    """All that one search did with one program."""

    recipe: Recipe
    is_made: bool = False
    """Whether there is a program, and passes were chosen for it."""
    seen: list[Observation] = field(default_factory=list)
    own: ProgramTally = field(default_factory=lambda: ProgramTally(visits=1))
    """It is kept only for a corpus program."""
    verdict: ProgramVerdict = field(default_factory=ProgramVerdict)


def count_program(result: SearchResult, runs: ProgramRuns) -> None:
    recipe, seen = runs.recipe, runs.seen
    _count_runs(result.tally, runs)
    _count_passes(result.tally, runs)
    result.reached.update(frozenset().union(*(each.result.coverage for each in seen)))
    for each in seen:
        if each.reached:
            result.leads.setdefault(Lead(recipe.entry, each.case.steps[-1].name), []).extend(each.reached)
    if recipe.entry is None:
        _count_generated(result.tally, runs)
        return
    tested = sum(bool(each.failure or applied_passes(each)) for each in seen)
    earlier = result.programs.setdefault(recipe.entry, ProgramTally())
    earlier.add(ProgramTally(visits=1, tested=tested) if recipe.is_near_miss else _completed(runs, tested))


def _count_runs(tally: Tally, runs: ProgramRuns) -> None:
    judged = runs.verdict.compared | runs.verdict.validated
    for each in runs.seen:
        tally.variants += 1
        tally.tested += each.is_correct and not judged.isdisjoint(applied_passes(each))
        tally.sites.update(each.run.sites)
        tally.counters.update(each.result.counters)
        if each.result.skipped:
            tally.skip(each.result.skipped)
    if not runs.recipe.is_corpus_program:
        tally.listings += len({(each.case.steps, each.variant.presentation) for each in runs.seen})


def _count_passes(tally: Tally, runs: ProgramRuns) -> None:
    for each in runs.seen:
        last = tally.of(each.case.steps[-1].name)
        last.compiled += each.result.counters.get("compiled", 0)
        if len(each.case.steps) == 1:
            last.sites.update(each.run.sites)
        for name in applied_passes(each):
            tally.of(name).applications += 1
    for name in {name for each in runs.seen for name in applied_passes(each)}:
        tally.of(name).programs += 1
    for name in runs.verdict.compared:
        tally.of(name).compared += 1
    for name in runs.verdict.validated:
        tally.of(name).validated += 1
    for name, keys in runs.own.symptoms.items():
        tally.of(name).symptoms.update(keys)
    if runs.recipe.is_near_miss:  # The user did not ask for a verdict on it.
        return
    for name, reason in runs.verdict.unjudged.items():
        tally.of(name).unjudged[reason] += 1
    applied = _last_steps_that_applied(runs.seen)
    for name in {each.case.steps[0].name for each in runs.seen if len(each.case.steps) == 1}:
        tally.of(name).tried += 1
        tally.of(name).hits += name in applied


def _last_steps_that_applied(seen: Sequence[Observation]) -> set[str]:
    return {each.case.steps[-1].name for each in seen if each.result.applications}


def _count_generated(tally: Tally, runs: ProgramRuns) -> None:
    verdict = runs.verdict
    tally.programs += runs.is_made
    if verdict.compared:
        tally.compared += 1
    elif verdict.validated:
        tally.validated += 1
    elif runs.own.symptoms:
        tally.failed += 1
    elif verdict.unjudged:
        tally.unjudged[next(iter(verdict.unjudged.values()))] += 1
    elif verdict.why_unusable:
        tally.unusable[verdict.why_unusable] += 1


def _completed(runs: ProgramRuns, tested: int) -> ProgramTally:
    own, verdict = runs.own, runs.verdict
    own.tested, own.applied = tested, _last_steps_that_applied(runs.seen)
    own.compared, own.validated, own.unjudged = verdict.compared, verdict.validated, verdict.unjudged
    own.why_unusable = verdict.why_unusable
    for each in runs.seen:
        own.tried.add(each.case.steps[-1].name)
        own.edit_sites.update(each.result.edit_sites)
        own.listings.setdefault(case_key(each.case), 0)
    return own
