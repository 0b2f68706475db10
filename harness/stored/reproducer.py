"""Reproducer files: one finding, with all that is needed to see it again, as TOML."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import tomli_w

from anyorder.harness.engine.order import Order
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding
from anyorder.harness.paths import project_root, read_toml, write_atomically
from anyorder.harness.privacy import hide_in, restore_in, variables_in

from .tables import read_table

FORMAT = 1
MAX_BYTES = 64 << 20

Status = Literal["open", "fixed"]

_HEADER = "# An anyorder reproducer. Like a test, it names code that `anyorder replay` will run.\n"
_SURROGATE = re.compile("[\ud800-\udfff]")


def _storable(value: Any) -> Any:
    """TOML has no null and no lone surrogates."""
    if isinstance(value, Mapping):
        return {key: _storable(part) for key, part in value.items() if part is not None}
    if isinstance(value, (list, tuple)):
        return [_storable(part) for part in value]
    return _SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value


@dataclass(frozen=True)
class _File:
    """The keys at the top of a reproducer."""

    target: dict[str, Any]
    finding: dict[str, Any]
    failing: dict[str, Any]
    passing: dict[str, Any] | None = None
    program: dict[str, Any] = field(default_factory=dict)
    expected: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    environment: tuple[str, ...] = ()  # The variables whose values were left out of `target` and `program`.
    status: Status = "open"


@dataclass(frozen=True)
class _AnyTarget:
    """What the `target` table of every command has."""

    kind: str


def _upgraded(finding: Finding) -> Finding:
    """Release 0.1.0 stored these facts only within the texts, so for its files they are taken from there."""
    if finding.sources or finding.error or finding.differing:
        return finding
    return replace(
        finding,
        error="" if finding.kind == "divergent" else re.split("[:,]", finding.summary)[0],
        elements=tuple(each for each in re.split(", |; then ", finding.failing_order) if each not in ("", "...")),
        differing=tuple(line.partition(":")[2].strip() for line in finding.difference.splitlines()[1:]),
    )


@dataclass(frozen=True)
class Reproducer:
    """`target["kind"]` says who replays it (`check`, `fuzz` or `pytest`), and that part owns the rest of the table."""

    finding: Finding
    target: Mapping[str, Any]
    failing: Order = field(default_factory=Order)
    passing: Order | None = None  # None if it fails in every order.
    program: Mapping[str, Any] = field(default_factory=dict)
    expected: Mapping[str, Any] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    status: Status = "open"
    missing_variables: tuple[str, ...] = ()  # Of the environment: the file leaves their values out, and they are unset.

    def to_text(self, root: Path | None = None) -> str:
        root = root or project_root()
        finding: dict[str, Any] = {**self.finding.to_data(root), "reproducer": None, "state": None}
        for key in ("summary", "difference", "failing_order", "passing_order"):
            finding[key] = str(finding[key]).replace(f"{root}/", "") or None
        for key in {"elements", "differing"} & finding.keys():
            finding[key] = [text.replace(f"{root}/", "") for text in finding[key]]
        target, program = hide_in(self.target), hide_in(self.program)
        hidden = set(variables_in([target, program])) - set(variables_in([self.target, self.program]))
        data = {
            "format": FORMAT,
            "status": self.status,
            "environment": sorted({*hidden, *self.missing_variables}) or None,
            "target": target,
            "finding": finding,
            "program": program or None,
            "failing": self.failing.to_data(),
            "passing": self.passing and self.passing.to_data(),
            "expected": hide_in(self.expected) or None,
            "versions": self.versions or None,
        }
        return _HEADER + tomli_w.dumps(_storable(data), multiline_strings=True)

    def save(self, path: Path, root: Path | None = None) -> None:
        write_atomically(path, self.to_text(root))

    @classmethod
    def _from_data(cls, data: Mapping[str, Any]) -> Reproducer:
        file = read_table(data, _File)
        is_of_a_pass = read_table(file.target, _AnyTarget, "target").kind == "fuzz"
        finding = read_table({**file.finding, "pass_name": file.finding.get("pass")}, Finding, "finding")
        target, program = restore_in([file.target, file.program], file.environment)
        return cls(
            finding=finding if is_of_a_pass else _upgraded(finding),
            target=target,
            failing=Order.from_data(file.failing),
            passing=None if file.passing is None else Order.from_data(file.passing),
            program=program,
            expected=file.expected,
            versions=file.versions,
            status=file.status,
            missing_variables=tuple(name for name in variables_in([target, program]) if name in file.environment),
        )

    @classmethod
    def load(cls, path: Path) -> Reproducer:
        data = read_toml(path, MAX_BYTES, "reproducer")
        version = data.get("format")
        if type(version) is not int or version < 1:
            raise UsageError(f"{path}: not an anyorder reproducer: it has no `format` number")
        if version > FORMAT:
            raise UsageError(f"{path}: format {version} is newer than this anyorder reads ({FORMAT}); upgrade anyorder")
        try:
            return cls._from_data(data)
        except KeyError as error:
            raise UsageError(f"{path}: the key {error} is missing") from None
        except (TypeError, ValueError, AttributeError, OverflowError) as error:
            raise UsageError(f"{path}: malformed reproducer: {error}") from None


def reproducer_files(paths: Iterable[Path]) -> list[Path]:
    """The given files, and the TOML files at any depth in the given folders."""
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise UsageError(f"{path}: no such file or folder")
        inside = sorted(file for file in path.rglob("*.toml") if file.name != "pyproject.toml")
        files += inside if path.is_dir() else [path]
    return list(dict.fromkeys(files))
