"""Sees which passes DaCe runs inside a step, and the exceptions that its matcher would only print."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from dace.transformation.passes import pattern_matching

from . import catalog


@dataclass
class Rewrite:
    """One application of a pass or a transformation."""

    name: str
    helpers: list[str] = field(default_factory=list)
    """The transformations that a pass applied in turn, as ArrayElimination applies RedundantArray."""
    is_transformation: bool = False
    """It has no helpers then: what it applies is one part of its own work, and shares no blame."""


@dataclass
class RewriteLog:
    """Collects the rewrites of a step while it is the active one."""

    after_rewrite: Callable[[Rewrite], None] | None = None
    rewrites: list[Rewrite] = field(default_factory=list)
    swallowed: list[tuple[str, Exception]] = field(default_factory=list)
    running: Rewrite | None = None
    """The outermost rewrite under way. An exception leaves it set."""

    def run(self, instance: Any, call: Callable[[], Any]) -> Any:
        name = type(instance).__name__
        always_changes = catalog.is_transformation(type(instance))
        if self.running is not None:
            if always_changes and not self.running.is_transformation:
                self.running.helpers.append(name)
            return call()
        rewrite = self.running = Rewrite(name, is_transformation=always_changes)
        result = call()
        self.running = None
        if always_changes or _reports_a_change(result):
            self.rewrites.append(rewrite)
            if self.after_rewrite is not None:
                with observing(None):
                    self.after_rewrite(rewrite)
        return result


def _reports_a_change(result: Any) -> bool:
    """None means no change, but some passes give an empty summary for that."""
    return result is not None and not (isinstance(result, Sized) and len(result) == 0)


_active: list[RewriteLog | None] = [None]


@contextmanager
def observing(observer: RewriteLog | None) -> Iterator[None]:
    _active.append(observer)
    try:
        yield
    finally:
        _active.pop()


def watch(cls: Any) -> None:
    """Reports the applications of a pass to the active observer. Without one, the pass runs as before."""
    entry = "apply" if catalog.is_transformation(cls) else "apply_pass"
    method = getattr(cls, entry)
    if hasattr(method, "is_watched"):
        return

    @functools.wraps(method)
    def watched(self: Any, *args: Any, **kwargs: Any) -> Any:
        observer = _active[-1]
        if observer is None or (entry == "apply_pass" and not catalog.is_rewrite(self)):
            return method(self, *args, **kwargs)
        return observer.run(self, lambda: method(self, *args, **kwargs))

    vars(watched)["is_watched"] = True
    setattr(cls, entry, watched)


def watch_matcher() -> None:
    """Keeps what `can_be_applied` raises, then reports no match as DaCe does.

    Needs `optimizer.match_exception`. Letting the exception through would hide every later match behind it.
    """
    attempt = pattern_matching._try_to_match_transformation

    @functools.wraps(attempt)
    def watched(graph: Any, collapsed: Any, subgraph: Any, sdfg: Any, xform: Any, *rest: Any) -> Any:
        try:
            return attempt(graph, collapsed, subgraph, sdfg, xform, *rest)
        except Exception as error:
            observer = _active[-1]
            if observer is not None:
                observer.swallowed.append(((xform if isinstance(xform, type) else type(xform)).__name__, error))
            return None

    pattern_matching._try_to_match_transformation = watched
