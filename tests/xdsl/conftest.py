import pytest
from xdsl_environment import python_with_xdsl


@pytest.fixture(scope="session")
def xdsl_python():
    return python_with_xdsl()
