"""The `[target]` table of a reproducer whose kind is `pytest`."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from anyorder.harness.blame.wording import Explained
from anyorder.harness.engine.outcome import Outcome
from anyorder.harness.findings import Finding
from anyorder.harness.paths import portable, project_root
from anyorder.harness.privacy import shell_command
from anyorder.harness.replaying import root_with, stored
from anyorder.harness.reports.bug_report import Block, CodeBlock
from anyorder.harness.reports.write_up import save_with_report, write_up
from anyorder.harness.stored.reproducer import Reproducer

from .inquiry import Inquiry
from .suite import Suite, Test

_KEPT_MESSAGE = 2000
# The fields of `Suite` that are stored as they are. A key that is missing takes the field's default.
_SETTINGS = ("packages", "arguments", "folder_on_path", "seed", "timeout", "memory", "vary")


def failure_of(outcome: Outcome, root: Path) -> str:
    return f"{outcome.error}: {outcome.message}".replace(f"{root}/", "")[:_KEPT_MESSAGE]


def _reproducer_of(inquiry: Inquiry, explained: Explained) -> Reproducer:
    suite, (*before, test) = inquiry.collected.suite, inquiry.tests
    table = {
        "kind": "pytest",
        "file": portable(test.file, suite.root),
        "test": test.name,
        "after": [each.name for each in before] or None,
        "folder": portable(suite.folder, suite.root),
        "folder_on_path": suite.folder_on_path,
        "arguments": suite.arguments,
        "packages": suite.packages,
        "vary": suite.vary or None,
        "caches": suite.caches,
        "example": inquiry.blamed_example or None,
        "seed": suite.seed,
        "timeout": suite.timeout,
        "memory": suite.memory,
    }
    return Reproducer(
        finding=explained.finding,
        target=table,
        failing=explained.cause.failing,
        passing=explained.cause.passing,
        expected={
            "behaviour": "the test passes in both orders",
            "failure": failure_of(explained.failing.outcome, suite.root),
        },
        versions=inquiry.collected.session.versions(["pytest"]),
    )


def save(inquiry: Inquiry, explained: Explained, path: Path) -> Finding:
    """Saves the reproducer and a report that is ready to file. Returns the finding with the path that it got."""
    suite, reproducer, file = inquiry.collected.suite, _reproducer_of(inquiry, explained), Path(inquiry.tests[-1].file)
    tests = (f"{os.path.relpath(file, suite.folder)}::{test.name}" for test in inquiry.tests)
    if "-packages/" in str(file):
        module = portable(file, suite.root).removesuffix(".py").replace("/", ".")
        tests = (word for test in inquiry.tests for word in ("--pyargs", f"{module}::{test.name}"))
    plain = shell_command(["python", "-m", "pytest", *suite.arguments, *tests])
    steps: list[Block]
    if explained.finding.order == "varies":
        caches = [os.path.relpath(suite.root / each, suite.folder) for each in suite.caches or ()]
        removal = f"rm -f -- {shlex.join(caches)}; " * bool(caches)
        loop = f"for seed in $(seq 20); do {removal}PYTHONHASHSEED=$seed {plain}; done"
        advice = "Without anyorder, run the test several times. A rare order may take more, or never come:"
        steps = [advice, CodeBlock(loop, "sh")]
    else:
        steps = ["This test fails in the failing order, which a plain run does not change:", CodeBlock(plain, "sh")]
    failure = failure_of(explained.failing.outcome, suite.root)
    report = write_up(reproducer, steps, "The test passes in every order.", failure)
    return save_with_report(reproducer, report, path, suite.root)


def suite_of(table: Mapping[str, Any], path: Path, python: str | None) -> tuple[Suite, list[Test]]:
    """Raises `ValueError`, with a message that starts with the key."""
    file, name = stored(table, "file", ""), stored(table, "test", "")
    if not (file and name):
        raise ValueError(f"{'test' if file else 'file'} is missing")
    root = root_with(file, path) or project_root()
    folder = (root / stored(table, "folder", ".")).resolve()
    settings = {key: stored(table, key, getattr(Suite, key)) for key in _SETTINGS}
    caches = stored(table, "caches", ()) if "caches" in table else None
    suite = Suite(root, folder if folder.is_dir() else root, python=python, caches=caches, **settings)
    if len(stored(table, "example", tuple[str, ...]())) not in (0, 2):
        raise ValueError("example must hold Hypothesis's version and its code for the example")
    if not suite.timeout > 0:
        raise ValueError("timeout must be above 0")
    return suite, [Test(file, each) for each in (*stored(table, "after", tuple[str, ...]()), name)]
