"""DaCe's own compile-and-run, which has the last word on what an SDFG computes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from anyorder import ir
from anyorder.fuzz.controls import Control
from anyorder.fuzz.model import Case, CaseVariant, Failure, Subject, Unusable
from anyorder.fuzz.targets.air.controls import result_controls
from anyorder.fuzz.targets.air.oracle import TOLERANCE
from anyorder.fuzz.targets.dace.host.baseline import Baseline, Baselines, key_of
from anyorder.fuzz.targets.dace.host.marks import DIES, UNCOMPILABLE
from anyorder.fuzz.targets.dace.host.session import Data
from anyorder.harness.blame.swaps import Presentation
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.outcome import Run

_REMEMBERED = 64
"""The inputs and outputs of one batch, so that a finding is not compiled again to be confirmed and exported."""
_BRIDGE_TOLERANCE = 1e-5
"""The interpreter's math functions are not the C library's, and its WCRs go in another order."""


@dataclass(frozen=True)
class Execution:
    """The arrays after one call of compiled code."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    failure: Failure | None = None
    """If the code could not be generated or compiled, or died."""


@dataclass(frozen=True)
class CompiledVerdict:
    """What compiled code says of one output."""

    failure: Failure | None = None
    doubt: str = ""
    """What is wrong with the untransformed program. No pass is charged then."""


class CompiledOracle:
    """Has the guest compile and call SDFGs, and counts how often."""

    def __init__(self, run: Callable[[Case, CaseVariant, Data], Run], baselines: Baselines) -> None:
        self._run, self._baselines = run, baselines
        self._known: dict[str, Execution] = {}
        self._by_code: dict[tuple[str, str], Execution] = {}
        """By subject and generated code. Many listings and orders of a case give the same C++."""
        self.count = 0

    def judge(
        self, case: Case, variant: CaseVariant, fingerprint: str = "", *, trusting: bool = False
    ) -> CompiledVerdict:
        """Holds the compiled output against the compiled input, and that against the interpreter.

        With `trusting`, an output that agrees with the interpreter spares the input its compilation.
        """
        baseline = self._baselines.of(case.subject)
        if trusting and not _disagreement(baseline, self.execute(case, variant, fingerprint)):
            return CompiledVerdict()
        if baseline.oracle is None and variant.presentation and self._agrees_as_written(case, variant, fingerprint):
            return CompiledVerdict()
        before = self.untransformed(case, variant.presentation)
        if doubt := _disagreement(baseline, before):
            return CompiledVerdict(doubt=doubt)
        after = self.execute(case, variant, fingerprint)
        difference = after.failure is None and _difference(before, after, tolerance_of(baseline))
        return CompiledVerdict(Failure("wrong", difference) if difference else after.failure)

    def _agrees_as_written(self, case: Case, variant: CaseVariant, fingerprint: str) -> bool:
        """The input as written is compiled already, so each presentation of it is compiled only to charge a pass."""
        before = self.untransformed(case, 0)
        if before.failure or (after := self.execute(case, variant, fingerprint)).failure:
            return False
        return not _difference(before, after, TOLERANCE)

    def untransformed(self, case: Case, presentation: Presentation) -> Execution:
        return self.execute(case.untransformed, CaseVariant(Order(), presentation))

    def controls(self, subject: Subject) -> list[Control]:
        """For a program that the interpreter cannot run."""
        before = self.untransformed(Case(subject, ()), 0)
        if before.failure is not None:
            raise Unusable(before.failure.message)
        given = self._baselines.of(subject).inputs["arrays"]
        return result_controls(
            {name: _given(given[name]) for name in before.arrays}, ir.Result(before.arrays), TOLERANCE
        )

    def execute(self, case: Case, variant: CaseVariant, fingerprint: str = "") -> Execution:
        key = f"{key_of(case.subject)} {fingerprint or (case.steps, variant)}"
        if key not in self._known:
            self._known = {**dict(list(self._known.items())[-_REMEMBERED:]), key: self._execute(case, variant)}
        return self._known[key]

    def _execute(self, case: Case, variant: CaseVariant) -> Execution:
        given, subject = self._baselines.of(case.subject).inputs, key_of(case.subject)
        inputs = {"symbols": given["symbols"], "arrays": {name: a["values"] for name, a in given["arrays"].items()}}
        known = [code for owner, code in self._by_code if owner == subject]
        # Edit sites and listings are for the search, and asking for them costs time.
        request = {"inputs": inputs, "known_code": known, "edit_sites": False, "lists": False}
        outcome = self._run(case, variant, request).outcome
        if outcome.status == "returned" and outcome.value.get("code") in known:
            return self._by_code[subject, outcome.value["code"]]
        self.count += 1
        if outcome.status != "returned":
            message = f"the compiled code crashes: {outcome.failure()}"
            return Execution(failure=Failure("wrong", message, marks=frozenset({DIES})))
        reply = outcome.value
        if "outputs" not in reply:
            said = reply.get("detail") or reply.get("rejected") or reply.get("unusable") or reply["failure"]["message"]
            message, signature = f"DaCe cannot compile and call it: {said}", f"{UNCOMPILABLE} {reply.get('error', '')}"
            return Execution(failure=Failure("invalid", message, signature, marks=frozenset({UNCOMPILABLE})))
        execution = Execution({name: _array(each, given["arrays"][name]) for name, each in reply["outputs"].items()})
        self._by_code = {**dict(list(self._by_code.items())[-_REMEMBERED:]), (subject, reply["code"]): execution}
        return execution


def _array(flat: list[float], like: Data) -> np.ndarray:
    dtype, shape = np.dtype(like["dtype"]), np.shape(like["values"])
    if dtype.kind == "c":
        return np.array(flat, np.finfo(dtype).dtype).reshape(*shape, 2)
    return np.array(flat, dtype).reshape(shape)


def _given(array: Data) -> np.ndarray:
    """An input in the form that `_array` gives an output."""
    values = np.array(array["values"], array["dtype"])
    return np.stack([values.real, values.imag], -1) if values.dtype.kind == "c" else values


def _difference(expected: Execution, actual: Execution, tolerance: float) -> str | None:
    shared = [name for name in expected.arrays if name in actual.arrays]
    want, got = (ir.Result({name: each.arrays[name] for name in shared}) for each in (expected, actual))
    return ir.first_difference(want, got, tolerance)


def tolerance_of(baseline: Baseline) -> float:
    return TOLERANCE if baseline.oracle is None else baseline.oracle.tolerance


def _disagreement(baseline: Baseline, execution: Execution) -> str:
    if execution.failure is not None:
        return execution.failure.message
    if baseline.oracle is None:
        return ""
    tolerance = max(baseline.oracle.tolerance, _BRIDGE_TOLERANCE)
    difference = _difference(Execution(baseline.oracle.expected.arrays), execution, tolerance)
    return f"DaCe's compiled code and the interpreter disagree: {difference}" if difference else ""
