"""Keeps weights out of the models that pass between processes and into files.

A weight is replaced by a stub, which in ONNX's terms is external data. A stub either gives the digest of a weight in
the user's file, or describes numbers to make up. `filled` puts the values back when a tool or a runtime needs them.

An exported script quotes the functions that fill a model, so those use nothing else of this package.
"""

from __future__ import annotations

import ctypes
import functools
import hashlib
import math
import os
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto

from ..graphs import all_tensors, copied
from . import forms, provenance

MOST_PRIVATE_ELEMENTS = 16
"""A user's tensor with more is a weight. The shapes, axes and pads that rules look at have no more."""
MOST_ELEMENTS = 1024
"""Of a tensor that is nobody's secret. This many print as about 10 kB."""
MOST_BYTES = 512 << 20
"""A tool, the checker and onnxruntime each hold copies, which must fit in a worker's memory together."""
MADE_UP = "made up"
_DIGEST = "#sha256:"
"""onnx.checker does not look for a file at a location that starts with "#"."""
_SAMPLE = 4096
_MANY_ELEMENTS = 1 << 21
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # Settings of glibc's mallopt.


def holders(message: Any) -> Iterator[Any]:
    """Each tensor and attribute of a model. Tree ensembles and linear models keep their weights in attributes."""
    if isinstance(message, (onnx.TensorProto, onnx.AttributeProto)):
        yield message
    if not isinstance(message, (onnx.TensorProto, onnx.ValueInfoProto)):
        for field, value in message.ListFields():
            if field.message_type:
                for part in [value] if hasattr(value, "ListFields") else value:
                    yield from holders(part)


def digest_of(holder: Any) -> str:
    """Of its content without its name, so that equal weights stay equal."""
    content = type(holder)()
    content.CopyFrom(holder)
    content.ClearField("name")
    return "#sha256:" + hashlib.sha256(content.SerializeToString()).hexdigest()[:32]


def location_of(holder: Any) -> str:
    """Where its values are, if it does not hold them itself."""
    if isinstance(holder, onnx.AttributeProto):
        return str(holder.doc_string)
    return next((str(entry.value) for entry in holder.external_data if entry.key == "location"), "")


def restore(holder: Any, source: Any) -> None:
    name = holder.name
    holder.CopyFrom(source)
    holder.ClearField("name")
    if name:
        holder.name = name


def made_up(stub: Any) -> Any:
    facts = {entry.key: float(entry.value) for entry in stub.external_data if entry.key != "location"}
    dtype, size = onnx.helper.tensor_dtype_to_np_dtype(stub.data_type), math.prod(stub.dims)
    # A prime period, so that no two rows are alike, and a hundred million weights cost no more than a copy.
    drawn = np.random.default_rng(int(facts["seed"])).normal(facts["mean"], facts["deviation"], min(size, 65521))
    drawn = drawn.clip(facts["low"], facts["high"])
    values = (drawn if "float" in dtype.name else drawn.round()).astype(dtype)
    return onnx.numpy_helper.from_array(np.resize(values, tuple(stub.dims)))


def elements_in(holder: Any) -> int:
    if isinstance(holder, TensorProto):
        return math.prod(holder.dims)
    return len(holder.floats) + len(holder.ints) + len(holder.strings)


def bytes_of(element_type: int, dims: list[int]) -> int:
    return math.prod(dims) * int(onnx.helper.tensor_dtype_to_np_dtype(element_type).itemsize) if element_type else 0


def is_stub(tensor: TensorProto) -> bool:
    return bool(tensor.external_data)


def needs_file(model: ModelProto) -> bool:
    return _DIGEST.encode() in model.SerializeToString()


def has_made_up(model: ModelProto) -> bool:
    return MADE_UP.encode() in model.SerializeToString()


def sample(tensor: TensorProto) -> tuple[Any, ...]:
    """Equal for small tensors of equal numbers, however each is stored."""
    if is_stub(tensor):
        return (location_of(tensor),)
    return tuple(tensor.float_data or tensor.int64_data or onnx.numpy_helper.to_array(tensor).ravel().tolist())


def _stub(tensor: TensorProto, **facts: object) -> TensorProto:
    stub = TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type, data_location=tensor.EXTERNAL)
    for key, value in facts.items():
        stub.external_data.add(key=key, value=str(value))
    return stub


def stripped(model: ModelProto, most_elements: int) -> ModelProto:
    """A copy with a digest in place of each larger tensor or list."""
    light = copied(model)
    for holder in holders(light):
        if elements_in(holder) <= most_elements or location_of(holder).startswith((_DIGEST, MADE_UP)):
            continue
        if isinstance(holder, TensorProto):
            holder.CopyFrom(_stub(holder, location=_DIGEST if is_stub(holder) else digest_of(holder)))
        else:
            holder.CopyFrom(onnx.AttributeProto(name=holder.name, type=holder.type, doc_string=digest_of(holder)))
    return copied(light)  # A protobuf gives no memory back until the whole of it goes.


