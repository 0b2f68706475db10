"""Small changes to a model that keep it valid, and give a rule's pattern new company or new operands."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from random import Random

import onnx
from onnx import ModelProto, helper, numpy_helper

from ..generating.builder import TYPES, Draft, Misfit, Term, require
from ..generating.growth import add_reader, grow, random_chain, random_operator
from ..generating.recipes import RECIPES
from ..graphs import FLOATS, copied, fed_inputs, opset_of, read_in, reads
from ..storage import provenance, weights
from .consistency import FEW_NODES, operands_of, part_of, settle, unread

_TRIES = 12
_PART_NODES = 8
_MOST_ELEMENTS = 1 << 21
"""Of a new value or constant, however large the model's own are."""


class _Focus:
    """One node of a model's main graph, and a builder whose new nodes will follow it."""

    def __init__(self, model: ModelProto, operands: dict[str, Term], rng: Random) -> None:
        self.model, self.graph = model, model.graph
        self.position = rng.randrange(len(model.graph.node))
        self.node = model.graph.node[self.position]
        require(self.node.output[0] in operands and operands[self.node.output[0]].type in TYPES)
        self.b = Draft(rng, opset_of(model), prefix=f"m{rng.getrandbits(16):x}_")
        names = [value.name for value in fed_inputs(model)]
        names += [name for node in model.graph.node[: self.position + 1] for name in node.output]
        # What a run gave on some inputs is no constant.
        known = [Term(each.name, each.type, each.shape) for name in names if (each := operands.get(name))]
        self.b.bodies[0].values += [each for each in known if each.type in TYPES]
        self.value = next(each for each in known if each.name == self.node.output[0])
        self.b.most_elements = min(max(self.b.most_elements, 2 * self.value.size), _MOST_ELEMENTS)
        self.readers = [node for node in self.graph.node if self.value.name in node.input]
        self.known_values = len(self.b.visible)

    def commit(self) -> None:
        body = self.b.bodies[0]
        for node in reversed(body.nodes):
            self.graph.node.insert(self.position + 1, node)
        self.graph.initializer.extend(body.initializers)
        self.graph.input.extend(each.declared() for each in body.inputs)
        read = set(read_in(self.graph))
        self.graph.output.extend(each.declared() for each in body.values[self.known_values :] if each.name not in read)

    def weight(self) -> onnx.TensorProto:
        require(found := [each for each in self.graph.initializer if each.name in self.node.input])
        return self.b.rng.choice(found)


def _expose(site: _Focus) -> None:
    require(all(value.name != site.value.name for value in site.graph.output))
    site.graph.output.append(site.value.declared())


def _second_reader(site: _Focus) -> None:
    like = [node.op_type for node in (site.node, *site.readers) if node.op_type in RECIPES]
    require(add_reader(site.b, site.value, like))


def _extend(site: _Focus) -> None:
    first = random_operator(site.b, site.node.op_type)
    require(grow(site.b, [first, *random_chain(site.b, site.b.pick(0, 1))], site.value))


def _interpose(site: _Focus) -> None:
    """The reader's own output is declared anew, so the shape may change where the rest still fits."""
    result = grow(site.b, [random_operator(site.b, site.node.op_type)], site.value) or site.value
    require(
        site.readers and result is not site.value and (result.type, result.rank) == (site.value.type, site.value.rank)
    )
    reader = site.b.rng.choice(site.readers)
    reader.input[list(reader.input).index(site.value.name)] = result.name


def _twin(site: _Focus) -> None:
    twin = copied(site.node)
    twin.name, twin.output[:] = "", [site.b.name("v") for _ in twin.output]
    site.b.add(twin, [Term(twin.output[0], site.value.type, site.value.shape)])


