"""The pages on the generator and the C back end are true."""

import doctest
import re
from pathlib import Path

import pytest

from anyorder.fuzz.generate import Feature

DOCS = Path(__file__).parents[2] / "docs/reference"


@pytest.mark.parametrize("page", ["generator.md", "c.md"])
def test_examples_run(page):
    failed, attempted = doctest.testfile(str(DOCS / page), module_relative=False, encoding="utf-8")
    assert attempted
    assert not failed


def test_the_table_lists_every_feature():
    table = (DOCS / "generator.md").read_text(encoding="utf-8").split("| Area |")[1].split("\n\n")[0]
    assert sorted(re.findall(r"`(\w+)`", table)) == sorted(Feature)
