"""The campaign's side of the ONNX target: files in and out. All that needs ONNX itself is in `guest`."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from anyorder.fuzz.backend import Effort
from anyorder.fuzz.controls import Control
from anyorder.fuzz.model import Case, Description, Evidence, Failure, RunResult, Subject, TargetSpec, Unusable
from anyorder.fuzz.targets.dialect.host.backend import DialectBackend
from anyorder.fuzz.targets.dialect.host.corpus import TEXT
from anyorder.fuzz.targets.onnx.host.report import report
from anyorder.fuzz.targets.sharing import SharingSession, ask
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.plugins import guest_class, guest_function
from anyorder.harness.engine.session import Session
from anyorder.harness.errors import OptionError
from anyorder.harness.findings import Place
from anyorder.harness.reports.diagnostic import first_few

_DIALECT = guest_class("anyorder.fuzz.targets.onnx.guest:dialect_for_campaigns")
_SAVED_PAIR = guest_function("anyorder.fuzz.targets.onnx.guest.judging.saved_pair:judge")
_TOOLS = ("onnxscript", "onnxslim", "onnxoptimizer", "onnxsim", "onnxruntime")
_PYTHON_PACKAGES = ("onnxscript", "onnx_ir", "onnxslim", "onnxsim")
_TOOL_WIDE = {
    "in initializer but not in graph input": "under IR version 3, a rule that adds an initialiser must add an input",
    "lost default": "a rule that drops an initialiser must drop its input, or keep both",
}
"""By signature: the conventions that all of a tool's rules share, so that one fault would be charged to dozens."""
_EFFORT = Effort(
    orders=1,  # These tools iterate sets in most runs, and the order of one has seldom mattered.
    batch=60,
    cases_per_fork=1,  # The optimisers often crash or hang, and that has a whole batch run again.
    listings_per_turn=8,
)
_RUNTIME_CASES_PER_FORK, _RUNTIME_RUNS_PER_FORK = 30, 6000
"""onnxruntime seldom dies, and is a tenth faster if its runs follow each other in one process."""
_HAS_DIMENSION = "_has the dimension "
"""Starts the counter of the runs on corpus models that have one which --dim names. Alone, it counts all their runs."""
_GIVEN_INPUTS = "_has the given inputs "
"""Starts the counter of the runs on one model that has an .npz file."""
_GENERATED_SECONDS = 3.0
"""Thirty times what the slowest tool needs for a generated model. Naming one failure's rules can meet many hangs."""


def _is_ours(place: Place) -> bool:
    """A native tool has no frame of its own, so the innermost is the one that called it."""
    return place.file.startswith(("<", str(Path(__file__).parents[2])))


