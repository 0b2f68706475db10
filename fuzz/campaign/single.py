"""Reduces one given program, with no campaign round it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from anyorder.fuzz.campaign.accounting import CampaignAccount
from anyorder.fuzz.campaign.backlog import best_first
from anyorder.fuzz.campaign.corpus import CorpusSchedule, load_corpus
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.state import CampaignState, Identity
from anyorder.fuzz.campaign.storage.folder import Folder
from anyorder.fuzz.campaign.tasks import Recipe, Search
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.model import Evidence, TargetSpec, Unusable
from anyorder.fuzz.registry import open_target
from anyorder.fuzz.replay import replay
from anyorder.fuzz.stored import from_reproducer, require_subject, to_reproducer
from anyorder.fuzz.triage import TriageResult, triage
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding, Report, first_of_each
from anyorder.harness.stored.reproducer import Reproducer

_TURNS = 8
"""Each with other inputs, listings and orders."""


def reduce_file(file: Path, spec: TargetSpec, out: Path, seconds: float, seed: int = 0) -> tuple[Report, str | None]:
    """Reduces a failure on a corpus file or in a reproducer. Also gives the smaller program, if there is one."""
    report, saved, recorded, program = Report(programs=1), None, None, None
    if file.suffix.lower() == ".toml":
        stored, recorded = from_reproducer(saved := Reproducer.load(file), file)
        spec = replace(stored, python=spec.python)
    with closing(open_target(spec)) as target:
        if reason := target.describe().inconclusive:
            report.account.leave_unjudged("program", str(file), reason)
            return report, None
        executor = Executor(target)
        try:
            if recorded:
                require_subject(target, recorded)
            failures = [recorded] if recorded else _search(executor, file, seed, report)
            for position, failure in enumerate(failures, 1):
                triaged = triage(executor, failure, seconds)
                if triaged.found is not None:
                    reproducer = to_reproducer(spec, triaged.found, target.describe().versions)
                    others = [
                        f"the program also has another failure ({each.failure.key.rstrip(' |')})"
                        for each in failures[position:]
                    ]
                    notes = [f"{each}; use --passes to choose which to reduce" for each in others]
                    report = Report([_save(reproducer, saved, triaged, out)], [*report.notes, *notes], programs=1)
                    report.account.judge("program", str(file))
                    program = target.shown(triaged.found.case.subject.text)
                    break
                report.notes.append(triaged.note)
                if triaged.is_left_open and not saved:
                    report.account.leave_unjudged("failure", f"a failure in {failure.failure.pass_name}", triaged.note)
        except Unusable as error:
            raise UsageError(f"{file}: its program fails before any pass runs: {error}") from None
        report.variants, report.sites = target.session.runs, len(target.session.known_sites)
    if saved and not report.findings:  # Only a new search can tell a fixed failure from one that has moved.
        replayed = replay(saved, file, spec.python)
        return replace(replayed, notes=[*report.notes, *replayed.notes]), None
    return report, program


def _save(reproducer: Reproducer, earlier: Reproducer | None, triaged: TriageResult, out: Path) -> Finding:
    if earlier:  # It is the same finding, and its code is where it was.
        finding = replace(reproducer.finding, id=earlier.finding.id, aliases=earlier.finding.aliases)
        reproducer = replace(reproducer, finding=finding, target=earlier.target)
    try:
        name = Folder(out).save_finding(reproducer, triaged.files)
    except UsageError as error:
        return replace(reproducer.finding, hints=(*reproducer.finding.hints, str(error)))
    return replace(reproducer.finding, reproducer=str(out / name))


def _search(executor: Executor, file: Path, seed: int, report: Report) -> Sequence[Evidence]:
    """The best failure of each symptom. It fills the report's account as a campaign on this file would."""
    target, corpus = executor.target, load_corpus(executor, [file])
    if not corpus.subjects:
        raise UsageError("; ".join(f"{name}: {each.why_unusable}" for name, each in corpus.unreadable.items()))
    state = CampaignState(
        Identity(target.spec.name, target.spec.passes, (), seed, (0, 1), (str(file),)), target.describe()
    )
    schedule = CorpusSchedule(state, corpus, target.effort, wants_near_misses=False)
    weights = dict.fromkeys(state.description.passes, 1.0)
    failures: list[Evidence] = []
    for turn in range(_TURNS):
        recipes = [
            Recipe(turn, seed * _TURNS + turn, each, entry=at, rounds=(tuple(weights),), presents_idle=True)
            for at, each in enumerate(corpus.subjects)
        ]
        result = Searcher(executor, Search(tuple(schedule.with_free_listings(recipes)), weights, cover=False)).run()
        state.tally.add(result.tally)
        schedule.take(result.programs, result.tally.seconds)
        failures += result.failures
        if not schedule.usable and not failures:
            raise UsageError("; ".join(f"{name}: {each.why_unusable}" for name, each in state.corpus.items()))
        if any(each.failure.kind != "divergent" for each in failures):
            break
    report.notes += state.tally.skipped
    _, state.inconclusive = target.conclude(state.tally.counters)
    rows = CampaignAccount(state)
    report.account, report.compared = rows.account, rows.what_was_compared()
    failures.sort(key=lambda each: (each.failure.kind == "divergent", best_first(each)))
    return first_of_each(failures, lambda each: each.failure.key)