def _described(tensor: TensorProto) -> TensorProto:
    """A stub for numbers like the tensor's. Equal tensors get equal seeds, so that duplicates stay duplicates."""
    flat = onnx.numpy_helper.to_array(tensor).reshape(-1)
    some = np.nan_to_num(flat[:: flat.size // _SAMPLE | 1].astype(np.float64), posinf=0, neginf=0)
    digits = ".3g" if "float" in flat.dtype.name else ".0f"
    limits = {"low": format(some.min(), digits), "high": format(some.max(), digits)}
    spread = {"mean": f"{some.mean():.3g}", "deviation": f"{some.std():.3g}"}
    return _stub(tensor, location=MADE_UP, seed=zlib.crc32(flat.tobytes()), **limits, **spread)


def describe_large(model: ModelProto) -> None:
    for tensor in all_tensors(model):
        if elements_in(tensor) > MOST_ELEMENTS and not is_stub(tensor):
            tensor.CopyFrom(_described(tensor))


def make_up_weights(model: ModelProto) -> None:
    """Replaces the user's numeric weights by others of the same range, so that the model may need no file."""
    real = _weights_of(model)
    for tensor in all_tensors(model):
        if (weight := real.get(location_of(tensor))) is not None and tensor.data_type != tensor.STRING:
            stub = _described(weight)
            restore(tensor, stub if elements_in(tensor) > MOST_ELEMENTS else made_up(stub))
    if not needs_file(model):
        provenance.forget(model, provenance.WEIGHTS)


def load(path: str) -> ModelProto:
    """The model in a file, with any external data."""
    model = _parsed_file(path)
    if not model.opset_import or not model.graph.output:
        raise ValueError("it has no opset or no output, so it is truncated, or not an ONNX model")
    tensors = [each for each in holders(model) if isinstance(each, TensorProto)]
    if (size := sum(bytes_of(each.data_type, each.dims) for each in tensors)) > MOST_BYTES:
        raise ValueError(f"its weights take {size >> 20} MiB, and the limit is {MOST_BYTES >> 20} MiB")
    for tensor in tensors:
        if tensor.data_location == tensor.EXTERNAL and not location_of(tensor).startswith((_DIGEST, MADE_UP)):
            _load_external_data(tensor, os.path.dirname(path))
    return model


def _parsed_file(path: str) -> ModelProto:
    try:
        if path.lower().endswith(".onnxtxt"):
            with open(path, encoding="utf-8-sig") as file:
                return forms.parsed(file.read())
        return onnx.load(path, "protobuf", load_external_data=False)
    except UnicodeDecodeError as error:
        raise ValueError(f"it is not UTF-8 text (byte {error.start})") from None
    except DecodeError:
        raise ValueError("it is truncated, or not an ONNX model") from None


def _load_external_data(tensor: TensorProto, folder: str) -> None:
    location = location_of(tensor)
    try:
        onnx.external_data_helper.load_external_data_for_tensor(tensor, folder)
        tensor.data_location = tensor.DEFAULT  # As onnx.load leaves it.
        tensor.ClearField("external_data")
        onnx.numpy_helper.to_array(tensor)
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise ValueError(f"its external data in {location} is missing or truncated: {error}") from None


def _weights_of(model: ModelProto) -> dict[str, Any]:
    file = provenance.file_of(model, provenance.WEIGHTS)
    return _weights_in(file) if file else {}


def _reuse_freed_memory() -> None:
    """glibc maps new pages for each large copy of a model, and faulting them in takes longer than most tools do."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)


@functools.lru_cache(maxsize=1)
def _weights_in(file: provenance.FileReference) -> dict[str, Any]:
    large = [each for each in holders(load(file.find())) if elements_in(each) > MOST_PRIVATE_ELEMENTS]
    if sum(map(elements_in, large)) > _MANY_ELEMENTS:
        _reuse_freed_memory()
    return {digest_of(each): each for each in large}


def is_filled(model: ModelProto) -> bool:
    return not (provenance.has_any(model) or needs_file(model) or has_made_up(model))


def filled(model: ModelProto) -> ModelProto:
    """The model as a tool is to see it. That is the model itself, unless it has stubs or a provenance."""
    if is_filled(model):
        return model
    full, real = copied(model), _weights_of(model) if needs_file(model) else {}
    provenance.forget(full)
    for holder in holders(full):
        location = location_of(holder)
        if location == MADE_UP:
            restore(holder, made_up(holder))
        elif location in real:
            restore(holder, real[location])
        elif location.startswith(_DIGEST):
            raise ValueError(f"the weight {holder.name} is not in the file that it came from; has its data changed?")
    return full
