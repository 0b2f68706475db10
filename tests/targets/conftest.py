import sys
from contextlib import ExitStack, closing

import pytest

from anyorder.fuzz.registry import open_target
from anyorder.fuzz.targets import TargetSpec


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """Opens the class `Target` of some source text, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def open_class(source, **fields):
        (tmp_path / "mine.py").write_text(source)
        return stack.enter_context(closing(open_target(TargetSpec("mine:Target", python=sys.executable, **fields))))

    with ExitStack() as stack:
        yield open_class
