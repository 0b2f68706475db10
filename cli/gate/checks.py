"""One configured check, run at the head and held against the base."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from anyorder.cli.config import Check, Config, load_config
from anyorder.cli.defaults import check_spec
from anyorder.cli.gate.diff.changes import Changes
from anyorder.cli.gate.tasks import BaseRelation, ComparedFinding, GateContext, GateTask, worsened
from anyorder.cli.gate.trees import Tree, Trees
from anyorder.harness.blame.wording import Explained
from anyorder.harness.checks import lit
from anyorder.harness.checks.checking import explore, report_of, why_not_fixed
from anyorder.harness.checks.explore import MAX_CAUSES, Exploration
from anyorder.harness.checks.matching import Side, counterpart, shows_again
from anyorder.harness.checks.runner import Runner
from anyorder.harness.checks.spec import CheckSpec
from anyorder.harness.compare.difference import describe
from anyorder.harness.compare.sameness import is_worse, shared_elements
from anyorder.harness.engine.order import Start
from anyorder.harness.engine.search import orders
from anyorder.harness.engine.target import EXEC, Target
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding, Report
from anyorder.harness.guest.tracing.reach import MET_CHOICE, note_all

# An unsteady outcome must show at the head in a fraction of the runs in which the base gets to show it.
_HEAD_EFFORT = 0.25
_TRACED_ORDERS = 8  # The reversal and a few shuffles take nearly every branch that any order takes.

_Twins = Sequence[tuple[Explained, Side]]


def name_of(check: Check) -> str:
    if check.target.startswith(EXEC):
        return shlex.join([check.target.removeprefix(EXEC), *check.options.get("arguments", ())])
    return check.target


def dropped_checks(config: Config, trees: Trees) -> list[str]:
    """The targets that only the base's configuration lists."""
    try:
        before = load_config(trees.base.root).checks
    except UsageError:
        return []
    kept = {check.target for check in config.checks}
    return [check.target for check in before if check.target not in kept]


class _CheckComparison:
    """The searches of one check: at the head, on the base and, if need be, on the base with the head's checks."""

    def __init__(self, check: Check, spec: CheckSpec, orders: int | None, context: GateContext) -> None:
        self.check, self.spec, self.orders, self.context, self.trees = check, spec, orders, context, context.trees
        self.guests = contextlib.ExitStack()
        self.obstacle = ""  # Why the base could not run the check.

    def search(self, text: str, tree: Tree, blamed_elsewhere: Iterable[str] = ()) -> Side:
        spec = replace(self.spec, target=Target.parse(text, tree.root), folder=tree.root, env=tree.env)
        runner = self.guests.enter_context(Runner(spec.new_session, self.context.jobs))
        where = "at the head" if tree is self.trees.head else "on the base"

        def progress(stage: str, done: int, total: int) -> None:
            self.context.progress(f"{text} {where}: {stage}", done, total)

        return Side(spec, explore(spec, runner, self.context.seed, self.orders, progress, blamed_elsewhere), tree.top)

    def _search_base(self, text: str, tree: Tree) -> Side | None:
        try:
            side = self.search(text, tree)
        except UsageError as error:
            self.obstacle = str(error)
            return None
        outcome = side.exploration.base.outcome
        self.obstacle = "" if outcome.status == "returned" or side.found else describe(outcome)
        return side

    def _is_in_old_code(self, found: Explained) -> bool:
        return self.trees.is_in_old_code(self.trees.at_head(found.finding, self.trees.mixed))

    def base_sides(self, predecessors: Sequence[str]) -> list[Side]:
        """The base's own version of the check; if it has none, those that this one may have been renamed from."""
        own = self._search_base(self.check.target, self.trees.base)
        if own is not None:
            return [own]
        return list(filter(None, (self._search_base(text, self.trees.base) for text in predecessors)))

    def mixed_side(self) -> Iterator[Side]:
        file, top = self.spec.target.file, self.trees.head.top
        is_changed = any(name.endswith(".py") if file is None else top / name == file for name in self.trees.new_checks)
        is_changed = is_changed or any(map(self.trees.is_test, self.trees.new_checks))
        if is_changed and (side := self._search_base(self.check.target, self.trees.mixed)):
            yield replace(side, is_own=self._is_in_old_code)

    def counterparts(self, head: Side, bases: Sequence[Side]) -> dict[str, list[tuple[Explained, Side]]]:
        """For each id of the head. The base with the head's checks is asked only where its own do not excuse it."""
        twins: dict[str, list[tuple[Explained, Side]]] = {found.finding.id: [] for found in head.found}
        for sides in (lambda: bases, self.mixed_side):
            left = [each for each in head.found if not _is_excused(each, head, twins[each.finding.id])]
            for side in sides() if left else ():
                for found in _likeliest_first(left, side.found):
                    if twin := counterpart(found, head, side):
                        twins[found.finding.id].append((twin, side))
        return twins

    def compared(self, finding: Finding, found: Explained, head: Side, twins: _Twins) -> ComparedFinding:
        if _is_excused(found, head, twins):
            return ComparedFinding(finding, BaseRelation.ON_THE_BASE)
        if twins:
            return worsened(replace(finding, order="any") if head.always_fails else finding, twins[0][0].finding)
        if not self.obstacle:
            return ComparedFinding(finding, BaseRelation.NEW)
        why = f"counted as new, since the base cannot run this check: {self.trees.plain(self.obstacle)}"
        return ComparedFinding(finding, BaseRelation.BASE_CANNOT_RUN).with_hint(why)

    def only_on_the_base(self, head: Side, base: Side) -> Iterator[ComparedFinding]:
        for found in (each for each in base.found if each.finding.id not in base.claimed):
            old = self.trees.at_head(found.finding, self.trees.base)
            if twin := counterpart(found, base, head):
                is_known = _is_excused(twin, head, [(found, base)])
                yield (
                    ComparedFinding(twin.finding, BaseRelation.ON_THE_BASE) if is_known else worsened(twin.finding, old)
                )
            elif base.spec.name == head.spec.name:
                doubt = why_not_fixed(old, head.exploration, base.exploration.runner.noise.names)
                hint = f"it cannot be told whether this is fixed: {doubt}" if doubt else ""
                relation = BaseRelation.UNDECIDED if doubt else BaseRelation.FIXED
                yield ComparedFinding(old, relation, doubt=hint).with_hint(hint)


