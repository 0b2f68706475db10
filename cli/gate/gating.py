"""The gate from end to end."""

from __future__ import annotations

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from anyorder.cli.config import TABLE, Config, load_config
from anyorder.cli.defaults import project_python, python_for
from anyorder.cli.gate.acceptance import Acceptance, apply_acceptances, read_acceptances
from anyorder.cli.gate.campaign import gate_campaign
from anyorder.cli.gate.changes import Changes
from anyorder.cli.gate.checks import dropped_checks, gate_check
from anyorder.cli.gate.git import Repository
from anyorder.cli.gate.reproducers import gate_reproducer
from anyorder.cli.gate.results import Branch, Standing, Task, settled
from anyorder.cli.gate.suite import gate_suite
from anyorder.cli.gate.trees import Trees
from anyorder.harness.checks.explore import Progress
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding
from anyorder.harness.reports.verdict import Verdict, summary_of
from anyorder.harness.stored.reproducer import Reproducer, reproducer_files
from anyorder.harness.stored.saving import copy_of, saved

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


def _tasks(config: Config, trees: Trees) -> Iterator[Task]:
    """Listing them reads every reproducer, so a bad file is refused before anything has run."""
    dropped = dropped_checks(config, trees)
    for check in config.checks:
        yield Task("check", check.target, config.file, run=partial(gate_check, check, dropped), owner=check)
    for file in reproducer_files(config.reproducers):
        Reproducer.load(file)
        name = os.path.relpath(file, config.root)
        yield Task("reproducer", name, file, python=python_for(file, config), run=gate_reproducer)
    if config.pytest is not None:
        yield Task("suite", "pytest", config.file, python=project_python(config), run=gate_suite, owner="pytest")
    if config.campaign:
        name = f"fuzz {config.fuzz.get('target', 'builtin')}"
        yield Task("campaign", name, config.file, python=project_python(config), run=gate_campaign, owner="fuzz")


def _run_all(tasks: Sequence[Task], branch: Branch, verdict: Verdict) -> None:
    for done, task in enumerate(tasks):
        began = time.monotonic()
        try:
            if not verdict.is_interrupted:
                branch.progress(task.name, done, len(tasks))
                with branch.config.naming_keys(task.owner):
                    task.run(branch, task)
        except KeyboardInterrupt:
            verdict.is_interrupted = True
        if verdict.is_interrupted:
            task.give_up(_INTERRUPTED)
        task.ids, task.seconds = tuple(each.finding.id for each in task.sightings), time.monotonic() - began
        branch.trees.verify()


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


def _add_up(tasks: Sequence[Task], verdict: Verdict) -> None:
    untested = []
    for task in tasks:
        verdict.tested.append(task)
        verdict.remarks += task.remarks
        verdict.add_effort(task.head, task.name)
        verdict.details["dropped"] += task.head.details.get("dropped", 0)
        if task.is_skipped:
            verdict.notes.append(f"{task.name}: skipped, since neither side can run it: {task.untested}")
        elif task.untested:
            untested.append(f"{task.name}: {task.untested}")
    if all(task.is_skipped for task in tasks):
        untested.append(f"nothing could be run: [{TABLE}] has no check, suite, campaign or reproducer that runs here")
    verdict.inconclusive = "; ".join(untested) or None


def _with_lasting_reproducer(finding: Finding, trees: Trees, options: GateOptions) -> Finding:
    """A gate that passes writes nothing, unless it was told where."""
    file = Path(finding.reproducer or "")
    if not file.is_relative_to(trees.scratch):
        return finding
    if finding.state != "new" and not options.saves_known:
        return replace(finding, reproducer=None)
    return saved(finding, options.out / file.name, copy_of(file))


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
        tasks = list(_tasks(config, trees))
        _run_all(tasks, branch, verdict)
        verdict.details = {"seed": options.seed, "base_modules": trees.base_modules(), "dropped": 0}
        _add_up(tasks, verdict)
        sightings = settled(sighting for task in tasks for sighting in task.sightings)
        earlier = _earlier_acceptances(trees) if acceptances else []
        apply_acceptances(acceptances, earlier, sightings, verdict, config.root)
        changes.note_blame(each.finding for each in sightings if each.standing < Standing.RECORDED)
        changes.report(verdict)
        verdict.findings = [_with_lasting_reproducer(finding, trees, options) for finding in verdict.ranked()]
        for finding in (finding for task in tasks for finding in task.unsettled):
            if all(finding.id != each.id for each in verdict.findings):
                kept = _with_lasting_reproducer(replace(finding, state="new"), trees, options).reproducer
                verdict.notes.append(f"found, but not yet held against the base: {summary_of(finding)} ({kept})")
    return verdict
