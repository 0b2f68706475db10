"""Runs a program reproducer again."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from random import Random

from anyorder.fuzz.diagnosis import diagnose
from anyorder.fuzz.judge.prober import Observation, Prober
from anyorder.fuzz.judge.seek import again, variants_of, widened
from anyorder.fuzz.judge.witness import Witness, witnesses
from anyorder.fuzz.stored import from_reproducer
from anyorder.fuzz.targets import Case, Unusable
from anyorder.fuzz.targets.registry import open_target
from anyorder.harness.diagnostic import plural
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Report
from anyorder.harness.reproducer import Reproducer

__all__ = ["replay"]

_EFFORT = 4


def replay(reproducer: Reproducer, path: Path, python: str | None = None, plant: bool = True) -> Report:
    """A report with one finding if the same cause still fails, in the recorded order or in any other that is tried."""
    spec, recorded = from_reproducer(reproducer, path)
    try:
        with closing(open_target(replace(spec, python=python, plants=spec.plants if plant else ()))) as target:
            if reason := target.describe().inconclusive:
                return Report(inconclusive=reason)
            return _Replay(Prober(target), recorded, reproducer, path).run()
    except Unusable as reason:
        return Report(inconclusive=f"its program cannot be run even untransformed: {reason}")
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


class _Replay:
    def __init__(self, prober: Prober, recorded: Witness, reproducer: Reproducer, path: Path) -> None:
        self._prober, self._recorded, self._reproducer, self._path = prober, recorded, reproducer, path
        self._report = Report(programs=1)
        self._seen: list[Observation] = []
        self._others: dict[tuple[str, ...], Witness] = {}
        prober.audits = recorded.audited

    def run(self) -> Report:
        prober, recorded = self._prober, self._recorded
        prober.oracle(recorded.case.subject)
        first = [prober.observe(recorded.case, variant) for variant in variants_of(recorded)]
        found = self._look(first)
        if found is None or (found.failing != recorded.failing and recorded.failure.kind != "divergent"):
            found = found or self._search_again(first)
            self._note_search(first[0], found)
        self._report.variants = len(self._seen)
        self._report.sites = len({site for each in self._seen for site in each.run.sites})
        if found is not None:
            finding = diagnose(prober, found).finding
            self._report.add([replace(finding, id=self._reproducer.finding.id, reproducer=str(self._path))])
        elif all(each.result.skipped for each in self._seen):
            self._report.inconclusive = f"nothing was tested: {first[0].result.skipped}"
        for other in self._others.values():
            failure = other.failure
            self._report.notes.append(
                f"it fails for another cause: {failure.kind} in {failure.pass_name}: {failure.message}"
            )
        return self._report

    def _look(self, seen: list[Observation]) -> Witness | None:
        self._seen += seen
        for witness in witnesses(self._prober, seen):
            if self._is_same_cause(witness):
                return witness
            self._others.setdefault(witness.failure.symptom, witness)
        return None

    def _is_same_cause(self, witness: Witness) -> bool:
        now, then = witness.failure, self._recorded.failure
        # Renaming a function or a pass changes a signature, but not what goes wrong.
        return now.symptom == then.symptom or (now.kind, now.message) == (then.kind, then.message)

    def _search_again(self, first: list[Observation]) -> Witness | None:
        for case in self._cases():
            is_recorded = case is self._recorded.case
            seen = widened(self._prober, case, first if is_recorded else [], _EFFORT if is_recorded else 1)
            if (found := self._look(seen)) and (steady := again(self._prober, found)):
                return steady
        return None

    def _cases(self) -> Iterator[Case]:
        case = self._recorded.case
        yield case
        # A match may go by another name or number now, so the pass is also tried wherever else it matches.
        if any(step.match is not None for step in case.steps):
            names = [step.name for step in case.steps]
            plans = self._prober.target.plan(case.subject, dict.fromkeys(names, 1.0), Random(0))
            yield from (replace(case, steps=steps) for steps in plans if steps != case.steps)

    def _note_search(self, first: Observation, found: Witness | None) -> None:
        unmet = [site for site, _ in self._recorded.failing.order.rules if site not in first.run.sites]
        why = f"no longer applies ({unmet[0]} is not reached)" if unmet else "no longer fails"
        outcome = "found one that does fail" if found else "none fails for that cause"
        self._report.notes.append(
            f"the recorded order {why}; searched again in {plural(len(self._seen), 'variant')}, and {outcome}"
        )