class OnnxBackend(DialectBackend):
    """Fuzzes the optimisers of ONNX models."""

    timeout = 30.0
    may_rename = is_users = False

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec, _DIALECT)
        # It starts only if it is asked. A campaign's session would not do, since that needs onnxruntime.
        self._pair_session = Session(_SAVED_PAIR, python=spec.python, plain=True, timeout=self.timeout)
        keys = [key for key, _ in spec.options if key != "tolerance.relative"]
        if unknown := [key for key in keys if not key.startswith("dim.")]:
            raise OptionError("option", f"{unknown[0]}: the passes of --target onnx take no options")
        self._fixed_dimensions = [key.removeprefix("dim.") for key in keys]
        modules = [name.replace("::", ":").rpartition(":")[0] for name in spec.passes if not name.startswith(_TOOLS)]
        own = [Path(each).stem if each.endswith(".py") else each.partition(".")[0] for each in modules if each]
        self.packages = (*_PYTHON_PACKAGES, *own)
        # Making a model and learning from it costs as much as four runs of a fast tool, or one of the others.
        is_fast = spec.passes and not any(name.startswith(_PYTHON_PACKAGES) for name in spec.passes)
        self.effort = replace(_EFFORT, shuffles=6 if is_fast else 0.5)
        self._is_runtime_alone = bool(spec.passes) and all(name.startswith("onnxruntime") for name in spec.passes)
        if self._is_runtime_alone:
            self.effort = replace(self.effort, cases_per_fork=_RUNTIME_CASES_PER_FORK)

    def new_session(self) -> SharingSession:
        session = super().new_session()
        if self._is_runtime_alone:
            session.runs_per_fork = _RUNTIME_RUNS_PER_FORK
        return session

    @cached_property
    def _versions(self) -> dict[str, str]:
        return self.session.versions(["onnx", "numpy", *_TOOLS])

    def describe(self) -> Description:
        described = super().describe()
        extras = self.call("extra_rules", described.passes)
        left_out = dict.fromkeys(
            extras, "the optimiser does not run this rule by default; name it in --passes to test it"
        )
        return replace(described, versions=self._versions, left_out=left_out)

    def read(self, case: Case, run: Run) -> RunResult:
        """A session's rewritten graph is no output that anyone keeps, and its listing changes from run to run."""
        result = super().read(case, run)
        if result.failure and result.failure.places:
            places = tuple(each for each in result.failure.places if not _is_ours(each))
            result = replace(result, failure=replace(result.failure, places=places))
        if (dimensions := case.subject.options.get("dimensions")) is not None:
            counted = dict.fromkeys((_HAS_DIMENSION + name for name in ("", *dimensions)), 1)
            result = replace(result, counters={**result.counters, **counted})
        if given := case.subject.options.get("given_inputs"):
            counted = {f"{_GIVEN_INPUTS}{case.subject.origin} ({', '.join(given)})": 1}
            result = replace(result, counters={**result.counters, **counted})
        is_session = any(step.name.partition(":")[0] == "onnxruntime" for step in case.steps)
        return replace(result, fingerprint="") if is_session else result

    def controls(self, subject: Subject) -> Sequence[Control]:
        """The guest damages each output of each model itself, and gives no verdict where that goes unnoticed."""
        return [Control("a damaged output", is_noticed=True)]

    def close(self) -> None:
        self._pair_session.close()
        super().close()

    def judge_saved(self, reference: Path, suspect: Path) -> Failure | None:
        failure = ask(self._pair_session, "judge", {"reference": str(reference), "suspect": str(suspect)})["failure"]
        return Failure(**failure) if failure else None

    def with_inputs(self, subject: Subject) -> Subject:
        return replace(subject, text=self.shown(subject.text))

    def brief_limit(self, case: Case) -> float | None:
        is_generated = not case.subject.origin
        is_built_in = all(step.name.startswith(_TOOLS) for step in case.steps)
        return _GENERATED_SECONDS if is_generated and is_built_in else None

    def narrowed_to_rules(self, found: Evidence, observe: Callable[[Case], RunResult]) -> Evidence:
        return found if found.failure.signature in _TOOL_WIDE else super().narrowed_to_rules(found, observe)

    def finding_hints(self, evidence: Evidence) -> list[str]:
        convention = _TOOL_WIDE.get(evidence.failure.signature)
        return [convention] if convention else super().finding_hints(evidence)

    def load(self, path: Path) -> list[Subject]:
        """A link is not followed, since the inputs lie beside the link."""
        try:
            text, is_large, dimensions, given = self.call("read_file", os.path.abspath(path))
        except Unusable as reason:
            raise Unusable(str(reason).removeprefix("ValueError: ")) from None
        # The one fast tool that changes most networks comes first, so that each large model soon has a result.
        options: dict[str, Any] = {"large": True, "passes": ["onnxruntime"]} if is_large else {}
        if self._fixed_dimensions:
            options["dimensions"] = [name for name in dimensions if name in self._fixed_dimensions]
        if given:
            options["given_inputs"] = given
        return [Subject(text, TEXT, options, origin=os.path.relpath(path))]

    def conclude(self, counters: Mapping[str, int]) -> tuple[list[str], str]:
        notes, reason = super().conclude(counters)
        if models := [key.removeprefix(_GIVEN_INPUTS) for key in counters if key.startswith(_GIVEN_INPUTS)]:
            notes = [*notes, f"these inputs came from the .npz file beside the model: {first_few(models)}"]
        unused = [name for name in self._fixed_dimensions if not counters.get(_HAS_DIMENSION + name)]
        if unused and counters.get(_HAS_DIMENSION):
            return notes, f"--dim {unused[0]} had no effect: no model that ran has an input dimension of that name"
        return notes, reason

    def check_stored(self, subject: Subject) -> None:
        self.describe()
        try:
            self.size(subject)
        except Unusable as reason:
            raise ValueError(str(reason).removeprefix("ValueError: ")) from None

    def export(self, evidence: Evidence) -> Mapping[str, str | bytes]:
        subject, step = evidence.case.subject, evidence.case.steps[-1].name
        listings = {name: evidence.texts[name] for name in ("failing", "passing") if name in evidence.texts}
        listings = listings or {"failing": self.listed(subject, evidence.failing.presentation)}
        failure = evidence.failure.kind, evidence.failure.signature
        made = self.call("exported", subject.text, subject.inputs.get("seed", 0), listings, step, failure)
        models = {f"{name}.onnx": base64.b64decode(data) for name, data in made["models"].items()}
        if evidence.failure.kind == "divergent":  # A plain script cannot choose the order of a set.
            return models
        used = {"python", "onnx", "onnxruntime", *re.findall(r"\w+", step)[:1]}
        versions = {name: version for name, version in self._versions.items() if name.lower() in used}
        return {
            **models,
            "reproduce.py": made["script"],
            "report.md": report(evidence, made["script"], versions),
        }
