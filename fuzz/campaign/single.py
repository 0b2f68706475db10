"""Reduces one given program, with no campaign round it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from anyorder.fuzz.campaign.backlog import best_first, key_of
from anyorder.fuzz.campaign.corpus import load_corpus
from anyorder.fuzz.campaign.folder import Folder
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.tasks import Recipe, Search
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.model import Evidence, TargetSpec, Unusable
from anyorder.fuzz.registry import open_target
from anyorder.fuzz.stored import from_reproducer, require_subject, to_reproducer
from anyorder.fuzz.triage import triage
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Report, first_of_each
from anyorder.harness.stored.reproducer import Reproducer

_VISITS = 8
"""Each with other inputs and orders."""


def reduce_file(file: Path, spec: TargetSpec, out: Path, seconds: float, seed: int = 0) -> tuple[Report, str | None]:
    """Reduces a failure on a corpus file or in a reproducer. Also gives the smaller program, if there is one."""
    report, recorded, program = Report(programs=1), None, None
    if saved := file.suffix == ".toml" and Reproducer.load(file):
        stored, recorded = from_reproducer(saved, file)
        spec = replace(stored, python=spec.python)
    with closing(open_target(spec)) as target:
        if reason := target.describe().inconclusive:
            return Report(inconclusive=reason), None
        executor = Executor(target)
        try:
            if recorded:
                require_subject(target, recorded)
            failures = [recorded] if recorded else _search(executor, file, seed, report)
            for position, failure in enumerate(failures, 1):
                triaged = triage(executor, failure, seconds)
                if (found := triaged.found) is None:
                    report.notes.append(triaged.note)
                    continue
                reproducer = to_reproducer(spec, found, target.describe().versions)
                if saved:  # It is the same finding, and its code is where it was.
                    finding = replace(found.reported, id=saved.finding.id, aliases=saved.finding.aliases)
                    reproducer = replace(reproducer, finding=finding, target=saved.target)
                try:
                    name = Folder(out).save_finding(reproducer, triaged.files)
                    report.add([replace(reproducer.finding, reproducer=str(out / name))])
                except UsageError as error:
                    report.add([replace(reproducer.finding, hints=(*reproducer.finding.hints, str(error)))])
                report.notes += [
                    f"it also shows {key_of(each)}; --passes picks which to reduce" for each in failures[position:]
                ]
                report.inconclusive, program = None, found.case.subject.text
                break
        except Unusable as error:
            raise UsageError(f"{file}: its program fails before any pass runs: {error}") from None
        report.variants, report.sites = target.session.runs, len(target.session.known_sites)
    return report, program


def _search(executor: Executor, file: Path, seed: int, report: Report) -> Sequence[Evidence]:
    """The best failure of each symptom."""
    subjects, notes = load_corpus(executor, [file])
    weights = dict.fromkeys(executor.target.describe().passes, 1.0)
    failures, tested = [], 0
    for visit in range(_VISITS if subjects else 0):
        recipes = tuple(
            Recipe(visit, seed * _VISITS + visit, each, entry=at, presents_idle=True)
            for at, each in enumerate(subjects)
        )
        searched = Searcher(executor, Search(recipes, weights, cover=False)).run()
        failures += searched.failures
        tested += searched.tally.tested
        report.notes = list(dict.fromkeys([*report.notes, *searched.tally.skipped]))
        if not visit and all(each.is_unusable for each in searched.visits.values()):
            subjects, notes = [], searched.notes
        if not subjects or any(each.failure.kind != "divergent" for each in failures):
            break
    if not subjects:
        raise UsageError("; ".join(note.removeprefix("skipped ") for note in notes) or f"{file}: it holds no program")
    if not tested:
        report.inconclusive = "no pass gave an output that could be judged" if failures else "no pass applied to it"
    failures.sort(key=lambda each: (each.failure.kind == "divergent", best_first(each)))
    return first_of_each(failures, key_of)
