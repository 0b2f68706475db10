"""DaCe's own compile-and-run."""

from __future__ import annotations

import re
import signal
from typing import Any

import dace
import numpy as np

from .signature import arguments, evaluate

RUN_CPU_SECONDS = 30
"""Unoptimised code goes through the largest arguments allowed some hundreds of times in that."""


def compile_and_run(sdfg: Any, inputs: dict[str, Any]) -> dict[str, Any]:
    """The arrays among the arguments after the call, flattened. A complex number is two entries."""
    symbols = inputs["symbols"]
    call, results = dict(symbols), {}
    for name, desc in arguments(sdfg).items():
        values = np.array(inputs["arrays"][name], dtype=desc.dtype.as_numpy_dtype())
        if isinstance(desc, dace.data.Scalar):
            call[name] = values.reshape(-1)[0]
        else:
            call[name], results[name] = _laid_out(desc, values, {**sdfg.constants, **symbols})
    compiled = sdfg.compile()
    expected = compiled.sdfg.arglist()  # Expanding a library node may bring a symbol into use.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)  # A Python handler would never run inside a native loop.
    signal.setitimer(signal.ITIMER_PROF, RUN_CPU_SECONDS)
    compiled(**{name: value for name, value in call.items() if name in expected})
    signal.setitimer(signal.ITIMER_PROF, 0)
    return {name: _flat(array) for name, array in results.items()}


def calling_convention(sdfg: Any) -> str:
    """All that `compile_and_run` takes from the SDFG besides its code."""
    layouts = [(name, desc.dtype.ctype, desc.shape, desc.strides) for name, desc in sorted(arguments(sdfg).items())]
    return str((layouts, sorted(sdfg.constants.items())))


def _laid_out(desc: Any, values: Any, symbols: dict[str, Any]) -> tuple[Any, Any]:
    """Memory with the container's strides, and a view of it by index."""
    shape = [evaluate(size, symbols) for size in desc.shape]
    strides = [evaluate(stride, symbols) for stride in desc.strides]
    span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    memory = np.zeros(max(span, 1), dtype=values.dtype)
    view = np.ndarray(shape, values.dtype, memory, strides=[stride * values.itemsize for stride in strides])
    view[...] = values.reshape(shape)
    return memory, view


def _flat(array: Any) -> Any:
    flat = np.ascontiguousarray(array).reshape(-1)
    return (flat.view(flat.real.dtype) if np.iscomplexobj(flat) else flat).tolist()


def first_diagnostic(log: str) -> str:
    """What the C++ compiler objected to, out of CMake's output."""
    found = re.search(r"\berror: (.*)", log)
    return found[1] if found else ""
