"""The script that stands for a lit command. Its outcome is lit's verdicts, not what lit prints.

It prints a line for each test: the verdict, a space and the test's name. If a test fails, it raises `AssertionError`.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

from .run_command import run

_FAILURES = ("FAIL", "XPASS", "TIMEOUT", "UNRESOLVED")
_SHELL_OUTPUT = re.compile(r"^# \| (.*)", re.MULTILINE)  # How lit's own shell quotes what a command printed.
_ERROR = re.compile(r"\berror:|^[\w.]+(Error|Exception)\b")


def _options(command: Sequence[str], results: str) -> list[str]:
    """lit lets its last option win, and LIT_OPTS comes last. It must not undo the choice of one test."""
    options = [*shlex.split(os.environ.pop("LIT_OPTS", "")), "--workers=1", f"--output={results}"]
    if command[-1].startswith("--filter=^"):
        options += [command[-1], "--num-shards=1", "--run-shard=1"]
    return options


def _why_failed(test: Mapping[str, Any]) -> str:
    lines = _SHELL_OUTPUT.findall(test["output"]) or test["output"].splitlines()
    errors = [line.strip() for line in lines if _ERROR.search(line)]
    return ": ".join([f"lit says {test['code']}", *errors[:1]])


def main(command: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        results = os.path.join(folder, "results.json")
        lit = run([*command, *_options(command, results)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        if not os.path.exists(results):
            said = lit.stderr.decode(errors="replace").strip().splitlines()
            raise RuntimeError(f"lit ran no test: {said[-1] if said else f'exit status {lit.returncode}'}")
        with open(results, encoding="utf-8") as stream:
            tests = sorted(json.load(stream)["tests"], key=lambda test: test["name"])
    for test in tests:
        sys.stdout.buffer.write(f"{test['code']} {test['name']}\n".encode(errors="backslashreplace"))
    for test in tests:
        if test["code"] in _FAILURES:
            raise AssertionError(_why_failed(test))


if __name__ == "__main__":
    main(sys.argv[1:])
