"""Mechanical commits to a real project, for `gate_suites.py`: order regressions, and edits that change nothing.

A regression needs something to break. So its base first routes one of the project's own loops through `_in_order`,
which lists the loop's items by way of a set and sorts them back. The head then loses that sort, in one of ten ways.
"""

from __future__ import annotations

import ast
import os
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_MAX_TESTS = 12  # For one loop. Blaming more tests of one cause only costs time.

_IN_ORDER = """

def _in_order(items):
    items = list(items)
    return iter([items[int(key)] for key in _positions(len(items))])


def _keys(count):
    return {"%04d" % at for at in range(count)}

"""
_POSITIONS = "def _positions(count):\n"
_SORTED = _POSITIONS + "    return {}(_keys(count))\n"
_IN_PLACE = _POSITIONS + "    keys = list(_keys(count))\n"
_CLASSES = """class _Lister:
    def arrange(self, keys):
        return list(keys)

class _StableLister(_Lister):
    is_stable = True
{}
def _positions(count):
    return _StableLister().arrange(_keys(count))
"""
_ON_IMPORT = """def _table():
    return {}(_keys(1000))

_TABLE = _table()

def _positions(count):
    return [key for key in _TABLE if int(key) < count]
"""
_IN_CHILD = """def _listed(count):
    return {}(_keys(count))

import functools
@functools.cache
def _positions(count):
    import subprocess, sys
    if count < 2:
        return range(count)
    program = "from %s import _listed; print(*_listed(%d))" % (__name__, count)
    return subprocess.check_output([sys.executable, "-c", program], text=True).split()
"""
_IN_ANOTHER_ORDER = """def _listed(count):
    return {}(_keys(count))

def _positions(count):
    return range(count) if next(iter({{"a", "b"}})) == "a" else _listed(count)
"""
_IMPORTED = "from builtins import {} as _arrange\n" + _SORTED.format("_arrange")
_CACHED = "import functools\n@functools.cache\n" + _SORTED


def _sorted_then_not(template: str) -> tuple[str, str]:
    return template.format("sorted"), template.format("list")


REGRESSIONS = {
    "replaced": _sorted_then_not(_SORTED),
    "deleted": (_IN_PLACE + "    keys.sort()\n    return keys\n", _IN_PLACE + "    return keys\n"),
    "indented": tuple(
        _IN_PLACE + f"    if count < 0:\n        count = 0\n    {indent}keys.sort()\n    return keys\n"
        for indent in ("", "    ")
    ),
    "moved": (
        _IN_PLACE + "    keys.sort()\n    result = tuple(keys)\n    return result\n",
        _IN_PLACE + "    result = tuple(keys)\n    keys.sort()\n    return result\n",
    ),
    "imported": _sorted_then_not(_IMPORTED),
    "run on import": _sorted_then_not(_ON_IMPORT),
    "run in a child": _sorted_then_not(_IN_CHILD),
    "deleted override": (
        _CLASSES.format("    def arrange(self, keys):\n        return sorted(keys)\n"),
        _CLASSES.format(""),
    ),
    "behind a cache": _sorted_then_not(_CACHED),
    "in another order": _sorted_then_not(_IN_ANOTHER_ORDER),
}
"""The code that the base and the head end in, by kind."""

_PROBE = """

def _probe(number, items):
    import os
    if os.environ["PROBE_REVERSES"] == str(number):
        items = reversed(list(items))
    test, count = os.environ.get("PYTEST_CURRENT_TEST", "").replace(" ", ""), 0
    with open(os.environ["PROBE_LOG"], "a") as log:
        print(number, test or "import", "begun", file=log)
    for count, item in enumerate(items, 1):
        yield item
    with open(os.environ["PROBE_LOG"], "a") as log:
        print(number, test or "import", count, file=log)
"""


class Loop(NamedTuple):
    """The expression that a loop or comprehension walks."""

    file: str
    function: str
    start: int  # In bytes.
    end: int
    size: int = 0  # The most items that a test gives it.
    matters: bool = False  # Plain pytest fails if it is reversed.


