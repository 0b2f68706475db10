"""From a list of tests to a verdict on each: sweep them all in each order, then question those that disagreed."""

from __future__ import annotations

import itertools
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from anyorder.harness.blame.bisection import Unsteady
from anyorder.harness.blame.wording import Explained
from anyorder.harness.engine.facts import SiteUse
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.search import sampled_orders
from anyorder.harness.findings import Finding, finding_id
from anyorder.harness.paths import portable
from anyorder.harness.reports.diagnostic import printable

from .arguments import Wish
from .caches import caches_among
from .inquiry import Inquiry, fails, fresh_orders
from .stored import save
from .suite import CannotCollect, Collected, Suite, Swept, Test

_ORDERS_PER_FRESH_ONE = 8  # A sweep is long, so a new process adds less to it than to a single test.
_ORDERS_ALONE = 24  # By itself a test meets its sites at other counts, so the sweep's order may no longer fail.
# A strict expected failure that holds in only some orders is the second of these.
_DISAGREEMENTS = ({"passed", "failed"}, {"skipped", "failed"})
_FLAKY = "it passes and fails in one and the same order, so it is flaky for some other reason"
_ELUSIVE = "it passed in some orders and failed in others, but not when run again, so no line is blamed"
_BEHIND_CACHE = "{} seems to be a cache, and it could not be set aside, so an order behind it would not show"
_ABSENT = "it was not collected again; its name may change from run to run"


@dataclass
class TestVerdict:
    """What the orders showed of one test. Plain data, since xdist sends it from one process to another."""

    packages: list[str]
    loaded: list[str] = field(default_factory=list)
    passed: int = 0  # Orders.
    failed: int = 0
    sites: list[int] = field(default_factory=list)
    note: str = ""
    unseen: str = ""  # What may have hidden an order from this test.
    lacks_graphs: bool = False  # Graphs are to be varied, and it handed none over.
    headline: str = ""  # Set for a test that depends on an order, as are the next three.
    failure: str = ""
    finding: str = ""
    fields: dict[str, Any] = field(default_factory=dict)  # The finding's.

    def count(self, outcome: str, sites: Mapping[str, SiteUse]) -> None:
        self.passed += outcome == "passed"
        self.failed += outcome == "failed"
        self.lacks_graphs &= not any(use.is_graph for use in sites.values())
        self.sites = sorted({*self.sites, *(zlib.crc32(site.encode(errors="replace")) for site in sites)})
        if outcome == "absent" and not self.passed + self.failed:
            self.note = _ABSENT


