from contextlib import ExitStack, closing
from functools import cache

import pytest
from dace_environments import python_with

from anyorder.fuzz.targets import TargetSpec
from anyorder.fuzz.targets.dace import DaceTarget


@pytest.fixture(scope="session")
def dace_python():
    """The interpreter that has a release."""
    return cache(python_with)


@pytest.fixture(scope="session")
def dace_target(dace_python):
    """One running target for each release, since importing DaCe costs more than most tests do."""
    with ExitStack() as stack:
        yield cache(
            lambda release: stack.enter_context(closing(DaceTarget(TargetSpec("dace", python=dace_python(release)))))
        )
