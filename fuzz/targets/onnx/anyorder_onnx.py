"""The module that the guest imports. It stands for the package `guest`, since anyorder may not be installed there."""

import importlib
import os
from typing import Any

__path__ = [os.path.join(os.path.dirname(__file__), "guest")]

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read when onnxruntime is imported.


def dialect() -> Any:
    try:
        return importlib.import_module(f"{__name__}.dialect").Onnx()
    except ModuleNotFoundError as error:
        raise LookupError(
            f"this Python has no {error.name}: install anyorder[onnx], or name another with --python"
        ) from None
