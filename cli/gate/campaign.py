"""A short campaign at the head that is aimed at the diff, with its failures run again on the base."""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace
from functools import partial
from unittest import mock

from anyorder.cli.campaigns import parse_options, target_spec
from anyorder.cli.gate.diff.changed_classes import changed_classes
from anyorder.cli.gate.known_faults import KnownFaults
from anyorder.cli.gate.reproducers import compare_with_replay, replay_in, replay_on_base
from anyorder.cli.gate.tasks import BaseRelation, ComparedFinding, GateContext, GateTask
from anyorder.cli.gate.trees import Trees
from anyorder.fuzz.campaign import Observer, Settings, run_campaign
from anyorder.fuzz.campaign.state import CampaignState
from anyorder.fuzz.model import Evidence
from anyorder.fuzz.records import with_recorded_passes
from anyorder.harness.findings import Finding
from anyorder.harness.guest.tracing.reach import note_all
from anyorder.harness.reports.diagnostic import plural


class _GateObserver(Observer):
    """Passes the campaign's progress on, and keeps its failing cases, and its findings in case of an interruption."""

    def __init__(self, context: GateContext, task: GateTask) -> None:
        self._context, self._task = context, task
        self._texts: dict[str, str] = {}
        self.failures: list[Evidence] = []

    def progress(self, state: CampaignState) -> None:
        stage = f"campaign, {plural(state.tally.programs, 'program')} and {plural(len(state.findings), 'finding')}"
        total, left = int(self._context.config.campaign.get("time", 0)), int(state.seconds_left or 0)
        if left < 0:
            self._context.progress(f"{stage}; reducing them", 0, 0)
        else:
            self._context.progress(stage, total - left, total)

    def found(self, finding: Finding, is_new: bool) -> None:
        others = (each for each in self._task.not_yet_compared if each.id != finding.id)
        self._task.not_yet_compared = [*others, finding]

    def failed(self, failure: Evidence) -> None:
        subject = failure.case.subject  # A large corpus program may fail many times, so its text is kept once.
        shared = replace(subject, text=self._texts.setdefault(subject.text, subject.text))
        self.failures.append(replace(failure, case=replace(failure.case, subject=shared)))


def _compare_with_base(trees: Trees, python: str | None, finding: Finding) -> ComparedFinding | None:
    """None for a failure that does not come back."""
    file = trees.head.root / (finding.reproducer or "")
    base, by_line = replay_on_base(file, trees, python), finding.kind == "divergent"
    compared = compare_with_replay(base, finding, trees, by_line)
    # A replay searches harder than a campaign, and a busy machine can cause a hang. So the head is replayed too.
    if compared.is_new and (base.findings or finding.kind == "hang" or finding.order == "uncontrolled"):
        again = replay_in(trees.head, file, trees, python)
        if again.status == "clean":
            return None
        if again.findings and not compare_with_replay(base, again.findings[0], trees, by_line).is_new:
            return ComparedFinding(finding, BaseRelation.ON_THE_BASE)
    is_only_at_head = compared.relation is BaseRelation.NEW
    return replace(compared, relation=BaseRelation.BREAKS_PROGRAM) if is_only_at_head else compared


def _settings(context: GateContext, python: str | None) -> Settings:
    config, fuzz = context.config, context.config.fuzz
    names = fuzz.get("target", "builtin"), fuzz.get("passes", ()), (), parse_options(fuzz.get("options", ()))
    return Settings(
        replace(target_spec(*names, python), compile=fuzz.get("compile", True)),
        seed=context.seed,
        seconds=config.campaign.get("time"),
        programs=config.campaign.get("programs"),
        corpus=fuzz.get("corpus", ()),
        out=context.trees.scratch / "campaign",
        jobs=context.jobs,
        strict=config.options.get("strict", False),
        favour=tuple(changed_classes(context.trees, context.changes)),
        aim=context.changes.aim,
        prefers_swaps=False,
        aim_only=context.changes.affects_only_traced_lines,
    )


def gate_campaign(context: GateContext, task: GateTask) -> None:
    """Reproducers are left in the scratch folder."""
    trees, changes, observer = context.trees, context.changes, _GateObserver(context, task)
    trees.require_redirect(task.python)
    # Only the campaign's workers import the user's passes, and they start from this folder and environment.
    with contextlib.chdir(context.config.root), mock.patch.dict(os.environ, trees.head.env):
        settings = _settings(context, task.python)
        report = trees.report_at_head(run_campaign(settings, observer), trees.head)
        spec = with_recorded_passes(settings.target, settings.corpus)
    note_all(changes.reached, report.details.get("reached", ()))
    changes.is_traced = changes.counts_imports = True
    task.take(report)
    task.not_yet_compared, compare = list(report.findings), partial(_compare_with_base, trees, task.python)
    for done, finding in enumerate(report.findings):
        context.progress("replaying the campaign's findings on the base", done, len(report.findings))
        if compared := compare(finding):
            task.compared.append(compared)
        else:
            report.notes.append(f"not counted, since it happened once and not on replay: {finding.summary}")
        task.not_yet_compared.remove(finding)
    if changes.has_any:
        context.progress("running the campaign's other failing programs on the base", 0, 0)
        known_faults = KnownFaults(spec, trees, settings.strict, compare)
        task.compared = known_faults.look_behind(task.compared, observer.failures)
