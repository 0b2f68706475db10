"""The columns of the table of passes, for the terminal and the HTML report alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple


class PassColumn(NamedTuple):
    """A column of the table of passes. It shows the count under `key`, as a share of that under `out_of` if any."""

    heading: str
    key: str
    out_of: str = ""

    def cell(self, row: Mapping[str, Any]) -> str:
        if not self.out_of:
            return f"{row[self.key]:,}"
        return f"{row[self.key]}/{row[self.out_of]}" if row[self.out_of] else "-"


_COLUMNS = (
    PassColumn("applied", "applications"),
    PassColumn("programs", "programs"),
    PassColumn("only validated", "validated"),
    PassColumn("no verdict", "unjudged"),
    PassColumn("checks both ways", "checks_both_ways", "checks"),
    PassColumn("branches", "branches_taken", "branches"),
    PassColumn("sites", "sites"),
)


def pass_columns(passes: Mapping[str, Mapping[str, Any]]) -> list[PassColumn]:
    """The columns that say something of this target, for the report's `passes`."""
    first, *others = _COLUMNS
    return [first, *(column for column in others if any(row[column.out_of or column.key] for row in passes.values()))]
