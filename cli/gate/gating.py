"""The gate from end to end."""

from __future__ import annotations

import functools
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from anyorder.cli.config import TABLE, Config
from anyorder.cli.defaults import project_python, python_for
from anyorder.cli.gate.acceptance import apply_acceptances, read_acceptances
from anyorder.cli.gate.campaign import gate_campaign
from anyorder.cli.gate.checks import dropped_checks, gate_check
from anyorder.cli.gate.git import Repository
from anyorder.cli.gate.reproducers import gate_reproducer
from anyorder.cli.gate.results import Result, settled
from anyorder.cli.gate.trees import Trees
from anyorder.harness.errors import UsageError
from anyorder.harness.explore import Progress
from anyorder.harness.findings import Finding
from anyorder.harness.paths import write_atomically
from anyorder.harness.reports.verdict import Verdict
from anyorder.harness.reproducer import Reproducer, reproducer_files

_CODE_SUFFIXES = (".py", ".so")


@dataclass(frozen=True)
class Options:
    base: str
    seed: int = 0
    jobs: int = 1
    out: Path = Path("found")
    saves_known: bool = False


def _tasks(config: Config, trees: Trees, options: Options) -> Iterator[tuple[str, Callable[[], Result]]]:
    """Listing them reads every reproducer, so a bad file is refused before anything has run."""
    seed, jobs, dropped = options.seed, options.jobs, dropped_checks(config, trees)
    for check in config.checks:
        yield check.target, functools.partial(gate_check, check, config, trees, seed, jobs, dropped)
    for file in reproducer_files(config.reproducers):
        Reproducer.load(file)
        yield file.name, functools.partial(gate_reproducer, file, trees, python_for(file, config))
    if config.campaign:
        yield "campaign", functools.partial(gate_campaign, config, trees, project_python(config), seed, jobs)


def _timed(task: Callable[[], Result]) -> Result:
    began = time.monotonic()
    result = task()
    ids = tuple(sighting.finding.id for sighting in result.sightings)
    result.tested = replace(result.tested, ids=ids, seconds=time.monotonic() - began)
    return result


def _notes_on_the_branch(config: Config, trees: Trees) -> Iterator[str]:
    if not (trees.added or trees.modified or trees.removed):
        yield "no file differs from the base, so nothing can be new"
    for target in dropped_checks(config, trees):
        yield f"this branch no longer runs the check {target}"
    for name in trees.removed:
        if name.endswith(".toml") and any((trees.head.top / name).is_relative_to(each) for each in config.reproducers):
            yield f"this branch removes the reproducer {name}"
    if code := [name for name in trees.borrowed if name.endswith(_CODE_SUFFIXES)]:
        yield f"the base ran with the working tree's copy of code that git ignores: {', '.join(code[:5])}"


def _add_up(results: Sequence[Result], verdict: Verdict) -> None:
    untested = []
    for result in results:
        tested, head = result.tested, result.head
        verdict.tested.append(tested)
        verdict.remarks += result.remarks
        verdict.notes += [f"{tested.name}: {note}" for note in head.notes]
        verdict.programs += head.programs
        verdict.variants += head.variants
        verdict.compiled += head.compiled
        verdict.sites += head.sites
        if tested.is_skipped:
            verdict.notes.append(f"{tested.name}: skipped, since neither side can run it: {tested.untested}")
        elif tested.untested:
            untested.append(f"{tested.name}: {tested.untested}")
    if all(tested.is_skipped for tested in verdict.tested):
        untested.append(f"nothing could be run: [{TABLE}] has no check, no campaign and no reproducer that runs here")
    verdict.inconclusive = "; ".join(untested) or None
    verdict.findings = settled(sighting for result in results for sighting in result.sightings)


def _with_lasting_reproducer(finding: Finding, trees: Trees, options: Options) -> Finding:
    """A gate that passes writes nothing, unless it was told where."""
    file = Path(finding.reproducer or "")
    if not file.is_relative_to(trees.scratch):
        return finding
    if finding.state != "new" and not options.saves_known:
        return replace(finding, reproducer=None)
    write_atomically(options.out / file.name, file.read_bytes())
    if file.with_suffix("").is_dir():  # A campaign's pictures and exports.
        shutil.copytree(file.with_suffix(""), options.out / file.stem, dirs_exist_ok=True)
    return replace(finding, reproducer=str(options.out / file.name))


def run_gate(config: Config, options: Options, progress: Progress | None = None) -> Verdict:
    repository = Repository.around(config.root)
    commit = repository.merge_base(options.base)
    if options.out.exists() and not options.out.is_dir():
        raise UsageError(f"--out {options.out}: not a folder")
    with tempfile.TemporaryDirectory(prefix="anyorder-gate-", ignore_cleanup_errors=True) as scratch:
        trees = Trees(repository, commit, config, Path(os.path.realpath(scratch)))
        acceptances = read_acceptances(config, (repository.top / name for name in trees.files))
        tasks, results = list(_tasks(config, trees, options)), list[Result]()
        for name, task in tasks:
            if progress is not None:
                progress(name, len(results), len(tasks))
            results.append(_timed(task))
            trees.verify()
        verdict = Verdict(top=repository.top, base=commit, notes=list(_notes_on_the_branch(config, trees)))
        verdict.details = {"seed": options.seed, "base_modules": trees.base_modules()}
        _add_up(results, verdict)
        apply_acceptances(acceptances, verdict, config.root)
        verdict.findings = [_with_lasting_reproducer(finding, trees, options) for finding in verdict.ranked()]
    return verdict
