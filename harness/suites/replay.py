"""Replaying a finding in a suite: all its tests, in the saved orders and then, if none of those fails, in new ones."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from anyorder.harness.blame.trials import Unsteady
from anyorder.harness.compare.difference import describe
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.search import sampled_orders
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding, Report, finding_id
from anyorder.harness.replaying import Met, Replay, cannot_replay
from anyorder.harness.stored.reproducer import Reproducer
from anyorder.harness.stored.tables import BadTable, read_table

from .blaming import Blamer
from .collected import CannotCollect, Collected
from .history import HistorySearch
from .results import FLAKY, SuiteResult, TestDependence, TestVerdict, account_of
from .single_test import SLOW_SECONDS, SingleTestSearch, can_pin, fails
from .stored import OPTIONS_VARIABLE, SavedTest, SuiteExpectation, read_target
from .suite import Test
from .sweeps import Listener, Sweeps, native_orders, other_hash_seeds
from .wording import first_line_only

# New orders. The most is twice what a marked test gets, since "fixed" is a stronger claim than "nothing found".
_MOST_ORDERS, _FEWEST_ORDERS = 64, 6
_SECONDS_FOR_ORDERS = 2.0  # Only tests that need longer than this for the most orders get fewer.
_MAX_BY_THEMSELVES = 8  # Tests. Each takes three forks.
_FRESH_ORDERS_FOR_IMPORT = 4  # Where the saved cause is on import. Any other cause gets one.


def _runs_by_itself(number: int, saved: SavedTest) -> bool:
    """If not, its saved orders join those of the search, where one process runs all the tests."""
    return number == 0 or saved.is_about_history or (number < _MAX_BY_THEMSELVES and saved.failing.start == "warm")


def _may_matter(order: Order, search: SingleTestSearch) -> bool:
    """After a fix, a saved order usually names only sites that are gone, and would just repeat the base order."""
    if order.start == "fresh" or "graphs" in search.collected.suite.vary or search.base.died:
        return True
    return any(site in search.base.sites and site not in search.pins for site, _ in order.rules)


class _SuiteReplay(Replay):
    """Other findings of the same run stay pinned, so that they are not blamed again."""

    def __init__(self, reproducer: Reproducer, collected: Collected, saved: Sequence[SavedTest]) -> None:
        super().__init__(reproducer)
        self._collected, self._saved = collected, saved
        self._expected = read_table(reproducer.expected, SuiteExpectation, "expected")
        self.known_apart = self._expected.other_findings
        self._searches = {each.test: SingleTestSearch(collected, each.tests, pins=each.pins) for each in saved}
        every_test = dict.fromkeys(test for each in saved for test in each.tests)
        self._result = SuiteResult({test: TestVerdict(list(collected.suite.packages)) for test in every_test})

    def is_same_kind(self, finding: Finding) -> bool:
        """One cause may fail an assertion in one test and raise in another."""
        return True

    def _met(self, dependences: Iterable[TestDependence]) -> Met:
        for each in dependences:
            finding = each.finding
            # A set that is not the leftmost on its line was saved under an id of its own.
            if (own_id := finding_id(finding.id, finding.operand)) in (self.reproducer.finding.id, *self.known_apart):
                finding = replace(finding, id=own_id)
            if finding.kind == "divergent" and self._expected.only_order_differs is None:
                finding = replace(finding, kind="wrong")  # As the file has it, so that it does not seem to be milder.
            # A test that still depends on the same earlier tests is not mended, whichever variable it is now.
            yield finding, each.history is not None or each.failure == self._expected.failure

    def run_recorded(self) -> Met:
        for number, saved in enumerate(self._saved):
            if _runs_by_itself(number, saved):
                yield from self._met(self._in_saved_orders(saved))

    def _in_saved_orders(self, saved: SavedTest) -> Iterator[TestDependence]:
        if saved.is_about_history:
            yield from HistorySearch(self._collected, saved.test).explain(saved.tests[:-1])
            return
        searches = [self._searches[saved.test]]
        if saved.example:
            searches.insert(0, SingleTestSearch(self._collected, saved.tests, pins=saved.pins, example=saved.example))
        for search in searches:
            if saved.failing.start == "fresh" or search.base.cpu > SLOW_SECONDS:
                search.known = [self._as_blamed(saved)]
            yield from search.search([order for order in (saved.failing, saved.passing) if _may_matter(order, search)])

    def _as_blamed(self, saved: SavedTest) -> TestDependence:
        """The saved cause, to be recognised where a whole blame would take long."""
        failing, passing = saved.failing, saved.passing
        sites = [site for site, _ in (*failing.rules, *passing.rules) if failing.rule(site) != passing.rule(site)]
        pins = {site: passing.rule(site) for site in sites}
        return TestDependence(
            self._collected.suite, saved.tests, self.reproducer.finding, "", failing, passing, pins=pins
        )

    def search(self) -> Met:
        if self._saved[0].is_about_history:  # Its orders are those of the tests, and both have just been run.
            return []
        collected, verdicts = self._collected, self._result.verdicts
        pins = {saved.test: saved.pins for saved in self._saved}
        sweeps = Sweeps(collected, list(verdicts), verdicts, Listener(), pins)
        sweeps.run_base("")
        for order in self._new_orders(sweeps) if sweeps.met_a_choice else ():
            sweeps.run_order(order, "")
        for order in native_orders(collected) if sweeps.always_failed and sweeps.met_a_choice else ():
            sweeps.run_order(order, "")
        for order in other_hash_seeds(collected):
            sweeps.run_order(order, "", only=[test for test in sweeps.tests if can_pin(order, pins.get(test, {}))])
        Blamer(collected, sweeps, self._result, Listener(), pins).blame_choices()
        sweeps.finish_verdicts()
        return self._met(self._result.dependences)

    def _new_orders(self, sweeps: Sweeps) -> list[Order]:
        collected, sites = self._collected, self._collected.session.known_sites
        seconds = sum(each.seconds for each in sweeps.first.values())
        count = max(_FEWEST_ORDERS, min(_MOST_ORDERS, int(_SECONDS_FOR_ORDERS / max(seconds, 1e-6))))
        met = {site: use for each in sweeps.first.values() for site, use in each.sites.items()}
        together = (each for number, each in enumerate(self._saved) if not _runs_by_itself(number, each))
        saved = [order for each in together for order in (each.failing, each.passing)]
        saved = [order for order in saved if any(site in sites for site, _ in order.rules)]
        carried = [order for order in self.carried_orders(sites) if order not in self.orders and order.rules]
        is_on_import = self._saved[0].failing.start == "fresh"
        fresh = collected.fresh_orders(_FRESH_ORDERS_FOR_IMPORT if is_on_import else 1)
        carried = carried[: _FRESH_ORDERS_FOR_IMPORT if is_on_import else count // 3]
        sampled = itertools.islice(sampled_orders(Order(), met, collected.suite.seed), count - len(carried))
        orders = dict.fromkeys([*carried, *map(collected.as_fork, sampled if met else ()), *saved, *fresh])
        return sorted(orders, key=lambda order: order.start == "fresh")

    def effort(self) -> Report:
        swept = sum(verdict.variants for verdict in self._result.verdicts.values())
        return Report(variants=2 + swept, sites=len(self._collected.session.known_sites))

    def _steady_failures(self) -> Iterator[tuple[SavedTest, Run]]:
        """The tests that no order lets pass, each with its run in the base order."""
        for saved in self._saved:
            if not self._result.verdicts[saved.test].passed and fails(base := self._searches[saved.test].base):
                yield saved, base

    def _why_not_run(self, tests: Iterable[Test]) -> str | None:
        """Names the first of these that is gone or skipped."""
        for test in tests:
            if not self._result.verdicts[test].passed:
                name = test.shown(self._collected.suite.root)
                search = self._searches.get(test) or SingleTestSearch(self._collected, [test])
                if search.base.outcome.value == "absent":
                    return f"there is no test {name}; if it was renamed, edit or delete this reproducer"
                if search.base.outcome.value == "skipped":
                    return f"{name} was skipped"
        return None

    @property
    def _lacks_options(self) -> bool:
        return self._expected.had_options_from_environment and not os.environ.get(OPTIONS_VARIABLE)

    def in_every_order(self) -> Finding | None:
        """A change that mends one test and makes another fail for good has only chosen one of the orders."""
        old, root = self.reproducer.finding, self._collected.suite.root
        for saved, run in self._steady_failures():
            if run.facts.adapter.get("is_collection_error") or self._lacks_options or self._why_not_run(saved.tests):
                continue
            error, order_only = run.outcome.error, run.facts.adapter.get("only_order_differs")
            kind = old.kind if order_only else run.outcome.kind
            summary = f"{saved.test.shown(root)}: {describe(first_line_only(run).outcome)}, now in every order"
            hints = ("if the new order is the right one, change the test to expect it",)
            return replace(
                old, kind=kind, order="any", summary=summary, error=error, hints=hints, passing_order="", swap=None
            )
        return None

    def why_untested(self) -> str | None:
        root = self._collected.suite.root
        if why := self._why_not_run(self._result.verdicts):
            return why
        for saved, run in self._steady_failures():
            advice = f"; it was found with options in {OPTIONS_VARIABLE}, so set that" if self._lacks_options else ""
            return f"{saved.test.shown(root)} cannot be run: {describe(run.outcome)}{advice}"
        for test, search in self._searches.items():
            if search.unexplained:
                return f"{test.shown(root)}: {search.unexplained}"
        if self._saved[0].is_about_history:
            return None
        account = account_of({saved.test.shown(root): self._result.verdicts[saved.test] for saved in self._saved})
        return next((f"{row.name}: {row.why_unjudged}" for row in account.unjudged if row.need != "optional"), None)


def replay(reproducer: Reproducer, path: Path, python: str | None) -> Report:
    try:
        suite, saved = read_target(reproducer, path, python)
        with Collected(suite, (test.file for each in saved for test in each.tests)) as collected:
            return _SuiteReplay(reproducer, collected, saved).verdict(path)
    except BadTable as error:
        raise UsageError(f"{path}: {error}") from None
    except CannotCollect as error:
        return cannot_replay(path, str(error))
    except Unsteady:
        return cannot_replay(path, FLAKY)
