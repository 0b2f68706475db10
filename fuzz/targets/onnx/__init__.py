"""ONNX models and their optimisers. `adapter` runs where they are installed."""
