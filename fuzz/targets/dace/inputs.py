"""Made-up arguments for a corpus program, which says nothing of the values that it can take."""

from __future__ import annotations

import math
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from anyorder.fuzz.model import Unusable

MAX_ELEMENTS = 4_000_000
"""In all arguments together."""


def elements(guess: Mapping[str, Any]) -> int:
    return sum(math.prod(array["shape"]) for array in guess["arrays"].values())


def make_up(guess: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Inputs as the IR stores them, for a guess at the symbols. Of those given, what still fits is kept.

    Integers are valid indices into every argument. Floats are positive, so that roots and quotients are defined,
    and are quarters, so that sums are exact in any order.
    """
    shapes = [array["shape"] for array in guess["arrays"].values()]
    if elements(guess) > MAX_ELEMENTS:
        raise Unusable(f"its arguments have more than {MAX_ELEMENTS:,} elements; make their sizes symbols")
    if any(size < 1 for shape in shapes for size in shape):
        raise Unusable(f"an argument is empty with the symbols {guess['symbols']}")
    sizes = [size for shape in shapes for size in shape] + [*guess["symbols"].values()]
    index_limit = int(min((size for size in sizes if size > 2), default=2))
    arrays = {}
    for name, array in guess["arrays"].items():
        known = given.get("arrays", {}).get(name, {})
        if known.get("dtype") == array["dtype"] and list(np.shape(known["values"])) == array["shape"]:
            arrays[name] = known
            continue
        rng = np.random.default_rng([int(given.get("seed", 0)), zlib.crc32(name.encode())])
        arrays[name] = {"dtype": array["dtype"], "values": _values(rng, array, index_limit)}
    return {"symbols": dict(guess["symbols"]), "arrays": arrays}


def _values(rng: np.random.Generator, array: Mapping[str, Any], index_limit: int) -> Any:
    kind, shape = np.dtype(array["dtype"]).kind, array["shape"]
    if kind in "fc":
        return (rng.integers(1, 33, shape) / 4).tolist()
    return rng.integers(0, 2 if kind == "b" else min(index_limit, 127), shape).tolist()
