"""What `fix` asks of the thing that gave a finding: a check, a test, or a pass on a program."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from anyorder.cli.replaying import replay_file
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.process import find_python
from anyorder.harness.findings import Finding, first_of_each
from anyorder.harness.stored.reproducer import Reproducer

from .generated_code import TestFiles, test_name
from .plain_runs import PlainProcesses, PlainRun


class Saved(NamedTuple):
    """A reproducer and its file."""

    path: Path
    reproducer: Reproducer


class Unverified(Exception):
    """A search ended with no verdict, so it proves nothing of a patch. The message says why."""


class FixSubject(ABC):
    """One target with all the reproducers that were given for it. Their findings share one patch.

    Each call starts new processes, so it sees the `PatchedCode` that is in force.
    """

    root: Path
    """Of the project."""

    def __init__(self, saved: Sequence[Saved], python: str | None) -> None:
        self.saved, self.python = saved, python
        self._plain_processes: dict[PlainRun, PlainProcesses] = {}

    def search(self) -> list[Finding]:
        """Every finding that the saved orders and a new search give. Raises `Unverified`."""
        findings: list[Finding] = []
        for each in self.saved:
            report = replay_file(each.path, self.python)
            if why := report.why_unjudged:
                raise Unverified(why)
            findings += [*report.findings, *report.others]
        return first_of_each(findings, lambda finding: finding.id)

    def other_findings(self) -> list[Finding]:
        """Those that the unchanged code is known to give too, for which no reproducer was given."""
        return []

    @abstractmethod
    def plain_run(self, saved: Saved | None) -> PlainRun | None:
        """How plain processes would show this finding, or for None any divergence. None if there is no such way."""

    @abstractmethod
    def regression_test(self, saved: Saved, finding: Finding) -> TestFiles:
        """A test that was seen to fail. Raises `NoTest`."""

    @abstractmethod
    def run_both_orders(self, saved: Saved, failing: Mapping[str, Any], passing: Mapping[str, Any]) -> None:
        """Runs the saved failing and passing order, each with its own options for `Session.run`."""

    def _processes(self, run: PlainRun) -> PlainProcesses:
        """Kept, since it remembers which hash seeds showed the fault."""
        return self._plain_processes.setdefault(run, PlainProcesses(run, self.root, find_python(self.python)))

    def plain_test(self, run: PlainRun, finding: Finding, fails_always: bool = False) -> TestFiles:
        return {test_name(finding): self._processes(run).regression_test(finding, fails_always), **dict(run.files)}

    @property
    def has_plain_test(self) -> bool:
        return any(processes.telling_seeds for processes in self._plain_processes.values())

    def run_once(self, hash_seed: int) -> None:
        """Runs the target for the sake of what it logs."""
        if run := self.plain_run(None):
            list(self._processes(run).outcomes([hash_seed]))

    def why_plain_runs_differ(self, count: int) -> str | None:
        run = self.plain_run(None)
        return self._processes(run).why_unsteady(count) if run else None


class UsersTarget(FixSubject):
    """A check or a test: the user's own code, whose results no oracle has judged yet."""

    source: str
    """Its file, or else its module."""
    folder: Path
    """In which it runs."""
    vary: tuple[str, ...]

    @abstractmethod
    def orders_of(self, saved: Saved) -> tuple[Order, Order]:
        """The failing and the passing one."""

    @abstractmethod
    def running(self) -> AbstractContextManager[Callable[..., object]]:
        """Gives a function that runs it once, and that takes an order and options for `Session.run`."""

    def run_both_orders(self, saved: Saved, failing: Mapping[str, Any], passing: Mapping[str, Any]) -> None:
        with self.running() as run:
            for order, options in zip(self.orders_of(saved), (failing, passing), strict=True):
                run(order, **options)
