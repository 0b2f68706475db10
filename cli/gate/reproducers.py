"""One saved reproducer, replayed at the head and compared with the base."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from anyorder.cli.gate.side_process import call_in
from anyorder.cli.gate.tasks import BaseRelation, ComparedFinding, GateContext, GateTask, new_beside, worsened
from anyorder.cli.gate.trees import Tree, Trees
from anyorder.cli.replaying import replay_file
from anyorder.harness.compare.sameness import is_same_cause, is_worse
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import WORST_FIRST, Finding, Report, finding_id
from anyorder.harness.replaying import cannot_replay, note_on_other
from anyorder.harness.reports.verdict import Remark
from anyorder.harness.stored.reproducer import Reproducer


def replay_in(tree: Tree, file: Path, trees: Trees, python: str | None, plant: bool = True) -> Report:
    """Raises `UsageError` where `anyorder replay` would."""
    trees.require_redirect(python)
    return trees.report_at_head(call_in(tree, trees, replay_file, file, python, plant), tree)


def replay_on_base(
    file: Path, trees: Trees, python: str | None, plant: bool = True, tree: Tree | None = None
) -> Report:
    """The report is inconclusive if the base cannot run it."""
    # Replay would fall back on the project around the file, or on the target's source in it. Both are the head's.
    reproducer, copy = Reproducer.load(file), trees.scratch / "replayed" / file.name
    if reproducer.target["kind"] == "check":
        reproducer = replace(reproducer, program={})
    reproducer.save(copy, trees.head.root)
    (copy.parent / "pyproject.toml").touch()
    try:
        return replay_in(tree or trees.base, copy, trees, python, plant)
    except UsageError as error:
        return cannot_replay(Path(file.name), str(error).replace(f"{copy}: ", ""))


def _obstacle(replay: Report) -> str | None:
    """Why a replay gave no answer, if it gave none."""
    return replay.why_unjudged if replay.status == "inconclusive" else None


def _fails_for_no_cause(old: Finding, finding: Finding) -> bool:
    """A test or check that the base fails in every order does not show that the base has this finding's cause."""
    return not finding.pass_name and old.order == "any" and finding.order != "any"


def compare_with_replay(base: Report, finding: Finding, trees: Trees, by_line: bool = True) -> ComparedFinding:
    """Compares a finding of the head with the base's replay of its reproducer."""
    always_failing = (old.summary for old in base.findings if _fails_for_no_cause(old, finding))
    if obstacle := _obstacle(base) or next(always_failing, None):
        why = f"counted as new, since the base cannot run it: {obstacle}"
        return ComparedFinding(finding, BaseRelation.BASE_CANNOT_RUN).with_hint(why)
    for old in base.findings:
        if by_line and not trees.shares_cause(finding, old, trees.base):
            continue
        return worsened(finding, old) if is_worse(finding, old) else ComparedFinding(finding, BaseRelation.ON_THE_BASE)
    return new_beside(finding, (*base.findings, *base.others))


def is_uncovered(file: Path, finding: Finding, trees: Trees, python: str | None) -> bool:
    """Whether the base's code has this bug too when it is run with the head's tests and checks."""
    report = replay_on_base(file, trees, python, tree=trees.mixed) if trees.new_checks else Report()
    as_bad = (old for old in report.findings if trees.is_in_old_code(old) and not is_worse(finding, old))
    return any(
        not _fails_for_no_cause(old, finding) and trees.shares_cause(finding, old, trees.mixed) for old in as_bad
    )


