"""Arguments for a corpus program: the user's own from an .npz file, and made-up ones for the rest."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from anyorder.fuzz.model import Unusable

MAX_ELEMENTS = 4_000_000
"""In all arguments together."""
_MAX_SAVED_BYTES = 17 * MAX_ELEMENTS
"""The widest element, a complex number, has 16 bytes. The rest is for headers."""
_LARGEST_INDEX = 127
"""It fits every type of integer, and a loop that it bounds stays short."""
_WIDE_RANGES = 3
"""Each that does not fit costs one run of the interpreter, so only the longest few dimensions are tried."""


@dataclass(frozen=True)
class Draw:
    """How values are made up. A program does not say what it can take, so `remedies` follow from how it fails."""

    integers: range
    fractions: bool = False
    """Whether floats lie below 1, as those of a histogram do if it scales them by its number of bins."""
    distinct: frozenset[str] = frozenset()
    """The arrays that hold no value twice, as the targets of a scatter must not."""
    rising: bool = False
    """Whether integers are sorted, as the row pointers of a sparse matrix are."""


def elements(guess: Mapping[str, Any]) -> int:
    return sum(math.prod(array["shape"]) for array in guess["arrays"].values())


def _lengths(guess: Mapping[str, Any]) -> list[int]:
    """Of all that an integer might index, longest first. Nothing takes an index array to reach its only element."""
    sizes = [size for array in guess["arrays"].values() for size in array["shape"]] + guess.get("lengths", [])
    return sorted({min(size, _LARGEST_INDEX) for size in sizes if size > 1}, reverse=True) or [2]


def cautious(guess: Mapping[str, Any]) -> Draw:
    """Its integers are valid indices into every container. It is for compiled code, which checks no bounds."""
    return Draw(range(_lengths(guess)[-1]))


def boldest(guess: Mapping[str, Any]) -> Draw:
    return Draw(range(_lengths(guess)[0]))


def remedies(guess: Mapping[str, Any], draw: Draw, fault: str) -> Iterator[Draw]:
    """What to try after a run has ended in an `ExecutionError` of this kind, likeliest first."""
    indices = [name for name, array in guess["arrays"].items() if np.dtype(array["dtype"]).kind in "iu"]
    low, high = draw.integers.start, draw.integers.stop
    if fault == "race":
        repeating = [name for name in indices if name not in draw.distinct]
        yield from (replace(draw, distinct=draw.distinct | {name}) for name in repeating)
        yield replace(draw, rising=True)
        return
    if fault == "out-of-bounds":
        lengths = _lengths(guess)
        if shorter := [each for each in (*lengths[:_WIDE_RANGES], lengths[-1], 2) if low < each < high]:
            yield replace(draw, integers=range(low, shorter[0]))
        yield replace(draw, fractions=True)
    yield replace(draw, integers=range(1, max(high, 2)))  # For divisors, and indices that count from 1.
    yield replace(draw, rising=True)
    yield replace(draw, integers=range(1))


def make_up(guess: Mapping[str, Any], given: Mapping[str, Any], draw: Draw | None = None) -> dict[str, Any]:
    """Inputs as the IR stores them, for a guess at the symbols. Of those given, what still fits is kept.

    Floats are positive, so that roots and quotients are defined, and have few bits, so that sums are exact.
    """
    if elements(guess) > MAX_ELEMENTS:
        raise Unusable(f"its arguments have more than {MAX_ELEMENTS:,} elements; make their sizes symbols")
    if any(size < 1 for array in guess["arrays"].values() for size in array["shape"]):
        raise Unusable(f"an argument would have no elements with the symbol values {guess['symbols']}")
    arrays = {}
    for name, array in guess["arrays"].items():
        known = given.get("arrays", {}).get(name, {})
        if known.get("dtype") == array["dtype"] and list(np.shape(known["values"])) == array["shape"]:
            arrays[name] = known
            continue
        rng = np.random.default_rng([int(given.get("seed", 0)), zlib.crc32(name.encode())])
        arrays[name] = {"dtype": array["dtype"], "values": _values(rng, name, array, draw or cautious(guess)).tolist()}
    return {"symbols": dict(guess["symbols"]), "arrays": arrays}


def _values(rng: np.random.Generator, name: str, array: Mapping[str, Any], draw: Draw) -> np.ndarray:
    dtype, shape = np.dtype(array["dtype"]), array["shape"]
    if dtype.kind in "fc":
        quarters = np.asarray(rng.integers(1, 33, shape) / 4)
        return quarters / 8 - 1 / 64 if draw.fractions else quarters
    if dtype.kind == "b":
        return np.asarray(rng.integers(0, 2, shape))
    count, allowed = math.prod(shape), draw.integers
    if count == 1:  # It is likely to bound a loop, which should run more than once.
        allowed = allowed[len(allowed) // 2 :]
    if name in draw.distinct:
        values = (allowed.start + rng.permutation(max(count, len(allowed)))[:count]).astype(dtype)
    else:
        values = rng.integers(allowed.start, allowed.stop, count)
    return (np.sort(values) if draw.rising else values).reshape(shape)


def file_beside(program: Path, function: str = "") -> Path | None:
    """`NAME.npz`, unless a function in a Python file has a `NAME.FUNCTION.npz` of its own."""
    suffixes = [f".{function}.npz", ".npz"] if function else [".npz"]
    return next((file for file in map(program.with_suffix, suffixes) if file.exists()), None)


def read_saved(file: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_SAVED_BYTES:
                raise Unusable(f"{file.name} holds more than {MAX_ELEMENTS:,} elements")
        with np.load(file, allow_pickle=False) as loaded:
            saved = {name: np.asarray(loaded[name]) for name in loaded.files}
    except (OSError, ValueError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise Unusable(f"{file.name} is not a file of arrays as numpy.savez writes it: {error}") from error
    for name, array in saved.items():
        if array.dtype.kind not in "biufc":
            raise Unusable(f"{file.name}: {name} does not hold numbers")
    return saved


def as_given(saved: Mapping[str, np.ndarray], guess: Mapping[str, Any], taken: set[str]) -> dict[str, Any]:
    """The user's values as a subject holds them. One that does not fit is refused, and never replaced.

    `taken` has the names that any program of the same file takes.
    """
    unknown = sorted(saved.keys() - taken)
    missing = sorted(name for name in guess["arrays"].keys() - saved.keys() if not name.startswith("__return"))
    if unknown and missing:  # Either alone is harmless, but together they are likely a slip in a name.
        raise Unusable(
            f"the saved inputs have {', '.join(unknown)}, which the program does not take, "
            f"and lack {', '.join(missing)}; check the names"
        )
    for name, value in guess["symbols"].items():
        if name in saved and (saved[name].size != 1 or saved[name].item() != value):
            raise Unusable(f"the input for the symbol {name} must be a single number of the symbol's type")
    arrays = {name: _fitted(name, saved[name], array) for name, array in guess["arrays"].items() if name in saved}
    return {"symbols": {name: guess["symbols"][name] for name in guess["known"]}, "arrays": arrays}


def _fitted(name: str, given: np.ndarray, array: Mapping[str, Any]) -> dict[str, Any]:
    dtype, shape = np.dtype(array["dtype"]), array["shape"]
    if list(given.shape) != shape and not given.size == math.prod(shape) == 1:
        raise Unusable(f"{name} has the shape {list(given.shape)}, and the program takes {shape}")
    with np.errstate(all="ignore"):
        values = (given if dtype.kind == "c" else given.real).astype(dtype).reshape(shape)
    may_round = dtype.kind in "fc" and np.can_cast(given.dtype, dtype, "same_kind")
    if not may_round and not np.array_equal(values.ravel(), given.ravel()):
        raise Unusable(f"{name} has values that {dtype} cannot hold")
    # JSON has no complex numbers, and numpy reads them back from text.
    return {"dtype": array["dtype"], "values": (values.astype(str) if dtype.kind == "c" else values).tolist()}
