"""Reads a user's model and inputs, and leaves the weights and the inputs behind in their files."""

from __future__ import annotations

import functools
import os
import zipfile
import zlib
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto, ValueInfoProto, helper

from ..graphs import all_nodes, all_tensors, dims_of, fed_inputs, fits, inferred, is_random, tensor_type_of, usual_size
from . import provenance, weights
from .provenance import FileReference

_MOST_FILE_BYTES = weights.MOST_BYTES + (8 << 20)
_MOST_TEXT_BYTES = 64 << 20
_SMALL_BYTES = 1 << 16
_LARGE_BYTES, _LARGE_NODES = 16 << 20, 200
"""Past either, a tool that runs out of time or memory may only be slow."""


def read(path: str) -> ModelProto:
    limit = _MOST_TEXT_BYTES if path.lower().endswith(".onnxtxt") else _MOST_FILE_BYTES
    if os.path.getsize(path) > limit:
        raise ValueError(f"it holds more than {limit >> 20} MiB")
    full = weights.load(path)
    if provenance.has_any(full):  # A campaign saved it, so it names the files that it needs.
        return full
    model = weights.stripped(full, weights.MOST_PRIVATE_ELEMENTS)
    provenance.mark(model, provenance.FROM_FILE)
    if weights.needs_file(model):
        provenance.mark(model, provenance.WEIGHTS, FileReference.to(path))
    if checker_error(model) and checker_error(weights.filled(model)):
        provenance.mark(model, provenance.UNCHECKED)
    if inputs := _inputs_beside(path):
        _require_fitting(model, file := FileReference.to(inputs))
        provenance.mark(model, provenance.INPUTS, file)
    _seed_random_operators(model)
    return model


def checker_error(model: ModelProto | bytes) -> Exception | None:
    data = model if isinstance(model, bytes) else model.SerializeToString()
    try:
        (_check_small if len(data) < _SMALL_BYTES else _check)(data)
    except Exception as error:
        return error
    return None


def _check(data: bytes) -> None:
    onnx.checker.check_model(data, full_check=True)


_check_small = functools.lru_cache(maxsize=64)(_check)
"""The generator checks each model, and soon the oracle does so again."""


def _seed_random_operators(model: ModelProto) -> None:
    """Without a seed, onnxruntime draws numbers that depend on where a node is listed."""
    for node in (node for body in (model.graph, *model.functions) for node in all_nodes(body)):
        if is_random(node) and all(each.name != "seed" for each in node.attribute):
            seed = zlib.crc32(node.output[0].encode()) % 1_000_000
            node.attribute.append(helper.make_attribute("seed", seed if node.op_type == "Dropout" else float(seed)))


def _inputs_beside(path: str) -> str | None:
    stem = os.path.splitext(path)[0]
    return next((stem + suffix for suffix in (".npz", ".NPZ") if os.path.isfile(stem + suffix)), None)


@functools.lru_cache(maxsize=1)
def _arrays_in(file: FileReference) -> dict[str, Any]:
    path = file.find()
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(each.file_size for each in archive.infolist())
        if size > weights.MOST_BYTES:
            raise ValueError(f"it unpacks to {size >> 20} MiB, and the limit is {weights.MOST_BYTES >> 20} MiB")
        with np.load(path) as arrays:
            return {name: np.asarray(array) for name, array in arrays.items()}
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{file.path} cannot be read ({error}); write it with numpy.savez") from None


def _converted(array: Any, declared: ValueInfoProto) -> Any:
    """The array as the input takes it, or None. A sequence is given as one array with a further, first axis."""
    dtype = helper.tensor_dtype_to_np_dtype(tensor_type_of(declared.type).elem_type or onnx.TensorProto.STRING)
    if (array.dtype.kind in "US") != (dtype.kind == "O") or array.dtype.kind == "V":
        return None
    with np.errstate(all="ignore"):
        value = (array.astype(str) if dtype.kind == "O" else array).astype(dtype)
    if "float" not in dtype.name and dtype.kind != "O" and not np.array_equal(value, array):
        return None
    is_sequence = declared.type.HasField("sequence_type")
    if is_sequence or declared.type.optional_type.elem_type.HasField("sequence_type"):
        return [np.asarray(each) for each in value] if value.ndim else None
    return value if fits(declared, value) else None


def _require_fitting(model: ModelProto, file: FileReference) -> None:
    declared, arrays = {value.name: value for value in fed_inputs(model)}, _arrays_in(file)
    if not arrays and declared:
        raise ValueError(f"{file.path} holds no array; give one for each of the inputs {', '.join(declared)}")
    for name, array in arrays.items():
        if name not in declared:
            raise ValueError(f"{file.path} has an array {name}, but the inputs to feed are {', '.join(declared)}")
        if _converted(array, declared[name]) is None:
            wanted = helper.printable_type(declared[name].type)
            raise ValueError(f"{file.path} gives {name} as {array.dtype}{list(array.shape)}, but it must be {wanted}")


def given_inputs(model: ModelProto) -> dict[str, Any]:
    """Those of the user's inputs that the model still takes. A part of a model also has others."""
    file = provenance.file_of(model, provenance.INPUTS)
    arrays = _arrays_in(file) if file else {}
    given = {value.name: _converted(arrays[value.name], value) for value in fed_inputs(model) if value.name in arrays}
    return {name: value for name, value in given.items() if value is not None}


def is_large(model: ModelProto) -> bool:
    if len(model.graph.node) > _LARGE_NODES:
        return True
    size = sum(weights.bytes_of(each.data_type, each.dims) for each in all_tensors(model))
    try:
        values = inferred(model).values()
    except onnx.shape_inference.InferenceError:
        return size > _LARGE_BYTES
    for value in values:
        size += weights.bytes_of(value.type.tensor_type.elem_type, [usual_size(dim) for dim in dims_of(value) or ()])
    return size > _LARGE_BYTES