class _ReproducerComparison:
    """The replays of one file, at the head and on the base."""

    def __init__(self, task: GateTask, trees: Trees) -> None:
        self.task, self.trees, self.file, self.python = task, trees, task.file, task.python
        self.reproducer = Reproducer.load(self.file)
        self.head = task.head = self._at_head()

    def _at_head(self, plant: bool = True) -> Report:
        report = replay_in(self.trees.head, Path(self.task.name), self.trees, self.python, plant)
        report.findings = [replace(finding, reproducer=os.path.relpath(self.file)) for finding in report.findings]
        report.notes = list(map(note_on_other, report.others))  # Not the note that every fixed reproducer gets.
        return report

    def _on_base(self, plant: bool = True) -> Report:
        return replay_on_base(self.file, self.trees, self.python, plant)

    def _status_on_base(self) -> str | None:
        try:
            return Reproducer.load(self.trees.base.root / self.task.name).status
        except UsageError:
            return None

    def _record(self, finding: Finding, relation: BaseRelation, hint: str = "") -> None:
        self.task.compared.append(ComparedFinding(finding, relation).with_hint(hint))

    def _remark(self, text: str) -> None:
        self.task.remarks.append(Remark(text, self.file))

    def _compare(self, base: Report, finding: Finding) -> ComparedFinding:
        # For a pass, the same failure on the same program is the same cause, unless it is only a second output.
        by_line = self.reproducer.target["kind"] != "fuzz" or finding.kind == "divergent"
        return compare_with_replay(base, finding, self.trees, by_line)

    def _fails_while_open(self, finding: Finding) -> None:
        base = self._on_base()
        compared, is_test = self._compare(base, finding), self.reproducer.target["kind"] != "fuzz"
        if obstacle := _obstacle(base):
            self._record(finding, BaseRelation.UNDECIDED, f"recorded as open; the base cannot run it: {obstacle}")
        elif compared.is_new and is_test and is_uncovered(self.file, finding, self.trees, self.python):
            self._record(finding, BaseRelation.ON_THE_BASE)
        else:
            self.task.compared.append(compared)

    def _fails_though_fixed(self, finding: Finding) -> None:
        if self._status_on_base() == "fixed" and not self._compare(self._on_base(), finding).is_new:
            self._record(finding, BaseRelation.ON_THE_BASE)
            self._remark('this reproducer says status = "fixed", but it fails both here and on the base')
        else:
            self._record(finding, BaseRelation.NOT_FIXED, 'its reproducer says status = "fixed"')

    def _worse_forms(self) -> list[Finding]:
        """A replay looks for its own kind only, so a bug that has grown worse is among the others that it met."""
        old, is_pass = self.reproducer.finding, self.reproducer.target["kind"] == "fuzz"
        related = (each for each in self.head.others if is_pass or is_same_cause(old, each, False))
        return [each for each in related if WORST_FIRST.index(each.kind) < WORST_FIRST.index(old.kind)]

    def _passes(self) -> None:
        is_open, worse = self.reproducer.status == "open", self._worse_forms()
        if not (is_open or worse) and self._status_on_base() == "fixed":
            return
        base, old = self._on_base(), self.reproducer.finding
        if brought := [each for each in worse if all(each.kind != other.kind for other in base.others)]:
            finding = replace(brought[0], id=brought[0].id or old.id)
            if not _obstacle(base):
                self.task.compared.append(worsened(finding, old))
            return
        for finding in base.findings:
            self._record(replace(finding, reproducer=os.path.relpath(self.file)), BaseRelation.FIXED)
        if is_open:
            self._remark('it no longer fails; set status = "fixed" so that it guards against a relapse')

    def _without_its_plant(self) -> None:
        """A planted fault is meant to fail. The real pass must be right on the same program."""
        report = self._at_head(plant=False)
        self.head.notes += [f"without the planted fault, {note}" for note in report.notes]
        for finding in report.findings:
            unplanted = replace(finding, id=finding_id("unplanted", finding.id))
            relation = BaseRelation.ON_THE_BASE if self._on_base(plant=False).findings else BaseRelation.NEW
            self._record(unplanted, relation, "it fails even without the planted fault; replay it with --no-plant")

    def run(self) -> None:
        is_planted = bool(self.reproducer.target.get("plants"))
        if obstacle := _obstacle(self.head):
            # Needing a package that is not here is no fault of the branch; breaking what the base could run is.
            if _obstacle(self._on_base()):
                self.task.skip(f"skipped, since neither this branch nor the base can run it: {obstacle}")
            else:
                self.task.leave_unjudged(obstacle)
            return
        self.task.account.judge(self.task.kind, self.task.name)
        if not self.head.findings:
            self._passes()
        for finding in self.head.findings:
            if is_planted:
                self._record(finding, BaseRelation.UNDECIDED, "a planted fault")
            elif self.reproducer.status == "open":
                self._fails_while_open(finding)
            else:
                self._fails_though_fixed(finding)
        if is_planted:
            self._without_its_plant()


def gate_reproducer(context: GateContext, task: GateTask) -> None:
    _ReproducerComparison(task, context.trees).run()
