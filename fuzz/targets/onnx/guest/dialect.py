"""ONNX as a `Dialect`."""

from __future__ import annotations

import base64
import functools
import importlib
import importlib.util
import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import onnx
from onnx import ModelProto

from . import corpus, generator, lessons, mutation, order, reduction, script, tools, weights
from .graphs import all_graphs, all_nodes, copied, fed_inputs, read_in
from .oracle import Objection, Original

_WARM_UP = """<ir_version: 8, opset_import: ["" : 13]>
g (float[2] x) => (float[2] y) <float c = {1}> { d = Neg(c) y = Add(x, d) }"""
_MOST_SAVED_BYTES = 1 << 20
"""Of a model as a file of its own, in an export or from onnxruntime."""
_MOST_DRAWN_NODES = 150
_SCRATCH = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
"""On a disk, one small file costs more than the session that writes it."""


@dataclass
class Model:
    """A model, whose large weights may be still to make up."""

    proto: ModelProto
    text: str = ""
    """That it was parsed from."""
    session: Any = None
    """Of onnxruntime, whose optimised graph is for that session alone. `proto` then only shows what it did."""
    complaint: str = ""


Pass = Callable[[Model], Model]


@functools.lru_cache(maxsize=64)
def _original(text: str, seed: float) -> Original:
    return Original(_parsed_once(text), Random(seed))


@functools.lru_cache(maxsize=8)
def _parsed_once(text: str) -> ModelProto:
    """Each variant of a model needs it twice, and copying is ten times as fast as parsing."""
    return corpus.parsed(text)


def _restore_unread_inputs(inputs: Sequence[onnx.ValueInfoProto], output: ModelProto) -> None:
    listed, read = [value.name for value in output.graph.input], set(read_in(output.graph))
    for position, value in enumerate(inputs):
        if value.name not in listed and value.name not in read:
            output.graph.input.insert(position, value)


def _optimised(name: str, rules: list[str] | None, model: Model) -> Model:
    tool, proto = tools.TOOLS[name], weights.filled(model.proto)
    if name == "onnxruntime":
        return _in_session(model.proto, proto, rules)
    inputs = [copied(value) for value in fed_inputs(proto)] if tool.drops_unread_inputs else []
    try:
        output = _default_call(name)(proto) if rules is None else tool.run_with(proto, rules)
    except Exception as error:  # onnxscript wraps each in errors that only say which pass manager was running.
        raise _root_of(error) from None
    _restore_unread_inputs(inputs, output)
    return Model(output)


def _root_of(error: BaseException) -> BaseException:
    return _root_of(error.__cause__) if error.__cause__ and type(error).__name__ == "PassError" else error


@functools.cache
def _default_call(name: str) -> Any:
    """From its text, so that the script and the report quote just what ran."""
    return eval(f"lambda model: {tools.TOOLS[name].call}", {name: __import__(tools.TOOLS[name].module)})


def _may_swell(model: ModelProto) -> bool:
    return any(node.op_type in ("ConstantOfShape", "Expand", "Tile") for node in model.graph.node)


def _in_session(light: ModelProto, full: ModelProto, rules: list[str] | None) -> Model:
    if full.ByteSize() > _MOST_SAVED_BYTES or (_may_swell(light) and corpus.is_large(light)):
        return Model(light, session=tools.onnxruntime_with(full, rules), complaint="too large to show as optimised")
    with tempfile.NamedTemporaryFile(suffix=".onnx", dir=_SCRATCH) as saved:
        session = tools.onnxruntime_with(full, rules, saved.name)
        shown = ModelProto.FromString(saved.read())
    for graph in all_graphs(shown.graph):  # They come out of hash tables, and nobody keeps this file.
        for field in (graph.initializer, graph.value_info):
            field.sort(key=lambda each: each.name)
    shown.opset_import.sort(key=lambda each: each.domain)
    return Model(shown, session=session)


def _operators(model: Model) -> list[str]:
    return sorted(node.op_type for node in all_nodes(model.proto.graph) if node.op_type != "Constant")


def _contents(model: Model) -> object:
    nodes = all_nodes(model.proto.graph)
    tensors = (each for graph in all_graphs(model.proto.graph) for each in graph.initializer)
    contents = [(node.op_type, list(node.input), list(node.output), lessons.settings_of(node)) for node in nodes]
    return contents, sorted((each.name, weights.sample(each)) for each in tensors)


