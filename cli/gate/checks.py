"""One configured check, run at the head and compared with the base."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from anyorder.cli.config import Check, Config, load_config
from anyorder.cli.defaults import check_spec
from anyorder.cli.gate.diff.changes import Changes
from anyorder.cli.gate.tasks import BaseRelation, ComparedFinding, GateContext, GateTask, new_beside, worsened
from anyorder.cli.gate.trees import Tree, Trees
from anyorder.harness.blame.wording import Explained
from anyorder.harness.checks import lit
from anyorder.harness.checks.checking import Interrupted, report_of, why_not_fixed
from anyorder.harness.checks.explore import MAX_CAUSES, Exploration
from anyorder.harness.checks.matching import Side, counterpart, shows_again
from anyorder.harness.checks.runner import Runner
from anyorder.harness.checks.spec import CheckSpec
from anyorder.harness.compare.difference import describe
from anyorder.harness.compare.sameness import is_worse, shared_elements
from anyorder.harness.engine.order import Start
from anyorder.harness.engine.search import orders
from anyorder.harness.engine.target import Target
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding, Report
from anyorder.harness.guest.tracing.reach import MET_CHOICE, note_all

# An unsteady outcome must show at the head in a fraction of the runs in which the base gets to show it.
_HEAD_EFFORT = 0.25
_TRACED_ORDERS = 8  # The reversal and a few shuffles take nearly every branch that any order takes.


class _Match(NamedTuple):
    """The same bug as the other side has it."""

    found: Explained
    side: Side


def dropped_checks(config: Config, trees: Trees) -> list[Check]:
    """Those that only the base's configuration lists."""
    try:
        before = load_config(trees.base.root).checks
    except UsageError:
        return []
    kept = {check.name for check in config.checks}
    return [check for check in before if check.name not in kept]


class _CheckComparison:
    """The searches of one check: at the head, on the base and, if need be, on the base with the head's checks."""

    def __init__(self, check: Check, spec: CheckSpec, orders: int | None, context: GateContext) -> None:
        self._check, self._orders, self._context, self._trees = check, orders, context, context.trees
        self._spec = spec
        self.guests = contextlib.ExitStack()
        self._obstacle = ""  # Why the base could not run the check.

    def _prepare(self, check: Check, tree: Tree) -> Side:
        """`check` is this one, or one that it may have been renamed from."""
        arguments = self._spec.arguments if check is self._check else check.options.get("arguments", ())
        target = Target.parse(check.target, tree.root)
        spec = replace(self._spec, target=target, arguments=arguments, folder=tree.root, env=tree.env)
        runner = self.guests.enter_context(Runner(spec.new_session, self._context.jobs))
        where = "at the head" if tree is self._trees.head else "on the base"

        def progress(stage: str, done: int, total: int) -> None:
            self._context.progress(f"{check.name} {where}: {stage}", done, total)

        return Side(spec, Exploration(runner, spec, self._context.seed, self._orders, progress), tree.top)

    def search_head(self, blamed_elsewhere: Iterable[str] = ()) -> tuple[Side, Report]:
        """Raises `Interrupted` on Ctrl-C."""
        head, out = self._prepare(self._check, self._trees.head), self._trees.scratch / "found"
        head.exploration.blamed_elsewhere = list(blamed_elsewhere)
        try:
            head.exploration.run()
        except KeyboardInterrupt:
            head.exploration.stop("the gate was interrupted")
            raise Interrupted(report_of(head.spec, head.exploration, out)) from None
        return head, report_of(head.spec, head.exploration, out)

    def _search_base(self, check: Check, tree: Tree) -> Side | None:
        try:
            side = self._prepare(check, tree)
            side.exploration.run()
        except UsageError as error:
            self._obstacle = str(error)
            return None
        outcome = side.exploration.base.outcome
        self._obstacle = "" if outcome.status == "returned" or side.found else describe(outcome)
        return side

    def _base_sides(self, dropped: Sequence[Check]) -> list[Side]:
        """The base's own version of the check; if it has none, those that this one may have been renamed from."""
        own = self._search_base(self._check, self._trees.base)
        if own is not None:
            return [own]
        return list(filter(None, (self._search_base(check, self._trees.base) for check in dropped)))

    def _mixed_sides(self) -> list[Side]:
        """The base's code with the head's version of this check, if that may differ from the base's."""
        trees, target = self._trees, self._spec.target

        def may_be_used(name: str) -> bool:
            is_target = trees.head.top / name == target.file if target.file else name.endswith(".py")
            return is_target or trees.is_test(name) or target.program is not None

        def is_in_old_code(found: Explained) -> bool:
            return trees.is_in_old_code(trees.at_head(found.finding, trees.mixed))

        side = self._search_base(self._check, trees.mixed) if any(map(may_be_used, trees.new_checks)) else None
        return [replace(side, is_own=is_in_old_code)] if side else []

    def _matches(self, head: Side, bases: Sequence[Side]) -> dict[str, list[_Match]]:
        """For each id of the head. The base with the head's checks is asked only where its own do not excuse it."""
        matches: dict[str, list[_Match]] = {found.finding.id: [] for found in head.found}

        def match_with(sides: Sequence[Side], left: Sequence[Explained]) -> None:
            for side in sides:
                for found in _likeliest_first(left, side.found):
                    if same := counterpart(found, head, side):
                        matches[found.finding.id].append(_Match(same, side))

        match_with(bases, head.found)
        if left := [each for each in head.found if not _is_excused(each, head, matches[each.finding.id])]:
            match_with(self._mixed_sides(), left)
        return matches

    def _unmatched(self, finding: Finding, bases: Sequence[Side]) -> ComparedFinding:
        if not self._obstacle:
            return new_beside(finding, (each.finding for base in bases for each in base.found))
        why = f"counted as new, since the base cannot run this check: {self._trees.plain(self._obstacle)}"
        return ComparedFinding(finding, BaseRelation.BASE_CANNOT_RUN).with_hint(why)

    def _only_on_the_base(self, head: Side, base: Side) -> Iterator[ComparedFinding]:
        for found in (each for each in base.found if each.finding.id not in base.claimed):
            old = self._trees.at_head(found.finding, self._trees.base)
            same = counterpart(found, base, head)
            if same and _is_excused(same, head, [_Match(found, base)]):
                yield ComparedFinding(same.finding, BaseRelation.ON_THE_BASE)
            elif same:
                yield worsened(same.finding, old)
            elif base.spec.name == head.spec.name:
                why = why_not_fixed(old, head.exploration, base.exploration.runner.noise.names)
                doubt = f"cannot tell whether this is fixed: {why}" if why else ""
                relation = BaseRelation.UNDECIDED if why else BaseRelation.FIXED
                yield ComparedFinding(old, relation, doubt=doubt).with_hint(doubt)

    def compare(self, head: Side, report: Report, dropped: Sequence[Check]) -> Iterator[ComparedFinding]:
        """The findings of both sides. `report` is that of `head`, and may get a note."""
        bases = self._base_sides(dropped)
        all_matches, explained = self._matches(head, bases), {found.finding.id: found for found in head.found}
        for finding in report.findings:
            found, matches = explained[finding.id], all_matches[finding.id]
            if _is_excused(found, head, matches):
                yield ComparedFinding(finding, BaseRelation.ON_THE_BASE)
            elif matches:
                now = replace(finding, order="any") if head.always_fails else finding
                yield worsened(now, matches[0].found.finding)
            elif finding.order == "uncontrolled" and not shows_again(found, head.exploration, _HEAD_EFFORT):
                report.notes.append(
                    "two runs in the same order differed once; it did not happen again, so it is not counted"
                )
            else:
                yield self._unmatched(finding, bases)
        for base in bases:
            yield from self._only_on_the_base(head, base)


