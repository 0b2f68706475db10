"""Whether an optimised model is valid, has the interface of the original, and computes the same."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NamedTuple

import onnx
from onnx import ModelProto

from ..graphs import dims_of, draws_random_numbers, fits
from ..storage import corpus, provenance, weights
from . import inputs, running, validity, values
from .file_inputs import FileTrials
from .inputs import Trial
from .second_opinion import SecondOpinion, WholeModel
from .sensitivity import Sensitivity
from .values import SHAPE, Comparison, Objection, Tensors


class OracleOptions(NamedTuple):
    """What `--dim` and `--tolerance` gave."""

    sizes: tuple[tuple[str, int], ...] = ()
    tolerance: float | None = None


DEFAULT_OPTIONS = OracleOptions()


def _listing_free(model: ModelProto) -> int:
    graph = model.graph
    ordered = (graph.input, graph.output, model.opset_import, model.functions, graph.sparse_initializer)
    parts = [[each.SerializeToString() for each in field] for field in ordered]
    parts += [sorted(each.SerializeToString() for each in f) for f in (graph.node, graph.initializer, graph.value_info)]
    return hash((model.ir_version, *map(tuple, parts)))


def _checker_error(light: ModelProto, data: WholeModel) -> Exception | None:
    """Checking is much faster without the weights, and seldom needs them."""
    return corpus.checker_error(light) and corpus.checker_error(data())


class Original:
    """A model before any optimiser, and what it computes. It raises unless the model is valid and runs."""

    def __init__(self, model: ModelProto, rng: Random, options: OracleOptions = DEFAULT_OPTIONS) -> None:
        self._model, self._names = model, [value.name for value in model.graph.output]
        self._is_from_file = provenance.has(model, provenance.FROM_FILE)
        self._is_checked = not provenance.has(model, provenance.UNCHECKED)
        self.comparison = Comparison(options.tolerance, least_scale=0.0 if self._is_from_file else 1.0)
        data = weights.filled(model).SerializeToString()
        if self._is_checked and (error := _checker_error(model, lambda: data)):
            raise error
        maker = FileTrials if self._is_from_file else inputs.GeneratedTrials
        self.trials = maker(model, running.plain_session(data), rng, dict(options.sizes)).choose()
        if draws_random_numbers(model):  # A session's random numbers depend on all its earlier runs.
            session = running.plain_session(data)
            self.trials = [each._replace(outputs=running.outputs_of(session, each.inputs)) for each in self.trials]
        self._expected = [values.tensors_in(self._names, trial.outputs) for trial in self.trials]
        first = zip(model.graph.output, self.trials[0].outputs, strict=True)
        self._misdeclared = [declared.name for declared, value in first if not fits(declared, value)]
        self.second_opinion = SecondOpinion(model, self.trials, self.comparison)
        self._found_right: set[int] = set()

    @functools.cached_property
    def failed_control(self) -> str | None:
        """Why "same" would mean nothing for this model: an output that can be damaged with no trial noticing."""
        for position, declared in enumerate(self._model.graph.output):
            tensors = [each for trial in self.trials for each in values.elements_of(trial.outputs[position])]
            has_telling = any(map(values.is_telling, tensors))
            tried = filter(values.is_telling, tensors) if has_telling else tensors
            is_noticed = any(not self.comparison.is_same(each, values.damaged(each)) for each in tried)
            if is_noticed or 0 in (dims_of(declared) or ()):
                continue
            if has_telling:
                what = "too close to zero to compare within the tolerance"
            else:
                what = "NaN or infinite" if any(each.size for each in tensors) else "empty"
            if not self._is_from_file:
                return f"an output of the original is {what}, on all the inputs tried"
            return f"the output {declared.name} is {what}, on all the inputs tried; give others in an .npz file"
        return None

    def judge(self, after: ModelProto, whole: WholeModel | None = None) -> Objection | None:
        """`whole` is needed if `after` lacks weights that cannot be filled in."""
        whole = functools.cache(whole or (lambda: weights.filled(after).SerializeToString()))
        if self._is_checked and (error := _checker_error(after, whole)):
            return validity.refused("onnx.checker", error)
        content = _listing_free(after)
        if self._is_checked and content in self._found_right:  # All valid listings of a model mean the same.
            return None
        verdict = next(validity.interface_changes(self._model, after, self.trials, self._misdeclared), None)
        verdict = verdict or self._compare(functools.cache(lambda: running.plain_session(whole())), after, whole)
        if verdict is None:
            self._found_right.add(content)
        return verdict

    def judge_session(self, session: Any) -> Objection | None:
        return self._compare(lambda: session, None, None)

    def _compare(
        self, session: Callable[[], Any], after: ModelProto | None, whole: WholeModel | None
    ) -> Objection | None:
        undecided = None
        right: list[int] = []
        unconfirmed: dict[int, Tensors] = {}
        for number, trial in enumerate(self.trials):
            try:
                outputs = running.outputs_of(session(), trial.inputs)
            except Exception as error:
                verdict: Objection | None = self._refusal(number, whole, error, right)
                if verdict and verdict.kind == "invalid" and not right and self._takes_other_sizes(session, number):
                    verdict = _with_fixed_size(verdict, trial)
            else:
                got = values.tensors_in(self._names, outputs)
                if not self.comparison.differing_names(self._expected[number], got):
                    verdict = self._misdeclaration(number, after, outputs)
                    right.append(number)
                elif self._is_for_runtime_alone(number, got):
                    unconfirmed[number], verdict = got, None
                else:
                    verdict = self.second_opinion.judge(got, whole, number)
            if verdict is not None and verdict.kind != "undecided":
                return verdict._replace(trial=number)
            undecided = undecided or verdict
        verdict = self._judged_by_runtime_alone(unconfirmed) if unconfirmed else None
        verdict = verdict or undecided
        return Objection("undecided", self.failed_control) if verdict is None and self.failed_control else verdict

    def _shapes(self, number: int) -> list[Any]:
        return [getattr(each, "shape", None) for each in self.trials[number].inputs.values()]

    def _takes_other_sizes(self, session: Callable[[], Any], refused: int) -> bool:
        for number in range(refused + 1, len(self.trials)):
            if self._shapes(number) != self._shapes(refused):
                try:
                    running.outputs_of(session(), self.trials[number].inputs)
                except Exception:
                    continue
                return True
        return False

    def _refusal(self, number: int, whole: WholeModel | None, error: Exception, right: Sequence[int]) -> Objection:
        """onnxruntime lacks kernels for some valid models and breaks others itself, so the reference has a say."""
        if "Status Message" in str(error) and (excuse := self._excuse(number)):  # It loaded, and an operator failed.
            return excuse
        if whole is not None and self.second_opinion.finds_right(whole, number):
            return Objection(
                "undecided",
                "onnxruntime cannot run the optimised model, though onnx.reference gets the right results from it",
            )
        objection = validity.refused("onnxruntime", error)
        if right and all(self._shapes(each) != self._shapes(number) for each in right):
            return _with_fixed_size(objection, self.trials[number])
        return objection

    def _misdeclaration(self, number: int, after: ModelProto | None, outputs: Sequence[Any]) -> Objection | None:
        for declared, value in zip(after.graph.output if after else (), outputs, strict=False):
            if not fits(declared, value) and declared.name not in self._misdeclared:
                now = onnx.helper.printable_type(declared.type)
                message = f"{declared.name} is now declared {now}, but has the shape {list(value.shape)}"
                return self._excuse(number) or Objection("invalid", message, SHAPE)
        return None

    def _is_for_runtime_alone(self, number: int, got: Tensors) -> bool:
        """Not if the output gives what the reference does: a tool may have folded constants with that."""
        if not self._is_from_file:
            return False
        if (doubt := self.second_opinion.doubt(number)) is None:
            return self.comparison.relative is not None or inputs.is_quantised(self._model)
        return not doubt.is_undefined and not self.second_opinion.gives(got, number)

    @functools.cached_property
    def _sensitivity(self) -> Sensitivity:
        return Sensitivity(self._model, self.trials, self.comparison)

    def _judged_by_runtime_alone(self, results: dict[int, Tensors]) -> Objection | None:
        verdict = self._sensitivity.judge(results)
        if verdict and verdict.kind == "wrong" and (doubt := self.second_opinion.doubt(verdict.trial)):
            remark = f"compared with unoptimised onnxruntime alone, since {doubt.reason}"
            return verdict._replace(message=f"{verdict.message}; {remark}")
        return verdict

    def defined_trials(self) -> list[int]:
        """Those on which a right tool must give the same outputs."""
        return [number for number in range(len(self.trials)) if not self._excuse(number)] or [0]

    def _excuse(self, number: int) -> Objection | None:
        """Why nothing that happens on this trial can be held against a tool, if that is so."""
        doubt = self.second_opinion.doubt(number)
        if doubt and (doubt.is_undefined or not self._is_from_file):
            return Objection("undecided", doubt.reason)
        return None


def _with_fixed_size(refusal: Objection, trial: Trial) -> Objection:
    shapes = ", ".join(f"{name}{list(each.shape)}" for name, each in trial.inputs.items() if hasattr(each, "shape"))
    return Objection(
        "wrong",
        f"the optimised model no longer runs on inputs {shapes}, though it runs on other sizes: {refusal.message}",
        validity.FIXED_SIZE,
    )
