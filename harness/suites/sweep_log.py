"""Following a sweep, which is one process that runs many tests, through the log that it writes."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from anyorder.harness.engine.facts import ChildFacts, SiteUse, site_uses

from .suite import Test

TestOutcome = Literal["passed", "failed", "skipped", "absent"]


class Swept(NamedTuple):
    """How one test ended in a sweep."""

    outcome: TestOutcome
    seconds: float
    sites: Mapping[str, SiteUse]
    walkers: Sequence[str] = ()  # In a detailed sweep: each site that saw a reordered set, with the set's name.
    children: ChildFacts = ChildFacts()
    graph_failure: str = ""  # Why a graph of its could not be rebuilt in another order.
    only_order_differs: bool = False  # Its failed assertion compared the same values in two orders.
    died: bool = False  # It crashed the process or met a limit, so its sites are unknown.

    @classmethod
    def from_line(cls, line: bytes) -> Swept:
        data = json.loads(line)
        children = ChildFacts.from_data(data["children"]) if data["children"] else ChildFacts()
        return cls(**{**data, "sites": site_uses(data["sites"]), "children": children})


DIED = Swept("failed", 0.0, {}, died=True)


class SweepLog:
    """The log has an empty line once pytest has started, and then a line for each of `tests` as it ends."""

    def __init__(
        self, path: Path, tests: Sequence[Test], limits: Sequence[float], on_result: Callable[[Test, Swept], None]
    ) -> None:
        self.path, self._tests, self._limits, self._on_result = path, tests, limits, on_result
        self.has_started = False
        self.ended = 0
        self._offset = 0

    def read_on(self) -> float | None:
        """Reports the tests that have ended since the last call. If there was news, returns the next test's limit."""
        if not self.path.exists():
            return None
        with self.path.open("rb") as stream:
            stream.seek(self._offset)
            lines = stream.read().split(b"\n")[:-1]
        for line in lines:
            self._offset += len(line) + 1
            self.has_started = True
            if line:
                self.ended += 1
                self._on_result(self._tests[self.ended - 1], Swept.from_line(line))
        return self._limits[min(self.ended, len(self._limits) - 1)] if lines else None
