"""Descriptions of a program's inputs and stored tensors, from which their values are drawn."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

_MOST_KEPT_VALUES = 4096


class TensorSpec(NamedTuple):
    """Without `values` or `std`, it stands for whole numbers from `low` to `high`, on which arithmetic is exact."""

    dtype: Any
    shape: tuple[int, ...]
    low: float = -4
    high: float = 4
    mean: float = 0.0
    std: float | None = None
    values: tuple[float, ...] | None = None
    seed: int = 0
    is_parameter: bool = False


def draw(spec: TensorSpec, seed: int = 0) -> Any:
    generator = torch.Generator().manual_seed(spec.seed + seed)
    if spec.values is not None:
        return torch.tensor(spec.values, dtype=spec.dtype).reshape(spec.shape)
    if spec.std is not None:
        values = torch.normal(spec.mean, spec.std, spec.shape, generator=generator).clamp_(spec.low, spec.high)
    elif spec.dtype is torch.bool:
        values = torch.randint(max(int(spec.low), 0), min(int(spec.high), 1) + 1, spec.shape, generator=generator)
    else:
        values = torch.randint(int(spec.low), int(spec.high) + 1, spec.shape, generator=generator)
    return values.to(spec.dtype)


def draw_inputs(inputs: Iterable[Any], seed: int) -> list[Any]:
    """An input that is no tensor, such as a size, always has the same value."""
    return [_drawn_input(each, seed).clone() if isinstance(each, TensorSpec) else each for each in inputs]


_drawn_input = functools.lru_cache(maxsize=256)(draw)


def stored(spec: TensorSpec, drawn: Any = None) -> Any:
    """A new parameter or buffer. Copying one that was `drawn` before is faster than drawing it."""
    tensor = draw(spec) if drawn is None else drawn.clone()
    return torch.nn.Parameter(tensor, requires_grad=tensor.is_floating_point()) if spec.is_parameter else tensor


def describe_input(tensor: Any, seed: int, is_stored: bool = False) -> TensorSpec:
    """Keeps the range and the spread of its values, and none of the values themselves."""
    spec = TensorSpec(tensor.dtype, tuple(_example_size(size) for size in tensor.shape), seed=seed)
    if not _has_values(tensor):
        return spec._replace(std=1.0) if tensor.is_floating_point() else spec._replace(low=0, high=1)
    if not (tensor.is_floating_point() or tensor.is_complex()):
        least, most = int(tensor.min()), int(tensor.max())
        is_full_mask = least == most == 1 and not is_stored  # It would hide a pass that ignores the mask.
        return spec._replace(low=0 if is_full_mask else least, high=most)
    finite = tensor.detach().real.float().nan_to_num(0.0, 0.0, 0.0).clamp(-1e9, 1e9)
    low, high = float(finite.min()), float(finite.max())
    if low == high:  # Such as zeros given as an example, or a new layer's bias. These would hide most faults.
        reach = max(abs(low), 1.0)
        # A stored tensor may be a variance or a scale, and so keeps its sign.
        low, high = (low, low + reach / 2) if is_stored else (-4 * reach, 4 * reach)
        mean, std = (low + high) / 2, (high - low) / 4
    else:
        mean, std = float(finite.mean()), float(finite.std())
    return spec._replace(low=_rounded(low), high=_rounded(high), mean=_rounded(mean), std=_rounded(std))


def describe_stored(tensor: Any) -> TensorSpec:
    """The seed is a checksum, so two tensors that differ are described differently.

    Indices, masks and single numbers keep their values, since other values may not be valid in their place.
    """
    is_parameter = isinstance(tensor, torch.nn.Parameter)
    if not _has_values(tensor):
        return describe_input(tensor, 0)._replace(is_parameter=is_parameter)
    flat = tensor.detach().reshape(-1)
    if not is_parameter and len(flat) <= _MOST_KEPT_VALUES and (len(flat) == 1 or _is_indices_or_mask(flat)):
        return TensorSpec(tensor.dtype, tuple(tensor.shape), values=tuple(flat.tolist()))
    content = bytearray(len(flat) * flat.element_size())
    torch.frombuffer(content, dtype=flat.dtype).copy_(flat)
    return describe_input(tensor, zlib.crc32(content), is_stored=True)._replace(is_parameter=is_parameter)


def _is_indices_or_mask(flat: Any) -> bool:
    if flat.is_complex():
        return False
    return not flat.is_floating_point() or bool((flat == flat.round()).all() and flat.min() < flat.max())


def _has_values(tensor: Any) -> bool:
    """The tensors that tracing makes have only a shape and a dtype."""
    return type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_meta and tensor.numel() > 0


def _example_size(size: Any) -> int:
    """`int()` of a symbolic size would make the user's compiler specialise on it."""
    return int(size.node.hint) if isinstance(size, torch.SymInt) else int(size)


def describe_value(value: Any, seed: int, is_stored: bool) -> Any:
    """What stands for an example input in a program."""
    if isinstance(value, torch.Tensor):
        return describe_input(value, seed, is_stored)
    return _example_size(value) if isinstance(value, torch.SymInt) else value


def _rounded(number: float) -> float:
    return float(f"{number:.4g}")
