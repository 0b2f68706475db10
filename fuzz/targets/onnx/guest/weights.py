"""Large tensors are held as a few numbers that describe them, and made up from those when a model must run.

So a model's text stays small: it is what goes between processes and into a reproducer. In ONNX's terms such a tensor
is external data, at the location `MADE_UP`.
"""

from __future__ import annotations

import math
import zlib
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from .graphs import all_tensors, copied

MADE_UP = "made up"
RAW = "tensors as raw_data"
"""A key of a model's metadata. Most exporters store tensors so and tools treat them apart, but text cannot say it."""
MOST_ELEMENTS = 1024
"""Shapes, axes and the constants that rules look at are far smaller, and this many print as about 10 kB."""
_SAMPLE = 4096


def is_made_up(tensor: TensorProto) -> bool:
    return bool(tensor.external_data) and tensor.external_data[0].value == MADE_UP


def is_large(tensor: TensorProto) -> bool:
    return math.prod(tensor.dims) > MOST_ELEMENTS and helper.tensor_dtype_to_np_dtype(tensor.data_type).kind in "fiub"


def describe(tensor: TensorProto, values: Any) -> None:
    """Equal tensors get equal seeds, so that duplicates stay duplicates."""
    flat = values.reshape(-1)
    sample = np.nan_to_num(flat[:: flat.size // _SAMPLE | 1].astype(np.float64), posinf=0, neginf=0)
    facts = {"location": MADE_UP, "seed": zlib.crc32(flat), "low": sample.min(), "high": sample.max()}
    facts |= {"mean": f"{sample.mean():.4g}", "deviation": f"{sample.std():.4g}"}
    lean = TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type, data_location=tensor.EXTERNAL)
    for key, value in facts.items():
        lean.external_data.add(key=key, value=str(value))
    tensor.CopyFrom(lean)


def sample(tensor: TensorProto) -> tuple[Any, ...]:
    """Equal for small tensors of equal numbers, however each is stored."""
    if is_large(tensor):
        return ()
    return tuple(tensor.float_data or tensor.int64_data or numpy_helper.to_array(tensor).ravel().tolist())


def lighten(model: ModelProto) -> None:
    for tensor in all_tensors(model):
        if is_large(tensor) and not tensor.external_data:
            describe(tensor, numpy_helper.to_array(tensor))


def lightened(model: ModelProto) -> ModelProto:
    if not any(is_large(tensor) and not tensor.external_data for tensor in all_tensors(model)):
        return model
    lighten(light := copied(model))
    return light


def made_up(dtype: str, size: int, facts: tuple[tuple[str, str], ...]) -> bytes:
    known = {key: float(value) for key, value in facts if key != "location"}
    # A prime period, so that no two rows are alike, and a hundred million weights cost no more than a copy.
    drawn = np.random.default_rng(int(known["seed"])).normal(known["mean"], known["deviation"], min(size, 65521))
    drawn = drawn.clip(known["low"], known["high"])
    return bytes(np.resize((drawn if dtype.startswith("float") else drawn.round()).astype(dtype), size).data)


def fill(tensor: TensorProto) -> None:
    facts = tuple((entry.key, entry.value) for entry in tensor.external_data)
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type).name
    tensor.raw_data = made_up(dtype, math.prod(tensor.dims), facts)
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")


def is_raw(model: ModelProto) -> bool:
    return any(entry.key == RAW for entry in model.metadata_props)


def filled(model: ModelProto) -> ModelProto:
    """The model as a file would hold it. That is the model itself, unless it has weights to make up or to pack."""
    if not is_raw(model) and not any(map(is_made_up, all_tensors(model))):
        return model
    full = copied(model)
    for tensor in all_tensors(full):
        if is_made_up(tensor):
            fill(tensor)
        elif is_raw(model) and not tensor.HasField("raw_data") and tensor.data_type != tensor.STRING:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name))
    return full
