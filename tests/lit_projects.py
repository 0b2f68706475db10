"""A small tool with a lit suite."""

BUGGY_TOOL = """\
import sys

print(*set(sys.argv[1:]))  # blame
"""
FIXED_TOOL = BUGGY_TOOL.replace("set(sys.argv[1:])", "sorted(set(sys.argv[1:]))")

_CONFIG = """\
import os
import sys

import lit.formats

config.name = "demo"
config.suffixes = [".test"]
config.test_format = lit.formats.ShTest()
config.environment["PATH"] = os.path.dirname(sys.executable) + os.pathsep + config.environment["PATH"]
config.environment["PYTHONPATH"] = os.path.dirname(os.path.dirname(__file__))
"""


def lit_suite(tool):
    """The project's files, by name."""
    return {
        "tool.py": tool,
        "tests/lit.cfg": _CONFIG,
        "tests/one.test": "RUN: python -m tool a | grep -x a\n",
        "tests/pair (1).test": "RUN: python -m tool b a | grep -x 'a b'\n",
        "tests/skipped.test": "REQUIRES: gpu\nRUN: false\n",
        "tests/triple.test": "RUN: python -m tool c b a | grep -x 'a b c'\n",
    }
