"""A program: an fx graph, with what it takes to run it."""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Graph, GraphModule
from torch.fx._lazy_graph_module import _LazyGraphModule

from .effects import needs_of
from .tensors import TensorSpec, describe_stored, describe_value, draw, stored


@dataclass
class ProgramFacts:
    """What is the same for every listing of one program, and slow to find. Copies share it."""

    needs: dict[str, list[str]] | None = None
    fake_values: dict[str, Any] | None = None
    has_gradients: bool | None = None
    stored: dict[TensorSpec, Any] = field(default_factory=dict)
    expected: dict[tuple[int, bool], Any] = field(default_factory=dict)
    noise: dict[tuple[object, int, int], Any] = field(default_factory=dict)
    correct_outputs: set[object] = field(default_factory=set)


@dataclass
class Program:
    """The graph may be edited until `module` is first asked for."""

    graph: Any
    inputs: dict[str, Any] = field(default_factory=dict)
    """By placeholder: a `TensorSpec`, or the value itself if that is no tensor."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """By target: a `TensorSpec`, the `Program` of a submodule, or a text that describes anything else."""
    seed: int = 0
    """Chooses the arguments that are made up for a pass."""
    facts: ProgramFacts = field(default_factory=ProgramFacts)
    compares_gradients: bool = False
    is_runnable: bool = True
    is_damaged: bool = False
    made_by: tuple[str, ...] = ()
    """For an output, the function that made it, if one name stands for several."""

    @functools.cached_property
    def module(self) -> Any:
        """Its code is generated only when it is called, which saves a fifth of a run."""
        return _LazyGraphModule({target: self._attribute(each) for target, each in self.attributes.items()}, self.graph)

    def _attribute(self, described: Any) -> Any:
        if isinstance(described, Program):
            return described.module
        if not isinstance(described, TensorSpec):
            raise ValueError(f"it holds {described}, which is neither a tensor nor a graph")
        if described not in self.facts.stored:
            self.facts.stored[described] = draw(described)
        return stored(described, self.facts.stored[described])

    @property
    def needs(self) -> dict[str, list[str]]:
        """For each node, those that every listing puts before it."""
        if self.facts.needs is None:
            self.facts.needs = needs_of(self.graph)
        return self.facts.needs

    @property
    def operations(self) -> list[Any]:
        return [node for node in self.graph.nodes if node.op.startswith("call_")]


class LazyCopy(Program):
    """Of a program that nothing will change. A comparison is given a copy of the input, and seldom needs its graph."""

    def __init__(self, original: Program) -> None:
        attributes = {
            name: copy(each) if isinstance(each, Program) else each for name, each in original.attributes.items()
        }
        super().__init__(None, dict(original.inputs), attributes, original.seed, original.facts)
        self._original = original
        del self.graph

    @functools.cached_property
    def graph(self) -> Any:
        graph, copies = Graph(), dict[Any, Any]()
        for node in self._original.graph.nodes:
            copies[node] = graph.node_copy(node, copies.__getitem__)
        for node, twin in copies.items():
            if len(node.users) > 1:
                twin.users = dict.fromkeys(copies[user] for user in node.users)
        return graph


def copy(program: Program) -> Program:
    twin = LazyCopy(program)
    return Program(twin.graph, twin.inputs, twin.attributes, twin.seed, twin.facts)


def copy_to_edit(program: Program) -> Program:
    edited = copy(program)
    edited.facts = ProgramFacts(stored=program.facts.stored)
    return edited


def from_example(module: Any, examples: Sequence[Any]) -> Program:
    """`examples` has a value for each placeholder."""
    names = [node.name for node in module.graph.find_nodes(op="placeholder")]
    # `torch.compile` makes inputs of a module's own tensors, and names them after where it found them.
    stored_names = [name for name in names if "_parameters_" in name or "_buffers_" in name]
    described = (describe_value(value, seed, names[seed] in stored_names) for seed, value in enumerate(examples))
    return Program(module.graph, dict(zip(names, described, strict=True)), _attributes_of(module, {}))


def from_output(module: Any, given: Program) -> Program:
    """What a pass made of `given`."""
    known = {
        target: (spec, given.facts.stored[spec])
        for target, spec in given.attributes.items()
        if isinstance(spec, TensorSpec)
    }
    output = Program(module.graph, given.inputs, _attributes_of(module, known), given.seed)
    output.module = module
    return output


def _attributes_of(module: Any, known: Mapping[str, tuple[TensorSpec, Any]]) -> dict[str, Any]:
    """A tensor that still has its `known` values keeps its description, so that an unchanged program prints alike."""
    attributes: dict[str, Any] = {}
    for target in dict.fromkeys(node.target for node in module.graph.nodes if node.op in ("get_attr", "call_module")):
        try:
            value = operator.attrgetter(target)(module)
        except AttributeError:  # The graph's own check says so.
            value = None
        if isinstance(value, GraphModule):
            attributes[target] = Program(value.graph, attributes=_attributes_of(value, known))
        elif not isinstance(value, torch.Tensor):
            attributes[target] = repr(value) if isinstance(value, torch.nn.Module) else type(value).__name__
        elif target in known and _is_same_tensor(value, known[target][1]):
            attributes[target] = known[target][0]
        else:
            attributes[target] = describe_stored(value)
    return attributes


def _is_same_tensor(value: Any, known: Any) -> bool:
    return type(value) in (torch.Tensor, torch.nn.Parameter) and value.dtype == known.dtype and value.equal(known)
