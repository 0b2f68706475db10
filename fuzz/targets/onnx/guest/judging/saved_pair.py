"""Judges one saved model against another, for `anyorder fix`.

It needs only `onnx`, since the interpreter of a converter or an exporter often has no onnxruntime.
"""

from __future__ import annotations

import signal
from collections.abc import Iterator, Mapping
from random import Random
from typing import Any

from onnx import ModelProto

from anyorder_guest import paused

from ..graphs import draws_random_numbers, fed_inputs
from ..storage import corpus, weights
from . import reference, validity, values
from .file_inputs import FileTrials
from .second_opinion import SecondOpinion
from .values import Comparison, Objection

_SECONDS_PER_RUN = 0.5  # Of processor time. A loop may never end on made-up inputs.
_MOST_STOPPED_RUNS = 8


class _ReferenceSession:
    """onnx.reference, as far as `running.outputs_of` needs a session."""

    def __init__(self, model: ModelProto) -> None:
        self._model, self._stopped_runs = model, 0

    def get_inputs(self) -> list[Any]:
        return []

    get_outputs = get_inputs

    def run(self, _: None, inputs: Mapping[str, Any]) -> Any:
        if self._stopped_runs >= _MOST_STOPPED_RUNS:
            raise TimeoutError("onnx.reference takes too long")
        signal.signal(signal.SIGPROF, self._stop)
        signal.setitimer(signal.ITIMER_PROF, _SECONDS_PER_RUN)
        try:
            return reference.reference_outputs(self._model, inputs)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    def _stop(self, *_: object) -> None:
        self._stopped_runs += 1
        raise TimeoutError("onnx.reference takes too long")


def judge(request: Mapping[str, str]) -> dict[str, Any]:
    """The adapter. `request` has the paths of the `reference` and the `suspect`."""
    with paused():
        objection = _objection(weights.load(request["reference"]), weights.load(request["suspect"]))
    if objection and objection.kind == "undecided":
        return {"unusable": objection.message}
    return {"failure": objection and {"kind": objection.kind, "message": objection.message}}


def _objection(model: ModelProto, suspect: ModelProto) -> Objection | None:
    error, suspects_error = corpus.checker_error(model), corpus.checker_error(suspect)
    if suspects_error and not error:
        return validity.refused("onnx.checker", suspects_error)
    interfaces = [({value.name for value in fed_inputs(each)}, len(each.graph.output)) for each in (model, suspect)]
    if interfaces[0] != interfaces[1]:
        return Objection("undecided", "its inputs or outputs differ between the two orders")
    if draws_random_numbers(model):
        return Objection("undecided", "it draws random numbers")
    try:
        objections = list(_differences(model, suspect))
    except Exception:  # onnx.reference refuses a model in many ways.
        return Objection("undecided", "onnx.reference cannot run it on made-up inputs, or takes too long")
    return next((each for each in objections if each.kind == "wrong"), next(iter(objections), None))


def _differences(model: ModelProto, suspect: ModelProto) -> Iterator[Objection]:
    """An order may change how outputs are named, or else how they are listed. Neither makes a model wrong."""
    names, suspects_names = ([value.name for value in each.graph.output] for each in (model, suspect))
    namings = [suspects_names, names] if sorted(names) == sorted(suspects_names) else [names]
    comparison, session = Comparison(least_scale=0.0), _ReferenceSession(suspect)
    trials = FileTrials(model, _ReferenceSession(model), Random(0), {}).choose()
    rounding = SecondOpinion(model, trials, comparison)
    for number, trial in enumerate(trials):
        expected, outputs = values.tensors_in(names, trial.outputs), session.run(None, trial.inputs)
        readings = [values.tensors_in(naming, outputs) for naming in namings]
        if all(comparison.differing_names(expected, got) for got in readings):
            yield rounding.judge(readings[0], None, number)
