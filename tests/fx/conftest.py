import importlib.util
import os
import sys

import pytest


@pytest.fixture(scope="session")
def torch_python():
    """torch is too large to download unasked, so these tests run only where it is at hand."""
    if python := os.environ.get("ANYORDER_TORCH_PYTHON"):
        return os.path.abspath(python)
    if importlib.util.find_spec("torch") is None:
        pytest.skip("torch.fx is not tested; set ANYORDER_TORCH_PYTHON to a Python that has torch 2.13.0")
    return sys.executable
