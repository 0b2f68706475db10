"""Builds a graph one call at a time. It runs each call on real tensors, and so knows that the graph is valid."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

import torch
from torch.fx import Graph
from torch.fx.node import map_arg

from .effects import written_operands
from .programs import Program
from .tensors import TensorSpec, draw

DTYPES = (torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.int64, torch.int32, torch.bool)
_SCALARS = (0, 1, 2, -1, 3, 0.0, 1.0, 2.0, 0.5, -0.0, True, False)
_MOST_ELEMENTS, _LARGEST_VALUE = 200, 2000


class UnfitCall(Exception):
    """The call is legal, but what it does is undefined or of no use in a test."""


class GraphBuilder:
    def __init__(self, rng: Random, dtypes: Sequence[Any]) -> None:
        self.rng, self.side = rng, rng.choice([2, 3, 4, 4])
        self.program = Program(Graph(), seed=rng.randrange(10**6))
        self.graph = self.program.graph
        self.tensors: list[Any] = []
        """The nodes whose value is one tensor."""
        self._dtypes, self._values, self._stored = dtypes, dict[Any, Any](), dict[str, Any]()

    def value(self, node: Any) -> Any:
        return self._values[node]

    def shape(self, node: Any) -> list[int]:
        return list(self._values[node].shape)

    def add_input(self, dtype: Any, shape: Sequence[int]) -> Any:
        spec = TensorSpec(dtype, tuple(shape), seed=len(self.program.inputs))
        with self.graph.inserting_after((self.graph.find_nodes(op="placeholder") or [self.graph._root])[-1]):
            node = self.graph.placeholder(f"x{len(self.program.inputs)}")
        self.program.inputs[node.name] = spec
        return self._keep(node, draw(spec))

    def add_stored(self, dtype: Any, shape: Sequence[int]) -> Any:
        """A new buffer or parameter, or one that the graph has read before."""
        target = self.rng.choice(["weight", "state", "layer.weight", "layer.state"])
        if target not in self._stored:
            is_parameter = target.endswith("weight") and dtype.is_floating_point
            spec = TensorSpec(dtype, tuple(shape), seed=self.rng.randrange(100), is_parameter=is_parameter)
            self.program.attributes[target], self._stored[target] = spec, draw(spec)
        return self._keep(self.graph.create_node("get_attr", target), self._stored[target])

    def add(self, target: Any, *arguments: Any) -> Any:
        """A dict at the end holds the keywords. Raises if the call is refused, and then adds nothing."""
        keywords = arguments[-1] if isinstance(arguments[-1], dict) else {}
        positional = arguments[:-1] if keywords else arguments
        node = self.graph.create_node("call_function", target, positional, keywords, target.overloadpacket.__name__)
        try:
            result = self._run(node)
        except Exception:
            self.graph.erase_node(node)
            raise
        if isinstance(result, torch.Tensor):
            return self._keep(node, result)
        for place, part in enumerate(result):
            if place == 0 or self.rng.random() < 0.8:
                self._keep(self.graph.call_function(operator.getitem, (node, place)), part)
        return node

    def _run(self, node: Any) -> Any:
        if writes_unsafely(node, self._values) or any(map(self._is_parameter, written_operands(node))):
            raise UnfitCall
        result = node.target(*map_arg(node.args, self.value), **map_arg(node.kwargs, self.value))
        for part in [result] if isinstance(result, torch.Tensor) else result:
            if not (0 < part.numel() <= _MOST_ELEMENTS and part.double().abs().max() <= _LARGEST_VALUE):
                raise UnfitCall
        return result

    def _is_parameter(self, node: Any) -> bool:
        parameters = (self._stored[name] for name, spec in self.program.attributes.items() if spec.is_parameter)
        return any(_share_storage(self._values[node], each) for each in parameters)

    def _keep(self, node: Any, value: Any) -> Any:
        self._values[node] = value
        self.tensors.append(node)
        return node

    def operand(self) -> Any:
        """Recent values make chains, and the others make values that are shared."""
        return self.rng.choice(self.tensors[-3:] if self.rng.random() < 0.5 else self.tensors)

    def like(self, example: Any) -> Any:
        """A node with that tensor's shape and dtype."""
        kind = example.shape, example.dtype
        alike = [node for node in self.tensors if (self._values[node].shape, self._values[node].dtype) == kind]
        return self.rng.choice(alike[-4:]) if alike else self.add_input(example.dtype, example.shape)

    def siblings(self, node: Any) -> list[Any]:
        """The parts of the tuple that it was taken from, if it was."""
        return list(node.args[0].users) if node.target is operator.getitem else []

    def mask(self, node: Any) -> Any:
        return self.add(torch.ops.aten.gt.Scalar, self.like(self._values[node]), 0)

    def index(self, size: int) -> Any:
        """No index occurs twice, since the order of two writes to one element is undefined."""
        start, end, step = self.rng.choice([(0, size, 1), (0, size, 2), (size - 1, -1, -1), (size - 1, size, 1)])
        return self.add(torch.ops.aten.arange.start_step, start, end, step, {"device": torch.device("cpu")})

    def dim(self, node: Any) -> int:
        return self.rng.randrange(-1, self._values[node].dim())

    def scalar(self) -> Any:
        return self.rng.choice(_SCALARS)

    def dtype(self) -> Any:
        return self.rng.choice(self._dtypes)

    def any_dtype(self) -> Any:
        return self.dtype() if self.rng.random() < 0.4 else self.rng.choice(DTYPES)

    def any_shape(self) -> list[int]:
        side = self.side
        return self.rng.choice([[side, side]] * 8 + [[side], [side], [1, side], [side, 1], [2, side, side], []])

    def factory_keywords(self) -> dict[str, Any]:
        return {"dtype": self.dtype(), "layout": torch.strided, "device": torch.device("cpu"), "pin_memory": False}


def writes_unsafely(node: Any, values: Mapping[Any, Any]) -> bool:
    """Whether it writes to an expanded tensor, or to one that another operand overlaps, which is undefined."""
    for written in written_operands(node):
        tensor, others = values[written], (values[each] for each in node.all_input_nodes if each is not written)
        is_expanded = any(size > 1 and not stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
        is_own_source = node.target is torch.ops.aten.index_put_.default and node.args[2] is written
        if is_expanded or is_own_source or any(_share_storage(tensor, each) for each in others):
            return True
    return False


def _share_storage(one: Any, other: Any) -> bool:
    return isinstance(other, torch.Tensor) and one.untyped_storage().data_ptr() == other.untyped_storage().data_ptr()
