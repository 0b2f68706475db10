"""The `Dialect` for ONNX. It runs in the target's interpreter, and imports its own modules relatively."""

import os
from typing import Any


def dialect_for_campaigns() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read when onnxruntime is imported.
    try:
        from .dialect import Onnx
    except ModuleNotFoundError as error:
        advice = "install anyorder[onnx], or name another with --python"
        raise LookupError(f"this Python has no {error.name}: {advice}") from None
    return Onnx()
