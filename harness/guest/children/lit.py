"""Running lit, LLVM's test runner, so that a run's outcome is lit's verdicts and not its progress report."""

from __future__ import annotations

import itertools
import json
import os
import re
import sys
from collections.abc import Mapping, Sequence

ONE_WORKER = "--workers=1"
ONE_TEST = "--filter=^"  # The start of the option by which the host picks a test. It is a command's last word.

_LIT = re.compile(r"lit|lit\.py|llvm-lit")
_TOOL = re.compile(rf"(.*/)?({_LIT.pattern}|filecheck|lit/builtin_commands/\w+\.py)")
_RUNS_THE_NEXT_WORD = re.compile(r"-m|run|python[\d.]*")  # As in `python -m lit` and `uv run lit`.
_FAILURES = ("FAIL", "XPASS", "TIMEOUT", "UNRESOLVED")
# The log of lit's own shell is all comments: the commands, what each printed, and how it ended.
_EXECUTED, _PRINTED = re.compile(r"^# executed command: (.*)", re.MULTILINE), "# | "
_FOLDERS = re.compile(r"^\S*/")  # Before the test's name in an error. They would crowd the error out of a summary.
_ERROR = re.compile(r"\berror:|^[\w.]+(Error|Exception)\b|command not found")


def is_lit(command: Sequence[str]) -> bool:
    names = [os.path.basename(word) for word in command]
    programs = [name for before, name in itertools.pairwise(names) if _RUNS_THE_NEXT_WORD.fullmatch(before)]
    return any(map(_LIT.fullmatch, [names[0], *programs]))


def is_tool(program: str) -> bool:
    """Whether a Python script or module is lit or a helper of lit, which only start and judge the code under test."""
    return bool(_TOOL.fullmatch(program))


def with_options(command: Sequence[str], results: str) -> list[str]:
    """lit lets its last option win, and reads LIT_OPTS last, so that is moved to where it cannot undo ours."""
    import shlex  # Not at the top, since the watcher imports this module.

    options = [*shlex.split(os.environ.pop("LIT_OPTS", "")), ONE_WORKER, f"--output={results}"]
    if command[-1].startswith(ONE_TEST):
        options += [command[-1], "--num-shards=1", "--run-shard=1"]
    return [*command, *options]


def _why_failed(test: Mapping[str, str]) -> str:
    """The first error that a tool printed, or else the last command that ran."""
    printed = (line.removeprefix(_PRINTED) for line in test["output"].splitlines())
    errors = [_FOLDERS.sub("", line.strip()) for line in printed if _ERROR.search(line) and not line.startswith("#")]
    return ": ".join([f"lit says {test['code']}", *(errors[:1] or _EXECUTED.findall(test["output"])[-1:])])


def report(results: str, lits_errors: str) -> None:
    """Print each test's verdict and name on a line, and raise `AssertionError` if one has failed.

    The log of a failed test goes to standard error. A test may fail in every order tried, but not in the same way.
    """
    if not os.path.exists(results):
        raise RuntimeError("lit ran no test: " + "".join(lits_errors.strip().splitlines()[-1:]))
    with open(results, encoding="utf-8") as stream:
        tests = sorted(json.load(stream)["tests"], key=lambda test: test["name"])
    os.unlink(results)
    failed = [test for test in tests if test["code"] in _FAILURES]
    sys.stdout.buffer.write("".join(f"{test['code']} {test['name']}\n" for test in tests).encode(errors="replace"))
    sys.stderr.buffer.write("".join(test["output"] for test in failed).encode(errors="replace"))
    if failed:
        raise AssertionError(_why_failed(failed[0]))
