"""ONNX models and their optimisers. `guest` runs where they are installed."""
