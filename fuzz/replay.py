"""Runs a program reproducer again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from random import Random

from anyorder.fuzz.causes import same_symptom
from anyorder.fuzz.diagnosis import diagnose
from anyorder.fuzz.judge.executor import Executor, Observation
from anyorder.fuzz.judge.failures import BY_PRESENTATION, failures_in
from anyorder.fuzz.judge.seek import reproduce_alone, with_more_variants
from anyorder.fuzz.judge.verdicts import ProgramVerdict, judge_program
from anyorder.fuzz.model import Evidence, Unusable
from anyorder.fuzz.registry import open_target
from anyorder.fuzz.stored import from_reproducer, require_subject
from anyorder.harness.errors import MissingPackage, UsageError
from anyorder.harness.findings import Finding, Report
from anyorder.harness.replaying import Met, Replay, cannot_replay
from anyorder.harness.stored.reproducer import Reproducer

__all__ = ["replay"]

_EFFORT = 4
"""Times a campaign's, since a rare failure must not look fixed."""


def replay(reproducer: Reproducer, path: Path, python: str | None = None, plant: bool = True) -> Report:
    """A report with one finding if the same cause still fails, in the recorded order or in any other that is tried."""
    spec, recorded = from_reproducer(reproducer, path)
    try:
        with closing(open_target(replace(spec, python=python, plants=spec.plants if plant else ()))) as target:
            require_subject(target, recorded)
            if reason := target.describe().inconclusive:
                return cannot_replay(path, reason)
            return _PassReplay(reproducer, Executor(target), recorded).verdict(path)
    except Unusable as reason:
        return cannot_replay(path, f"its program cannot be run even untransformed: {reason}")
    except MissingPackage as error:
        return cannot_replay(path, str(error))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


class _PassReplay(Replay):
    """Some passes on one program, in presentations as well as orders."""

    def __init__(self, reproducer: Reproducer, executor: Executor, recorded: Evidence) -> None:
        super().__init__(reproducer)
        self._executor, self._recorded = executor, recorded
        executor.audits = recorded.audited
        executor.target.oracle_for(recorded.case.subject)
        self._seen = [executor.observe_alone(recorded.case, variant) for variant in reversed(recorded.variants)]
        self._first, self._verdict = self._seen[-1], ProgramVerdict()
        self._failures = list(failures_in(executor, self._seen))

    def run_recorded(self) -> Met:
        is_either = self._recorded.failure.kind == "divergent"
        return self._met(each for each in self._failures if is_either or each.failing == self._recorded.failing)

    def search(self) -> Met:
        yield from self._met(self._failures)
        for runs in self._further_runs(list(self._seen)):
            self._seen += runs
            yield from self._met(failures_in(self._executor, runs), confirm=True)
        reruns: list[Observation] = []
        self._verdict = judge_program(self._executor, self._seen, reruns.append)
        yield from self._met((found for each in reruns for found in failures_in(self._executor, [each])), confirm=True)

    def _further_runs(self, first: list[Observation]) -> Iterator[list[Observation]]:
        executor, case, failing = self._executor, self._recorded.case, self._recorded.failing
        carried = dict.fromkeys(self.carried_orders(self._first.run.sites))
        moved = executor.observe_all([(case, replace(failing, order=order)) for order in carried])
        yield with_more_variants(executor, case, first + moved, _EFFORT)
        # A match may go by another name or number now, so the pass is also tried wherever else it matches.
        if any(step.match is not None for step in case.steps):
            plans = executor.target.plan(case.subject, {step.name: 1.0 for step in case.steps}, Random(0))
            yield from (
                with_more_variants(executor, replace(case, steps=steps), [], 1)
                for steps in plans
                if steps != case.steps
            )

    def _met(self, failures: Iterable[Evidence], confirm: bool = False) -> Met:
        for each in failures:
            failure = each.failure
            if same_symptom(failure, self._recorded.failure):
                if found := reproduce_alone(self._executor, each) if confirm else each:
                    old = self.reproducer.finding
                    is_as_found = old.is_as_found or old.nodes is None
                    yield replace(diagnose(self._executor, found).reported, is_as_found=is_as_found), True
            elif failure.signature != BY_PRESENTATION:
                summary = f"{failure.pass_name}: {failure.message}"
                yield Finding("", failure.kind, "any", summary, failure.places, pass_name=failure.pass_name), False

    def effort(self) -> Report:
        sites = {site for each in self._seen for site in each.run.sites}
        return Report(programs=1, variants=len(self._seen), sites=len(sites))

    def why_stale(self) -> str:
        unmet = [site for site, _ in self._recorded.failing.order.rules if site not in self._first.run.sites]
        return f"no longer applies ({unmet[0]} is not reached)" if unmet else super().why_stale()

    def why_untested(self) -> str | None:
        """A pass that now leaves the program alone is fixed. One that changes it must be seen to do so rightly."""
        if self._first.result.skipped:
            return f"its recorded order gets no verdict: {self._first.result.skipped}"
        verdict = self._verdict
        if verdict.unjudged:
            return f"its output gets no verdict: {next(iter(verdict.unjudged.values()))}"
        if verdict.validated and self._recorded.failure.kind in ("wrong", "race"):
            return (
                "the finding is a wrong result, "
                "but the target now only validates outputs and cannot compare their results"
            )
        return None