def _likeliest_first(found: Sequence[Explained], old: Sequence[Explained]) -> list[Explained]:
    """An old bug is matched once, so the line that it became must ask before a copy of that does."""
    return sorted(found, key=lambda new: -max((shared_elements(new.finding, each.finding) for each in old), default=0))


def _is_excused(found: Explained, head: Side, twins: _Twins) -> bool:
    """By a form that is as bad. A failure in some orders does not excuse one in all."""
    as_bad = (side for twin, side in twins if not is_worse(found.finding, twin.finding))
    return any(not head.always_fails or side.always_fails for side in as_bad)


def _is_fluke(found: Explained, head: Side) -> bool:
    return found.finding.order == "uncontrolled" and not shows_again(found, head.exploration, _HEAD_EFFORT)


def _trace(search: Exploration, changes: Changes) -> bool:
    """In runs of their own, so that tracing decides no verdict. Returns whether a changed line met a choice."""
    start: Start = "fresh" if search.base.order.start == "fresh" else "cold"
    others = [*(found.cause.failing for found in search.explained), *orders(search.base, search.seed, _TRACED_ORDERS)]
    changes.is_traced, levels = True, list[int]()
    for order in (replace(search.base.order, start="fresh"), *(replace(each, start=start) for each in others)):
        if not changes.aim or (changes.are_all_reached and (levels or search.compares_results)):
            break
        triples = search.runner.session.run(order, lines=changes.aim).facts.reached
        note_all(changes.reached, triples)
        levels += [level for _, _, level in triples]
        if search.spec.is_lit and not levels:  # Most files are far from the change. A line that none reaches is listed.
            break
    return MET_CHOICE in levels


def _compare_with_base(
    comparison: _CheckComparison, head: Side, report: Report, dropped: Sequence[str], task: GateTask
) -> None:
    """`report` is that of `head`."""
    bases = comparison.base_sides(dropped)
    twins = comparison.counterparts(head, bases)
    explained = {found.finding.id: found for found in head.found}
    for finding in report.findings:
        if not twins[finding.id] and _is_fluke(explained[finding.id], head):
            report.notes.append("two runs in one order differed once, but not again, so that is not counted")
        else:
            task.compared.append(comparison.compared(finding, explained[finding.id], head, twins[finding.id]))
    task.not_yet_compared = []
    for base in bases:
        task.compared += comparison.only_on_the_base(head, base)


def _gate_lit(check: Check, spec: CheckSpec, orders: int, context: GateContext, task: GateTask) -> None:
    """Every test file runs at the head. Only one that has a finding there runs on the base."""
    trees = context.trees
    suite = lit.LitReport(lit.list_tests(replace(spec, env=trees.head.env)))
    for name in suite.to_run:
        comparison = _CheckComparison(check, lit.spec_for_test(spec, name), orders, context)
        with comparison.guests:
            head = comparison.search(check.target, trees.head, list(suite.blamed_sites))
            report = report_of(head.spec, head.exploration, trees.scratch / "found")
            task.not_yet_compared = report.findings
            met_choice = _trace(head.exploration, context.changes)
            if report.findings:
                _compare_with_base(comparison, head, report, (), task)
            suite.add(name, head.exploration, report, is_required=met_choice)
    task.take(suite.finish())
    task.compared = [each.with_hint(suite.where_it_shows(each.finding)) for each in task.compared]


def gate_check(check: Check, dropped: Sequence[str], context: GateContext, task: GateTask) -> None:
    """Reproducers are left in the scratch folder."""
    (spec, orders), trees = check_spec(check, context.config, {}), context.trees
    task.file, task.python = spec.target.file or task.file, None if spec.python is None else str(spec.python)
    trees.require_redirect(task.python)
    if spec.is_lit:
        _gate_lit(check, spec, orders or lit.DEFAULT_ORDERS, context, task)
        return
    comparison = _CheckComparison(check, spec, orders, context)
    with comparison.guests:
        head = comparison.search(check.target, trees.head)
        report = report_of(head.spec, head.exploration, trees.scratch / "found")
        task.take(report)
        task.not_yet_compared = report.findings
        met_choice = _trace(head.exploration, context.changes)
        if report.inconclusive and not report.findings:
            return
        _compare_with_base(comparison, head, report, dropped, task)
    if len(head.exploration.explained) >= MAX_CAUSES:
        task.leave_unjudged(f"the search stops at {MAX_CAUSES} causes, which could hide a new one; split this check")
    elif met_choice and not head.exploration.compares_results and not any(each.is_new for each in task.compared):
        task.leave_unjudged("a changed line takes an order, but runs in one order differ too widely to compare results")
