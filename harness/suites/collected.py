"""The host's handle on a second pytest, which runs tests under the order engine."""

from __future__ import annotations

import itertools
import json
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from anyorder.harness.compare.difference import describe
from anyorder.harness.engine.facts import SiteUse
from anyorder.harness.engine.order import BASE, HASH_SEED, Order, Rule
from anyorder.harness.engine.outcome import Outcome, Run
from anyorder.harness.engine.search import sampled_orders
from anyorder.harness.engine.session import Session
from anyorder.harness.engine.target import Target
from anyorder.harness.errors import UsageError
from anyorder.harness.guest.sources.addresses import HASH, ID
from anyorder.harness.isolation.settings import exchange_folder

from .arguments import OWN_OPTIONS, reusable_arguments
from .suite import Suite, Test
from .sweep_log import DIED, SweepLog, Swept

_ADAPTER = Target("anyorder_guest.suites.adapter", "run")
_COLLECTING_SLOWS = 5  # How many times its first duration a later collection may take.


class CannotCollect(Exception):
    """pytest did not get as far as a list of tests."""

    def __init__(self, outcome: Outcome) -> None:
        lacks_module = outcome.error == "ModuleNotFoundError"
        advice = "; use --python to name an interpreter that has pytest and your packages" if lacks_module else ""
        super().__init__(f"pytest did not start: {describe(outcome)}{advice}")


class SelectedTest(NamedTuple):
    test: Test
    marker: Sequence[Any] | None  # The arguments and keywords of its `anyorder` marker.
    node_id: str  # The argument that names it, if one does.
    declares_its_place: bool  # A marker says that it is meant to follow other tests.


@dataclass(frozen=True)
class Selection:
    """What pytest made of the user's command line."""

    tests: Sequence[SelectedTest]
    errors: Mapping[str, str]  # By file.
    skipped_files: Sequence[str]


