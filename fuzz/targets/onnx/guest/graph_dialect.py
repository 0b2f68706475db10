"""ONNX as a plug-in, as far as `--vary graphs` and `record` need it. They run in the user's own process.

So this imports nothing but `onnx`, and changes nothing. Campaigns use the subclass in `dialect.py`.
"""

from __future__ import annotations

from typing import Any

from onnx import ModelProto

from . import order


class OnnxGraphs:
    """A graph is a `ModelProto`. It is native, so most of what the user's code reads of it is not seen."""

    package = "onnx"
    present = staticmethod(order.present)
    viewing = staticmethod(order.viewing)
    native_copiers = ("onnx:ModelProto.CopyFrom", "onnx:ModelProto.SerializeToString")

    def graph_of(self, value: Any) -> Any:
        return value if type(value) is ModelProto else None

    def size(self, model: Any) -> object:
        return len(model.graph.node)
