import pytest
from onnx_environment import python_with_onnx


@pytest.fixture(scope="session")
def onnx_python():
    return python_with_onnx()
