"""Whether an optimised model is valid and has the interface of the original."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import onnx
from onnx import ModelProto, ValueInfoProto

from ..graphs import dims_of, fed_inputs, fits
from .inputs import Trial
from .values import SHAPE, Objection

FIXED_SIZE = "fixed size"
"""The signature of a model that is right for some sizes of its inputs, and no longer takes the others."""
_FAULTS = {
    "type": "(?:inconsistent|unsupported|[Ee]lem(?:ent)?) type|[Tt]ype (?:mismatch|Error)|to have .*type",
    "undefined value": "topologically sorted|is not an output of any node",
}
"""Signatures of faults that are refused in words that differ by operator and by reader."""


def _signature_of(message: str) -> str:
    """An error's kind: its words, without the names, numbers, operators and places that differ between models."""
    first_line = message.split("==>")[0].strip().split("\n")[0]
    words = re.sub(r"'[^']*'|\"[^\"]*\"|\([^()]*\)|\S*[\d/_:]\S*", " ", first_line)
    return " ".join(re.findall(r"\b[A-Z]?[a-z]{2,}\b", words)[:12]).lower()


def refused(reader: str, error: Exception) -> Objection:
    """Only the first error counts: inference goes on to report all that follows from it."""
    first = str(error).strip().split("\n")[0]
    said = " ".join(str(error).split("\n")[: 1 if "InferenceError" in first else 3]).strip()
    said = re.sub(
        r"\[ONNXRuntimeError\] : \d+ : |/\S+/(?=\w+\.(?:cc|h))|^\[Shape\w+\] Inference error\(s\): ", "", said
    )
    core = re.split(r"Status Message:|\[\w+InferenceError\]", first)[-1]
    is_shape = "[ShapeInferenceError]" + core in first
    fault = next((name for name, words in _FAULTS.items() if re.search(words, core)), SHAPE if is_shape else "")
    return Objection("invalid", f"{reader}: {said[:400]}", fault or _signature_of(core))


def _contradicts(old: ValueInfoProto, new: ValueInfoProto) -> bool:
    """A shape may be stated more or less exactly. The trials show whether a dimension was fixed that must stay free."""
    if len({(each.type.WhichOneof("value"), each.type.tensor_type.elem_type) for each in (old, new)}) > 1:
        return True
    ours, theirs = dims_of(old), dims_of(new)
    if ours is None or theirs is None:
        return False
    fixed = [pair for pair in zip(ours, theirs, strict=False) if all(isinstance(dim, int) and dim >= 0 for dim in pair)]
    return len(ours) != len(theirs) or any(one != other for one, other in fixed)


def _redeclared(old: ValueInfoProto, new: ValueInfoProto) -> str:
    was, now = (onnx.helper.printable_type(each.type) for each in (old, new))
    return f"{old.name} was declared {was} and is now {now}"


def _narrowed_input(old: ValueInfoProto, new: ValueInfoProto, trials: Sequence[Trial]) -> Objection | None:
    """Shape inference may fix a dimension to the size with which it broadcasts. That loses only the size 1."""
    objection = None
    for number, trial in enumerate(trials):
        if not fits(new, value := trial.inputs[old.name]):
            pairs = zip(dims_of(new) or (), value.shape, strict=False)
            if any(isinstance(dim, int) and size not in (dim, 1) for dim, size in pairs):
                message = (
                    f"{_redeclared(old, new)}, so the model no longer accepts an input of shape {list(value.shape)}"
                )
                return Objection("wrong", message, FIXED_SIZE, number)
            objection = Objection("invalid", _redeclared(old, new), "other type among inputs", number)
    return objection


def interface_changes(
    before: ModelProto, after: ModelProto, trials: Sequence[Trial], misdeclared: Sequence[str]
) -> Iterator[Objection]:
    """A tool may mend the outputs that the original has `misdeclared`."""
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
            if old.HasField("type") and old.name not in misdeclared and _contradicts(old, new):
                yield Objection("invalid", _redeclared(old, new), f"other type among {side}")
            if side == "inputs" and (narrowed := _narrowed_input(old, new, trials)):
                yield narrowed
