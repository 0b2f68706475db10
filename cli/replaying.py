"""Replaying a reproducer of any kind, by the part that saved it."""

from __future__ import annotations

from pathlib import Path

from anyorder.harness.checks.replay import replay as replay_check
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Report
from anyorder.harness.stored.reproducer import Reproducer


def replay_file(path: Path, python: str | None = None, plant: bool = True) -> Report:
    reproducer = Reproducer.load(path)
    kind = reproducer.target["kind"]
    if kind == "check":
        return replay_check(path, python=python)
    if kind == "fuzz":
        from anyorder.fuzz.replay import replay

        return replay(reproducer, path, python, plant)
    if kind == "pytest":
        from anyorder.harness.suites.replay import replay as replay_test

        return replay_test(reproducer, path, python)
    raise UsageError(f"{path}: target.kind is {kind!r}, which this anyorder cannot replay")