class Onnx:
    """The members of `Dialect`, and what `OnnxBackend` calls."""

    suffix = ".onnxtxt"
    is_built_in = True
    viewing = staticmethod(order.viewing)

    def __init__(self) -> None:
        logging.disable(logging.CRITICAL)
        self._installed = [name for name in tools.TOOLS if importlib.util.find_spec(name)]

    def passes(self) -> dict[str, Pass]:
        return {name: functools.partial(_optimised, name, None) for name in self._installed}

    def rules(self, name: str) -> dict[str, Any]:
        """It is asked before the guest is first forked, which is the time for a tool to load all that it needs."""
        self.compare(sample := self.parse(_WARM_UP), _optimised(name, None, self.parse(_WARM_UP)), Random(0))
        _original(sample.text, 0).doubt(0)
        generator.generate(Random(0))
        return {rule: tools.code_of(each) for rule, each in tools.TOOLS[name].rules().items()}

    def with_rules(self, name: str, rules: list[str]) -> Pass:
        known = [*tools.TOOLS[name].rules(), *tools.TOOLS[name].extras()]
        if unknown := [rule for rule in rules if rule not in known]:
            raise LookupError(f"{name} has no rule {unknown[0]}; it has {', '.join(known)}")
        return functools.partial(_optimised, name, rules)

    def as_pass(self, function: Callable[[ModelProto], object]) -> Pass:
        def apply(model: Model) -> Model:
            output = function(given := weights.filled(model.proto))
            if output is None or isinstance(output, ModelProto):
                return Model(given if output is None else output)
            return Model(given, complaint=f"the function gave a {type(output).__name__}, not a ModelProto")

        return apply

    def parse(self, text: str) -> Model:
        return Model(copied(_parsed_once(text)), text)

    def print(self, model: Model) -> str:
        remarks = ["as onnxruntime runs it"] * (model.session is not None) + [model.complaint] * bool(model.complaint)
        return "".join(f"# {each}\n" for each in remarks) + str(onnx.printer.to_text(weights.lightened(model.proto)))

    def present(self, model: Model, arrange: Any) -> None:
        order.present(model.proto, arrange)

    def _verdict(self, original: Original, after: Model) -> Objection | None:
        if after.complaint and after.session is None:
            return Objection("undecided", after.complaint)
        return original.judge(after.proto, after.session)

    def compare(self, before: Model, after: Model, rng: Random) -> dict[str, str] | None:
        original = _original(before.text, rng.random())
        if after is before or (verdict := self._verdict(original, after)) is None:
            return None
        return {"kind": verdict.kind, "message": verdict.message, "signature": verdict.signature}

    def is_rewritten(self, before: Model, after: Model) -> bool:
        """Most tools add value infos or metadata to any model, and that tests no rule."""
        if after.complaint or _operators(before) != _operators(after):
            return True
        return after.session is None and _contents(before) != _contents(after)

    def lessons(self, before: Model, after: Model) -> Iterator[str]:
        return lessons.lessons(before.proto, after.proto)

    def traits(self, before: Model, after: Model) -> set[str]:
        return lessons.traits(before.proto, after.proto)

    def generate(self, rng: Random, learnt: Sequence[str] = ()) -> Model:
        return Model(generator.generate(rng, [lesson.partition(": ")[2].split() for lesson in learnt]))

    def mutate(self, model: Model, rng: Random) -> Model:
        return Model(mutation.mutate(model.proto, rng))

    def size(self, model: Model) -> tuple[int, ...]:
        return reduction.size(model.proto)

    def smaller(self, model: Model) -> Iterator[Callable[[], Model | None]]:
        return (
            functools.partial(lambda make: (proto := make()) and Model(proto), each)
            for each in reduction.smaller(model.proto)
        )

    def picture(self, model: Model) -> tuple[dict[str, str], list[tuple[str, str, str]]]:
        """Nodes have the names that a swap gives them. A subgraph's results lead to the node that holds it."""
        top, edges = model.proto.graph, []
        nodes: dict[str, str] = {}
        if len(all_nodes(top)) > _MOST_DRAWN_NODES:
            raise ValueError("it is too large to draw")
        for graph in all_graphs(top):
            nodes |= {each.name: f"{each.name}: {onnx.helper.printable_type(each.type)}" for each in graph.input}
            nodes |= {each.name: f"{each.name}: constant {list(each.dims)}" for each in graph.initializer}
        makers = {name: name for name in nodes} | {
            name: order.node_label(node) for node in all_nodes(top) for name in node.output
        }
        for node in all_nodes(top):
            label = order.node_label(node)
            nodes[label] = label
            results = [value.name for each in node.attribute if each.type == each.GRAPH for value in each.g.output]
            edges += [(makers.get(name, name), label, "") for name in (*node.input, *results) if name]
        for value in top.output:
            nodes[f"output {value.name}"] = f"output {value.name}: {onnx.helper.printable_type(value.type)}"
            edges.append((makers.get(value.name, value.name), f"output {value.name}", ""))
        return nodes | {source: f"{source}: undefined" for source, _, _ in edges if source not in nodes}, edges

    def read_file(self, path: str, text: str | None) -> tuple[str, bool]:
        """Its text, and whether it is large."""
        model = corpus.read(path, text)
        corpus.parsed(printed := self.print(Model(model)))
        return printed, corpus.is_large(model)

    def extra_rules(self, names: Sequence[str]) -> list[str]:
        return [f"{name}:{rule}" for name in names if name in tools.TOOLS for rule in tools.TOOLS[name].extras()]

    def exported(self, text: str, seed: int, listings: Mapping[str, str], step: str, kind: str) -> dict[str, Any]:
        """The script, and each listing as a file, in base 64."""
        original = _original(text, Random(seed).random())
        trials = (
            original.sound_trials() if kind == "wrong" or not corpus.is_large(corpus.parsed(text)) else original.trials
        )
        files = {title: weights.filled(corpus.parsed(text)) for title, text in listings.items()}
        small = {title: model for title, model in files.items() if model.ByteSize() <= _MOST_SAVED_BYTES}
        return {
            "script": script.script(listings, step, trials, kind),
            "models": {title: base64.b64encode(model.SerializeToString()).decode() for title, model in small.items()},
        }
