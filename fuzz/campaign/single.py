"""Reduces one given program, with no campaign round it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from anyorder.fuzz.campaign.corpus import load_corpus
from anyorder.fuzz.campaign.folder import Folder
from anyorder.fuzz.campaign.planner import best_first, key_of
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.tasks import Recipe, Search
from anyorder.fuzz.judge.prober import Prober
from anyorder.fuzz.judge.witness import Witness
from anyorder.fuzz.stored import from_reproducer
from anyorder.fuzz.targets import Subject, TargetSpec, Unusable
from anyorder.fuzz.targets.registry import open_target
from anyorder.fuzz.triage import triage
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Report
from anyorder.harness.reproducer import Reproducer

_VISITS = 8


def reduce_file(file: Path, spec: TargetSpec, out: Path, seconds: float, seed: int = 0) -> tuple[Report, str | None]:
    """Reduces a failure on a corpus file or in a reproducer. Also gives the smaller program, if there is one."""
    report, recorded = Report(programs=1), None
    if file.suffix == ".toml":
        saved, recorded = from_reproducer(Reproducer.load(file), file)
        spec = replace(saved, python=spec.python)
    with closing(open_target(spec)) as target:
        if reason := target.describe().inconclusive:
            return Report(inconclusive=reason), None
        prober = Prober(target)
        try:
            suspects = [recorded] if recorded else _search(prober, _subjects(prober, file), seed, report)
            program = _reduce_first(prober, suspects, seconds, Folder(out), report)
        except Unusable as error:
            raise UsageError(f"{file}: its program fails before any pass runs: {error}") from None
        if report.findings:
            report.inconclusive = None
        report.variants, report.sites = target.session.runs, len(target.session.known_sites)
    return report, program


def _subjects(prober: Prober, file: Path) -> list[Subject]:
    subjects, notes = load_corpus(prober, [file])
    if not subjects:
        raise UsageError("; ".join(note.removeprefix("skipped ") for note in notes) or f"{file}: it holds no program")
    return subjects


def _search(prober: Prober, subjects: Sequence[Subject], seed: int, report: Report) -> list[Witness]:
    weights = dict.fromkeys(prober.target.describe().passes, 1.0)
    suspects, tested = [], 0
    for visit in range(_VISITS):
        recipes = tuple(Recipe(visit, seed * _VISITS + visit, subject) for subject in subjects)
        searched = Searcher(prober, Search(recipes, weights, cover=False)).run()
        suspects += searched.suspects
        tested += searched.tally.tested
        report.notes = list(dict.fromkeys([*report.notes, *searched.tally.skipped]))
        if any(each.witness.failure.kind != "divergent" for each in suspects):
            break
    if not tested:
        report.inconclusive = "no pass gave an output that could be judged" if suspects else "no pass applied to it"
    ranked = sorted(suspects, key=lambda each: (each.witness.failure.kind == "divergent", best_first(each)))
    by_symptom: dict[str, Witness] = {}
    for each in ranked:
        by_symptom.setdefault(key_of(each.witness), each.witness)
    return list(by_symptom.values())


def _reduce_first(
    prober: Prober, suspects: Sequence[Witness], seconds: float, folder: Folder, report: Report
) -> str | None:
    for position, suspect in enumerate(suspects, 1):
        triaged = triage(prober, suspect, seconds)
        if triaged.found is None:
            report.notes.append(triaged.note)
            continue
        name = folder.name_for(triaged.found.finding, triaged.reproducer)
        folder.save_finding(name, triaged.reproducer, triaged.files)
        report.add([replace(triaged.found.finding, reproducer=str(folder.path / name))])
        report.notes += [
            f"it also shows {key_of(other)}; --passes picks which to reduce" for other in suspects[position:]
        ]
        return str(Reproducer.load(folder.path / name).program["text"])
    return None
