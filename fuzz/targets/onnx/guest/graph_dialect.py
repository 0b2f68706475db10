"""ONNX as a plug-in, as far as `--vary graphs` and `record` need it. They run in the user's own process.

So this imports nothing but `onnx`, and changes nothing. Campaigns use the subclass in `dialect.py`.
"""

from __future__ import annotations

import os
import sys
import tempfile
from typing import Any

import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto

from anyorder_guest import PassCall

from . import order


def _given_to_onnxscript(*arguments: Any, **keywords: Any) -> list[PassCall]:
    """It also takes a model in its own IR."""
    model, library = next(iter(arguments), keywords.get("model")), sys.modules.get("onnx_ir")
    return [PassCall("onnxscript", graph=library.to_proto(model) if library and type(model) is library.Model else None)]


_ENTRIES = {
    "onnxscript.optimizer:optimize": _given_to_onnxscript,
    "onnxscript.rewriter:rewrite": _given_to_onnxscript,
    "onnxslim:slim": "onnxslim",
    "onnxoptimizer:optimize": "onnxoptimizer",
    "onnxsim:simplify": "onnxsim",
    "onnxruntime:InferenceSession.__init__": "onnxruntime",
}


class OnnxGraphs:
    """A graph is a `ModelProto`. It is native, so most of what the user's code reads of it is not seen."""

    package = "onnx"
    suffixes = (".onnx", ".onnxtxt")
    entries = _ENTRIES
    present = staticmethod(order.present)
    viewing = staticmethod(order.viewing)
    native_copiers = ("onnx:ModelProto.CopyFrom", "onnx:ModelProto.SerializeToString")

    def graph_of(self, value: Any) -> Any:
        return value if type(value) is ModelProto else None

    def size(self, model: Any) -> object:
        return len(model.graph.node)

    def save(self, model: Any) -> bytes:
        return bytes(model.SerializeToString(deterministic=True))

    def holds_private_data(self, model: Any) -> bool:
        from .storage import weights  # It needs a recent onnx, and only `anyorder fix` asks.

        return any(weights.elements_in(each) > weights.MOST_PRIVATE_ELEMENTS for each in weights.holders(model))

    def unpack(self, value: Any) -> Any:
        """A tool takes a model as bytes or as a path too. What is no model is left for the tool to refuse."""
        try:
            if isinstance(value, (str, os.PathLike)) and os.path.isfile(value):
                model = onnx.load(os.fspath(value))
            elif isinstance(value, bytes):
                model = ModelProto.FromString(value)
            else:
                return None
        except DecodeError:
            return None
        return model if model.graph.output else None  # Almost any bytes can be read as a protocol buffer.

    def repack(self, model: Any, value: Any) -> Any:
        if isinstance(value, bytes):
            return model.SerializeToString()
        with tempfile.NamedTemporaryFile(suffix=".onnx", delete=False) as file:  # The run's own folder is removed.
            file.write(model.SerializeToString())
        return file.name
