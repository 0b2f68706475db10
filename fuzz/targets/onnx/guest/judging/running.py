"""Runs a model in onnxruntime, with values of any type."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

with contextlib.suppress(ModuleNotFoundError):  # `saved_pair` brings a session of its own.
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)


def plain_session(model: bytes) -> Any:
    """With no optimisation."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level, options.enable_cpu_mem_arena = 1, 4, False
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)


def outputs_of(session: Any, inputs: Mapping[str, Any]) -> list[Any]:
    if any(is_foreign(each.type) for each in session.get_outputs()):
        values = session.run_with_ort_values(None, {name: to_ort_value(each) for name, each in inputs.items()})
        return [from_ort_value(each) for each in values]
    foreign = {each.name: to_ort_value(inputs[each.name]) for each in session.get_inputs() if is_foreign(each.type)}
    return list(session.run(None, {**inputs, **foreign}))


def is_foreign(type_name: str) -> bool:
    """Whether it is a type of tensor that onnxruntime cannot take from numpy or give to it."""
    kinds = ("bfloat16", "float8", "float6", "float4", "int4", "uint4", "int2", "uint2")
    return type_name.removeprefix("tensor(").startswith(kinds)


def to_ort_value(array: Any) -> Any:
    tensor = onnx.numpy_helper.from_array(array)  # It packs the types of under 8 bits.
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(array.shape, tensor.data_type)
    ctypes.memmove(value.data_ptr(), tensor.raw_data, min(len(tensor.raw_data), value.tensor_size_in_bytes()))
    return value


def from_ort_value(value: Any) -> Any:
    if not is_foreign(value.data_type().lower()):
        return value.numpy()
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes()) if np.prod(value.shape()) else b""
    return onnx.numpy_helper.to_array(
        onnx.TensorProto(data_type=value.element_type(), dims=value.shape(), raw_data=data)
    )
