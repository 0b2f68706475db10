"""An interpreter with pinned releases of ONNX and its optimisers, built once into the user's cache folder."""

from dace_environments import python_having

PINS = (
    "onnx==1.24.0",
    "numpy==2.4.6",
    "onnx-ir==1.2.0",
    "onnxruntime==1.32.0",
    "onnxscript==0.7.2",
    "onnxslim==0.1.99",
    "onnxoptimizer==0.4.2",
    "onnxsim==0.8.1",
    "pytest",
)


def python_with_onnx():
    return python_having("onnx", PINS)


if __name__ == "__main__":
    print(python_with_onnx())
