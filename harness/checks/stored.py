"""The reproducer and the bug report that `check` saves for a finding, and the tables that replay reads back."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from anyorder.harness.blame.wording import Explained
from anyorder.harness.engine.process import DEFAULT_MEMORY
from anyorder.harness.engine.session import DEFAULT_TIMEOUT
from anyorder.harness.engine.target import Target
from anyorder.harness.findings import Finding
from anyorder.harness.paths import portable
from anyorder.harness.privacy import shell_command
from anyorder.harness.reports.bug_report import Block, CodeBlock
from anyorder.harness.reports.write_up import save_with_report, write_up
from anyorder.harness.stored.reproducer import Reproducer

from .explore import Exploration
from .spec import CheckSpec

_MAX_EMBEDDED_SOURCE = 256 << 10


@dataclass(frozen=True)
class CheckTable:
    """The `[target]` table: a `CheckSpec`, with paths that start from the project's root."""

    target: str
    folder: str = "."
    packages: tuple[str, ...] = ()
    watch: tuple[str, ...] = ()
    timeout: float = DEFAULT_TIMEOUT
    memory: int = DEFAULT_MEMORY
    strict: bool = False
    vary: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class ExpectedTable:
    """The `[expected]` table: how the two orders were compared, and what identifies the cause."""

    behaviour: str = "the same outcome in both orders"
    leaks_at: tuple[str, ...] = ()  # The sites at which the order got into the outcome.
    outcomes: dict[str, str] = field(default_factory=dict)  # Digests of the failing and of the passing one.
    other_findings: tuple[str, ...] = ()  # The ids of the other causes that the same search found.
    ignores_stderr: bool = False
    set_aside: tuple[str, ...] = ()  # The parts of the outcome that differed between runs in one order.
    ignores_result: bool = False


def _without_empty_keys(table: CheckTable | ExpectedTable) -> dict[str, Any]:
    return {key: value for key, value in asdict(table).items() if value}


def _check_table(spec: CheckSpec) -> CheckTable:
    return CheckTable(
        target=spec.name,
        folder=portable(spec.folder, spec.root),
        packages=spec.packages,
        watch=tuple(os.path.relpath(each, spec.folder) if os.path.isabs(each) else each for each in spec.watch),
        timeout=spec.timeout,
        memory=spec.memory,
        strict=spec.strict,
        vary=tuple(sorted(set(spec.vary))),
        arguments=tuple(spec.portable_arguments),
    )


def _expected_table(exploration: Exploration, explained: Explained) -> ExpectedTable:
    runner = exploration.runner
    return ExpectedTable(
        leaks_at=explained.cause.consumers,
        outcomes={"failing": runner.verdict(explained.failing), "passing": runner.verdict(explained.passing)},
        other_findings=tuple(other.finding.id for other in exploration.explained if other is not explained),
        ignores_stderr=not runner.compares_stderr,
        set_aside=tuple(runner.noise.names),
        ignores_result=explained.ignores_result,
    )


def _embedded_source(target: Target) -> dict[str, str]:
    """The text of a target that is one small file, read in the encoding that the file declares."""
    file = target.file
    if file is None or "." in target.module or file.stat().st_size > _MAX_EMBEDDED_SOURCE:
        return {}
    try:
        return {"source": importlib.util.decode_source(file.read_bytes())}
    except (SyntaxError, UnicodeDecodeError):  # Python runs a file that has stray bytes in a comment.
        return {}


def _steps(spec: CheckSpec, explained: Explained, source: str | None) -> Iterator[Block]:
    """How to see the bug without anyorder."""
    if spec.target.file and source:
        yield f"{portable(spec.target.file, spec.folder)}:"
        yield CodeBlock(source, "python")
    calls = explained.call_number
    if calls > 1 and spec.target.function is None:  # A plain command cannot run a script twice in one process.
        return
    command = shell_command(spec.plain_command(calls))
    if explained.cause.failing.calls_before:
        yield "Without anyorder, compare the first call with the last:"
        yield CodeBlock(command, "sh")
    elif explained.finding.order != "latent":
        yield "Without anyorder, compare several runs. If the failing order is rare, it may take many more runs:"
        yield CodeBlock(f"for seed in $(seq 20); do PYTHONHASHSEED=$seed {command}; done", "sh")


def save(
    spec: CheckSpec, exploration: Exploration, explained: Explained, versions: Mapping[str, str], out: Path
) -> Finding:
    """Returns the finding with its reproducer's path, or with a hint that says why it could not be saved."""
    finding = explained.finding
    reproducer = Reproducer(
        finding=finding,
        target={"kind": "check", **_without_empty_keys(_check_table(spec))},
        failing=explained.cause.failing,
        passing=explained.cause.passing,
        program=_embedded_source(spec.target),
        expected=_without_empty_keys(_expected_table(exploration, explained)),
        versions=versions,
    )
    steps = list(_steps(spec, explained, reproducer.program.get("source")))
    report = write_up(reproducer, steps, "The same outcome every time.")
    return save_with_report(reproducer, report, out / f"{finding.kind}-{finding.id}.toml", spec.root)
