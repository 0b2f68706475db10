"""Reproducer files: one finding, with all that is needed to see it again, as TOML."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import tomli_w

from anyorder.harness.engine.order import Order, one_of
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding, Kind, OrderClass
from anyorder.harness.paths import project_root, read_toml, write_atomically
from anyorder.harness.privacy import hide_in, restore_in, variables_in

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


def _table(data: Mapping[str, Any], name: str) -> dict[str, Any]:
    table = data.get(name, {})
    if not isinstance(table, dict):
        raise ValueError(f"{name} must be a table")
    return table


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
        finding = {**self.finding.to_data(root), "reproducer": None, "state": None}
        for key in ("summary", "difference", "failing_order", "passing_order"):
            finding[key] = str(finding[key]).replace(f"{root}/", "") or None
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
        finding = Finding.from_data(data["finding"])
        one_of("finding.kind", finding.kind, Kind)
        one_of("finding.order", finding.order, OrderClass)
        if not isinstance(_table(data, "target").get("kind"), str):
            raise KeyError("target.kind")
        variables = list(map(str, data.get("environment", ())))
        target, program = (restore_in(_table(data, name), variables) for name in ("target", "program"))
        return cls(
            missing_variables=tuple(name for name in variables_in([target, program]) if name in variables),
            finding=finding,
            target=target,
            failing=Order.from_data(data["failing"]),
            passing=Order.from_data(data["passing"]) if "passing" in data else None,
            program=program,
            expected=_table(data, "expected"),
            versions=_table(data, "versions"),
            status=one_of("status", data.get("status", "open"), Status),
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