class Collected:
    """A pytest that has collected some files. Every run is a fork of it, with all fixtures yet to be set up.

    Without `files`, `suite.arguments` are the user's whole command line, and `selection` says what it selects.

    A suite's own start hooks may take a lock or swap a file, so its sessions must not overlap. If it has any, a run in
    a new process first finishes the session that is forked from, and the next fork starts that again.
    """

    def __init__(self, suite: Suite, files: Iterable[str] | None) -> None:
        self.suite = suite
        self.selection: Selection
        self.loaded: set[str] = set()  # The chosen packages that some run has imported.
        self.import_sites: Mapping[str, SiteUse] = {}  # The sites that collecting meets.
        self.collecting_seconds = 0.0
        self._files = None if files is None else list(dict.fromkeys(files))
        self._next_files = self._files  # What the next session collects, if that is enough for the run that starts it.
        self._is_started = self._has_session_hooks = False
        self._logs = tempfile.TemporaryDirectory(dir=exchange_folder())
        self._reads = Path(self._logs.name, "reads")
        self._reads.touch()
        self.session = Session(
            _ADAPTER,
            python=suite.python,
            packages=suite.packages,
            plain=True,
            timeout=suite.timeout,
            memory=suite.memory,
            folder=suite.folder,
            whole_program=True,
            vary=[name for name in suite.vary if name != "history"],
            env=suite.env,
            cleans_up=True,
            hash_seed=suite.hash_seed,
        )

    def __enter__(self) -> Self:
        try:
            first = self._start()
            self.import_sites, self.collecting_seconds = first.sites, first.seconds
            self._has_session_hooks = first.facts.adapter.get("has_session_hooks", False)
            if self._files is None:
                self._take_selection(first.outcome.value)
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._logs:
            self.session.close()

    def _request(self, action: str, files: Sequence[str] | None, **details: Any) -> dict[str, Any]:
        suite, view = self.suite, self.session.view
        settings = {
            **{name: getattr(suite, name) for name in ("folder_on_path", "seed", "worker", "pinned_hash_seed")},
            "root": str(view.path(suite.root)),
            "arguments": view.words(suite.arguments),
            "view_root": view.root,
            "reads": str(self._reads),
            "own_options": OWN_OPTIONS,
        }
        paths = None if files is None else dict(zip(files, view.words(files), strict=True))
        caches = filter(self.can_set_aside, details.pop("without", suite.caches))
        without = [str(view.path(suite.root / file)) for file in caches]
        return {"do": action, "suite": settings, "files": paths, "without": without, **details}

    def _start(self) -> Run:
        self._is_started = True
        self.session.warm_up = self._request("collect", self._next_files)
        self.session.server("warm")
        for run in self.session.first_runs.values():
            if run.outcome.status != "returned":
                raise CannotCollect(run.outcome)
        return self.session.first_runs["cold"]

    def _take_selection(self, data: Mapping[str, Any]) -> None:
        if "refusal" in data:
            raise UsageError(f"pytest: {data['refusal']}")
        tests = [SelectedTest(Test(file, name), *rest) for file, name, *rest in data["tests"]]
        self.selection = Selection(tests, data["errors"], data["skipped_files"])
        self._files = self._next_files = _files_of(each.test for each in tests)
        arguments = reusable_arguments(self.suite.arguments, data["places"], self.suite.root, self.suite.folder)
        self.suite = replace(self.suite, arguments=arguments)

    def finish_session(self) -> None:
        """Runs pytest's finish hooks. A later run starts another session."""
        if self._is_started:
            self._is_started = False
            self.session.stop()

    def expect_only(self, tests: Iterable[Test]) -> None:
        """The next session need collect no other files."""
        if not self._is_started:
            self._next_files = _files_of(tests)

    def _ask(self, order: Order, action: str, tests: Sequence[Test], details: Mapping[str, Any], **options: Any) -> Run:
        needed = _files_of(tests) or self._files or []
        if order.start == "fresh" and self._has_session_hooks:
            self.finish_session()
        elif order.start != "fresh" and not set(needed).issubset(self._next_files or ()):
            self.finish_session()
            self._next_files = self._files
        if order.start != "fresh" and not self._is_started:
            self._start()
        if order.start == "fresh" or self.session.server("warm") is None:
            options["timeout"] += _COLLECTING_SLOWS * self.collecting_seconds
        seeded = replace(order, hash_seed=self.suite.hash_seed) if order.hash_seed == HASH_SEED else order
        run = self.session.run(seeded, self._request(action, needed, tests=tests, **details), **options)
        self.loaded.update(run.facts.loaded)
        return replace(run, order=order)

    def run(
        self, order: Order, tests: Sequence[Test], timeout: float, examples: Mapping[str, Any], **options: Any
    ) -> Run:
        """Runs the tests in turn, and ends as the last does. `examples` tells Hypothesis how to run that one."""
        return self._ask(order, "run", tests, {"examples": examples}, timeout=timeout, **options)

    def run_restoring(self, tests: Sequence[Test], variables: Sequence[str], timeout: float, watches: bool) -> Run:
        """As `run`, but puts `variables` back before the last test. If it `watches`, it finds who changes them."""
        return self._ask(Order(), "run", tests, {"restored": variables, "watches": watches}, timeout=timeout)

    def sweep(
        self,
        order: Order,
        tests: Sequence[Test],
        *,
        pins: Mapping[Test, Mapping[str, Rule]] = {},
        limits: Mapping[Test, float] = {},
        on_result: Callable[[Test, Swept], None] = lambda *_: None,
        detail: bool = False,
    ) -> dict[Test, Swept]:
        """Runs each test once, all in one process as pytest does; after a crash or a hang, the rest in another.

        `pins` gives a test its own rules at some sites. Those for sites that an import meets hold for the import too.
        """
        results: dict[Test, Swept] = {}
        pinned = (pin for test in tests for pin in pins.get(test, {}).items())
        for_import = order.with_rules({site: rule for site, rule in pinned if site in self.import_sites})

        def note(test: Test, swept: Swept) -> None:
            results[test] = swept
            self.session.known_sites.update(swept.sites)
            on_result(test, swept)

        while left := tests[len(results) :]:
            numbers: dict[Order, int] = {}
            order_of = [numbers.setdefault(order.with_rules(pins.get(test, {})), len(numbers)) for test in left]
            # The first test sets up every wider fixture, which another may have done when it was timed.
            seconds = [self.suite.timeout, *(limits.get(test, self.suite.timeout) for test in left[1:])]
            if len(left) == len(tests):
                seconds[0] = limits.get(left[0], self.suite.timeout)
            log = SweepLog(Path(self._logs.name, "sweep"), left, seconds, note)
            log.path.unlink(missing_ok=True)
            orders = [each.to_data() for each in numbers]
            details = {"log": str(log.path), "orders": orders, "order_of": order_of, "detail": detail}
            run = self._ask(for_import, "sweep", left, details, timeout=self.suite.timeout, heartbeat=log.read_on)
            if run.outcome.status != "hung":  # A test that was interrupted for that may have carried on regardless.
                log.read_on()
            # An order that breaks the start of pytest itself fails every test.
            for test in left[log.ended : log.ended + 1] if log.has_started else left:
                note(test, DIED)
        return results

    def files_read(self) -> dict[str, Test | None]:
        """The project's files that some run read before it wrote them, each with the test that did, if any."""
        lines = self._reads.read_text(encoding="utf-8").splitlines()
        return {file: test and Test(*test) for file, test in map(json.loads, reversed(lines))}

    def can_set_aside(self, file: str) -> bool:
        """Not so for a file in a folder whose writes are real, which must never be deleted."""
        path = self.suite.root / file
        return self.session.view.extent.protects(str(path.parent.resolve() / path.name))

    def makes_again(self, file: str, reader: Test | None) -> bool:
        """Whether the reader, or else collecting, writes this file when it is gone."""
        order, tests = (Order(), [reader]) if reader else (Order(start="fresh"), [])
        run = self._ask(order, "makes again", tests, {"without": [file]}, timeout=self.suite.timeout)
        return run.outcome.value is True

    def as_fork(self, order: Order) -> Order:
        """The order for a fork, which must not change the ids and hashes that an import has filled tables from."""
        used = [source for source in (ID, HASH) if source in self.import_sites]
        return replace(order, start="warm", hash_seed=HASH_SEED).with_rules(dict.fromkeys(used, BASE))

    def fresh_orders(self, count: int) -> list[Order]:
        """Orders that reach what importing and collecting decide. There are none if they decide nothing."""
        sample = sampled_orders(Order(start="fresh"), {}, self.suite.seed)
        return list(itertools.islice(sample, count)) if self.import_sites else []


def _files_of(tests: Iterable[Test]) -> list[str]:
    return list(dict.fromkeys(test.file for test in tests))
