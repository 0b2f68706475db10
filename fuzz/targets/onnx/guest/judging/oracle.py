"""Whether an optimised model is valid, has the interface of the original, and computes the same."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import ModelProto

from ..graphs import all_nodes, dims_of, fits, inferred, is_random
from ..storage import corpus, provenance, weights
from . import inputs, reference, running, validity, values
from .file_inputs import FileTrials
from .inputs import Trial
from .sensitivity import Sensitivity
from .values import SHAPE, Comparison, Objection, Tensors

_MARGIN = 8
"""Times the furthest that rounding was seen to move an element."""
_SHAKEN_RUNS, _SHAKEN_RUNS_IF_LARGE = 16, 3
_MOST_REFERENCE_ELEMENTS = 1 << 20
"""Of the weights and inputs of a user's model. onnx.reference takes minutes on a real network."""


class OracleOptions(NamedTuple):
    """What `--dim` and `--tolerance` gave."""

    sizes: tuple[tuple[str, int], ...] = ()
    tolerance: float | None = None


DEFAULT_OPTIONS = OracleOptions()


class _Doubt(NamedTuple):
    """Why onnx.reference does not vouch for what the original gives on one trial."""

    reason: str
    is_undefined: bool = False
    """Whether a right tool may give other results. If not, onnxruntime alone can still judge a user's model."""


def _listing_free(model: ModelProto) -> int:
    graph = model.graph
    ordered = (graph.input, graph.output, model.opset_import, model.functions, graph.sparse_initializer)
    parts = [[each.SerializeToString() for each in field] for field in ordered]
    parts += [sorted(each.SerializeToString() for each in f) for f in (graph.node, graph.initializer, graph.value_info)]
    return hash((model.ir_version, *map(tuple, parts)))


def _checker_error(light: ModelProto, data: Callable[[], bytes]) -> Exception | None:
    """Checking is much faster without the weights, and seldom needs them."""
    return corpus.checker_error(light) and corpus.checker_error(data())