def _loops(folder: Path, package: str) -> Iterator[Loop]:
    for file in sorted(path for path in (folder / package).rglob("*.py") if "tests" not in path.parts):
        source = file.read_bytes()
        offsets, seen = [0], set()
        for line in source.splitlines(keepends=True):
            offsets.append(offsets[-1] + len(line))
        for function in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)):
            for walked in (node.iter for node in ast.walk(function) if isinstance(node, (ast.For, ast.comprehension))):
                if walked.lineno == walked.end_lineno and walked.lineno not in seen:
                    seen.add(walked.lineno)
                    start, end = (
                        offsets[walked.lineno - 1] + at for at in (walked.col_offset, walked.end_col_offset or 0)
                    )
                    yield Loop(str(file.relative_to(folder)), function.name, start, end)


def _wrapped(source: bytes, loop: Loop, opening: str) -> bytes:
    return source[: loop.start] + f"{opening}(".encode() + source[loop.start : loop.end] + b"))" + source[loop.end :]


def _passes(folder: Path, log: str, reverses: int | None = None, files: Iterable[str] = ()) -> bool:
    """Runs plain pytest on the project with its loops probed."""
    program = f"{_PROBE}\nimport builtins, pytest\nbuiltins.probe = _probe\nraise SystemExit(pytest.main())"
    env = {**os.environ, "PROBE_LOG": log, "PROBE_REVERSES": str(reverses)}
    command = [sys.executable, "-c", program, "--exitfirst", "--tb=no", *files]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True).returncode == 0


def usable_loops(folder: Path, package: str, count: int) -> list[Loop]:
    """A seeded choice of those that a few tests run to the end, with several items. This edits the files."""
    loops = list(_loops(folder, package))
    for number, loop in sorted(enumerate(loops), key=lambda pair: -pair[1].start):
        file = folder / loop.file
        file.write_bytes(_wrapped(file.read_bytes(), loop, f"__import__('builtins').probe({number}, "))
    tests, events = defaultdict(set), defaultdict(list)
    with tempfile.NamedTemporaryFile("r") as log:
        if not _passes(folder, log.name):
            sys.exit(f"the suite in {folder} fails as it is")
        for index, test, event in map(str.split, log):
            tests[int(index)].add(test)
            events[int(index)].append(event)
    usable = []
    for number, loop in enumerate(loops):
        sizes = [int(event) for event in events[number] if event != "begun"]
        is_simple = 2 * len(sizes) == len(events[number]) and "import" not in tests[number]
        if is_simple and len(tests[number]) <= _MAX_TESTS and 2 <= max(sizes, default=0) <= 100:
            usable.append((number, loop._replace(size=max(sizes))))
    return [
        loop._replace(matters=not _passes(folder, os.devnull, number, {test.split("::")[0] for test in tests[number]}))
        for number, loop in random.Random(0).sample(usable, len(usable))[:count]
    ]


def regression(source: bytes, loop: Loop, kind: str) -> tuple[bytes, ...]:
    """The loop's file on the base and at the head."""
    start = _wrapped(source, loop, "_in_order(") + _IN_ORDER.encode()
    return tuple(start + ending.encode() for ending in REGRESSIONS[kind])


def harmless(source: bytes, loop: Loop, kind: str) -> bytes:
    """The loop's file, changed so that it does the same."""
    opening, ending = HARMLESS[kind]
    return _wrapped(source, loop, opening) + ending.encode()


HARMLESS = {
    "a rewritten loop": ("list(", ""),
    "a new helper": ("_listed(", "\n\ndef _listed(items):\n    return list(items)\n"),
    "a new import": ("_chain(", "\nfrom itertools import chain as _chain\n"),
    "a sorted set": (
        "_in_order(",
        _IN_ORDER + _SORTED.format("sorted"),
    ),
    "layout and comments": ("(", "# The end.\n"),
}
"""What is put before the loop's expression, and at the end of its file."""
