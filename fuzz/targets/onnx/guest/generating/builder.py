"""Builds a model node by node, with the type and shape of every value known from ONNX's own inference."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from ..graphs import FLOATS

Shape = tuple[int, ...]

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
TYPES = {FLOAT: 40, INT64: 3, TensorProto.INT32: 2, TensorProto.DOUBLE: 2, TensorProto.FLOAT16: 2, BOOL: 1}
TYPES |= {TensorProto.UINT8: 1, TensorProto.INT8: 1}
"""With how often each is drawn."""
_EDGES = (0, 0, 0, 1, 1, 1, -1, 2, -2, 0.5, 3, 6)
_SIZES = (1, 1, 2, 2, 2, 3, 3, 4, 4, 6)
_MOST_ELEMENTS, _MOST_AXES = 1000, 6


class Misfit(Exception):
    """An operator does not take these operands, or does not exist in this opset."""


def require(condition: object) -> None:
    if not condition:
        raise Misfit


@dataclass(eq=False)
class Term:
    """A value of the model. Symbolic dimensions have their usual size here."""

    name: str
    type: int
    shape: Shape
    data: Any = None
    """Its elements, where they are known."""
    is_positive: bool = False
    sequence: Any = None
    """Its TypeProto, if it is a sequence of such tensors."""

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @functools.cached_property
    def tensor(self) -> TensorProto:
        return numpy_helper.from_array(self.data)

    def declared(self) -> ValueInfoProto:
        return helper.make_tensor_value_info(self.name, self.type, self.shape)


@dataclass
class Body:
    """The main graph, or a subgraph that is being built."""

    prefix: str
    nodes: list[NodeProto] = field(default_factory=list)
    initializers: list[TensorProto] = field(default_factory=list)
    values: list[Term] = field(default_factory=list)
    constants: list[Term] = field(default_factory=list)
    inputs: list[Term] = field(default_factory=list)
    names: int = 0


@functools.cache
def schema_of(operator: str, opset: int) -> Any:
    try:
        schema = onnx.defs.get_schema(operator, opset)
    except onnx.defs.SchemaError:
        return None
    return None if schema.deprecated else schema


@functools.cache
def parameters_of(operator: str, opset: int) -> tuple[dict[str, Any], list[str]]:
    """Its attributes, and the names of its inputs."""
    require(schema := schema_of(operator, opset))
    return dict(schema.attributes), [formal.name for formal in schema.inputs]


@functools.cache
def _kernels() -> dict[str, list[Any]]:
    kernels: dict[str, list[Any]] = {}
    for kernel in onnxruntime.capi.onnxruntime_pybind11_state.get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and not kernel.domain:
            kernels.setdefault(kernel.op_name, []).append(kernel)
    return kernels


@functools.cache
def types_of(operator: str, opset: int, position: int = 0) -> tuple[int, ...]:
    """What both the specification and onnxruntime take as an input."""
    if (schema := schema_of(operator, opset)) is None or not schema.inputs:
        return ()
    formal = schema.inputs[min(position, len(schema.inputs) - 1)]
    kernels = [
        k for k in _kernels().get(operator, ()) if k.version_range[0] <= schema.since_version <= k.version_range[1]
    ]
    run = {name for kernel in kernels for name in kernel.type_constraints.get(formal.type_str, formal.types)}
    run |= {"tensor(float)"} if not kernels and schema.has_function | schema.has_context_dependent_function else set()
    run |= {"tensor(float16)"} if "tensor(float)" in run else set()  # It casts round the kernel.
    names = {each: f"tensor({TensorProto.DataType.Name(each).lower()})" for each in TYPES}
    return tuple(each for each, name in names.items() if name in formal.types and name in run)


@functools.lru_cache(maxsize=4096)
def _tensor_type(element: int, shape: Shape) -> Any:
    return helper.make_tensor_type_proto(element, shape)


@functools.cache
def dtype_of(element: int) -> Any:
    return helper.tensor_dtype_to_np_dtype(element)


class Draft:
    """The state of one model while it grows, and the random choices that all operators share."""

    def __init__(self, rng: Random, opset: int, lessons: Sequence[list[str]] = (), prefix: str = "") -> None:
        self.rng, self.opset = rng, opset
        self.opset_imports = [helper.make_opsetid("", opset)]
        self.lessons = lessons
        """Chains of operators on which rules have fired."""
        self.bodies = [Body(prefix)]
        self.most_elements = _MOST_ELEMENTS
        self.last_axes: list[int] = []
        # Each exporter has its habits, so these are drawn once for a model.
        self._constant_nodes = rng.choice((0, 0, 0, 0.3, 1))
        self._sharing = rng.choice((0, 0.5, 1))
        self._sizes = rng.choice((_SIZES, _SIZES, (1, 2, 2, 2), (1, 3, 3, 3), (2, 3, 4)))

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, *choices: Any) -> Any:
        return self.rng.choice(choices)

    def size(self) -> int:
        return self.rng.choice(self._sizes)

    def shape(self, rank: int) -> Shape:
        shape = [self.size() for _ in range(rank)]
        while math.prod(shape) > _MOST_ELEMENTS // 6:
            shape[self.rng.randrange(rank)] = self.pick(1, 2)
        return tuple(shape)

    def signed(self, axis: int, rank: int) -> int:
        return axis - rank if self.opset >= 11 and self.chance(0.3) else axis

    def axis(self, rank: int) -> int:
        return self.axes(range(rank), rank, 1)[0]

    def axes(self, among: Sequence[int], rank: int, count: int = 0) -> list[int]:
        """Often the last that were drawn: neighbouring operators that work along one axis are what rules join."""
        require(among)
        if not (
            self.last_axes and count in (0, len(self.last_axes)) and {*self.last_axes} <= {*among} and self.chance(0.4)
        ):
            chosen = self.rng.sample(among, min(count or self.pick(1, 1, 1, 2, 2, 3), len(among)))
            self.last_axes = sorted(chosen) if self.chance(0.7) else chosen
        return [self.signed(axis, rank) for axis in self.last_axes]

    def maybe(self, value: Any, probability: float = 0.5) -> Any:
        return value if self.chance(probability) else None

    @property
    def visible(self) -> list[Term]:
        return [value for body in self.bodies for value in body.values]

    def name(self, stem: str, body: Body | None = None) -> str:
        body = body or self.bodies[-1]
        body.names += 1
        return f"{body.prefix}{stem}{body.names}"

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """A `Misfit` in it takes back all that it added, and goes no further."""
        lists: list[Any] = [self.bodies]
        for body in self.bodies:
            lists += body.nodes, body.initializers, body.values, body.constants, body.inputs
        lengths = list(map(len, lists))
        try:
            yield
        except Misfit:
            for each, length in zip(lists, lengths, strict=True):
                del each[length:]

    def input(self, element: int, shape: Shape) -> Term:
        main = self.bodies[0]
        value = Term(self.name("x", main), element, tuple(shape))
        main.inputs.append(value)
        main.values.append(value)
        return value

    def constant(self, values: Any, element: int = INT64) -> Term:
        data = np.asarray(values).astype(dtype_of(element))
        require(data.size <= self.most_elements)
        for known in (each for body in self.bodies for each in body.constants if self.chance(self._sharing)):
            if known.type == element and known.shape == data.shape and known.data.tobytes() == data.tobytes():
                return known
        body = self.rng.choice(self.bodies)
        value = Term(self.name("c", body), element, data.shape, data, bool((data > 0).all()))
        body.constants.append(value)
        is_computed = self.chance(0.02)
        name = self.name("c", body) if is_computed else value.name
        if not self.chance(self._constant_nodes):
            body.initializers.append(numpy_helper.from_array(data, name))
        elif self.opset >= 12 and element in (FLOAT, INT64) and data.ndim < 2 and data.size and self.chance(0.25):
            form = f"value_{'float' if element == FLOAT else 'int'}{'s' if data.ndim else ''}"
            body.nodes.append(helper.make_node("Constant", [], [name], **{form: data.tolist()}))
        else:
            body.nodes.append(helper.make_node("Constant", [], [name], value=numpy_helper.from_array(data)))
        if is_computed:
            operator, attributes = self.pick(("Identity", {}), ("Cast", {"to": element}))
            body.nodes.append(helper.make_node(operator, [name], [value.name], **attributes))
        return value

    def numbers(self, element: int, shape: Shape, *, edge: float = 0.15, positive: bool = False) -> Any:
        """All one edge value, or small numbers on which arithmetic is exact."""
        require((size := math.prod(shape)) <= self.most_elements)
        if self.chance(edge):
            data = np.full(shape, self.rng.choice(_EDGES))
        else:
            data = np.array(self.rng.choices(range(-6, 7), k=size)).reshape(shape) / (2 if element in FLOATS else 1)
        if positive or element == TensorProto.UINT8:
            data = np.abs(data)
        if positive:
            data = np.where(data < (0.5 if element in FLOATS else 1), data + 1, data)
        return data > 0 if element == BOOL else data

    def weight(self, element: int, shape: Shape, *, edge: float = 0.15, positive: bool = False) -> Term:
        """A constant, which may be one that another node already has."""
        known = [each for body in self.bodies for each in body.constants if (each.type, each.shape) == (element, shape)]
        if (known := [each for each in known if each.is_positive or not positive]) and self.chance(0.35):
            other = self.rng.choice(known)
            return other if self.chance(0.6) else self.constant(other.data, element)
        return self.constant(self.numbers(element, shape, edge=edge, positive=positive), element)

    def operand(self, element: int, shape: Shape, *, constant: float = 0.85, edge: float = 0.15) -> Term:
        if self.chance(constant):
            return self.weight(element, shape, edge=edge)
        known = [each for each in self.visible if (each.type, each.shape) == (element, shape)]
        return self.rng.choice(known) if known and self.chance(0.7) else self.input(element, shape)

    def emit(self, operator: str, *inputs: Term | None, shape: Shape | None = None, **settings: Any) -> Term:
        return self.emit_all(operator, inputs, [shape], settings)[0]

    def emit_all(
        self, operator: str, inputs: Sequence[Term | None], shapes: Sequence[Shape | None], settings: dict[str, Any]
    ) -> list[Term]:
        """Each setting becomes an attribute or a constant input, as this opset has it. None leaves either out.

        `shapes` has an entry for each output: None, unless inference cannot tell.
        """
        known, formals = parameters_of(operator, self.opset)
        operands, node = list(inputs), NodeProto(op_type=operator)
        for name, setting in settings.items():
            if setting is not None and name in known:
                require(not isinstance(setting, Term) or setting.data is not None)
                setting = setting.data.tolist() if isinstance(setting, Term) else setting
                setting = float(setting) if known[name].type == known[name].type.FLOAT else setting
                node.attribute.append(helper.make_attribute(name, setting, attr_type=int(known[name].type)))
            elif setting is not None:
                require(name in formals)
                operands += [None] * (formals.index(name) + 1 - len(operands))
                operands[formals.index(name)] = setting if isinstance(setting, Term) else self.constant(setting)
        while operands and operands[-1] is None:
            operands.pop()
        for position, each in enumerate(operands):
            require(each is None or each.sequence or each.type in types_of(operator, self.opset, position))
        node.input.extend(each.name if each else "" for each in operands)
        node.output.extend(self.name("v") for _ in shapes)
        types = self._infer(node, [each for each in operands if each])
        results = [self._result(name, types.get(name), shape) for name, shape in zip(node.output, shapes, strict=True)]
        return self.add(node, results)

    def add(self, node: NodeProto, results: list[Term]) -> list[Term]:
        self.bodies[-1].nodes.append(node)
        self.bodies[-1].values.extend(each for each in results if not each.sequence)
        return results

    def _infer(self, node: NodeProto, operands: Sequence[Term]) -> Any:
        types = {each.name: each.sequence or _tensor_type(each.type, each.shape) for each in operands}
        data = {each.name: each.tensor for each in operands if each.data is not None and each.rank < 2}
        schema, opsets = schema_of(node.op_type, self.opset), self.opset_imports
        try:
            return onnx.shape_inference.infer_node_outputs(schema, node, types, data, opset_imports=opsets)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
            raise Misfit from None

    def _result(self, name: str, inferred: Any, shape: Shape | None) -> Term:
        require(inferred is not None)
        if inferred.HasField("sequence_type"):
            return Term(name, inferred.sequence_type.elem_type.tensor_type.elem_type, (), sequence=inferred)
        tensor = inferred.tensor_type
        if shape is None:
            require(tensor.HasField("shape"))
            shape = tuple([dim.dim_value if dim.HasField("dim_value") else -1 for dim in tensor.shape.dim[:]])
        require(min(shape, default=0) >= 0 and len(shape) <= _MOST_AXES and math.prod(shape) <= self.most_elements)
        return Term(name, tensor.elem_type, tuple(shape))
