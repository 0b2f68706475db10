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
from .storage import forms, provenance, weights

_SMALL_BYTES = 16 * weights.MOST_ELEMENTS
"""A model of fewer bytes has no tensor that is worth leaving out."""
_OF_A_SESSION = "as onnxruntime runs it"


class Model:
    """A model as a campaign carries it, with stubs in place of its weights."""

    def __init__(self, proto: ModelProto) -> None:
        self._proto = proto

    @property
    def proto(self) -> ModelProto:
        return self._proto

    @functools.cached_property
    def operators(self) -> Counter[str]:
        """A constant may as well be an initialiser, so Constant nodes are not counted."""
        model = self._proto
        counts = Counter([node.op_type for body in (model.graph, *model.functions) for node in all_nodes(body)])
        del counts["Constant"]
        return counts

    @functools.cached_property
    def is_whole(self) -> bool:
        """Whether a tool may be given it as it is."""
        return weights.is_filled(self.proto)

    def filled(self) -> ModelProto:
        return self.proto if self.is_whole else weights.filled(self.proto)


@functools.lru_cache(maxsize=64)
def as_written(text: str) -> Model:
    """It is shared, and must not be changed."""
    return Model(forms.parsed(text))


class ParsedModel(Model):
    """A copy of the model in a text. It is made when it is first needed, since many a copy is only passed on.

    What is the same in each listing is worked out once for the text, and not for each variant.
    """

    def __init__(self, text: str) -> None:
        self.text = text

    @functools.cached_property
    def proto(self) -> ModelProto:
        return copied(as_written(self.text).proto)

    @property
    def operators(self) -> Counter[str]:
        return as_written(self.text).operators

    @property
    def is_whole(self) -> bool:
        return as_written(self.text).is_whole


class Output(Model):
    """What a tool made. Nothing is done with it until it is judged, so that no fault of ours is charged to the tool."""

    def __init__(self, whole: ModelProto, source: Model, session: Any = None, refusal: str = "") -> None:
        super().__init__(whole)
        self.source = source
        self.session = session
        """Of onnxruntime, whose optimised graph is for that session alone. `proto` then only shows what it did."""
        self.refusal = refusal
        """Why there is nothing to judge, if so."""

    def serialised(self) -> bytes:
        """With all its weights."""
        return bytes(self._proto.SerializeToString())

    @functools.cached_property
    def proto(self) -> ModelProto:
        if not self.source.is_whole and provenance.is_private(self.source.proto):
            return weights.stripped(self._proto, weights.MOST_PRIVATE_ELEMENTS)
        is_small = self._proto.ByteSize() < _SMALL_BYTES
        return self._proto if is_small else weights.stripped(self._proto, weights.MOST_ELEMENTS)


def no_output(model: Model, why: str) -> Output:
    return Output(ModelProto(), model, refusal=why)


def optimised(name: str, rules: list[str] | None, model: Model) -> Output:
    """`rules` are the only ones to run. None stands for the tool's default call."""
    tool, whole = tools.TOOLS[name], model.filled()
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


@functools.cache
def _file_in_memory(process: int) -> int:
    """A real file would cost more than the session does. Each fork has its own."""
    return os.memfd_create(f"model of {process}")


def _in_session(model: Model, whole: ModelProto, rules: list[str] | None) -> Output:
    """The weights of a user's model go to a file of their own, which is never read."""
    if model.is_whole:
        saved = _file_in_memory(os.getpid())
        session = tools.onnxruntime_with(whole, rules, f"/proc/self/fd/{saved}")
        shown = ModelProto.FromString(os.pread(saved, os.fstat(saved).st_size, 0))
    else:
        with tempfile.TemporaryDirectory() as folder:
            session = tools.onnxruntime_with(whole, rules, path := os.path.join(folder, "model.onnx"), "weights")
            shown = onnx.load(path, load_external_data=False)
    shown.doc_string = _OF_A_SESSION
    return Output(shown, model, session)


def in_steady_order(model: ModelProto) -> ModelProto:
    """A session lists some of its parts as they come out of hash tables, and so differently in each run."""
    if model.doc_string == _OF_A_SESSION:
        for graph in all_graphs(model.graph):
            for field in (graph.initializer, graph.value_info):
                field.sort(key=lambda each: each.name)
        model.opset_import.sort(key=lambda each: each.domain)
    return model
