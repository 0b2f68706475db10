"""Runs a tool or a user's function on a model, and holds what comes of it."""

from __future__ import annotations

import functools
import os
import tempfile
from collections import Counter
from collections.abc import Sequence
from typing import Any

import onnx
from onnx import ModelProto

from . import tools
from .graphs import all_graphs, all_nodes, copied, fed_inputs, read_in
from .storage import provenance, weights

_SMALL_BYTES = 4 * weights.MOST_ELEMENTS
"""A model of fewer bytes has no tensor that is worth leaving out."""


class Model:
    """A model as a campaign carries it, with stubs in place of its weights."""

    def __init__(self, proto: ModelProto, text: str = "") -> None:
        self._proto = proto
        self.text = text
        """That it was parsed from."""

    @property
    def proto(self) -> ModelProto:
        return self._proto

    @functools.cached_property
    def operators(self) -> Counter[str]:
        """A constant may as well be an initialiser, so Constant nodes are not counted."""
        nodes = (node for body in (self._proto.graph, *self._proto.functions) for node in all_nodes(body))
        return Counter(node.op_type for node in nodes if node.op_type != "Constant")


class Output(Model):
    """What a tool made. Nothing is done with it until it is judged, so that no fault of ours is charged to the tool."""

    def __init__(self, whole: ModelProto, source: Model, session: Any = None, refusal: str = "") -> None:
        super().__init__(whole)
        self._source = source
        self.session = session
        """Of onnxruntime, whose optimised graph is for that session alone. `proto` then only shows what it did."""
        self.refusal = refusal
        """Why there is nothing to judge, if so."""

    @functools.cached_property
    def data(self) -> bytes:
        """With all its weights."""
        return bytes(self._proto.SerializeToString())

    @functools.cached_property
    def proto(self) -> ModelProto:
        if provenance.is_private(self._source.proto):
            return weights.stripped(self._proto, weights.MOST_PRIVATE_ELEMENTS)
        return self._proto if len(self.data) < _SMALL_BYTES else weights.stripped(self._proto, weights.MOST_ELEMENTS)


def no_output(model: Model, why: str) -> Output:
    return Output(ModelProto(), model, refusal=why)


def optimised(name: str, rules: list[str] | None, model: Model) -> Output:
    """`rules` are the only ones to run. None stands for the tool's default call."""
    tool, whole = tools.TOOLS[name], weights.filled(model.proto)
    if name == "onnxruntime":
        return _in_session(model, whole, rules)
    inputs = [copied(value) for value in fed_inputs(whole)] if tool.drops_unread_inputs else []
    try:
        output = _default_call(name)(whole) if rules is None else tool.run_with(whole, rules)
    except Exception as error:  # onnxscript wraps each in errors that only say which pass manager was running.
        if provenance.has(model.proto, provenance.UNCHECKED):
            said = str(_root_of(error)).strip().partition("\n")[0][:200]
            return no_output(model, f"{name} refuses the model, as onnx.checker does: {said}")
        raise _root_of(error) from None
    _restore_unread_inputs(inputs, output)
    return Output(output, model)


def _root_of(error: BaseException) -> BaseException:
    return _root_of(error.__cause__) if error.__cause__ and type(error).__name__ == "PassError" else error


@functools.cache
def _default_call(name: str) -> Any:
    """From its text, so that the script and the report quote just what ran."""
    return eval(f"lambda model: {tools.TOOLS[name].call}", {name: __import__(tools.TOOLS[name].module)})


def _restore_unread_inputs(inputs: Sequence[onnx.ValueInfoProto], output: ModelProto) -> None:
    listed, read = [value.name for value in output.graph.input], set(read_in(output.graph)) if inputs else ()
    for position, value in enumerate(inputs):
        if value.name not in listed and value.name not in read:
            output.graph.input.insert(position, value)


def _in_session(model: Model, whole: ModelProto, rules: list[str] | None) -> Output:
    """The weights of a user's model go to a file of their own, which is never read."""
    if whole is model.proto:
        with open(os.memfd_create("model"), "rb") as saved:  # A real file would cost more than the session.
            session = tools.onnxruntime_with(whole, rules, f"/proc/self/fd/{saved.fileno()}")
            shown = ModelProto.FromString(saved.read())
    else:
        with tempfile.TemporaryDirectory() as folder:
            session = tools.onnxruntime_with(whole, rules, path := os.path.join(folder, "model.onnx"), "weights")
            shown = onnx.load(path, load_external_data=False)
    for graph in all_graphs(shown.graph):  # They come out of hash tables, and nobody keeps this file.
        for field in (graph.initializer, graph.value_info):
            field.sort(key=lambda each: each.name)
    shown.opset_import.sort(key=lambda each: each.domain)
    shown.doc_string = "as onnxruntime runs it"
    return Output(shown, model, session)
