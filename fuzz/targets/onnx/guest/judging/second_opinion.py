"""What onnx.reference says about a model's results, and about a difference from them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto

from ..graphs import all_nodes, draws_random_numbers, fits, inferred
from ..storage import corpus, provenance, weights
from . import reference, values
from .inputs import LARGE_NODES, Trial
from .values import Comparison, Objection, Tensors

_MARGIN = 8
"""Times the furthest that rounding was seen to move an element."""
_SHAKEN_RUNS, _SHAKEN_RUNS_IF_LARGE = 16, 3
_MOST_INPUT_ELEMENTS = 1 << 16
"""Of a user's model. onnx.reference takes minutes on a real network."""

WholeModel = Callable[[], bytes]
"""Gives a model with all its weights. That is costly, and seldom needed."""


class Doubt(NamedTuple):
    """Why onnx.reference does not vouch for what the original gives on one trial."""

    reason: str
    is_undefined: bool = False
    """Whether a right tool may give other results. If not, onnxruntime alone can still judge a user's model."""


class SecondOpinion:
    """On one original model. Trials are given by number, and nothing runs until it is asked about."""

    def __init__(self, model: ModelProto, trials: Sequence[Trial], comparison: Comparison) -> None:
        self._model, self._trials, self._comparison = model, trials, comparison
        self._names = [value.name for value in model.graph.output]
        self._shaken = functools.cache(self._shaken_or_doubt)

    def doubt(self, number: int) -> Doubt | None:
        return shaken if isinstance(shaken := self._shaken(number), Doubt) else None

    def finds_right(self, output: WholeModel, number: int) -> bool:
        """Whether the reference gets from a tool's output what onnxruntime gets from the original."""
        got = self._outputs(output, number)
        return got is not None and not self._comparison.differing_names(self._expected(number), got)

    def gives(self, got: Tensors, number: int) -> bool:
        """Whether the reference gets these outputs from the original."""
        own = self._outputs(self._original, number)
        return own is not None and not self._comparison.differing_names(own, got)

    def judge(self, got: Tensors, output: WholeModel | None, number: int) -> Objection:
        """`got` is what onnxruntime gets from a tool's output, and differs from what it gets from the original."""
        if isinstance(shaken := self._shaken(number), Doubt):
            return Objection("undecided", shaken.reason)
        expected = self._expected(number)
        for name in self._comparison.differing_names(expected, got):
            if wrong := self._beyond_rounding(name, expected[name], got.get(name), [each.get(name) for each in shaken]):
                if output is not None and self.finds_right(output, number):
                    return Objection("undecided", "onnx.reference and onnxruntime disagree about an output")
                return wrong
        return Objection("undecided", "rounding could explain a difference")

    def _original(self) -> bytes:
        return bytes(weights.filled(self._model).SerializeToString())

    def _expected(self, number: int) -> Tensors:
        return values.tensors_in(self._names, self._trials[number].outputs)

    @functools.cached_property
    def _why_not_asked(self) -> str | None:
        if draws_random_numbers(self._model):
            return "the model draws random numbers"
        if not provenance.has(self._model, provenance.FROM_FILE):
            return None
        fed = sum(each.size for each in self._trials[0].inputs.values() if isinstance(each, np.ndarray))
        is_large = len(all_nodes(self._model.graph)) > LARGE_NODES or fed > _MOST_INPUT_ELEMENTS
        is_large = is_large or corpus.is_large(self._model)
        return "the model is too large for onnx.reference" if is_large else None

    def _outputs(self, model: WholeModel, number: int) -> Tensors | None:
        if self._why_not_asked:
            return None
        try:
            outputs = reference.reference_outputs(ModelProto.FromString(model()), self._trials[number].inputs)
            return values.tensors_in(self._names, outputs)
        except Exception:
            return None

    def _shaken_or_doubt(self, number: int) -> list[Tensors] | Doubt:
        """The original's outputs in some noisy runs, if the reference agrees with onnxruntime about this trial."""
        if (got := self._outputs(self._original, number)) is None:
            return Doubt(self._why_not_asked or "onnx.reference cannot run the original")
        if self._comparison._replace(relative=None).differing_names(self._expected(number), got):
            return Doubt("onnx.reference and onnxruntime disagree about the original")
        model, trial = weights.filled(self._model), self._trials[number]
        if not provenance.has(self._model, provenance.UNCHECKED) and _is_misinferred(model, trial):
            return Doubt("ONNX's shape inference gives a wrong shape in the original model", is_undefined=True)
        runs = _SHAKEN_RUNS_IF_LARGE if len(all_nodes(model.graph)) > LARGE_NODES else _SHAKEN_RUNS
        try:
            shaken = reference.shaken_outputs(model, trial.inputs, runs)
        except reference.MetNan:
            return Doubt(
                "the original model computes a NaN", is_undefined=bool(trial.feeds)
            )  # A user's own inputs are meant.
        except Exception:
            return Doubt("the original model overflows")
        return [values.tensors_in(self._names, each) for each in shaken]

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
            beyond = self._comparison.differing(expected, got, slack)
        # A few noisy runs can miss an element that sits on a tie, but not most of them.
        if 2 * beyond.sum() <= self._comparison.differing(expected, got).sum():
            return None
        return values.wrong_values(name, expected, got, beyond)


def _is_misinferred(model: ModelProto, trial: Trial) -> bool:
    """A tool may rely on inference, and on what the model declares."""
    made = {name for node in model.graph.node for name in node.output}
    stated = [each for each in (*model.graph.value_info, *inferred(model).values()) if each.name in made]
    computed = reference.reference_outputs(model, trial.inputs, intermediate=True)
    return not all(fits(each, computed.get(each.name)) for each in stated)
