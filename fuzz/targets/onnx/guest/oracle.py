"""Whether an optimised model is valid, has the interface of the original, and computes the same."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import ModelProto, ValueInfoProto

from . import rounding, running
from .graphs import all_nodes, dims_of, fed_inputs, inferred
from .running import Trial
from .weights import MADE_UP, filled

TOLERANCE = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-4}
"""Of an element's size, plus a tenth of that of its tensor's largest. Other types must be equal."""
_MARGIN = 8
"""Times the furthest that rounding was seen to move an element."""
_SHAKEN_RUNS, _SHAKEN_RUNS_IF_LARGE, _LARGE_NODES = 16, 3, 60
_SHAPE = "shape"
"""One wrong shape is refused in many ways, by whichever operator comes next."""
_FAULTS = {
    "type": "(?:inconsistent|unsupported|[Ee]lem(?:ent)?) type|[Tt]ype (?:mismatch|Error)|to have .*type",
    "undefined value": "topologically sorted|is not an output of any node",
}
"""So are these, in words that differ by operator and by reader."""
_RANDOM = re.compile("Random.*|Bernoulli|Multinomial")


class Objection(NamedTuple):
    """`kind` is "invalid", "wrong" or "undecided"."""

    kind: str
    message: str
    signature: str = ""


def signature_of(message: str) -> str:
    """An error's kind: its words, without the names, numbers, operators and places that differ between models."""
    message = re.sub(
        r"'[^']*'|\"[^\"]*\"|\([^()]*\)|\S*[\d/_:]\S*", " ", message.split("==>")[0].strip().split("\n")[0]
    )
    return " ".join(re.findall(r"\b[A-Z]?[a-z]{2,}\b", message)[:12]).lower()


def _invalid(doer: str, error: Exception) -> Objection:
    """Only the first error counts: inference goes on to report all that follows from it."""
    first = str(error).strip().split("\n")[0]
    said = " ".join(str(error).split("\n")[: 1 if "InferenceError" in first else 3]).strip()
    said = re.sub(
        r"\[ONNXRuntimeError\] : \d+ : |/\S+/(?=\w+\.(?:cc|h))|^\[Shape\w+\] Inference error\(s\): ", "", said
    )
    core = re.split(r"Status Message:|\[\w+InferenceError\]", first)[-1]
    is_shape = "[ShapeInferenceError]" + core in first
    fault = next((name for name, words in _FAULTS.items() if re.search(words, core)), _SHAPE if is_shape else "")
    return Objection("invalid", f"{doer}: {said[:400]}", fault or signature_of(core))


def _contradicts(old: ValueInfoProto, new: ValueInfoProto) -> bool:
    """A shape may be stated more or less exactly. The trials show whether a dimension was fixed that must stay free."""
    if len({(each.type.WhichOneof("value"), each.type.tensor_type.elem_type) for each in (old, new)}) > 1:
        return True
    ours, theirs = dims_of(old), dims_of(new)
    if ours is None or theirs is None:
        return False
    fixed = [pair for pair in zip(ours, theirs, strict=False) if all(isinstance(dim, int) and dim >= 0 for dim in pair)]
    return len(ours) != len(theirs) or any(one != other for one, other in fixed)


def _interface_changes(before: ModelProto, after: ModelProto, trials: Sequence[Trial]) -> Iterator[Objection]:
    defaults = {tensor.name for tensor in before.graph.initializer}
    for side, ours, theirs in (
        ("inputs", fed_inputs(before), fed_inputs(after)),
        ("outputs", before.graph.output, after.graph.output),
    ):
        old_names, new_names = ([value.name for value in values] for values in (ours, theirs))
        if side == "inputs" and (bare := [name for name in new_names if name in defaults]):
            yield Objection("invalid", f"{bare[0]} had an initialiser, and must now be fed", "lost default")
        if old_names != new_names:
            yield Objection("invalid", f"the {side} were {old_names} and are now {new_names}", f"other {side}")
        for old, new in zip(ours, theirs, strict=False):
            given = [trial.inputs[old.name] for trial in trials if side == "inputs"]
            if _contradicts(old, new) or not all(running.fits(new, value) for value in given):
                was, now = (onnx.helper.printable_type(each.type) for each in (old, new))
                yield Objection(
                    "invalid", f"{old.name} was declared {was} and is now {now}", f"other type among {side}"
                )


