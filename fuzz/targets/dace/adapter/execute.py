"""An SDFG's arguments, and DaCe's own compile-and-run."""

from __future__ import annotations

import re
import signal
from typing import Any

import dace
import numpy as np
from dace.symbolic import issymbolic

RUN_CPU_SECONDS = 30

# Values for the symbols that size containers, and for the others. The next pair is tried if the program cannot
# run with one: unequal sizes show more bugs, but a program may assume that they are equal, or even, or not tiny.
_GUESSES = (((4, 5, 3, 6), 2), ((4,), 1), ((8,), 0), ((16,), 3))
ATTEMPTS = len(_GUESSES)


def arguments(sdfg: Any) -> dict[str, Any]:
    return {name: desc for name, desc in sorted(sdfg.arrays.items()) if not desc.transient}


def made_up_symbols(sdfg: Any, given: dict[str, Any], attempt: int) -> dict[str, Any]:
    sizes, other = _GUESSES[attempt]
    free = sorted(map(str, sdfg.free_symbols))
    in_shapes = {str(symbol) for desc in sdfg.arrays.values() for size in desc.shape for symbol in _symbols(size)}
    values = dict.fromkeys(free, other)
    values.update({name: sizes[n % len(sizes)] for n, name in enumerate(name for name in free if name in in_shapes)})
    values.update({name: value for name, value in given.items() if name in values})
    for desc in arguments(sdfg).values():
        packed = 1
        for size, stride in reversed(list(zip(desc.shape, desc.strides, strict=True))):
            if str(stride) in values and str(stride) not in in_shapes and str(stride) not in given:
                values[str(stride)] = packed  # Any smaller stride would make elements overlap.
            packed *= evaluate(size, {**sdfg.constants, **values})
    return values


def _symbols(size: Any) -> Any:
    return size.free_symbols if issymbolic(size) else ()


def evaluate(size: Any, symbols: dict[str, Any]) -> int:
    return int(size.subs({symbol: symbols[str(symbol)] for symbol in _symbols(size)}) if issymbolic(size) else size)


def signature(sdfg: Any, symbols: dict[str, Any]) -> dict[str, Any]:
    known = {**sdfg.constants, **symbols}
    described = {}
    for name, desc in arguments(sdfg).items():
        if not isinstance(desc, (dace.data.Array, dace.data.Scalar)) or type(desc.dtype) is not dace.typeclass:
            raise TypeError(f"no value can be made up for the argument {name}, a {desc}")
        described[name] = {
            "dtype": desc.dtype.as_numpy_dtype().name,
            "shape": [evaluate(size, known) for size in desc.shape],
        }
    return described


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
    expected = sdfg.arglist()
    signal.signal(signal.SIGPROF, signal.SIG_DFL)  # A Python handler would never run inside a native loop.
    signal.setitimer(signal.ITIMER_PROF, RUN_CPU_SECONDS)
    compiled(**{name: value for name, value in call.items() if name in expected})
    signal.setitimer(signal.ITIMER_PROF, 0)
    return {name: _flat(array) for name, array in results.items()}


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
