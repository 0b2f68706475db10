"""When two outputs count as the same."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

TOLERANCE = {"bfloat16": 4e-2, "float16": 1e-2, "float32": 1e-4, "float64": 1e-4}
"""Of an element's size, plus a tenth of that of its tensor's largest. Other types must be equal."""

Tensors = dict[str, Any]


def tensors_in(names: Sequence[str], outputs: Sequence[Any]) -> Tensors:
    """Sequences and maps are taken apart."""
    flat: Tensors = {}
    for name, value in zip(names, outputs, strict=True):
        if isinstance(value, (list, dict)):
            parts = value if isinstance(value, dict) else dict(enumerate(value))
            flat[f"len({name})"] = np.asarray(len(parts))
            flat |= tensors_in([f"{name}[{key}]" for key in parts], list(parts.values()))
        else:
            flat[name] = np.asarray("an empty optional" if value is None else value)
    return flat


def elements_of(output: Any) -> list[Any]:
    """The tensors in one output, without the lengths of its sequences and maps."""
    return [each for name, each in tensors_in([""], [output]).items() if not name.startswith("len(")]


@functools.cache
def _name_of(dtype: Any) -> str:
    """numpy works it out anew each time, which costs more than comparing two small tensors."""
    return str(dtype.name)


def is_float(value: Any) -> bool:
    return "float" in _name_of(value.dtype)


def is_text(value: Any) -> bool:
    return value.dtype.kind in "OUS"


def finite_part(value: Any) -> Any:
    """Which elements are neither NaN nor infinite."""
    return np.isfinite(value) if is_float(value) else np.ones(value.shape, bool)


def is_telling(value: Any) -> bool:
    """Whether it has an element that a wrong sign or factor would change."""
    return bool(value.size) if is_text(value) else bool(((value != 0) & finite_part(value)).any())


def damaged(value: Any) -> Any:
    """What a slightly wrong model might give in its place. NaNs and infinities stay, as they mostly would."""
    if is_text(value):
        return np.char.add(value.astype(str), "?")
    if is_float(value):
        wide = value.astype(np.float64)
        return np.where(np.isfinite(wide), -wide if is_telling(value) else 1.0, wide)
    return np.asarray(value == 0)


class Comparison(NamedTuple):
    """The tolerances for one model."""

    relative: float | None = None
    """The user's, in place of `TOLERANCE`."""
    least_scale: float = 1.0
    """A tensor is given the tolerance of one whose largest element is at least this."""

    def tolerance(self, value: Any) -> float:
        usual = TOLERANCE.get(_name_of(value.dtype), 0.0)
        return self.relative if self.relative is not None and is_float(value) else usual

    def scale(self, value: Any) -> float:
        return float(np.abs(value[np.isfinite(value)].astype(np.float64)).max(initial=self.least_scale)) or 1.0

    def differing(self, expected: Any, got: Any, slack: Any = 0) -> Any:
        """Where two tensors of one shape differ by more than the tolerance."""
        if not is_float(expected) or is_text(got):
            return (expected != got) & (np.asarray(slack) == 0)
        tolerance, wide = self.tolerance(expected), expected.astype(np.float64)
        absolute = tolerance * self.scale(wide) / 10 + slack
        return ~np.isclose(got.astype(np.float64), wide, tolerance, absolute, equal_nan=True)

    def is_same(self, expected: Any, got: Any) -> bool:
        if got is None or expected.shape != got.shape:
            return False
        return bool(expected.tobytes() == got.tobytes() or not self.differing(expected, got).any())

    def differing_names(self, expected: Tensors, got: Tensors) -> list[str]:
        return [name for name, value in expected.items() if not self.is_same(value, got.get(name))]


SHAPE = "shape"
"""The signature of a wrong shape. One is refused in many ways, by whichever operator comes next."""


class Objection(NamedTuple):
    """Why an output is not known to be right. `kind` is "invalid", "wrong" or "undecided"."""

    kind: str
    message: str
    signature: str = ""
    trial: int = 0
    """Which inputs show it."""


def wrong_shape(name: str, expected: Any, got: Any) -> Objection:
    return Objection("wrong", f"{name} has the shape {list(got.shape)} in place of {list(expected.shape)}", SHAPE)


def wrong_values(name: str, expected: Any, got: Any, where: Any) -> Objection:
    at = tuple(map(int, np.argwhere(where)[0]))
    count = f" ({where.sum()} of {where.size} elements differ)" if where.size > 1 else ""
    return Objection("wrong", f"{name}{list(at) or ''} is {got[at]!s} in place of {expected[at]!s}{count}", "values")