def _likeliest_first(found: Sequence[Explained], old: Sequence[Explained]) -> list[Explained]:
    """An old bug is matched once, so the line that it became must be tried before a copy of that line."""
    return sorted(found, key=lambda new: -max((shared_elements(new.finding, each.finding) for each in old), default=0))


def _is_excused(found: Explained, head: Side, matches: Sequence[_Match]) -> bool:
    """Whether the other side has it in a form that is as bad. A failure in some orders does not excuse one in all."""
    as_bad = (match.side for match in matches if not is_worse(found.finding, match.found.finding))
    return any(not head.always_fails or side.always_fails for side in as_bad)


def _trace(search: Exploration, changes: Changes) -> list[int]:
    """Returns the levels that the changed lines reached. These are runs of their own, so they decide no verdict."""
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
    return levels


def _why_findings_may_hide(search: Exploration, is_affected: bool) -> str | None:
    """Why the search could not go on past what it found, which matters if that turns out to be known."""
    if len(search.explained) >= MAX_CAUSES:
        return (
            f"the search stopped at its limit of {MAX_CAUSES} causes, so a new one could be missed; "
            "split this check into smaller ones"
        )
    if is_affected and search.base.sites and not search.compares_results:
        return (
            "the branch affects this check, but its results differ too much to compare, even in the same order; "
            "take the clock or other noise out of its result"
        )
    return None


def _gate_lit(check: Check, spec: CheckSpec, orders: int, context: GateContext, task: GateTask) -> None:
    """Every test file runs at the head. Only one that has a finding there runs on the base."""
    suite, may_hide = lit.LitReport(lit.list_tests(replace(spec, env=context.trees.head.env))), {}
    for name in suite.to_run:
        comparison = _CheckComparison(check, lit.spec_for_test(spec, name), orders, context)
        with comparison.guests:
            head, report = comparison.search_head(suite.blamed_sites)
            task.not_yet_compared = report.findings
            levels = _trace(head.exploration, context.changes)
            if report.findings:
                task.compared += comparison.compare(head, report, ())
            task.not_yet_compared = []
            suite.add(name, head.exploration, report, is_required=MET_CHOICE in levels)
        if why := _why_findings_may_hide(head.exploration, bool(levels)):
            may_hide[name] = why
    task.take(suite.finish())
    task.compared = [each.with_hint(suite.where_it_shows(each.finding)) for each in task.compared]
    for name, why in may_hide.items():
        task.account.ask("test", name, "required")
        task.account.leave_unjudged("test", name, why)


def gate_check(check: Check, dropped: Sequence[Check], context: GateContext, task: GateTask) -> None:
    """Reproducers are left in the scratch folder."""
    (spec, orders), changes = check_spec(check, context.config, {}), context.changes
    task.file, task.python = spec.target.file or task.file, None if spec.python is None else str(spec.python)
    context.trees.require_redirect(task.python)
    if spec.is_lit:
        _gate_lit(check, spec, orders or lit.DEFAULT_ORDERS, context, task)
        return
    comparison = _CheckComparison(check, spec, orders, context)
    with comparison.guests:
        head, report = comparison.search_head()
        task.take(report)
        task.not_yet_compared = report.findings
        levels = _trace(head.exploration, changes)
        if report.status == "inconclusive":
            return
        task.compared += comparison.compare(head, report, dropped)
        task.not_yet_compared = []
    if why := _why_findings_may_hide(head.exploration, bool(levels) or not changes.affects_only_traced_lines):
        task.leave_unjudged(why)
