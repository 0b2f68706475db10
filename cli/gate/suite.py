"""The project's pytest suite as a check: the tests that reach the diff, with each finding replayed on the base."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from anyorder.cli.gate.reproducers import against, is_uncovered, replay_on_base
from anyorder.cli.gate.results import Branch, Sighting, Standing, Task
from anyorder.cli.suites import suite_in
from anyorder.harness.engine.order import Order
from anyorder.harness.guest.tracing.reach import note_all
from anyorder.harness.suites.checking import check_suite
from anyorder.harness.suites.suite import DEFAULT_TIMEOUT, CannotCollect, Collected, Suite, Test


class _TestChooser:
    """Traces each file's tests together, and one by one only those of a file that reaches the diff."""

    def __init__(self, branch: Branch) -> None:
        self.branch, self.changes, trees = branch, branch.changes, branch.trees
        self.changed = {trees.head.top / name for name in (*trees.modified, *trees.added)}
        self.offered = self.chosen = 0

    def _reaches(self, collected: Collected, tests: Sequence[Test]) -> bool:
        run = collected.run(Order(), tests, collected.suite.timeout * len(tests), {}, lines=self.changes.aim)
        note_all(self.changes.reached, run.facts.reached)
        return run.died or bool(run.facts.reached)

    def _reaching(self, suite: Suite, tests: Sequence[Test], needs_all: bool) -> Iterator[Test]:
        with Collected(suite, (test.file for test in tests)) as collected:
            for file, grouped in itertools.groupby(tests, lambda test: test.file):
                self.branch.progress(f"choosing tests: {Path(file).name}", 0, 0)
                if self._reaches(collected, group := list(grouped)) and not needs_all:
                    yield from (test for test in group if len(group) == 1 or self._reaches(collected, [test]))

    def __call__(self, suite: Suite, tests: Sequence[Test]) -> list[Test]:
        needs_all = not self.changes.are_all_traced(but={Path(test.file) for test in tests})
        try:
            reaching = set(self._reaching(suite, tests, needs_all) if self.changes.aim else ())
            self.changes.is_traced = self.changes.counts_imports = True
        except CannotCollect:  # The survey says why.
            reaching = set(tests)
        chosen = [test for test in tests if needs_all or test in reaching or Path(test.file) in self.changed]
        self.offered, self.chosen = len(tests), len(chosen)
        return chosen


def gate_suite(branch: Branch, task: Task) -> None:
    """Reproducers are left in the scratch folder."""
    config, trees, python, choose = branch.config, branch.trees, task.python, _TestChooser(branch)
    trees.require_redirect(python)
    table = config.pytest or {}
    suite = suite_in(
        config,
        folder=config.root,
        arguments=table.get("arguments", ()),
        folder_on_path=True,
        seed=branch.seed,
        timeout=table.get("timeout", DEFAULT_TIMEOUT),
        python=python,
        env=trees.head.env,
    )
    task.head = report = check_suite(
        suite,
        orders=table.get("orders"),
        out=trees.scratch / "suite",
        progress=lambda stage: branch.progress(f"pytest: {stage}", 0, 0),
        choose=choose,
    )
    report.notes.insert(0, f"chose {choose.chosen:,} of {choose.offered:,} tests, by what the diff can affect")
    task.is_partial = choose.chosen < choose.offered
    task.give_up(report.inconclusive)
    task.unsettled = list(report.findings)
    for finding in report.findings:
        file = Path(finding.reproducer or "")
        sighting = against(replay_on_base(file, trees, python), finding, trees)
        if sighting.is_new and is_uncovered(file, finding, trees, python):
            sighting = Sighting(finding, Standing.ON_THE_BASE)
        task.sightings.append(sighting)
        task.unsettled.remove(finding)
