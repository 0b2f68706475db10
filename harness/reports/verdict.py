"""What a gate concluded, and the wording that all its outputs share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from anyorder.harness.account import Account, Need, Row
from anyorder.harness.findings import WORST_FIRST, Finding, Kind, Place, Report
from anyorder.harness.paths import portable
from anyorder.harness.privacy import hide

from .diagnostic import format_finding, plural, printable, what_was_compared

STATES = ("new", "known", "fixed")
CHANGED_LINE = "changed line"
"""The kind of the account's rows for lines that take an order."""
MEANINGS: Mapping[Kind, str] = {
    "wrong": "The result is wrong",
    "race": "Two accesses race",
    "invalid": "The output is not a valid program",
    "crash": "The code crashes",
    "hang": "The code does not end",
    "divergent": "The result depends on an arbitrary order",
}


class Line(NamedTuple):
    """A line that a reviewer can be shown."""

    file: str  # From the top of the repository.
    number: int


@dataclass
class TaskResult:
    """One task of the gate, with the ids of what it found."""

    kind: Literal["check", "reproducer", "suite", "campaign"]
    name: str
    file: Path
    ids: tuple[str, ...] = ()
    seconds: float = 0.0
    python: str | None = None
    is_partial: bool = False  # It left out what the diff cannot affect.
    account: Account = field(default_factory=Account)  # A row for the task, and one for each of its tests or passes.

    def __post_init__(self) -> None:
        self.account.ask(self.kind, self.name, group=self.name)

    def leave_unjudged(self, why: str) -> None:
        self.account.leave_unjudged(self.kind, self.name, why)

    def skip(self, why: str) -> None:
        """It gives no verdict, and that does not hold up the gate."""
        self.account = Account()
        self.account.ask(self.kind, self.name, "optional", self.name)
        self.leave_unjudged(why)

    @property
    def is_skipped(self) -> bool:
        return all(row.need == "optional" for row in self.account)

    @property
    def why_untested(self) -> str | None:
        own = (row.why_unjudged for row in self.account if (row.kind, row.name) == (self.kind, self.name))
        return next(own) or self.account.why_inconclusive()


@dataclass(frozen=True)
class Remark:
    """Something to tidy up, which does not fail the gate."""

    text: str
    file: Path
    line: int = 1


