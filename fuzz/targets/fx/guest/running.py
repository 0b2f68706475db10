"""Running a module in eager mode, and comparing what two modules did."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch._subclasses import FakeTensorMode
from torch.utils._pytree import tree_leaves

from .tensors import draw_inputs

_TOLERANCE = 1e-4
"""As a share of the largest value in the tensor."""


class Observed(NamedTuple):
    """Which value of a run is meant."""

    call: int
    role: str
    """One of "output", "input", "gradient" and "buffer"."""
    name: int | str

    def __str__(self) -> str:
        when = "after" if self.role in ("input", "buffer") else "of"
        return f"{self.role} {self.name} {when} call {self.call + 1}"


class Mismatch(NamedTuple):
    message: str
    signature: str = ""
    """What tells it from other kinds of mismatch. Wrong values have none."""


def observe(
    module: Any, inputs: Sequence[Any], seeds: Iterable[int], gradients: bool, call: Any = None
) -> dict[Observed, Any]:
    """Calls the module once for each seed, with new inputs, so that state which is kept wrongly shows too."""
    seen = {}
    parameters = [each for _, each in sorted(module.named_parameters()) if each.requires_grad] if gradients else []
    for number, seed in enumerate(seeds):
        given = draw_inputs(inputs, seed)
        floats = [each for each in given if isinstance(each, torch.Tensor) and each.is_floating_point()]
        leaves = [each.requires_grad_() for each in (*floats, *parameters)] if gradients else []
        torch.default_generator.manual_seed(seed)
        with torch.set_grad_enabled(gradients):
            outputs = tree_leaves((module if call is None else call)(*given))
            parts = {"output": outputs, "input": given, "gradient": _gradients(outputs, leaves)}
        for role, values in parts.items():
            seen.update({Observed(number, role, place): _snapshot(each) for place, each in enumerate(values)})
    seen.update({Observed(number, "buffer", name): _snapshot(each) for name, each in module.named_buffers()})
    return seen


def _snapshot(value: Any) -> Any:
    return value.detach().clone() if isinstance(value, torch.Tensor) else value


def _gradients(outputs: Sequence[Any], leaves: Sequence[Any]) -> Sequence[Any]:
    ends = [each for each in outputs if leaves and isinstance(each, torch.Tensor) and each.requires_grad]
    if not ends:
        return [torch.zeros_like(each) for each in leaves]
    weights = [torch.randint(1, 4, each.shape).to(each.dtype) for each in ends]
    return tuple(torch.autograd.grad(ends, leaves, weights, materialize_grads=True))


def mismatches(
    expected: Mapping[Observed, Any], actual: Mapping[Observed, Any], noise: Mapping[Observed, Any]
) -> Iterator[Mismatch]:
    """`noise` is how far rounding alone can move each value."""
    wanted, got = (sum(key.role == "output" and key.call == 0 for key in each) for each in (expected, actual))
    if wanted != got:
        yield Mismatch(f"it has {got} outputs in place of {wanted}", "number of outputs")
    for key, old in expected.items():
        if key not in actual:  # A pass may rename or drop a buffer.
            continue
        new = actual[key]
        if not (isinstance(old, torch.Tensor) and isinstance(new, torch.Tensor)):
            if isinstance(old, torch.Tensor) or isinstance(new, torch.Tensor):
                yield Mismatch(f"{key} is a {type(new).__name__} in place of a {type(old).__name__}", "type")
            elif new != old and old == old:
                yield Mismatch(f"{key} is {new!r} in place of {old!r}")
        elif new.dtype != old.dtype:
            yield Mismatch(f"{key} is {new.dtype} in place of {old.dtype}", "dtype")
        elif new.shape != old.shape:
            yield Mismatch(f"{key} has the shape {list(new.shape)} in place of {list(old.shape)}", "shape")
        elif not new.equal(old) and (wrong := _wrong_elements(key, old, new, noise.get(key, 0))).any():
            place = tuple(wrong.nonzero()[0].tolist())
            yield Mismatch(f"{key} has {new[place].item()} in place of {old[place].item()} at {list(place)}")


def _wrong_elements(key: Observed, old: Any, new: Any, noise: Any) -> Any:
    """Algebra may turn a NaN into anything, and the sign of an infinity may follow that of a zero."""
    if not (old.is_floating_point() or old.is_complex()):
        return (old != new) & (noise == 0)
    tolerance = max(_TOLERANCE, 4 * torch.finfo(old.dtype).eps) * old.nan_to_num(0, 0, 0).abs().max()
    is_close = (new - old).abs() <= tolerance + noise
    if key.role == "gradient":  # Eager mode skips a gradient that is zero, where a graph multiplies it by an infinity.
        is_close |= new.isnan()
    return ~(is_close | old.isnan() | (old.isinf() & ~new.isfinite()) | (noise == torch.inf))


def failure_to_run(error: Exception) -> Mismatch:
    first_line = str(error).partition("\n")[0]
    words = re.findall(r"[A-Za-z]+", re.sub(r"'[^']*'", "", first_line))[:4]
    message = f"it can no longer be run: {type(error).__name__}: {first_line}"
    return Mismatch(message, " ".join([type(error).__name__, *words]))


def node_values(
    module: Any, inputs: Sequence[Any], adjust: Callable[[Any, Any], Any] = lambda node, value: value
) -> dict[Any, Any]:
    """Runs the graph node by node. `adjust` gets each node and its value, and gives the value to go on with."""
    interpreter = torch.fx.Interpreter(module)
    interpreter.args_iter = iter(inputs)
    for node in module.graph.nodes:
        interpreter.env[node] = adjust(node, interpreter.run_node(node))
    return dict(interpreter.env)


def fake_values(module: Any, inputs: Sequence[Any]) -> dict[str, Any]:
    """By name, each node's value as tracing would have left it: a shape, a dtype and a storage, with no data."""
    from torch.fx.experimental.symbolic_shapes import ShapeEnv  # It imports SymPy, which takes a second.

    mode = FakeTensorMode(allow_non_fake_inputs=True, shape_env=ShapeEnv(), static_shapes=True)

    def as_fake(node: Any, value: Any) -> Any:
        is_real = node.op in ("placeholder", "get_attr") and isinstance(value, torch.Tensor)
        return mode.from_tensor(value) if is_real else value

    with mode, torch.no_grad():
        return {node.name: value for node, value in node_values(module, inputs, as_fake).items()}


def annotate(module: Any, values: Mapping[str, Any]) -> Any:
    from torch.fx.passes.shape_prop import _extract_tensor_metadata

    for node in module.graph.nodes:
        if node.op != "output" and not isinstance(value := values[node.name], torch.nn.Module):
            node.meta["val"] = value
            if isinstance(value, torch.Tensor):
                node.meta["tensor_meta"] = _extract_tensor_metadata(value)
    return module
