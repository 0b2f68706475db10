"""One configured check, run at the head and held against the base."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from anyorder.cli.config import Check, Config, load_config
from anyorder.cli.defaults import check_spec
from anyorder.cli.gate.results import Result, Sighting, Standing
from anyorder.cli.gate.trees import Tree, Trees
from anyorder.harness.checking import explore, report_of
from anyorder.harness.difference import describe
from anyorder.harness.errors import UsageError
from anyorder.harness.explore import MAX_CAUSES
from anyorder.harness.findings import Finding
from anyorder.harness.matching import Side, counterpart, shows_again
from anyorder.harness.reports.verdict import Tested
from anyorder.harness.runner import Runner
from anyorder.harness.target import Target
from anyorder.harness.wording import Explained

# An unsteady outcome must show at the head in a fraction of the runs in which the base gets to show it.
_HEAD_EFFORT = 0.25


def dropped_checks(config: Config, trees: Trees) -> list[str]:
    """The targets that only the base's configuration lists."""
    try:
        before = load_config(trees.base.root).checks
    except UsageError:
        return []
    kept = {check.target for check in config.checks}
    return [check.target for check in before if check.target not in kept]


class _Comparison:
    def __init__(self, check: Check, config: Config, trees: Trees, seed: int, jobs: int) -> None:
        self.check, self.trees, self.seed, self.jobs = check, trees, seed, jobs
        self.spec, self.orders = check_spec(check, config, {})
        self.guests = contextlib.ExitStack()
        self.obstacle = ""  # Why the base could not run the check.

    def search(self, text: str, tree: Tree) -> Side:
        spec = replace(self.spec, target=Target.parse(text, tree.root), folder=tree.root, env=tree.env)
        runner = self.guests.enter_context(Runner(spec.new_session, self.jobs))
        return Side(spec, explore(spec, runner, self.seed, self.orders, None))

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

    def known_ids(self, head: Side, bases: Sequence[Side]) -> set[str]:
        def held_against(sides: Sequence[Side], found: Explained) -> bool:
            return any(counterpart(found, head, side, as_bad=True) for side in sides)

        unmatched = [found for found in head.found if not held_against(bases, found)]
        mixed = list(self.mixed_side()) if unmatched else []
        new = {found.finding.id for found in unmatched if not held_against(mixed, found)}
        return {found.finding.id for found in head.found} - new

    def only_on_the_base(self, head: Side, base: Side, is_same_check: bool) -> Iterator[Sighting]:
        ids = {found.finding.id for found in head.found}
        for found in base.found:
            if found.finding.id in ids or found.finding.id in base.claimed:
                continue
            twin = counterpart(found, base, head, as_bad=False)
            if twin is not None:
                yield Sighting(self.trees.at_head(twin.finding, self.trees.base), Standing.ON_THE_BASE)
            elif is_same_check:
                yield Sighting(self.trees.at_head(found.finding, self.trees.base), Standing.FIXED)

    def sighting(self, finding: Finding, is_known: bool) -> Sighting:
        sighting = Sighting(finding, Standing.ON_THE_BASE if is_known else Standing.NEW)
        if is_known or not self.obstacle:
            return sighting
        return sighting.hinted(
            f"counted as new, since the base cannot run this check: {self.trees.plain(self.obstacle)}"
        )


def _is_fluke(found: Explained, head: Side) -> bool:
    return found.finding.order == "uncontrolled" and not shows_again(found, head.exploration, _HEAD_EFFORT)


def gate_check(check: Check, config: Config, trees: Trees, seed: int, jobs: int, dropped: Sequence[str]) -> Result:
    """Reproducers are left in the scratch folder."""
    comparison = _Comparison(check, config, trees, seed, jobs)
    spec = comparison.spec
    trees.require_redirect(spec.python)
    with comparison.guests:
        head = comparison.search(check.target, trees.head)
        report = report_of(head.spec, head.exploration, trees.scratch / "found")
        untested = report.inconclusive or ""
        if len(head.exploration.explained) >= MAX_CAUSES:
            untested = f"the search stops at {MAX_CAUSES} causes, which could hide a new one; split this check"
        tested = Tested("check", check.target, spec.target.file or config.file, untested=untested)
        result = Result(replace(tested, python=None if spec.python is None else str(spec.python)), report)
        if report.inconclusive:
            return result
        bases = comparison.base_sides(dropped)
        known = comparison.known_ids(head, bases)
        flukes = {each.finding.id for each in head.found if each.finding.id not in known and _is_fluke(each, head)}
        if flukes:
            report.notes.append("two runs in one order differed once, but not again, so that is not counted")
        kept = (finding for finding in report.findings if finding.id not in flukes)
        result.sightings += [comparison.sighting(finding, finding.id in known) for finding in kept]
        for base in bases:
            result.sightings += comparison.only_on_the_base(head, base, base.spec.name == head.spec.name)
    return result