@dataclass
class Verdict(Report):
    """The gate's report. A blamed file has an absolute path if it lies in the repository."""

    top: Path = field(default_factory=Path.cwd)
    base: str = ""
    tested: list[TaskResult] = field(default_factory=list)
    accepted: dict[str, str] = field(default_factory=dict)  # Reasons by finding id.
    doubts: dict[str, str] = field(default_factory=dict)  # By finding id: why it cannot be told whether it is fixed.
    remarks: list[Remark] = field(default_factory=list)
    unreached: list[Line] = field(default_factory=list)  # Changed lines that no run reached.
    choices: dict[Line, bool] = field(default_factory=dict)  # For those that take an order: did they meet a choice?
    is_interrupted: bool = False
    config_file: Path = Path("pyproject.toml")
    _row_lines: dict[tuple[str, str], Line] = field(default_factory=dict)

    def add_task(self, task: TaskResult) -> None:
        self.tested.append(task)
        unjudged = self.account.unjudged
        self.account.add(task.account, task.name)
        for row in unjudged:  # Two checks of one target have one name, and a verdict on one is none on the other.
            self.account.leave_unjudged(row.kind, row.name, row.why_unjudged or "")
        self._row_lines |= {(row.kind, row.name): self.line_at(task.file) for row in task.account.unjudged}

    def add_changed_line(self, line: Line, why_unjudged: str | None, need: Need) -> None:
        name = f"{line.file}:{line.number}"
        self.account.ask(CHANGED_LINE, name, need)
        self._row_lines[CHANGED_LINE, name] = line
        if why_unjudged is None:
            self.account.judge(CHANGED_LINE, name)
        else:
            self.account.leave_unjudged(CHANGED_LINE, name, why_unjudged)

    def unjudged(self) -> list[tuple[Row, Line]]:
        """What got no verdict, each with the line to show it at. What holds up the gate comes first."""
        rows = sorted(self.account.unjudged, key=lambda row: row.need != "required")
        return [(row, self._row_lines.get((row.kind, row.name)) or self.line_at(self.config_file)) for row in rows]

    def in_state(self, state: str) -> list[Finding]:
        found = (finding for finding in self.findings if finding.state == state)
        return sorted(found, key=lambda finding: WORST_FIRST.index(finding.kind))

    def ranked(self) -> list[Finding]:
        return [finding for state in STATES for finding in self.in_state(state)]

    def unaccepted(self) -> list[Finding]:
        """What the head still has and nobody has accepted, new ones first."""
        return [each for each in self.ranked() if each.state != "fixed" and each.id not in self.accepted]

    def line_at(self, file: str | Path, number: int = 1) -> Line:
        return Line(portable(file, self.top), max(number, 1))

    def own_places(self, finding: Finding) -> list[Place]:
        return [place for place in finding.blame if is_source_in(place.file, self.top)]

    def _source_of(self, finding: Finding) -> TaskResult:
        return next(each for each in self.tested if finding.id in each.ids)

    def line_of(self, finding: Finding) -> Line:
        """The best blamed line that a reviewer can be shown; failing that, the file that led to the finding."""
        lines = (self.line_at(place.file, place.line) for place in self.own_places(finding))
        return next(lines, None) or self.line_at(self._source_of(finding).file)

    def diagnosis(self, finding: Finding) -> str:
        return format_finding(finding, self._source_of(finding).python)

    def all_notes(self) -> list[str]:
        remarks = (f"{portable(each.file, self.top)}:{each.line}: {each.text}" for each in self.remarks)
        return [*remarks, *self.notes]

    def coverage(self) -> list[str]:
        """What became of the changed lines, in a sentence for each outcome."""
        without_choice = [at for at, met in self.choices.items() if not met]
        outcomes = {
            "no run reached": self.unreached,
            "take an arbitrary order, but never had two or more elements to reorder": without_choice,
            "had two or more elements to reorder": [at for at, met in self.choices.items() if met],
        }
        return [f"changed lines that {outcome}: {_ranges(lines)}" for outcome, lines in outcomes.items() if lines]

    def headline(self) -> str:
        """Holds no text of the user's."""
        outcome = {"clean": "passed", "findings": "failed", "inconclusive": "inconclusive"}[self.status]
        if self.is_interrupted:
            outcome += ", and was interrupted"
        counts = {state: f"{len(self.in_state(state))} {state}" for state in STATES}
        if accepted := sum(finding.id in self.accepted for finding in self.in_state("known")):
            counts["known"] += f" ({accepted} of them accepted)"
        return f"gate {outcome}: " + ", ".join(counts.values())

    def effort(self) -> str:
        """What was compared. It holds no text of the user's."""
        counts = [plural(self.variants, "variant"), plural(self.sites, "order site")]
        if dropped := self.details.get("dropped"):
            counts.insert(0, f"{plural(dropped, 'program')} dropped")
        if self.programs and not any(row.kind == "program" for row in self.account):
            counts.insert(0, plural(self.programs, "program"))
        return "; ".join(filter(None, [what_was_compared(self.account), ", ".join(counts), f"base {self.base[:12]}"]))

    def to_data(self) -> dict[str, Any]:
        data = super().to_data()
        for finding in data["findings"]:
            if finding["id"] in self.accepted:
                finding["accepted"] = self.accepted[finding["id"]]
        tested = [
            {"kind": each.kind, "name": each.name, "findings": list(each.ids), "untested": each.why_untested}
            for each in self.tested
        ]
        notes = [*filter(None, [self.inconclusive]), *self.all_notes()]
        data |= {"notes": notes, "base": self.base, "tested": tested, "interrupted": self.is_interrupted}
        data["unreached"] = [{"file": file, "line": number} for file, number in self.unreached]
        data["choices"] = [{"file": file, "line": at, "met": met} for (file, at), met in self.choices.items()]
        return data


def _ranges(lines: Sequence[Line]) -> str:
    """As in `a.py:3-5,9; b.py:2`."""
    runs: dict[str, list[list[int]]] = {}
    for file, number in sorted(lines):
        own = runs.setdefault(file, [])
        if own and number <= own[-1][-1] + 1:
            own[-1][1:] = [number]
        else:
            own.append([number])
    return "; ".join(f"{file}:" + ",".join("-".join(map(str, run)) for run in own) for file, own in runs.items())


def is_source_in(file: str | Path, top: Path) -> bool:
    """An environment may lie in the repository's folder, yet is no part of it."""
    path = Path(file)
    return path.is_absolute() and path.resolve().is_relative_to(top) and top / portable(path, top) == path.resolve()


def one_line(text: str, limit: int = 1000) -> str:
    line = printable(" ".join(hide(text).split()))
    return line if len(line) <= limit else line[: limit - 3] + "..."


def title_of(finding: Finding) -> str:
    within = f" in {finding.pass_name}" if finding.pass_name else ""
    return one_line(f"{finding.state} {finding.kind}{within} [{finding.id}]")


def why_unjudged(row: Row) -> str:
    return one_line(f"{row.name}: {row.why_unjudged}")


def summary_of(finding: Finding) -> str:
    return one_line(finding.summary) or MEANINGS[finding.kind]