class Original:
    """A model before any optimiser, and what it computes. It raises unless the model is valid and runs."""

    def __init__(self, model: ModelProto, rng: Random, options: OracleOptions = DEFAULT_OPTIONS) -> None:
        self._model, self._names = model, [value.name for value in model.graph.output]
        self._is_from_file = provenance.has(model, provenance.FROM_FILE)
        self._is_checked = not provenance.has(model, provenance.UNCHECKED)
        self._is_random = any(is_random(node) for body in (model.graph, *model.functions) for node in all_nodes(body))
        self.comparison = Comparison(options.tolerance, least_scale=0.0 if self._is_from_file else 1.0)
        data = weights.filled(model).SerializeToString()
        if self._is_checked and (error := _checker_error(model, lambda: data)):
            raise error
        maker = FileTrials if self._is_from_file else inputs.GeneratedTrials
        self.trials = maker(model, running.plain_session(data), rng, dict(options.sizes)).choose()
        if self._is_random:  # A session's random numbers depend on all its earlier runs.
            session = running.plain_session(data)
            self.trials = [each._replace(outputs=running.outputs_of(session, each.inputs)) for each in self.trials]
        self._expected = [values.tensors_in(self._names, trial.outputs) for trial in self.trials]
        first = zip(model.graph.output, self.trials[0].outputs, strict=True)
        self._misdeclared = [declared.name for declared, value in first if not fits(declared, value)]
        self._second_opinion = functools.cache(self._ask_reference)
        self._found_right: set[int] = set()

    @functools.cached_property
    def failed_control(self) -> str | None:
        """Why "same" would mean nothing for this model: an output that can be damaged with no trial noticing."""
        for position, declared in enumerate(self._model.graph.output):
            given = [trial.outputs[position] for trial in self.trials]
            tensors = [each for output in given for each in values.tensors_in([""], [output]).values()]
            telling = [each for each in tensors if values.is_telling(each)] or tensors
            is_always_empty = 0 in (dims_of(declared) or ())
            if is_always_empty or any(not self.comparison.is_same(each, values.damaged(each)) for each in telling):
                continue
            if any(map(values.is_telling, tensors)):
                what = "so small, for the tolerance, that even its negation passes"
            else:
                what = "NaN or infinite" if any(each.size for each in tensors) else "empty"
            if not self._is_from_file:
                return f"an output of the original is {what}, on all the inputs tried"
            return f"the output {declared.name} is {what}, on all the inputs tried; give others in an .npz file"
        return None

    def judge(self, after: ModelProto, data: bytes | None = None) -> Objection | None:
        """`data` is the model with its weights, if `after` lacks some that cannot be filled in."""
        whole = functools.cache(lambda: data or weights.filled(after).SerializeToString())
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
        self, session: Callable[[], Any], after: ModelProto | None, whole: Callable[[], bytes] | None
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
                    verdict = self._difference(number, whole, got)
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

    def _refusal(
        self, number: int, whole: Callable[[], bytes] | None, error: Exception, right: Sequence[int]
    ) -> Objection:
        """onnxruntime lacks kernels for some valid models and breaks others itself, so the reference has a say."""
        if "Status Message" in str(error) and (excuse := self._excuse(number)):  # It loaded, and an operator failed.
            return excuse
        if whole is not None and self._is_right_by_reference(whole, number):
            return Objection("undecided", "onnxruntime cannot run an output that onnx.reference finds right")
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
        doubt = self._second_opinion(number)
        if not isinstance(doubt, _Doubt):
            return self.comparison.relative is not None or inputs.is_quantised(self._model)
        if doubt.is_undefined:
            return False
        by_reference = self._by_reference(lambda: weights.filled(self._model).SerializeToString(), number)
        return by_reference is None or bool(self.comparison.differing_names(by_reference, got))

    @functools.cached_property
    def _sensitivity(self) -> Sensitivity:
        return Sensitivity(self._model, self.trials, self.comparison)

    def _judged_by_runtime_alone(self, results: dict[int, Tensors]) -> Objection | None:
        verdict = self._sensitivity.judge(results)
        if (
            verdict is None
            or verdict.kind != "wrong"
            or not isinstance(doubt := self._second_opinion(verdict.trial), _Doubt)
        ):
            return verdict
        remark = f"compared with unoptimised onnxruntime alone, since {doubt.reason}"
        return verdict._replace(message=f"{verdict.message}; {remark}")

    @functools.cached_property
    def _suits_reference(self) -> bool:
        if not self._is_from_file:
            return True
        elements = sum(map(weights.elements_in, weights.holders(self._model)))
        elements += sum(each.size for each in self.trials[0].inputs.values() if isinstance(each, np.ndarray))
        return len(all_nodes(self._model.graph)) <= inputs.LARGE_NODES and elements <= _MOST_REFERENCE_ELEMENTS

    def _by_reference(self, whole: Callable[[], bytes], number: int) -> Tensors | None:
        if self._is_random or not self._suits_reference:
            return None
        try:
            outputs = reference.reference_outputs(ModelProto.FromString(whole()), self.trials[number].inputs)
            return values.tensors_in(self._names, outputs)
        except Exception:
            return None

    def _is_right_by_reference(self, whole: Callable[[], bytes], number: int) -> bool:
        got = self._by_reference(whole, number)
        return got is not None and not self.comparison.differing_names(self._expected[number], got)

    def _ask_reference(self, number: int) -> list[Tensors] | _Doubt:
        """The original's outputs in some noisy runs, if the reference agrees with onnxruntime about this trial."""
        if self._is_random:
            return _Doubt("the model draws random numbers")
        if not self._suits_reference:
            return _Doubt("the model is too large for onnx.reference")
        model, trial = weights.filled(self._model), self.trials[number]
        if (got := self._by_reference(model.SerializeToString, number)) is None:
            return _Doubt("onnx.reference cannot run the original")
        if self.comparison._replace(relative=None).differing_names(self._expected[number], got):
            return _Doubt("onnx.reference and onnxruntime disagree about the original")
        if self._is_checked and _is_misinferred(model, trial):
            return _Doubt("ONNX infers a shape in the original that it does not have", is_undefined=True)
        runs = _SHAKEN_RUNS_IF_LARGE if len(all_nodes(model.graph)) > inputs.LARGE_NODES else _SHAKEN_RUNS
        try:
            return [
                values.tensors_in(self._names, each) for each in reference.shaken_outputs(model, trial.inputs, runs)
            ]
        except reference.MetNan:
            return _Doubt("the original meets a NaN", is_undefined=bool(trial.feeds))  # The user's inputs are meant.
        except Exception:
            return _Doubt("the original meets an overflow")

    def is_confirmed(self, number: int) -> bool:
        return not isinstance(self._second_opinion(number), _Doubt)

    def defined_trials(self) -> list[int]:
        """Those on which a right tool must give the same outputs."""
        return [number for number in range(len(self.trials)) if not self._excuse(number)] or [0]

    def _excuse(self, number: int) -> Objection | None:
        """Why nothing that happens on this trial can be held against a tool, if that is so."""
        doubt = self._second_opinion(number)
        if isinstance(doubt, _Doubt) and (doubt.is_undefined or not self._is_from_file):
            return Objection("undecided", doubt.reason)
        return None

    def _difference(self, number: int, whole: Callable[[], bytes] | None, got: Tensors) -> Objection:
        if isinstance(shaken := self._second_opinion(number), _Doubt):
            return Objection("undecided", shaken.reason)
        for name in self.comparison.differing_names(expected := self._expected[number], got):
            if wrong := self._beyond_rounding(name, expected[name], got.get(name), [each.get(name) for each in shaken]):
                if whole is not None and self._is_right_by_reference(whole, number):
                    return Objection("undecided", "onnx.reference and onnxruntime disagree about an output")
                return wrong
        return Objection("undecided", "rounding could explain a difference")

    def _beyond_rounding(self, name: str, expected: Any, got: Any, shaken: Sequence[Any]) -> Objection | None:
        if got is None or any(each is None or each.shape != expected.shape for each in shaken):
            return None
        if expected.shape != got.shape:
            return values.wrong_shape(name, expected, got)
        with np.errstate(all="ignore"):
            if values.is_float(expected):
                moves = [np.abs(each.astype(np.float64) - expected.astype(np.float64)) for each in shaken]
                slack = np.nan_to_num(_MARGIN * np.max(moves, axis=0))
            else:
                slack = np.any([each != expected for each in shaken], axis=0)
            beyond = self.comparison.differing(expected, got, slack)
        # A few noisy runs can miss an element that sits on a tie, but not most of them.
        if 2 * beyond.sum() <= self.comparison.differing(expected, got).sum():
            return None
        return values.wrong_values(name, expected, got, beyond)


def _with_fixed_size(refusal: Objection, trial: Trial) -> Objection:
    shapes = ", ".join(f"{name}{list(each.shape)}" for name, each in trial.inputs.items() if hasattr(each, "shape"))
    return Objection(
        "wrong", f"it runs on other sizes, but no longer on {shapes}: {refusal.message}", validity.FIXED_SIZE
    )


def _is_misinferred(model: ModelProto, trial: Trial) -> bool:
    """A tool may rely on inference, and on what the model declares."""
    made = {name for node in model.graph.node for name in node.output}
    stated = [each for each in (*model.graph.value_info, *inferred(model).values()) if each.name in made]
    computed = reference.reference_outputs(model, trial.inputs, intermediate=True)
    return not all(fits(each, computed.get(each.name)) for each in stated)