def _tensors(names: Sequence[str], outputs: Sequence[Any]) -> dict[str, Any]:
    """Sequences and maps are taken apart."""
    flat: dict[str, Any] = {}
    for name, value in zip(names, outputs, strict=True):
        if isinstance(value, (list, dict)):
            parts = value if isinstance(value, dict) else dict(enumerate(value))
            flat |= {
                f"len({name})": np.asarray(len(parts)),
                **_tensors([f"{name}[{k}]" for k in parts], [*parts.values()]),
            }
        else:
            flat[name] = np.asarray(value)
    return flat


def differing(expected: Any, got: Any, slack: Any = 0) -> Any:
    """Where two tensors of one shape differ by more than the tolerance."""
    if expected.dtype.name not in TOLERANCE:
        return (expected != got) & (np.asarray(slack) == 0)
    tolerance, expected = TOLERANCE[expected.dtype.name], expected.astype(np.float64)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=1.0)
    return ~np.isclose(got, expected, tolerance, tolerance * largest / 10 + slack, equal_nan=True)


def _is_same(expected: Any, got: Any) -> bool:
    if got is None or expected.shape != got.shape:
        return False
    return bool(expected.tobytes() == got.tobytes() or not differing(expected, got).any())


def _listing_free(model: ModelProto) -> int:
    graph = model.graph
    ordered = (graph.input, graph.output, model.opset_import, model.functions, graph.sparse_initializer)
    parts = [[each.SerializeToString() for each in field] for field in ordered]
    parts += [sorted(each.SerializeToString() for each in f) for f in (graph.node, graph.initializer, graph.value_info)]
    return hash((model.ir_version, *map(tuple, parts)))


