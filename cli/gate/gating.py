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
from anyorder.cli.gate.checks import dropped_checks, gate_check
from anyorder.cli.gate.diff.changes import Changes
from anyorder.cli.gate.git import Repository
from anyorder.cli.gate.reproducers import gate_reproducer
from anyorder.cli.gate.suite import gate_suite
from anyorder.cli.gate.tasks import BaseRelation, GateContext, GateTask, one_for_each_id
from anyorder.cli.gate.trees import Trees
from anyorder.harness.checks.checking import Interrupted
from anyorder.harness.checks.explore import Progress
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding
from anyorder.harness.isolation.settings import views_with
from anyorder.harness.reports.diagnostic import first_few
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
    takes_all_tests: bool = False


def _tasks(config: Config, trees: Trees) -> Iterator[GateTask]:
    """Listing them reads every reproducer, so a bad file is refused before anything has run."""
    dropped = dropped_checks(config, trees)
    for check in config.checks:
        yield GateTask("check", check.name, config.file, run=partial(gate_check, check, dropped), owner=check)
    for file in reproducer_files(config.reproducers):
        Reproducer.load(file)
        name = os.path.relpath(file, config.root)
        yield GateTask("reproducer", name, file, python=python_for(file, config), run=gate_reproducer)
    if config.pytest is not None:
        yield GateTask("suite", "pytest", config.file, python=project_python(config), run=gate_suite, owner="pytest")
    if config.campaign:
        from anyorder.cli.gate.campaign import gate_campaign  # Slow to import, and many gates run no campaign.

        name = f"fuzz {config.fuzz.get('target', 'builtin')}"
        yield GateTask("campaign", name, config.file, python=project_python(config), run=gate_campaign, owner="fuzz")


def _require_code_of_base(task: GateTask, imports_before: tuple[int, int], trees: Trees) -> None:
    """A base that imported nothing of its own has run some other copy of the project, so it excuses nothing."""
    at_head, on_base = (now - before for now, before in zip(trees.count_own_imports(), imports_before, strict=True))
    if at_head and not on_base and any(each.relation is BaseRelation.ON_THE_BASE for each in task.compared):
        task.leave_unjudged(
            "the base commit seems to have these findings too, but it imported none of its own modules, "
            "so it ran another copy of the project; "
            f"add the folder that holds the project's packages to `source-roots` in [{TABLE}]"
        )


def _run_all(tasks: Sequence[GateTask], context: GateContext, verdict: Verdict) -> None:
    for done, task in enumerate(tasks):
        began, imports_before = time.monotonic(), context.trees.count_own_imports()
        try:
            if not verdict.is_interrupted:
                context.progress(task.name, done, len(tasks))
                with context.config.naming_keys(task.owner):
                    task.run(context, task)
        except KeyboardInterrupt as interruption:
            verdict.is_interrupted = True
            if isinstance(interruption, Interrupted):
                task.not_yet_compared = interruption.report.findings
        if verdict.is_interrupted:
            task.leave_unjudged(_INTERRUPTED)
        task.ids, task.seconds = tuple(each.finding.id for each in task.compared), time.monotonic() - began
        context.trees.verify()
        _require_code_of_base(task, imports_before, context.trees)


def _earlier_acceptances(trees: Trees) -> list[Acceptance]:
    with contextlib.suppress(UsageError):  # This branch may be what fixes them.
        return read_acceptances(load_config(trees.base.root), (trees.base.top / name for name in trees.base_files))
    return []


def _notes_on_the_branch(config: Config, trees: Trees) -> Iterator[str]:
    if not (trees.added or trees.modified or trees.removed):
        yield "no file differs from the base, so nothing can be new"
    for check in dropped_checks(config, trees):
        yield f"this branch no longer runs the check {check.name}"
    for name in trees.removed:
        if name.endswith(".toml") and any((trees.head.top / name).is_relative_to(each) for each in config.reproducers):
            yield f"this branch removes the reproducer {name}"
    if code := [name for name in trees.borrowed if name.endswith(_CODE_SUFFIXES)]:
        yield f"git ignores these code files, so the base commit ran with the working tree's copies: {first_few(code)}"


def _add_tasks(tasks: Sequence[GateTask], verdict: Verdict) -> None:
    for task in tasks:
        verdict.add_task(task)
        verdict.add_effort(task.head, task.name)
        verdict.remarks += task.remarks
        verdict.details |= task.details
    verdict.details["dropped"] = sum(task.head.details.get("dropped", 0) for task in tasks)
    if all(task.is_skipped for task in tasks):
        why = "nothing could be run; list a check, suite, campaign or reproducer that runs here"
        verdict.account.leave_unjudged("configuration", f"[{TABLE}]", why)


def _with_lasting_reproducer(finding: Finding, trees: Trees, options: GateOptions) -> Finding:
    """Copies it out of the scratch folder. That of a known finding is kept only if `--out` was given."""
    file = Path(finding.reproducer or "")
    if not file.is_relative_to(trees.scratch):
        return finding
    if finding.state != "new" and not options.saves_known:
        return replace(finding, reproducer=None)
    return saved(finding, options.out / file.name, copy_of(file))


def _save_reproducers(tasks: Sequence[GateTask], verdict: Verdict, trees: Trees, options: GateOptions) -> None:
    verdict.findings = [_with_lasting_reproducer(finding, trees, options) for finding in verdict.ranked()]
    for finding in (finding for task in tasks for finding in task.not_yet_compared):
        if all(finding.id != each.id for each in verdict.findings):
            kept = _with_lasting_reproducer(replace(finding, state="new"), trees, options).reproducer
            verdict.notes.append(f"found, but not yet compared with the base: {summary_of(finding)} ({kept})")


def _verdict_on(context: GateContext, commit: str, options: GateOptions) -> Verdict:
    config, trees, changes = context.config, context.trees, context.changes
    acceptances = read_acceptances(config, (trees.head.top / name for name in trees.files))
    notes = list(_notes_on_the_branch(config, trees))
    verdict = Verdict(top=trees.head.top, base=commit, notes=notes, config_file=config.file)
    tasks = list(_tasks(config, trees))
    _run_all(tasks, context, verdict)
    verdict.details = {"seed": options.seed, "base_modules": trees.base_modules()}
    _add_tasks(tasks, verdict)
    compared = one_for_each_id(each for task in tasks for each in task.compared)
    changes.note_blame(each.finding for each in compared if each.relation < BaseRelation.UNDECIDED)
    changes.report(verdict, {(each.file, each.line) for each in acceptances if each.id is None})
    earlier = _earlier_acceptances(trees) if acceptances else []
    apply_acceptances(acceptances, earlier, compared, verdict, config.root)
    _save_reproducers(tasks, verdict, trees, options)
    return verdict


def run_gate(config: Config, options: GateOptions, progress: Progress | None = None) -> Verdict:
    repository = Repository.around(config.root)
    commit = repository.merge_base(options.base)
    if options.out.exists() and not options.out.is_dir():
        raise UsageError(f"--out {options.out}: not a folder")
    # The base runs in a checkout of its own, but can reach the real repository through links and absolute paths.
    with (
        tempfile.TemporaryDirectory(prefix="anyorder-gate-", ignore_cleanup_errors=True) as scratch,
        views_with(private=[config.root]),
    ):
        trees = Trees(repository, commit, config, Path(os.path.realpath(scratch)))
        changes, shows_progress = Changes(trees, options.out), progress or (lambda *_: None)
        context = GateContext(
            config, trees, changes, options.seed, options.jobs, shows_progress, options.takes_all_tests
        )
        return _verdict_on(context, commit, options)
