"""Making up inputs for a model, and running it in onnxruntime with no optimisation."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterator, Mapping
from random import Random
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from onnx import ModelProto, ValueInfoProto, helper

from .graphs import dims_of, fed_inputs

_USUAL_SIZE = 2
_SIZES_IF_REFUSED = (1, 8, 32, 224)
"""For a corpus model that does not run with its symbolic dimensions at the usual size."""
_OTHER_BINDINGS = 4
_LARGE_INPUT = 20_000
"""Elements. One run of such a model shows as much as three of a small one, and costs far more."""

onnxruntime.set_default_logger_severity(4)


class Feed(NamedTuple):
    """The arguments of `drawn` for one input."""

    dtype: str
    shape: tuple[int, ...]
    style: str
    seed: int


class Trial(NamedTuple):
    """Inputs on which a model runs, and what it gives."""

    feeds: dict[str, Feed]
    inputs: dict[str, Any]
    outputs: list[Any]


def drawn(dtype: str, shape: tuple[int, ...], style: str, seed: int) -> Any:
    """Floats are small multiples of a quarter, so that sums and products are exact in any order."""
    low, high = {"signed": (1, 12), "positive": (1, 6), "wide": (0, 40), "index": (0, 1), "zero": (0, 0)}[style]
    rng = np.random.default_rng(seed)
    values = rng.integers(low, high + 1, shape)
    if dtype == "bool":  # A lone condition takes each branch in turn.
        return np.asarray(rng.random(shape) < 0.5 if values.size > 1 else np.full(shape, style == "signed"))
    if style in ("signed", "wide") and not dtype.startswith("u"):
        values = values * (1 - 2 * rng.integers(0, 2, shape))
    return np.asarray(values / 4 if "float" in dtype else values).astype(dtype)


def plain_session(model: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level, options.enable_cpu_mem_arena = 1, 4, False
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)


def usual_size(dim: int | str) -> int:
    """The generator names a symbolic dimension after the size at which it built the model, as in N3."""
    if isinstance(dim, int):
        return dim if dim >= 0 else _USUAL_SIZE
    return int(dim[1:]) if re.fullmatch(r"[A-Z]\d", dim) else _USUAL_SIZE


def _symbols(value: ValueInfoProto) -> list[int | str]:
    """Each dimension with no name gets one of its own."""
    dims = dims_of(value) or ()
    return [dim if dim != "" and dim != -1 else f"{value.name} {axis}" for axis, dim in enumerate(dims)]


def _feeds(model: ModelProto, sizes: Mapping[str, int], style: str, whole: str, rng: Random) -> dict[str, Feed]:
    feeds = {}
    for value in fed_inputs(model):
        if not value.type.HasField("tensor_type"):
            raise ValueError(f"its input {value.name} is no tensor")
        dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type).name
        shape = tuple(sizes[dim] if isinstance(dim, str) else dim for dim in _symbols(value))
        feeds[value.name] = Feed(dtype, shape, whole if whole and "int" in dtype else style, rng.getrandbits(31))
    return feeds


def fits(declared: ValueInfoProto, value: Any) -> bool:
    dims = dims_of(declared)
    if dims is None or not isinstance(value, np.ndarray):
        return True
    pairs = zip(dims, value.shape, strict=False)
    return len(dims) == value.ndim and all(isinstance(dim, str) or dim in (size, -1) for dim, size in pairs)


def trials(model: ModelProto, session: Any, rng: Random) -> Iterator[Trial]:
    """Raises what onnxruntime raised if the model runs on no inputs at all."""
    usual = {dim: usual_size(dim) for value in fed_inputs(model) for dim in _symbols(value) if isinstance(dim, str)}

    def tried(sizes: Mapping[str, int], style: str, whole: str) -> Trial:
        feeds = _feeds(model, sizes, style, whole, rng)
        inputs = {name: drawn(*feed) for name, feed in feeds.items()}
        outputs = session.run(None, inputs)
        for declared, value in zip(model.graph.output, outputs, strict=True):
            if not fits(declared, value):
                raise ValueError(f"its output {declared.name} has the shape {list(value.shape)}, not the declared one")
        return Trial(feeds, inputs, outputs)

    # Integers may be indices or lengths, which must be small.
    bindings = [usual, *(dict.fromkeys(usual, size) for size in _SIZES_IF_REFUSED if usual)]
    errors = []
    for sizes, whole in ((sizes, whole) for sizes in bindings for whole in ("", "index", "zero")):
        try:
            first = tried(sizes, "signed", whole)
            break
        except Exception as error:
            errors.append(error)
    else:
        raise errors[0]
    yield first
    if sum(math.prod(feed.shape) for feed in first.feeds.values()) > _LARGE_INPUT:
        return
    others = [(sizes, "positive"), (sizes, "wide")]
    for _ in range(_OTHER_BINDINGS if usual else 0):
        other = {name: rng.choice((size, size, 1, size + 1, size * 2)) for name, size in sizes.items()}
        others += [(other, "signed")] * (other != sizes and (other, "signed") not in others)
    for other, style in others:
        with contextlib.suppress(Exception):
            yield tried(other, style, whole)