class Original:
    """A model before any optimiser, and what it computes. It raises unless the model is valid and runs."""

    def __init__(self, model: ModelProto, rng: Random) -> None:
        self._model, self._names = model, [value.name for value in model.graph.output]
        data = filled(model).SerializeToString()
        onnx.checker.check_model(data, full_check=True)
        self.trials = list(running.trials(model, running.plain_session(data), rng))
        self._shaken: dict[int, list[dict[str, Any]] | str] = {}
        self._found_right: set[int] = set()

    def judge(self, after: ModelProto, session: Any = None) -> Objection | None:
        """With a `session`, that is what was optimised, and it is run in place of `after`."""
        if session is not None:
            return self._run(lambda: session, None)
        if MADE_UP.encode() in (data := after.SerializeToString()):
            data = (after := filled(after)).SerializeToString()
        try:
            onnx.checker.check_model(data, full_check=True)
        except Exception as error:
            return _invalid("onnx.checker", error)
        if (content := _listing_free(after)) in self._found_right:  # All valid listings of a model mean the same.
            return None
        verdict = next(_interface_changes(self._model, after, self.trials), None)
        verdict = verdict or self._run(functools.cache(lambda: running.plain_session(data)), after)
        if verdict is None:
            self._found_right.add(content)
        return verdict

    def _run(self, session: Callable[[], Any], after: ModelProto | None) -> Objection | None:
        undecided = None
        for number, trial in enumerate(self.trials):
            try:
                outputs = session().run(None, trial.inputs)
            except Exception as error:
                verdict: Objection | None = self._refusal(number, after, error)
            else:
                verdict = self._difference(number, after, outputs)
            if verdict is not None and verdict.kind != "undecided":
                return verdict
            undecided = undecided or verdict
        return undecided

    def sound_trials(self) -> list[Trial]:
        return [
            trial for number, trial in enumerate(self.trials) if not isinstance(self.doubt(number), str)
        ] or self.trials

    def _refusal(self, number: int, after: ModelProto | None, error: Exception) -> Objection:
        """onnxruntime lacks kernels for some valid models and breaks others itself, so the reference has a say."""
        trial = self.trials[number]
        if isinstance(doubt := self.doubt(number), str) and "Status Message" in str(error):
            return Objection("undecided", doubt)
        if after is not None and self._is_right_by_reference(after, trial):
            return Objection("undecided", "onnxruntime cannot run an output that onnx.reference finds right")
        return _invalid("onnxruntime", error)

    def _is_right_by_reference(self, model: ModelProto, trial: Trial) -> bool:
        try:
            got = _tensors(self._names, rounding.reference_outputs(model, trial.inputs))
        except Exception:
            return False
        return all(_is_same(value, got.get(name)) for name, value in _tensors(self._names, trial.outputs).items())

    def doubt(self, number: int) -> list[dict[str, Any]] | str:
        """Why the original's own result on this trial is in doubt, or else its outputs in some noisy runs."""
        if number not in self._shaken:
            model, trial, nodes = filled(self._model), self.trials[number], all_nodes(self._model.graph)
            runs = _SHAKEN_RUNS_IF_LARGE if len(nodes) > _LARGE_NODES else _SHAKEN_RUNS
            if any(_RANDOM.fullmatch(node.op_type) for node in nodes):
                self._shaken[number] = "the model draws random numbers"
            elif not self._is_right_by_reference(model, trial):
                self._shaken[number] = "onnx.reference and onnxruntime disagree about the original"
            elif _is_misinferred(model, trial):
                self._shaken[number] = "ONNX infers a shape in the original that it does not have"
            else:
                try:
                    shaken = rounding.shaken_outputs(model, trial.inputs, runs)
                    self._shaken[number] = [_tensors(self._names, outputs) for outputs in shaken]
                except Exception:
                    self._shaken[number] = "the original meets a NaN or an overflow"
        return self._shaken[number]

    def _difference(self, number: int, after: ModelProto | None, outputs: Sequence[Any]) -> Objection | None:
        trial = self.trials[number]
        expected, got = _tensors(self._names, trial.outputs), _tensors(self._names, outputs)
        names = [name for name, value in expected.items() if not _is_same(value, got.get(name))]
        pairs = zip(after.graph.output if after else (), outputs, strict=False)
        misdeclared = [declared for declared, value in pairs if not running.fits(declared, value)]
        if not names and not misdeclared:
            return None
        if isinstance(shaken := self.doubt(number), str):
            return Objection("undecided", shaken)
        if not names:
            name, now = misdeclared[0].name, onnx.helper.printable_type(misdeclared[0].type)
            message = f"{name} is now declared {now}, but has the shape {list(got[name].shape)}"
            return Objection("invalid", message, _SHAPE)
        for name in names:
            if found := _beyond_rounding(name, expected[name], got.get(name), [each.get(name) for each in shaken]):
                if after is not None and self._is_right_by_reference(after, trial):
                    return Objection("undecided", "onnx.reference and onnxruntime disagree about an output")
                return Objection("wrong", *found)
        return Objection("undecided", "rounding could explain a difference")


def _is_misinferred(model: ModelProto, trial: Trial) -> bool:
    """A tool may rely on inference, and on what the model declares."""
    made = {name for node in model.graph.node for name in node.output}
    stated = [each for each in (*model.graph.value_info, *inferred(model).values()) if each.name in made]
    values = rounding.reference_outputs(model, trial.inputs, intermediate=True)
    return not all(running.fits(each, values.get(each.name)) for each in stated)


def _beyond_rounding(name: str, expected: Any, got: Any, shaken: Sequence[Any]) -> tuple[str, str] | None:
    """A message and a signature."""
    if got is None or any(each is None or each.shape != expected.shape for each in shaken):
        return None
    if expected.shape != got.shape:
        return f"{name} has the shape {list(got.shape)} in place of {list(expected.shape)}", _SHAPE
    if expected.dtype.name in TOLERANCE:
        slack = _MARGIN * np.max([np.abs(each.astype(np.float64) - expected) for each in shaken], axis=0)
    else:
        slack = np.any([each != expected for each in shaken], axis=0)
    beyond = differing(expected, got, np.nan_to_num(slack))
    # A few noisy runs can miss an element that sits on a tie, but not most of them.
    if 2 * beyond.sum() <= differing(expected, got).sum():
        return None
    at = tuple(map(int, np.argwhere(beyond)[0]))
    count = f" ({beyond.sum()} of {beyond.size} elements differ)" * (beyond.size > 1)
    return f"{name}{list(at) or ''} is {got[at]!s} in place of {expected[at]!s}{count}", "values"
