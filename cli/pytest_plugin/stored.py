"""The `[target]` table of a reproducer whose kind is `pytest`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from anyorder.harness.errors import UsageError
from anyorder.harness.paths import portable, project_root
from anyorder.harness.process import DEFAULT_MEMORY
from anyorder.harness.reproducer import Reproducer
from anyorder.harness.wording import Explained

from .inquiry import Inquiry
from .suite import DEFAULT_TIMEOUT, Suite, Test

_T = TypeVar("_T")
_KEPT_MESSAGE = 2000


def failure_of(error: str, message: str, root: Path) -> str:
    return f"{error}: {message}".replace(f"{root}/", "")[:_KEPT_MESSAGE]


def reproducer_of(inquiry: Inquiry, explained: Explained) -> Reproducer:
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
        "seed": suite.seed,
        "timeout": suite.timeout,
        "memory": suite.memory,
    }
    outcome = explained.failing.outcome
    return Reproducer(
        finding=explained.finding,
        target=table,
        failing=explained.cause.failing,
        passing=explained.cause.passing,
        expected={
            "behaviour": "the test passes in both orders",
            "failure": failure_of(outcome.error, outcome.message, suite.root),
        },
        versions=inquiry.collected.session.versions(["pytest"]),
    )


def _value(table: Mapping[str, Any], key: str, default: _T) -> _T:
    value = table.get(key, default)
    value = float(value) if type(default) is float and type(value) is int else value
    is_list_of_others = isinstance(value, list) and not all(isinstance(part, str) for part in value)
    if type(value) is not type(default) or is_list_of_others:
        wanted = "a list of strings" if isinstance(default, list) else f"of type {type(default).__name__}"
        raise ValueError(f"target.{key} must be {wanted}")
    return value


def _root_of(file: str, path: Path) -> Path:
    """Here first, so that a checkout replays its own code; then near the reproducer."""
    roots = [project_root(), Path.cwd().resolve(), project_root(path.parent), *path.resolve().parents[:2]]
    return next((root for root in roots if (root / file).is_file()), roots[0])


def _read(table: Mapping[str, Any], path: Path, python: str | None) -> tuple[Suite, list[Test]]:
    file, name, nothing = _value(table, "file", ""), _value(table, "test", ""), list[str]()
    if not (file and name):
        raise ValueError(f"the key target.{'test' if file else 'file'} is missing")
    root = _root_of(file, path)
    folder = (root / _value(table, "folder", ".")).resolve()
    suite = Suite(
        root=root,
        folder=folder if folder.is_dir() else root,
        packages=tuple(_value(table, "packages", nothing)),
        arguments=tuple(_value(table, "arguments", nothing)),
        folder_on_path=_value(table, "folder_on_path", False),
        seed=_value(table, "seed", 0),
        timeout=_value(table, "timeout", DEFAULT_TIMEOUT),
        memory=_value(table, "memory", DEFAULT_MEMORY),
        python=python,
    )
    if not suite.timeout > 0:
        raise ValueError("target.timeout must be above 0")
    return suite, [Test(file, each) for each in (*_value(table, "after", nothing), name)]


def suite_of(reproducer: Reproducer, path: Path, python: str | None) -> tuple[Suite, list[Test]]:
    try:
        return _read(reproducer.target, path, python)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{path}: {error}") from None
