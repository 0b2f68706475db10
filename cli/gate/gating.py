"""The gate from end to end."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from anyorder.cli.config import TABLE, Check, Config, load_config
from anyorder.cli.defaults import project_python, python_for
from anyorder.cli.gate.acceptance import Acceptance, apply_acceptances, read_acceptances
from anyorder.cli.gate.campaign import gate_campaign
from anyorder.cli.gate.changes import Changes
from anyorder.cli.gate.checks import dropped_checks, gate_check
from anyorder.cli.gate.git import Repository
from anyorder.cli.gate.reproducers import gate_reproducer
from anyorder.cli.gate.results import Branch, Standing, TaskResult, settled
from anyorder.cli.gate.suite import gate_suite
from anyorder.cli.gate.trees import Trees
from anyorder.harness.errors import UsageError
from anyorder.harness.explore import Progress
from anyorder.harness.findings import Finding
from anyorder.harness.paths import write_atomically
from anyorder.harness.reports.verdict import Tested, Verdict, summary_of
from anyorder.harness.reproducer import Reproducer, reproducer_files

_CODE_SUFFIXES = (".py", ".so")
_INTERRUPTED = "the gate was interrupted before this was done"


@dataclass(frozen=True)
class GateOptions:
    """The flags of `anyorder gate`."""

    base: str
    seed: int = 0
    jobs: int = 1
    out: Path = Path("found")
    saves_known: bool = False


class _GateTask(NamedTuple):
    """One thing to run. `owner` is where the configuration asks for it; a reproducer's errors name its file."""

    tested: Tested
    run: Callable[[Branch, TaskResult], None]
    owner: Check | str = ""


def _tasks(config: Config, trees: Trees) -> Iterator[_GateTask]:
    """Listing them reads every reproducer, so a bad file is refused before anything has run."""
    dropped = dropped_checks(config, trees)
    for check in config.checks:
        yield _GateTask(Tested("check", check.target, config.file), partial(gate_check, check, dropped), check)
    for file in reproducer_files(config.reproducers):
        Reproducer.load(file)
        name, python = os.path.relpath(file, config.root), python_for(file, config)
        yield _GateTask(Tested("reproducer", name, file, python=python), partial(gate_reproducer, file, python))
    if config.pytest is not None:
        yield _GateTask(Tested("suite", "pytest", config.file, python=project_python(config)), gate_suite, "pytest")
    if config.campaign:
        name = f"fuzz {config.fuzz.get('target', 'builtin')}"
        yield _GateTask(Tested("campaign", name, config.file, python=project_python(config)), gate_campaign, "fuzz")


def _run_all(tasks: Sequence[_GateTask], branch: Branch, verdict: Verdict) -> list[TaskResult]:
    results = [TaskResult(task.tested) for task in tasks]
    for done, ((tested, run, owner), result) in enumerate(zip(tasks, results, strict=True)):
        began = time.monotonic()
        try:
            if not verdict.is_interrupted:
                branch.progress(tested.name, done, len(tasks))
                with branch.config.naming_keys(owner):
                    run(branch, result)
        except KeyboardInterrupt:
            verdict.is_interrupted = True
        if verdict.is_interrupted:
            result.give_up(_INTERRUPTED)
        ids = tuple(sighting.finding.id for sighting in result.sightings)
        result.tested = replace(result.tested, ids=ids, seconds=time.monotonic() - began)
        branch.trees.verify()
    return results


def _earlier_acceptances(trees: Trees) -> list[Acceptance]:
    with contextlib.suppress(UsageError):  # This branch may be what mends them.
        return read_acceptances(load_config(trees.base.root), (trees.base.top / name for name in trees.base_files))
    return []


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


def _add_up(results: Sequence[TaskResult], verdict: Verdict) -> None:
    untested = []
    for result in results:
        tested, head = result.tested, result.head
        verdict.tested.append(tested)
        verdict.remarks += result.remarks
        verdict.add_effort(head, tested.name)
        verdict.details["dropped"] += head.details.get("dropped", 0)
        if tested.is_skipped:
            verdict.notes.append(f"{tested.name}: skipped, since neither side can run it: {tested.untested}")
        elif tested.untested:
            untested.append(f"{tested.name}: {tested.untested}")
    if all(tested.is_skipped for tested in verdict.tested):
        untested.append(f"nothing could be run: [{TABLE}] has no check, suite, campaign or reproducer that runs here")
    verdict.inconclusive = "; ".join(untested) or None


def _with_lasting_reproducer(finding: Finding, trees: Trees, options: GateOptions) -> Finding:
    """A gate that passes writes nothing, unless it was told where."""
    file = Path(finding.reproducer or "")
    if not file.is_relative_to(trees.scratch):
        return finding
    if finding.state != "new" and not options.saves_known:
        return replace(finding, reproducer=None)
    for each in filter(Path.is_file, (file, file.with_suffix(".md"))):  # The second is a report ready to file.
        write_atomically(options.out / each.name, each.read_bytes())
    if file.with_suffix("").is_dir():  # A campaign's pictures and exports.
        shutil.copytree(file.with_suffix(""), options.out / file.stem, dirs_exist_ok=True)
    return replace(finding, reproducer=str(options.out / file.name))


def run_gate(config: Config, options: GateOptions, progress: Progress | None = None) -> Verdict:
    repository = Repository.around(config.root)
    commit = repository.merge_base(options.base)
    if options.out.exists() and not options.out.is_dir():
        raise UsageError(f"--out {options.out}: not a folder")
    with tempfile.TemporaryDirectory(prefix="anyorder-gate-", ignore_cleanup_errors=True) as scratch:
        trees = Trees(repository, commit, config, Path(os.path.realpath(scratch)))
        acceptances = read_acceptances(config, (repository.top / name for name in trees.files))
        changes = Changes(trees, options.out)
        branch = Branch(config, trees, changes, options.seed, options.jobs, progress or (lambda *_: None))
        verdict = Verdict(top=repository.top, base=commit, notes=list(_notes_on_the_branch(config, trees)))
        results = _run_all(list(_tasks(config, trees)), branch, verdict)
        verdict.details = {"seed": options.seed, "base_modules": trees.base_modules(), "dropped": 0}
        _add_up(results, verdict)
        sightings = settled(sighting for result in results for sighting in result.sightings)
        earlier = _earlier_acceptances(trees) if acceptances else []
        apply_acceptances(acceptances, earlier, sightings, verdict, config.root)
        changes.note_blame(each.finding for each in sightings if each.standing < Standing.RECORDED)
        changes.report(verdict)
        verdict.findings = [_with_lasting_reproducer(finding, trees, options) for finding in verdict.ranked()]
        for finding in (finding for result in results for finding in result.unsettled):
            if all(finding.id != each.id for each in verdict.findings):
                saved = _with_lasting_reproducer(replace(finding, state="new"), trees, options).reproducer
                verdict.notes.append(f"found, but not yet held against the base: {summary_of(finding)} ({saved})")
    return verdict
