"""What a command was asked to judge, and what became of each thing. "Clean" is read from here and nowhere else."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

Need = Literal["required", "most", "optional"]
"""What it means for a run when a row gets no verdict.

- `required`: the run is inconclusive. This is for what the user named, and for a test that was seen to flip.
- `most`: the run is inconclusive once that is true of over half of the row's group, such as a folder or a suite.
- `optional`: the row is only listed.
"""

NOT_REACHED = "the run ended before it was tested"
_WEAKEST_FIRST: tuple[Need, ...] = ("optional", "most", "required")


@dataclass(frozen=True)
class Row:
    """One thing that was asked for."""

    kind: str  # A noun, such as "test", "program" or "pass".
    name: str
    need: Need
    why_unjudged: str | None = NOT_REACHED  # None once it has been judged.
    group: str = ""  # The folder or suite that it came from, where a run has several.


class Account:
    """One row for each thing that was asked for.

    A row starts unjudged, and only a comparison that could have failed makes it judged. So a way of testing nothing
    that nobody foresaw leaves the run inconclusive.
    """

    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], Row] = {}

    def __iter__(self) -> Iterator[Row]:
        return iter(self._rows.values())

    def ask(self, kind: str, name: str, need: Need = "required", group: str = "") -> None:
        """Adds an unjudged row. A row that is already there keeps its verdict, and the stronger of the two needs."""
        row = self._rows.get((kind, name), Row(kind, name, need, group=group))
        self._rows[kind, name] = replace(row, need=max(need, row.need, key=_WEAKEST_FIRST.index))

    def judge(self, kind: str, name: str) -> None:
        """Records that the thing went through a comparison that could have failed, whatever came of it."""
        self._settle(kind, name, None)

    def leave_unjudged(self, kind: str, name: str, why: str) -> None:
        self._settle(kind, name, why)

    def _settle(self, kind: str, name: str, why_unjudged: str | None) -> None:
        row = self._rows.get((kind, name), Row(kind, name, "required"))
        self._rows[kind, name] = replace(row, why_unjudged=why_unjudged)

    def add(self, part: Account, group: str = "") -> None:
        """Takes over the rows of one part of the work. Those in no group yet are put in `group`."""
        for row in part:
            self._rows[row.kind, row.name] = replace(row, group=row.group or group)

    @property
    def judged(self) -> list[Row]:
        return [row for row in self if row.why_unjudged is None]

    @property
    def unjudged(self) -> list[Row]:
        return [row for row in self if row.why_unjudged is not None]

    def why_inconclusive(self) -> str | None:
        """Why a run that found nothing may not be called clean, or None if it may."""
        unjudged = self.unjudged
        if required := [row for row in unjudged if row.need == "required"]:
            more = f" ({len(required) - 1:,} more got no verdict)" if len(required) > 1 else ""
            return f"{required[0].name}: {required[0].why_unjudged}{more}"
        sizes = Counter((row.kind, row.group) for row in self if row.need == "most")
        for (kind, group), size in sizes.items():
            left = [row for row in unjudged if (row.need, row.kind, row.group) == ("most", kind, group)]
            if 2 * len(left) > size:
                return _describe_most(left, size)
        if self.judged:
            return None
        return f"{unjudged[0].name}: {unjudged[0].why_unjudged}" if unjudged else "there was nothing to compare"


def _describe_most(left: list[Row], size: int) -> str:
    """Names the commonest reason, with one row that has it."""
    why, _ = Counter(row.why_unjudged for row in left).most_common(1)[0]
    example = next(row for row in left if row.why_unjudged == why)
    if size == 1:
        return f"{example.name}: {why}"
    nouns = "passes" if example.kind == "pass" else f"{example.kind}s"
    within = f" in {example.group}" if example.group else ""
    return f"{len(left):,} of {size:,} {nouns}{within} got no verdict, such as {example.name}: {why}"
