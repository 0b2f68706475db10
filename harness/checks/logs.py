"""Logs and timings in a target's output. Where they differ between runs in one order, that is no finding."""

from __future__ import annotations

from dataclasses import replace

from anyorder.harness.engine.outcome import STDERR, STDOUT, Run
from anyorder.harness.engine.timings import without_timings

from .runner import Runner

MAX_NOISE_ROUNDS = 8  # Searches begun again with more set aside. A clock needs one or two; a race may never be done.


class LogFilter:
    """Stops a runner from comparing the parts of a log that vary. `notes` says what it had to drop altogether."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._target = runner, runner.session.target
        self._rounds = 0
        self.notes: list[str] = []

    def sets_aside(self, one: Run, other: Run) -> bool:
        """For two runs that should agree. Returns whether less is compared from now on."""
        return self._sets_timings_aside(one, other) or self._sets_log_aside(one, other)

    def _may_learn(self) -> bool:
        self._rounds += 1
        return self._rounds <= MAX_NOISE_ROUNDS

    def _sets_timings_aside(self, one: Run, other: Run) -> bool:
        """A command's standard output is its result, except for the timings in it."""
        left, right = (self._runner.compared(run.outcome).outputs.get(STDOUT, "") for run in (one, other))
        if not self._target.program or left == right or without_timings(left) != without_timings(right):
            return False
        return self._may_learn() and self._runner.set_aside(one, other, finely=True)

    def _sets_log_aside(self, one: Run, other: Run) -> bool:
        """What a script prints to standard error may be a log, and so may whatever a function prints."""
        runner, is_script = self._runner, self._target.function is None
        log = STDERR if is_script else STDOUT
        left, right = (runner.compared(run.outcome) for run in (one, other))
        if left.outputs.get(log) == right.outputs.get(log) or left.status != right.status:
            return False
        outputs = {name: text for name, text in one.outcome.outputs.items() if name != log}
        outputs |= {name: text for name, text in other.outcome.outputs.items() if name == log}
        with_other_log = replace(one, outcome=replace(one.outcome, outputs=outputs))
        may_learn = self._may_learn() and (is_script or one.order == other.order)
        if may_learn and runner.set_aside(one, with_other_log, finely=is_script):
            return True
        if is_script:
            runner.compares_stderr = False
            self.notes.append(
                "standard error differs even between runs in the same order (logs, warnings), so it was not compared"
            )
        return is_script