def _redraw(site: _Focus) -> None:
    """The same operator on the same value, with other attributes and operands."""
    require(site.node.op_type in RECIPES and site.node.input)
    site.b.bodies[0].values[:] = earlier = [each for each in site.b.visible if each.name not in site.node.output]
    site.known_values = len(earlier)
    require(sources := [each for each in earlier if each.name in site.node.input])
    if (result := grow(site.b, [site.node.op_type], sources[0])) is None:
        raise Misfit
    last = site.b.bodies[0].nodes[-1]
    require(list(last.output) == [result.name])
    last.output[0] = result.name = site.value.name
    del site.graph.node[site.position]
    site.position -= 1


def _rewire(site: _Focus) -> None:
    require(site.readers)
    alike = [each for each in site.b.visible if (each.type, each.shape) == (site.value.type, site.value.shape)]
    require(alike := [each for each in alike if each is not site.value])
    reader = site.b.rng.choice(site.readers)
    reader.input[list(reader.input).index(site.value.name)] = site.b.rng.choice(alike).name


def _edge_values(site: _Focus) -> None:
    require((tensor := site.weight()).data_type in FLOATS and not weights.is_stub(tensor))
    values = site.b.numbers(tensor.data_type, tuple(tensor.dims), edge=0.7)
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
    tensor.CopyFrom(numpy_helper.from_array(values.astype(dtype), tensor.name))


def _share_weight(site: _Focus) -> None:
    """Another initialiser becomes this one, or its duplicate."""
    tensor = site.weight()
    alike = [each for each in site.graph.initializer if (each.data_type, each.dims) == (tensor.data_type, tensor.dims)]
    require(alike := [each for each in alike if each.name != tensor.name])
    other = site.b.rng.choice(alike)
    if site.b.chance(0.5):
        site.node.input[list(site.node.input).index(tensor.name)] = other.name
    else:
        name = tensor.name
        tensor.CopyFrom(other)
        tensor.name = name


def _symbolic_batch(site: _Focus) -> None:
    require(
        ranked := [value.type.tensor_type.shape for value in fed_inputs(site.model) if value.type.tensor_type.shape.dim]
    )
    require(0 < (dim := site.b.rng.choice(ranked).dim[0]).dim_value < 10)
    dim.dim_param = f"N{dim.dim_value}"


_EDITS: tuple[Callable[[_Focus], None], ...] = (
    *(_expose, _second_reader, _second_reader, _extend, _extend, _interpose, _interpose, _twin, _redraw, _redraw),
    *(_rewire, _edge_values, _share_weight, _symbolic_batch),
)


def _excerpt(model: ModelProto, rng: Random) -> ModelProto:
    """A connected part of a large model."""
    nodes = model.graph.node
    makers = {name: position for position, node in enumerate(nodes) for name in node.output}
    kept = [rng.choice([at for at, node in enumerate(nodes) if any(name in makers for name in node.input)] or [0])]
    for position in kept:
        earlier = [makers[name] for name in reads(nodes[position]) if name in makers]
        kept += [each for each in dict.fromkeys(earlier) if each not in kept][: _PART_NODES - len(kept)]
    return part_of(model, kept, operands_of(model)) or model


def mutate(model: ModelProto, rng: Random) -> ModelProto:
    """The result is nobody's model, so it is judged as strictly as a generated one, on made-up inputs."""
    model = copied(model)
    for key in (provenance.FROM_FILE, provenance.INPUTS):
        provenance.forget(model, key)
    if len(model.graph.node) > FEW_NODES or (len(model.graph.node) > _PART_NODES and rng.random() < 0.7):
        model = _excerpt(model, rng)
    wanted, operands = rng.choice((1, 1, 2, 3)), operands_of(model)
    for _ in range(_TRIES if model.graph.node else 0):
        with contextlib.suppress(Misfit, onnx.shape_inference.InferenceError):
            rng.choice(_EDITS)(site := _Focus(copied(model), operands, rng))
            site.commit()
            weights.describe_large(site.model)
            changed = settle(site.model, unread(model))
            onnx.shape_inference.infer_shapes(changed, check_type=True, strict_mode=True)
            model, wanted = changed, wanted - 1
            if not wanted:
                break
            operands = operands_of(model)
    return model
