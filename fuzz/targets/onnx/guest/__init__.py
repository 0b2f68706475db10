"""The `Dialect` for ONNX. It runs in the target's interpreter, and imports its own modules relatively."""
