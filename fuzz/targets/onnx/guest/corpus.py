"""Reads a model from a file, leaving its large weights behind."""

from __future__ import annotations

import math
import os

import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto, external_data_helper, helper, numpy_helper

from . import weights
from .graphs import all_tensors, copied, dims_of, inferred
from .running import usual_size

MOST_WEIGHT_BYTES = 512 << 20
"""A tool, the checker and onnxruntime each hold copies, which must fit in a worker's memory together."""
_LARGE_BYTES, _LARGE_NODES = 16 << 20, 200
"""Past either, a tool that runs out of time or memory may only be slow."""


def parsed(text: str) -> ModelProto:
    try:
        return onnx.parser.parse_model(text)
    except onnx.parser.ParseError as error:
        said = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise ValueError(f"it is not in ONNX's text syntax: {' '.join(said.split())[:300]}") from None


def _bytes(element: int, dims: list[int]) -> int:
    return math.prod(dims) * int(helper.tensor_dtype_to_np_dtype(element).itemsize) if element else 0


def read(path: str, text: str | None) -> ModelProto:
    try:
        model = onnx.load(path, "protobuf", load_external_data=False) if text is None else parsed(text)
    except DecodeError:
        raise ValueError("it is truncated, or no ONNX model") from None
    if not model.opset_import or not model.graph.output:
        raise ValueError("it has no opset or no output, so it is truncated, or no ONNX model")
    tensors = list(all_tensors(model))
    if (size := sum(_bytes(each.data_type, each.dims) for each in tensors)) > MOST_WEIGHT_BYTES:
        raise ValueError(f"its weights take {size >> 20} MiB, and the limit is {MOST_WEIGHT_BYTES >> 20} MiB")
    if any(each.HasField("raw_data") for each in tensors) and not weights.is_raw(model):
        model.metadata_props.add(key=weights.RAW, value="yes")
    for tensor in tensors:
        if external_data_helper.uses_external_data(tensor) and not weights.is_made_up(tensor):
            _take_in(tensor, os.path.dirname(path))
    weights.lighten(model)
    return model


def _take_in(tensor: onnx.TensorProto, folder: str) -> None:
    """By way of a copy, since a protobuf gives no memory back until the whole of it goes."""
    loaded, location = copied(tensor), external_data_helper.ExternalDataInfo(tensor).location
    try:
        external_data_helper.load_external_data_for_tensor(loaded, folder)
        loaded.ClearField("external_data")
        loaded.ClearField("data_location")
        values = numpy_helper.to_array(loaded)
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise ValueError(f"its external data in {location} is missing or truncated: {error}") from None
    weights.describe(tensor, values) if weights.is_large(tensor) else tensor.CopyFrom(loaded)


def is_large(model: ModelProto) -> bool:
    size = sum(_bytes(each.data_type, each.dims) for each in all_tensors(model))
    for value in inferred(model).values():
        size += _bytes(value.type.tensor_type.elem_type, [usual_size(dim) for dim in dims_of(value) or ()])
    return size > _LARGE_BYTES or len(model.graph.node) > _LARGE_NODES