@dataclass(frozen=True)
class Survey:
    """Judges the tests of one suite, and saves a reproducer for each that depends on an order."""

    suite: Suite
    out: Path | None
    acceptance: Callable[[Finding], str | None] = lambda _: None  # The reason for which the project lives with one.
    progress: Callable[[str], None] = lambda _: None
    verdicts: dict[Test, TestVerdict] = field(default_factory=dict)  # As far as it has come.

    def of(self, wishes: Mapping[Test, Wish]) -> dict[Test, TestVerdict]:
        for packages in dict.fromkeys(wish.packages for wish in wishes.values()):
            survey = replace(self, suite=replace(self.suite, packages=packages))
            survey._past_caches({test: wish for test, wish in wishes.items() if wish.packages == packages})
        return self.verdicts

    def _past_caches(self, wishes: Mapping[Test, Wish]) -> None:
        """A result that is read back from disk is the same in every order, so the tests run again without it."""
        began, read = time.time(), dict[str, Test | None]()
        verdicts = self._of_alike(wishes, read)
        ran = (test for test, verdict in verdicts.items() if verdict.passed + verdict.failed and not verdict.finding)
        rest = {test: wishes[test] for test in ran}
        if not rest:
            return
        caches, doubtful = caches_among(read, self.suite, map(_file, wishes), began)
        if caches:
            self.progress(f"again, without {caches[0]}")
            for test, again in replace(self, suite=replace(self.suite, caches=caches))._of_alike(rest, {}).items():
                if not (again.passed or again.finding):
                    verdicts[test].unseen = _BEHIND_CACHE.format(caches[0]) if verdicts[test].passed else ""
                    self.verdicts[test] = verdicts[test]
        for file in doubtful:
            for test in rest.keys() & {read[file]} if read[file] else rest:
                self.verdicts[test].unseen = _BEHIND_CACHE.format(file)

    def _of_alike(self, wishes: Mapping[Test, Wish], read: dict[str, Test | None]) -> dict[Test, TestVerdict]:
        """Run the unmarked tests as a suite, and each marked one by itself. Adds the files that they read to `read`."""
        verdicts = {test: TestVerdict(list(self.suite.packages), lacks_graphs=bool(self.suite.vary)) for test in wishes}
        self.verdicts.update(verdicts)
        swept, marked = ([test for test, wish in wishes.items() if wish.is_marked == want] for want in (False, True))
        try:
            disagreed: dict[Test, list[Order]] = {}
            if swept:
                with Collected(self.suite, map(_file, swept)) as collected:
                    disagreed = self._sweeps(collected, swept, wishes[swept[0]].orders)
                    read |= collected.files_read()
            for file, tests in itertools.groupby(sorted([*disagreed, *marked], key=_file), _file):
                earlier = [test for test in swept if test.file == file]
                with Collected(self.suite, [file]) as collected:
                    for test in tests:
                        self.progress(f"looking into {test.name}")
                        if wishes[test].is_marked:
                            self._examine(collected, test, wishes[test].orders, verdicts[test])
                        else:
                            before = [each for each in earlier[: earlier.index(test)] if not verdicts[each].finding]
                            self._question(collected, test, before, disagreed[test])
                    read |= collected.files_read()
        except CannotCollect as error:
            for verdict in verdicts.values():
                verdict.note = verdict.note if verdict.finding else str(error)
        return verdicts

    def _sweep_orders(self, collected: Collected, count: int) -> list[Order]:
        fresh = list(fresh_orders(collected, min(count, 1 + count // _ORDERS_PER_FRESH_ONE)))
        forked = itertools.islice(sampled_orders(Order(), {}, self.suite.seed), len(fresh), count)
        return [*map(collected.safe, forked), *fresh]

    def _sweeps(self, collected: Collected, tests: Sequence[Test], count: int) -> dict[Test, list[Order]]:
        """The tests that failed in only some orders, each with the orders in which it left its first outcome."""
        deviant: dict[Test, list[Order]] = {}
        self.progress(f"order 1 of {count}")
        first = dict(collected.sweep(Order(), dict.fromkeys(tests, self.suite.timeout)))
        for test, swept in first.items():
            self.verdicts[test].count(swept.outcome, swept.sites)
            self.verdicts[test].unseen = swept.unseen
        limits = {test: self._limit(swept) for test, swept in first.items()}
        has_choice = collected.import_sites or any(each.sites or not each.seconds for each in first.values())
        for number, order in enumerate(self._sweep_orders(collected, count - 1) if has_choice else (), 2):
            self.progress(f"order {number} of {count}")
            for test, swept in collected.sweep(order, limits):
                self.verdicts[test].count(swept.outcome, swept.sites)
                if {swept.outcome, first[test].outcome} in _DISAGREEMENTS:
                    deviant.setdefault(test, []).append(order)
        for test in tests:
            self.verdicts[test].loaded = sorted(collected.loaded)
        return deviant

    def _limit(self, first: Swept) -> float:
        return self.suite.limit_after(first.seconds) if first.outcome != "failed" else self.suite.timeout

    def _examine(self, collected: Collected, test: Test, count: int, verdict: TestVerdict) -> None:
        inquiry = Inquiry(collected, [test])
        self._conclude(inquiry, inquiry.usual_orders(count), verdict)
        for run in inquiry.tried.values():
            verdict.count("failed" if fails(run) else run.outcome.value, run.sites)
        verdict.unseen = inquiry.base.facts.graphs.failure
        verdict.loaded = sorted(collected.loaded)

    def _question(self, collected: Collected, test: Test, before: Sequence[Test], orders: Sequence[Order]) -> None:
        """Try the test alone and then, since it may build on their work, after the earlier tests of its file."""
        # Blame takes some twenty runs, so it starts from an order that needs no new process, if one fails.
        as_forks = [collected.safe(Order(order.rules, order.default)) for order in orders]
        for tests in ([test], *([[*before, test]] if before else [])):
            inquiry = Inquiry(collected, tests)
            candidates = [*orders, *inquiry.usual_orders(_ORDERS_ALONE if len(tests) == 1 else len(orders) + 1)]
            forks_first = sorted([*as_forks, *candidates], key=lambda order: order.start == "fresh")
            if self._conclude(inquiry, forks_first, self.verdicts[test]):
                return
        self.verdicts[test].note = _ELUSIVE

    def _conclude(self, inquiry: Inquiry, candidates: Iterable[Order], verdict: TestVerdict) -> bool:
        try:
            explained = next(inquiry.search(candidates), None)
        except Unsteady:
            verdict.note = _FLAKY
            return True
        if explained is None:
            verdict.note = _ELUSIVE if inquiry.unexplained else verdict.note
            return False
        verdict.note = ""
        if reason := self.acceptance(explained.finding):
            verdict.note = f"its finding {explained.finding.id} is accepted ({reason})"
        else:
            self._record(inquiry, explained, verdict)
        return True

    def _record(self, inquiry: Inquiry, explained: Explained, verdict: TestVerdict) -> None:
        finding, root = explained.finding, self.suite.root
        test = f"{portable(inquiry.tests[-1].file, root)}::{inquiry.tests[-1].name}"
        if self.out is not None:
            path = self.out / f"{finding.kind}-{finding.id}-{finding_id(test)[:6]}.toml"
            finding = save(inquiry, explained, path)
            if finding.reproducer and path.is_relative_to(self.suite.folder):
                finding = replace(finding, reproducer=str(Path(finding.reproducer).relative_to(self.suite.folder)))
        verdict.fields = asdict(finding)
        where = "".join(f" at {portable(place.file, root)}:{place.line}" for place in finding.blame[:1])
        verdict.finding, verdict.headline = finding.id, printable(f"depends on the order taken{where}")
        verdict.failure = printable(explained.failing.outcome.failure())


def _file(test: Test) -> str:
    return test.file
