"""Findings and reports: the data that every command ends in."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from .account import Account
from .paths import portable, project_root, write_atomically
from .privacy import hide, hide_in

Kind = Literal["crash", "invalid", "wrong", "race", "hang", "divergent"]
OrderClass = Literal["varies", "latent", "any", "uncontrolled"]
Role = Literal["iterated", "caller", "created", "raised", "rule", "changed"]
ReportStatus = Literal["clean", "findings", "inconclusive"]
_T = TypeVar("_T")

REPORT_FORMAT = 1
EXIT_CODES: Mapping[ReportStatus, int] = {"clean": 0, "findings": 1, "inconclusive": 3}
WORST_FIRST: tuple[Kind, ...] = ("wrong", "race", "invalid", "crash", "hang", "divergent")
_TEXTS = ("summary", "failing_order", "passing_order", "difference")  # The fields that quote a run.
_LISTS = ("aliases", "sources", "elements", "differing")


def finding_id(*cause: str) -> str:
    """A short name for a cause. Give it text that has no line numbers."""
    return hashlib.sha256("\0".join(cause).encode(errors="replace")).hexdigest()[:12]


def first_of_each(ranked: Iterable[_T], key: Callable[[_T], Hashable]) -> list[_T]:
    """Of findings or places that are listed best first, the best for each key."""
    best: dict[Hashable, _T] = {}
    for each in ranked:
        best.setdefault(key(each), each)
    return list(best.values())


@dataclass(frozen=True)
class Place:
    """A line of code, and the part that it plays in a finding."""

    file: str
    function: str
    line: int
    role: Role
    source: str = ""

    def to_data(self, root: Path | None = None) -> dict[str, Any]:
        file = portable(self.file, root or project_root())
        return {"file": file, "function": self.function, "line": self.line, "role": self.role, "source": self.source}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Place:
        return cls(str(data["file"]), str(data["function"]), int(data["line"]), data["role"], data.get("source", ""))


@dataclass(frozen=True)
class SwappedPair:
    """Two neighbours of one kind, such as "edges". It fails with `first` before `second`, and passes the other way."""

    kind: str
    first: str
    second: str


@dataclass(frozen=True)
class Finding:
    """One cause of failure, as reports show it and reproducers keep it."""

    id: str
    kind: Kind
    order: OrderClass
    summary: str = ""
    blame: tuple[Place, ...] = ()  # Best first.
    failing_order: str = ""  # The two smallest orders that disagree, as a person would read them.
    passing_order: str = ""
    difference: str = ""  # The first difference in the outcome.
    hints: tuple[str, ...] = ()
    pass_name: str | None = None
    nodes: int | None = None
    reproducer: str | None = None
    state: Literal["new", "known", "fixed"] | None = None  # Set by the gate.
    swap: SwappedPair | None = None  # Where the order in which a graph was built matters.
    aliases: tuple[str, ...] = ()  # Other ids of this cause, which users may have saved or accepted.
    patch: str | None = None  # From `fix`: a unified diff that was verified.
    test: str | None = None  # From `fix`: the path of a regression test that needs no anyorder.
    is_as_found: bool = False  # Whether `nodes` is the size of a program that reduction did not make smaller.
    # What the texts above were made from. Code that compares findings reads these, and never a text.
    error: str = ""  # The type of the exception in the failing order, or how the process ended.
    sources: tuple[str, ...] = ()  # What is arbitrary at the blamed sites, such as "set" or "random".
    operand: str = ""  # Which set on the blamed line, if it walks several.
    elements: tuple[str, ...] = ()  # Those that the two orders show.
    differing: tuple[str, ...] = ()  # What the two outcomes have at their first difference.

    def __post_init__(self) -> None:
        # Here, so that no command and no format can show a value from the environment.
        for name in _TEXTS:
            object.__setattr__(self, name, hide(getattr(self, name)))
        for name in ("hints", "elements", "differing"):
            object.__setattr__(self, name, tuple(map(hide, getattr(self, name))))
        if self.swap:
            object.__setattr__(self, "swap", SwappedPair(self.swap.kind, hide(self.swap.first), hide(self.swap.second)))

    def to_data(self, root: Path | None = None) -> dict[str, Any]:
        data = {
            "id": self.id,
            "kind": self.kind,
            "order": self.order,
            "pass": self.pass_name,
            "nodes": self.nodes,
            "summary": self.summary,
            "blame": [place.to_data(root) for place in self.blame],
            "failing_order": self.failing_order,
            "passing_order": self.passing_order,
            "difference": self.difference,
            "hints": list(self.hints),
            "reproducer": self.reproducer,
            "patch": self.patch,
            "test": self.test,
        }
        optional = {
            "swap": self.swap and asdict(self.swap),
            "state": self.state,
            "is_as_found": self.is_as_found,
            "error": self.error,
            "operand": self.operand,
            **{key: list(getattr(self, key)) for key in _LISTS},
        }
        return data | {key: value for key, value in optional.items() if value}

    def portable(self) -> Finding:
        """With no absolute path."""
        return Finding.from_data(self.to_data())

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Finding:
        """For what `to_data` or `asdict` gave. A stored file is checked by `Reproducer.load`."""
        texts: dict[str, Any] = {key: data.get(key, "") for key in (*_TEXTS, "error", "operand")}
        lists: dict[str, Any] = {key: tuple(data.get(key, ())) for key in _LISTS}
        return cls(
            id=str(data["id"]),
            kind=data["kind"],
            order=data["order"],
            blame=tuple(map(Place.from_data, data.get("blame", ()))),
            hints=tuple(map(str, data.get("hints", ()))),
            pass_name=data.get("pass"),
            nodes=data.get("nodes"),
            reproducer=data.get("reproducer"),
            patch=data.get("patch"),
            test=data.get("test"),
            state=data.get("state"),
            is_as_found=bool(data.get("is_as_found")),
            swap=SwappedPair(**data["swap"]) if data.get("swap") else None,
            **texts,
            **lists,
        )


@dataclass
class Report:
    """What a command found, and how much it tried."""

    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    programs: int = 0
    variants: int = 0
    compiled: int = 0
    sites: int = 0
    account: Account = field(default_factory=Account, compare=False)  # What was judged, and what was not.
    compared: str = ""  # What the last line says was compared, where counting the account's rows would not do.
    details: dict[str, Any] = field(default_factory=dict)  # Further fields of the JSON report.
    others: tuple[Finding, ...] = ()  # What else a replay met. The notes say the same in words.

    def add(self, findings: Iterable[Finding]) -> None:
        """A report lists each id once."""
        for finding in findings:
            if all(finding.id != known.id for known in self.findings):
                self.findings.append(finding)

    def add_effort(self, part: Report, name: str) -> None:
        """Take over the counts of one part of the work, and its notes under its name."""
        self.notes += [f"{name}: {note}" for note in part.notes]
        self.programs += part.programs
        self.variants += part.variants
        self.compiled += part.compiled
        self.sites += part.sites

    @property
    def inconclusive(self) -> str | None:
        """Why finding nothing does not make this run clean, or None if it does."""
        return self.account.why_inconclusive()

    @property
    def why_unjudged(self) -> str | None:
        """For the report on one check or one reproducer: `inconclusive`, without the name in front."""
        required = (row.why_unjudged for row in self.account.unjudged if row.need == "required")
        return self.inconclusive and next(required, self.inconclusive)

    @property
    def status(self) -> ReportStatus:
        if any(finding.state in (None, "new") for finding in self.findings):
            return "findings"
        return "clean" if self.inconclusive is None else "inconclusive"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    def to_data(self) -> dict[str, Any]:
        root = project_root()
        return {
            "format": REPORT_FORMAT,
            "status": self.status,
            "programs": self.programs,
            "variants": self.variants,
            "compiled": self.compiled,
            "sites": self.sites,
            **self.details,
            "findings": [finding.to_data(root) for finding in self.findings],
            "unjudged": [{"what": row.name, "why": row.why_unjudged} for row in self.account.unjudged],
            "notes": self.notes if self.inconclusive is None else [self.inconclusive, *self.notes],
        }

    def write_json(self, path: Path) -> None:
        write_atomically(path, json.dumps(hide_in(self.to_data()), indent=2) + "\n")
