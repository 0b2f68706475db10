"""What a run gives, and how two runs are compared."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass
class Result:
    """`arrays` holds each argument in its logical shape, and `effects` what tasklets with side effects saw, in order.

    `exact` is false if the numbers may depend on the schedule or on the width of the arithmetic: a WCR of floats may
    have rounded, a value was rounded to float32, or an integer wrapped.
    """

    arrays: dict[str, Array]
    effects: list[tuple[str, tuple[int | float, ...]]] = field(default_factory=list)
    exact: bool = True
    steps: int = 0
    #: The ids of the states that ran, in nested graphs too.
    states_run: frozenset[int] = frozenset()
    #: The ids of the entries of the maps whose body ran.
    maps_run: frozenset[int] = frozenset()
    #: Equal, within one process, for runs in which the same code made each result from the same input elements.
    derivation: int = field(default=0, compare=False, repr=False)


def first_difference(expected: Result, actual: Result, tolerance: float = 0.0) -> str | None:
    """Say where two results first differ, or give None. NaN equals NaN.

    Floats may differ by `tolerance` times the largest finite magnitude in the expected array. Integers never may.
    """
    for name in sorted(expected.arrays | actual.arrays):
        if name not in expected.arrays or name not in actual.arrays:
            return f"the argument {name} is {'missing' if name in expected.arrays else 'new'}"
        if found := _array_difference(name, expected.arrays[name], actual.arrays[name], tolerance):
            return found
    for position, (want, got) in enumerate(zip(expected.effects, actual.effects, strict=False), 1):
        if want[0] != got[0] or _array_difference("", np.array(want[1]), np.array(got[1]), tolerance):
            return f"side effect {position} is {got[0]}{got[1]}, expected {want[0]}{want[1]}"
    if len(expected.effects) != len(actual.effects):
        return f"there are {len(actual.effects)} side effects, expected {len(expected.effects)}"
    return None


def _array_difference(name: str, want: Array, got: Array, tolerance: float) -> str | None:
    if want.shape != got.shape or want.dtype != got.dtype:
        return f"{name} is {got.dtype}{list(got.shape)}, expected {want.dtype}{list(want.shape)}"
    if want.tobytes() == got.tobytes():
        return None
    same = want == got
    if want.dtype.kind == "f":
        scale = float(np.abs(want[np.isfinite(want)]).max(initial=0.0))
        with np.errstate(all="ignore"):
            same |= (np.isnan(want) & np.isnan(got)) | (np.abs(want - got) <= tolerance * scale)
    wrong = np.argwhere(~same)
    if not len(wrong):
        return None
    index = tuple(wrong[0].tolist())
    counted = f"{len(wrong)} of {want.size} elements differ"
    return f"{name}{list(index)} is {got[index].item()}, expected {want[index].item()} ({counted})"
