"""Runs passes, and tells of every application and every verdict of a check."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from anyorder.ir import Change, Editor, Graph, IRError
from anyorder.passes.base import Pass, Pipeline

# A sound pipeline needs a few applications for each node, edge and state. These leave ample room.
_BASE_BUDGET = 200
_BUDGET_PER_ELEMENT = 20


class NeverSettles(IRError):
    """Passes kept applying far longer than the program's size can explain."""

    def __init__(self, step: str, applications: int, passes: tuple[str, ...]) -> None:
        super().__init__(step, applications, passes)
        self.step, self.applications, self.passes = step, applications, passes

    def __str__(self) -> str:
        culprits = ", ".join(self.passes)
        return f"{self.step} reached no fixed point in {self.applications} applications; still applying: {culprits}"


class Application(NamedTuple):
    """One rewrite that a pass made, with the editor's record of it."""

    pass_name: str
    where: str
    """The match, as text."""
    changes: tuple[Change, ...]


class Refusal(NamedTuple):
    """A match that was not rewritten, with the first check that did not hold."""

    pass_name: str
    where: str
    check: str


class Driver:
    """Transforms one program in place. Nothing happens until an iterator is advanced, one application a step."""

    def __init__(self, program: Graph, on_refusal: Callable[[Refusal], None] | None = None) -> None:
        self.editor = Editor(program)
        self.on_refusal = on_refusal
        self.verdicts: Counter[tuple[str, str, bool]] = Counter()
        """How often each (pass, check) was true and was false."""
        self.running = ""
        """The pass that ran last: the one to blame when an exception escapes."""

    def run(self, step: Pass[Any] | Pipeline) -> Iterator[Application]:
        """Apply a pass or a pipeline up to its fixed point. Raises `NeverSettles` if there seems to be none."""
        budget = _budget(self.editor.program)
        applied: list[str] = []
        for application in self._in_turn(step.passes if isinstance(step, Pipeline) else (step,)):
            applied.append(application.pass_name)
            yield application
            if len(applied) >= budget:
                raise NeverSettles(step.name, len(applied), tuple(sorted(set(applied[-budget // 4 :]))))

    def run_once(self, step: Pass[Any], index: int = 0) -> Application | None:
        """Apply only the legal match with this index, counting from 0, if there are that many."""
        self.running = step.name
        graphs = self.editor.program.all_graphs()
        legal = (match for graph in graphs for match in step.match(graph) if self._allows(step, match))
        for match in islice(legal, index, None):
            return self._apply(step, match)
        return None

    def _in_turn(self, passes: tuple[Pass[Any], ...]) -> Iterator[Application]:
        """Each pass keeps its turn until a sweep of it applies nothing."""
        turns, settled = deque(passes), 0
        while settled < len(passes):
            changed = False
            for application in self._sweep(turns[0]):
                changed, settled = True, 0
                yield application
            if not changed:
                settled += 1
                turns.rotate(-1)

    def _sweep(self, step: Pass[Any]) -> Iterator[Application]:
        self.running = step.name
        # `all_graphs` looks into a graph only after we are done with it, so it never gives one that was removed.
        for graph in self.editor.program.all_graphs():
            for match in step.match(graph):
                if self._allows(step, match):
                    yield self._apply(step, match)
                    if not step.resumes:
                        return

    def _allows(self, step: Pass[Any], match: object) -> bool:
        for name in step.checks:
            verdict = bool(getattr(step, name)(match))
            self.verdicts[step.name, name, verdict] += 1
            if not verdict:
                if self.on_refusal is not None:
                    self.on_refusal(Refusal(step.name, str(match), name))
                return False
        return True

    def _apply(self, step: Pass[Any], match: object) -> Application:
        where, start = str(match), len(self.editor.changes)
        step.apply(self.editor, match)
        return Application(step.name, where, tuple(self.editor.changes[start:]))


def _budget(program: Graph) -> int:
    size = sum(1 + state.node_count() + len(state.edges()) for state in program.all_states())
    return _BASE_BUDGET + _BUDGET_PER_ELEMENT * size


def transform(program: Graph, *steps: Pass[Any] | Pipeline) -> list[Application]:
    """Run each step to its fixed point, in place."""
    driver = Driver(program)
    return [application for step in steps for application in driver.run(step)]
