"""Running many tests in one process for each order, and seeing which of them end differently."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from anyorder.harness.engine.order import HASH_SEED, Order, Rule
from anyorder.harness.engine.search import sampled_orders

from .collected import Collected
from .results import NOT_YET_BLAMED, TestVerdict, Varied
from .suite import Test
from .sweep_log import Swept

_ORDERS_PER_FRESH_ONE = 8  # A sweep is long, so a new process adds less to it than to a single test.
# A strict expected failure that holds in only some orders is the second of these.
_FLIPS = ({"passed", "failed"}, {"skipped", "failed"})


@dataclass(frozen=True)
class Listener:
    """Hears how a search is going. `progress` is told each stage, and `announce` each test that is seen to flip."""

    progress: Callable[[str], None] = lambda _: None
    announce: Callable[[str], None] = lambda _: None


def orders_to_sweep(collected: Collected, count: int) -> list[Order]:
    """`count` orders besides the base order. Those in new processes come last, as they end the session."""
    fresh = collected.fresh_orders(min(count, 1 + count // _ORDERS_PER_FRESH_ONE))
    forked = itertools.islice(sampled_orders(Order(), {}, collected.suite.seed), count - len(fresh))
    return [*map(collected.as_fork, forked), *fresh]


def native_orders(collected: Collected) -> list[Order]:
    """CPython's own order. It is the only one that a test accepts if it was written against a pinned hash seed."""
    native = Order(default=Rule("native"))
    fresh = [Order(default=native.default, start="fresh")] if collected.import_sites else []
    return [collected.as_fork(native), *fresh]


def other_hash_seeds(collected: Collected) -> list[Order]:
    """If the seed is pinned, a process with another, for the orders that are taken where the engine has no site."""
    pinned = collected.suite.pinned_hash_seed
    if pinned is None:
        return []
    return [Order(start="fresh", hash_seed=next(seed for seed in (2, 3) if seed not in (pinned, HASH_SEED)))]


class Sweeps:
    """The outcome of each test in each order so far. The first sweep is in the base order and in pytest's own."""

    def __init__(
        self,
        collected: Collected,
        tests: Sequence[Test],
        verdicts: Mapping[Test, TestVerdict],
        listener: Listener,
        pins: Mapping[Test, Mapping[str, Rule]] = {},
    ) -> None:
        self._collected, self.tests, self._verdicts, self._listener = collected, tests, verdicts, listener
        self._pins = pins
        self.first: dict[Test, Swept] = {}
        self.failed_in: dict[Test, list[Order]] = {}
        self.flipped_in: dict[Test, list[Order]] = {}  # The orders in which it did not end as it first did.
        self.flipped_after: dict[Test, list[Sequence[Test]]] = {}  # Likewise, for orders of the tests themselves.
        self._to_blame: set[Test] = set()

    def run_base(self, stage: str) -> None:
        self._sweep(Order(), self.tests, stage, self.first.__setitem__)

    @property
    def met_a_choice(self) -> bool:
        return bool(self._collected.import_sites) or any(each.sites or each.died for each in self.first.values())

    @property
    def always_failed(self) -> list[Test]:
        failed = (test for test, swept in self.first.items() if swept.outcome == "failed")
        return [test for test in failed if test not in self.flipped_in and test not in self.flipped_after]

    def in_files_of(self, tests: Iterable[Test]) -> list[Test]:
        files = {test.file for test in tests}
        return [test for test in self.tests if test.file in files]

    def run_order(self, order: Order, stage: str, only: Sequence[Test] | None = None) -> None:
        def note(test: Test, swept: Swept) -> None:
            if swept.outcome == "failed":
                self.failed_in.setdefault(test, []).append(order)
            if self._is_flip(test, swept, "choices"):
                self.flipped_in.setdefault(test, []).append(order)
                self._to_blame.add(test)
            elif swept.outcome == "failed" and test in self.flipped_in:  # A second cause may be behind that.
                self._to_blame.add(test)

        suite = self._collected.suite
        # Among fewer tests, one may have to set up what another did when it was timed.
        timed = self.first.items() if only is None else ()
        limits = {test: suite.limit_after(swept.seconds) for test, swept in timed if swept.outcome != "failed"}
        self._sweep(order, self.tests if only is None else only, stage, note, limits)

    def take_tests_to_blame(self) -> list[Test]:
        """The tests that have flipped, and have flipped or failed since this was last called."""
        tests, self._to_blame = self._to_blame, set()
        return [test for test in self.flipped_in if test in tests]

    def hold(self, pins: Mapping[Test, Mapping[str, Rule]]) -> None:
        """In later sweeps, these tests keep their known causes in the passing order, so that only a new cause shows.

        A site that an import meets is not held, since that would hold it for every other test too.
        """
        self._pins = {
            test: held
            for test, held in pins.items()
            if self.first[test].outcome == "passed" and held.keys().isdisjoint(self._collected.import_sites)
        }

    def run_reordered(self, tests: Sequence[Test], stage: str) -> None:
        def note(test: Test, swept: Swept) -> None:
            if self._is_flip(test, swept, "history"):
                self.flipped_after.setdefault(test, []).append(tests)

        self._sweep(Order(), tests, stage, note)

    def finish_verdicts(self) -> None:
        met_a_choice = self.met_a_choice
        for test, swept in self.first.items():
            self._verdicts[test].has_other_orders = met_a_choice
            self._verdicts[test].finish(self._collected.loaded, swept.children, swept.graph_failure)

    def _is_flip(self, test: Test, swept: Swept, varied: Varied) -> bool:
        if test not in self.first or {swept.outcome, self.first[test].outcome} not in _FLIPS:
            return False
        if test not in self.flipped_in and test not in self.flipped_after:
            self._listener.announce(
                f"{test.shown(self._collected.suite.root)} passes in one order and fails in another"
            )
        self._verdicts[test].unexplained[varied] = NOT_YET_BLAMED
        return True

    def _sweep(
        self,
        order: Order,
        tests: Sequence[Test],
        stage: str,
        note: Callable[[Test, Swept], None],
        limits: Mapping[Test, float] = {},
    ) -> None:
        done = itertools.count(1)

        def on_result(test: Test, swept: Swept) -> None:
            self._verdicts[test].count(swept.outcome, swept.sites)
            note(test, swept)
            self._listener.progress(f"{stage}, test {next(done):,} of {len(tests):,}")

        self._listener.progress(stage)
        self._collected.sweep(order, tests, pins=self._pins, limits=limits, on_result=on_result)
