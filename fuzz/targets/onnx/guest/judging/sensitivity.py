"""Judges a difference with onnxruntime alone, by how far slightly other weights and inputs move the outputs.

A model with quantisers or other jumps mostly stays within a millionth, but moves by a tenth once one rounding goes the
other way. So a difference there is wrong if it is larger than such jumps, or if it shows on nearly all of the trials
in which small noise made nothing jump.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, numpy_helper

from ..graphs import all_nodes, all_tensors, copied
from ..storage import weights
from . import running, values
from .inputs import Trial, is_quantised
from .values import Comparison, Objection, Tensors

_ROUNDING = {"bfloat16": 2.0**-7, "float16": 2.0**-10, "float32": 2.0**-21, "float64": 2.0**-21}
"""Relative noise: a few units in the last place."""
_JUMPING = 2.0**-13
"""Relative noise that makes any rounding near a tie go the other way."""
_RUNS = 2
_MARGIN, _MARGIN_OF_JUMPS = 8, 3
_JUMPS = ("ArgMax", "ArgMin", "Ceil", "Floor", "Hardmax", "NonMaxSuppression", "Round", "Sign", "TopK")
_LEAST_STEADY_TRIALS, _NEARLY_ALL = 3, 0.8
_SMALL_SHARE = 0.01
"""Of an output. An allowance for rounding that is larger than this could hide too much, except under quantisers."""
_CLEARLY_ROUNDING = 0.5
"""Of a quantised model's allowance, which is wide. A larger difference is neither called wrong nor passed as right."""
_LIKE_ROUNDING = (
    "the outputs differ, but rounding errors alone could change them as much; "
    "give real inputs in an .npz file, or say with --tolerance how far they may differ"
)


def _shaken(value: Any, least_noise: float, rng: Any) -> Any:
    """Whole numbers may be masks or counts, and stay as they are."""
    if not isinstance(value, np.ndarray) or value.dtype.name not in _ROUNDING:
        return value
    with np.errstate(all="ignore"):
        if not np.any(value.reshape(-1)[:4096] % 1):
            return value
        noise = max(_ROUNDING[value.dtype.name], least_noise) * rng.uniform(-1, 1, min(value.size, 65521))
        return np.asarray(value * np.resize((1 + noise).astype(np.float32), value.shape), value.dtype)


def _distance(expected: Any, got: Any) -> float:
    """The root mean square of the difference, where the expected value is finite."""
    if got is None or got.shape != expected.shape:
        return np.inf
    if values.is_text(expected):
        return float(np.mean(expected != got)) if expected.size else 0.0
    where = values.finite_part(expected)
    with np.errstate(all="ignore"):
        difference = got[where].astype(np.float64) - expected[where].astype(np.float64)
        return float(np.nan_to_num(np.sqrt(np.mean(difference**2)), nan=np.inf, posinf=np.inf)) if where.any() else 0.0


class Sensitivity:
    """How far rounding can move the outputs of one model."""

    def __init__(self, model: ModelProto, trials: Sequence[Trial], comparison: Comparison) -> None:
        self._model, self._trials, self._comparison = model, trials, comparison
        self._names = [value.name for value in model.graph.output]
        self._expected = [values.tensors_in(self._names, trial.outputs) for trial in trials]
        self._is_quantised = is_quantised(model)
        self._has_jumps = self._is_quantised or any(node.op_type in _JUMPS for node in all_nodes(model.graph))
        self._noisy_outputs = functools.cache(self._run_with_noise)

    def _run_with_noise(self, least_noise: float) -> list[list[Tensors]]:
        """For each trial, the outputs of each noisy run. A run that fails has none."""
        results: list[list[Tensors]] = [[] for _ in self._trials]
        for seed in range(_RUNS):
            rng, model = np.random.default_rng(seed), copied(weights.filled(self._model))
            for tensor in all_tensors(model):
                if weights.elements_in(tensor) > weights.MOST_PRIVATE_ELEMENTS:  # Exponents and scales must be exact.
                    array = numpy_helper.to_array(tensor)
                    if (shaken := _shaken(array, least_noise, rng)) is not array:
                        tensor.CopyFrom(numpy_helper.from_array(shaken, tensor.name))
            session = running.plain_session(model.SerializeToString())
            for trial, outputs in zip(self._trials, results, strict=True):
                inputs = {name: _shaken(value, least_noise, rng) for name, value in trial.inputs.items()}
                try:
                    outputs.append(values.tensors_in(self._names, running.outputs_of(session, inputs)))
                except Exception:
                    outputs.append({})
        return results

    def _allowance(self, number: int, name: str) -> float:
        expected = self._expected[number][name]
        if not self._has_jumps:
            return _MARGIN * max(_distance(expected, each.get(name)) for each in self._noisy_outputs(0.0)[number])
        return _MARGIN_OF_JUMPS * max(
            _distance(expected, each.get(name)) for each in self._noisy_outputs(_JUMPING)[number]
        )

    def _wrong(self, number: int, name: str, got: Any) -> Objection | None:
        """None if it differs only where the original gives no number."""
        expected = self._expected[number][name]
        if got is None:
            return None  # The length of its sequence differs too, and that is reported.
        if expected.shape != got.shape:
            return values.wrong_shape(name, expected, got)._replace(trial=number)
        where = self._comparison.differing(expected, got) & values.finite_part(expected)
        return values.wrong_values(name, expected, got, where)._replace(trial=number) if where.any() else None

    def judge(self, results: Mapping[int, Tensors]) -> Objection | None:
        """`results` are the outputs of the trials that differ, by number."""
        excused: dict[int, Objection] = {}
        undecided = None
        for number, got in results.items():
            for name in self._comparison.differing_names(self._expected[number], got):
                expected = self._expected[number][name]
                if (wrong := self._wrong(number, name, got.get(name))) is None:
                    undecided = Objection(
                        "undecided", "the outputs differ only where the original model gives NaN or infinity"
                    )
                    continue
                if self._comparison.relative is not None:  # The user has said what rounding may do.
                    return wrong
                allowance, distance = self._allowance(number, name), _distance(expected, got[name])
                if distance > allowance:
                    return wrong
                excused.setdefault(number, wrong)
                size = 1.0 if values.is_text(expected) else _distance(expected, np.zeros(expected.shape))
                is_unclear = self._is_quantised and distance > _CLEARLY_ROUNDING * allowance
                if is_unclear or allowance > size * (1 if self._is_quantised else _SMALL_SHARE):
                    undecided = Objection("undecided", _LIKE_ROUNDING)
        return (self._judge_steady_trials(excused) if self._has_jumps and excused else None) or undecided

    def _judge_steady_trials(self, excused: Mapping[int, Objection]) -> Objection | None:
        steady = [
            number
            for number, noisy in enumerate(self._noisy_outputs(0.0))
            if not any(self._comparison.differing_names(self._expected[number], each) for each in noisy)
        ]
        differing = [number for number in steady if number in excused]
        if len(differing) >= max(_LEAST_STEADY_TRIALS, _NEARLY_ALL * len(steady)):
            return excused[differing[0]]
        if differing and 2 * len(differing) >= len(steady):
            return Objection(
                "undecided", "the outputs differ, but one value rounded up instead of down could explain that"
            )
        return None
