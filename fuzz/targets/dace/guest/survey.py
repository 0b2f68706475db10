"""Which passes have anything to do on an SDFG, found at less cost than running each as a case."""

from __future__ import annotations

import copy
import pickle
from typing import Any

from . import catalog, faults, releases, steps
from .observe import RewriteLog, observing

SURVEY_SECONDS = 20
"""For one pass. One that takes longer gets a case, which tells slow from hung."""


class MatchSurvey:
    """Passes that change nothing share one copy of the SDFG."""

    def __init__(self, sdfg: Any) -> None:
        self._sdfg = sdfg
        self._spare: Any = None
        self._matchers_faults: set[str] = set()

    def worth_a_case(self, name: str) -> list[str | None]:
        """The matches of a pass. None stands for the whole pass, or for a matcher that raised."""
        observer = RewriteLog()
        try:
            with faults.time_limit(SURVEY_SECONDS), observing(observer):
                if catalog.needs_match(name):
                    matches: list[str | None] = [*steps.matches(self._sdfg, name)]
                    return [*matches, None] if self._raised_anew(observer) else matches
                return [None] if ":" in name or self._does_something(name, observer) else []
        except (Exception, faults.OutOfTime):
            return [None]

    def _raised_anew(self, observer: RewriteLog) -> bool:
        """What the matcher raises before it asks a transformation, it raises for them all, and one case shows that."""
        errors = [error for _, error in observer.swallowed]
        is_new = any(faults.summary(error) not in self._matchers_faults for error in errors)
        self._matchers_faults.update(
            faults.summary(e) for e in errors if not faults.passed_through(e, "can_be_applied")
        )
        return is_new

    def _does_something(self, name: str, observer: RewriteLog) -> bool:
        sdfg, self._spare = _copied(self._sdfg) if self._spare is None else self._spare, None
        before = _parts(sdfg)
        steps.apply_whole(sdfg, name)
        # Some passes return None though they have rewritten the graph.
        if observer.rewrites or observer.swallowed or _parts(sdfg) != before:
            return True
        self._spare = sdfg
        return False


def _copied(sdfg: Any) -> Any:
    try:
        return pickle.loads(pickle.dumps(sdfg))  # Several times faster than DaCe's own copy.
    except Exception:  # A user's library node or callback may hold anything.
        return copy.deepcopy(sdfg)


def _parts(sdfg: Any) -> list[Any]:
    tables = [list(table) for inner in releases.sdfgs(sdfg) for table in (inner.arrays, inner.symbols)]
    return [*tables, *((graph.nodes(), graph.edges()) for graph in releases.graphs(sdfg))]
