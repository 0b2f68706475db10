"""How to start a second pytest on some test files, and how to run their tests there under an order."""

from __future__ import annotations

import itertools
import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from anyorder.harness.compare.difference import describe
from anyorder.harness.engine.facts import SiteUse, site_uses
from anyorder.harness.engine.order import BASE, Order
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.process import DEFAULT_MEMORY
from anyorder.harness.engine.session import Session
from anyorder.harness.engine.target import Target
from anyorder.harness.guest.sources.addresses import HASH, ID

from .arguments import OWN_OPTIONS

DEFAULT_TIMEOUT = 300.0

_GUEST = Target("anyorder_pytest_guest", "run", Path(__file__).with_name("guest.py"))
# A hang is rerun many times, so it gets a limit that is short, yet far above what a busy machine adds.
_SHORTEST_LIMIT = 3.0
_SLOWDOWN_ALLOWED = 20


class Test(NamedTuple):
    """`name` is the test's name within its file."""

    file: str
    name: str

    def __str__(self) -> str:
        return f"{self.file}::{self.name}"


class Swept(NamedTuple):
    """How one test ended in a run of the whole suite."""

    outcome: str
    seconds: float
    sites: Mapping[str, SiteUse]
    unseen: str = ""

    @classmethod
    def from_line(cls, line: str) -> Swept:
        outcome, seconds, sites, unseen = json.loads(line)
        return cls(outcome, seconds, site_uses(sites), unseen)


@dataclass(frozen=True)
class Suite:
    """How to start pytest on a project. Paths in `arguments` are relative to `folder`."""

    root: Path
    folder: Path
    packages: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    folder_on_path: bool = False  # As under `python -m pytest`.
    seed: int = 0
    timeout: float = DEFAULT_TIMEOUT
    memory: int = DEFAULT_MEMORY
    python: str | None = None
    worker: Mapping[str, Any] = field(default_factory=dict)
    vary: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    caches: tuple[str, ...] | None = None  # If given, tests run in a private copy of `root` that lacks these files.

    def limit_after(self, seconds: float) -> float:
        """How long to wait for a test that has once taken `seconds`."""
        return min(self.timeout, _SHORTEST_LIMIT + _SLOWDOWN_ALLOWED * seconds)


class CannotCollect(Exception):
    """pytest did not get as far as a list of tests."""


class Collected:
    """A pytest that has collected some files. Every run is a fork of it, with all fixtures yet to be set up."""

    def __init__(self, suite: Suite, files: Iterable[str]) -> None:
        self.suite = suite
        self._reads = tempfile.NamedTemporaryFile(prefix="anyorder-")  # noqa: SIM115
        paths = {"root": str(suite.root), "folder": str(suite.folder), "reads": self._reads.name}
        self._data = {**vars(suite), **paths, "own_options": OWN_OPTIONS, "files": list(dict.fromkeys(files))}
        self.session = Session(
            _GUEST,
            python=suite.python,
            packages=suite.packages,
            plain=True,
            timeout=suite.timeout,
            memory=suite.memory,
            folder=suite.folder if suite.caches is None else suite.root,
            copies_folder=suite.caches is not None,
            whole_program=True,
            vary=suite.vary,
            env={**suite.env, "PYTEST_ADDOPTS": ""},  # `arguments` holds what it said.
            warm_up={"suite": self._data, "tests": []},
        )
        self.loaded: set[str] = set()
        self.import_sites: Mapping[str, object] = {}

    def __enter__(self) -> Self:
        try:
            self.session.server("warm")
            for run in self.session.first_runs.values():
                if run.outcome.status != "returned":
                    raise CannotCollect(f"pytest did not start under the engine: {describe(run.outcome)}")
                self.import_sites = run.sites
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.session.close()
        self._reads.close()

    def selection(self) -> Mapping[str, Any]:
        """What pytest makes of `arguments`, taken as the user's whole command line."""
        outcome = self._ask(Order(start="fresh"), {"select": True}, self.suite.timeout).outcome
        if outcome.status != "returned":
            raise CannotCollect(f"pytest did not start: {describe(outcome)}")
        selected: Mapping[str, Any] = outcome.value
        return selected

    def files_read(self) -> dict[str, Test | None]:
        """The project's files that some run read before it wrote them, each with the test that did, if any."""
        lines = Path(self._reads.name).read_text(encoding="utf-8").splitlines()
        return {file: test and Test(*test) for file, test in map(json.loads, reversed(lines))}

    def makes_again(self, file: str, reader: Test | None) -> bool:
        """Whether the reader, run in the private copy without this file, writes it."""
        order, tests = (Order(), [reader]) if reader else (Order(start="fresh"), [])
        return self._ask(order, {"tests": tests, "without": [file]}, self.suite.timeout).outcome.value is True

    def safe(self, order: Order) -> Order:
        """A fork must not change the ids and hashes that an import has filled tables from."""
        used = [source for source in (ID, HASH) if source in self.import_sites and order.start != "fresh"]
        return order.with_rules(dict.fromkeys(used, BASE))

    def _ask(self, order: Order, request: Mapping[str, Any], timeout: float, **options: Any) -> Run:
        run = self.session.run(order, {"suite": self._data, **request}, timeout=timeout, **options)
        self.loaded.update(run.facts.loaded)
        return run

    def run(
        self, order: Order, tests: Sequence[Test], timeout: float, examples: Mapping[str, Any], **options: Any
    ) -> Run:
        """Run the tests in turn. The outcome is that of the last, to which `examples` gives orders for Hypothesis."""
        if order.start == "fresh" or self.session.server("warm") is None:
            timeout += 5 * self.session.first_runs["cold"].seconds
        return self._ask(order, {"tests": tests, "examples": examples}, timeout, **options)

    def sweep(self, order: Order, limits: Mapping[Test, float]) -> Iterator[tuple[Test, Swept]]:
        """Run each test once, all in one process as pytest does; after a crash or a hang, the rest in another."""
        left = dict(limits)
        while left:
            with tempfile.TemporaryDirectory(prefix="anyorder-") as folder:
                log = Path(folder, "log")
                request = {"order": order.to_data(), "tests": list(left), "limits": list(left.values())}
                self._ask(order, {**request, "log": str(log)}, sum(left.values()) + self.suite.timeout)
                started = log.exists()
                lines = log.read_text(encoding="utf-8").split("\n")[:-1] if started else []
            ended = itertools.chain(map(Swept.from_line, lines), [Swept("failed", 0.0, {})])
            for test, swept in zip(list(left), ended, strict=False):
                del left[test]
                self.session.known_sites.update(swept.sites)
                yield test, swept
            if not started:  # This order breaks the start of pytest itself, for which one test has now answered.
                return
