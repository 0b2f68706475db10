"""A model as a string: packed, to carry it between processes, or in ONNX's text syntax, to show it.

The text syntax loses things, such as 4-bit tensors and how a tensor is stored. So text stands for a model only where
it is seen to parse back to the very same one.
"""

from __future__ import annotations

import base64
import binascii
import zlib

import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto, numpy_helper

from ..graphs import all_tensors
from . import provenance

_PACKED = "# protobuf, zlib, base64: "
_EXPLANATION = "# ONNX's text syntax cannot hold this model exactly. The last line is the model; the rest shows it."
_MOST_BYTES = 64 << 20
"""Of a model without its weights."""
_SMALL_BYTES = 8 << 10
_AS_RAW_DATA = "tensors as raw_data"
"""A key in the metadata of a text, which asks for tensors to be stored as most exporters store them."""


def packed(model: ModelProto) -> str:
    """For carrying, and not for saving. Compressing a small model would cost more than carrying all of it."""
    data = model.SerializeToString()
    return _packed(data, level=0 if len(data) < _SMALL_BYTES else 1)


def _packed(data: bytes, level: int) -> str:
    return _PACKED + base64.b64encode(zlib.compress(data, level)).decode()


def parsed(text: str) -> ModelProto:
    """Reads either form."""
    last_line = text.rstrip().rpartition("\n")[2]
    if last_line.startswith(_PACKED):
        return _unpacked(last_line.removeprefix(_PACKED))
    try:
        model = onnx.parser.parse_model(text)
    except onnx.parser.ParseError as error:
        said = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise ValueError(f"it is not in ONNX's text syntax: {' '.join(said.split())[:300]}") from None
    if provenance.has(model, _AS_RAW_DATA):
        provenance.forget(model, _AS_RAW_DATA)
        store_as_raw_data(model)
    return model


def _unpacked(line: str) -> ModelProto:
    try:
        stream = zlib.decompressobj()
        data = stream.decompress(base64.b64decode(line), _MOST_BYTES)
        if stream.eof:
            return ModelProto.FromString(data)
    except (binascii.Error, zlib.error, DecodeError):
        pass
    raise ValueError(f"its last line, which holds the model, is damaged or unpacks to over {_MOST_BYTES >> 20} MiB")


def store_as_raw_data(model: ModelProto) -> None:
    for tensor in all_tensors(model):
        if not (tensor.HasField("raw_data") or tensor.external_data or tensor.data_type == tensor.STRING):
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name))


def as_text(model: ModelProto) -> str:
    """For people to read. It may lose things."""
    try:
        return str(onnx.printer.to_text(model))
    except UnicodeDecodeError as error:  # ONNX's strings may hold any bytes.
        return error.object.decode(errors="backslashreplace")


def exact_text(model: ModelProto) -> str | None:
    text = as_text(model)
    try:
        return text if parsed(text) == model else None
    except (ValueError, RuntimeError, IndexError):  # The parser's own conversions of numbers raise these.
        return None


def shown(model: ModelProto) -> str:
    """Text that people can read, and that `parsed` turns back into the model."""
    if text := exact_text(model):
        return text
    comments = [_EXPLANATION, *(f"# {line}" for line in as_text(model).splitlines())]
    return "\n".join([*comments, _packed(model.SerializeToString(), level=1)])
