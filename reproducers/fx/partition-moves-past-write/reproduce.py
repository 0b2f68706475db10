"""Exits 1 while the defect is there, 0 once it is gone, and 2 if it cannot run."""

from __future__ import annotations

try:
    import functools
    import signal
    import sys
    import torch
    import traceback
    from torch.fx import Graph, GraphModule
    from collections.abc import Iterable, Iterator, Mapping, Sequence
    from typing import Any, NamedTuple
    from torch.utils._pytree import tree_leaves
except ImportError as error:
    print("cannot run:", error)
    raise SystemExit(2) from None

aten = torch.ops.aten


def build():
    _graph, _attributes = Graph(), {}
    x = _graph.placeholder('x')
    neg = _graph.create_node('call_function', aten.neg.default, (x,), {}, 'neg')
    add_ = _graph.create_node('call_function', aten.add_.Tensor, (x, 1), {}, 'add_')
    relu = _graph.create_node('call_function', aten.relu.default, (neg,), {}, 'relu')
    output = _graph.output((relu,))
    return GraphModule(_attributes, _graph)


def example_inputs():
    return [TensorSpec(torch.float32, (4, 4))]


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


_TOLERANCE = 1e-4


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


def run_partitioner(module: Any, inputs: Sequence[Any], supported: Sequence[str], **options: Any) -> Any:
    from torch.fx.passes.infra.partitioner import CapabilityBasedPartitioner
    from torch.fx.passes.operator_support import create_op_support

    support = create_op_support(lambda _, node: node.name in supported)
    fused = CapabilityBasedPartitioner(module, support, **options).partition_and_fuse()
    fused.recompile()
    return fused


def transform(inputs):
    return run_partitioner(build(), inputs, supported=['neg', 'relu'], allows_single_node_partition=True)


def main():
    inputs, seeds, gradients = example_inputs(), (330644450, 1991204429, 1959093905, 247632218), False
    expected = observe(build(), inputs, seeds, gradients)
    # A set of nodes is ordered by address. Scrambled, the addresses of several copies show more of those orders.
    torch.fx.Node.__hash__ = lambda node: hash(str(id(node)))
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("the pass has not ended after a minute"))
    codes = set()
    for _ in range(10):
        signal.alarm(60)
        try:
            output = transform(draw_inputs(inputs, 0))
            graphs = [each for each in output.modules() if isinstance(each, GraphModule)]
            for each in graphs:
                each.graph.lint()
            codes.add(code := "".join(each.code for each in graphs))
            mismatch = next(mismatches(expected, observe(output, inputs, seeds, gradients), {}), None)
        except Exception as error:
            traceback.print_exc()
            return 2 if isinstance(error, ImportError) else 1
        finally:
            signal.alarm(0)
        if mismatch:
            print(f"{code}\nthe output is wrong: {mismatch.message}")
            return 1
    print("the defect does not show")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception:
        traceback.print_exc()
        sys.exit(2)
