"""One call of a graph: its windows on memory, and how an edge reaches them."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from anyorder.ir.errors import ExecutionError
from anyorder.ir.evaluate import Closure, Env, closure
from anyorder.ir.interpreter.memory import Promise, RunState, Window, spans_of
from anyorder.ir.nodes import Access, Edge
from anyorder.ir.subsets import Subset


class Frame:
    """The memory that one call of a graph can see."""

    def __init__(self, run: RunState) -> None:
        self.run = run
        #: By name, but a view by its access node, as each of those has its own binding.
        self.windows: dict[str | Access, Window] = {}
        #: For the outer edges of the maps that are running, if summaries are checked.
        self.promises: dict[Edge, Promise] = {}


class PathEnd:
    """The container at one end of an edge's path, and the part of it that the edge names."""

    def __init__(self, edge: Edge, reads: bool, subset: Subset | None) -> None:
        state = edge.src.state
        path = state.memlet_path(edge)
        end = path[0].src if reads else path[-1].dst
        here = path.index(edge)
        #: The edges between this one and that end, nearest first.
        self.outer = path[:here][::-1] if reads else path[here + 1 :]
        if not isinstance(end, Access):
            raise ExecutionError("undefined", f"the edge {edge} leads to no access node", (edge.src.id, edge.dst.id))
        self.edge, self.node = edge, end
        self.container = state.graph.containers[end.data]
        self.key = end if self.container.view else end.data
        self.subset = self.container.whole if subset is None else subset
        self.spans, self._starts = _spans_and_starts(self.subset)

    def window(self, frame: Frame) -> Window:
        window = frame.windows[self.key]
        if not frame.promises or not self.outer:
            return window
        promises = (*window.promises, *[frame.promises[edge] for edge in self.outer])
        return Window(window.name, window.memory, window.start, window.layout, promises)

    def element(self, window: Window, env: Env) -> int:
        """The cell of a subset that has one element."""
        if len(self._starts) == len(window.layout):  # This is the hottest loop, so it does without calls.
            position: int = window.start
            for start, (size, stride, offset) in zip(self._starts, window.layout):  # noqa: B905 (a keyword is slow)
                if not 0 <= (index := start(env) + offset) < size:
                    break
                position += index * stride
            else:
                if 0 <= position < len(window.memory.cells):
                    return position
        return window.position([start(env) for start in self._starts])  # It raises, and says what is wrong.

    def covered(self, frame: Frame, env: Env) -> set[int]:
        return frame.windows[self.key].covered(self.spans(env))


@lru_cache(maxsize=8192)
def _spans_and_starts(subset: Subset) -> tuple[Callable[[Env], list[range]], list[Closure]]:
    return spans_of(subset), [closure(part.start) for part in subset]


def promises_every_element(edge: Edge) -> bool:
    """Whether a writing edge says that all of its subset gets overwritten."""
    memlet = edge.memlet
    return not memlet.dynamic and memlet.wcr is None and memlet.volume is None


def check_kept(promise: Promise, window: Window) -> None:
    """Call this when the writes that a summary stands for are over."""
    if promises_every_element(promise.edge) and (missing := promise.writable - promise.written):
        edge = promise.edge
        reason = f"the edge {edge} is not dynamic, but {window.memory.element(min(missing))} was not written"
        raise ExecutionError("summary", reason, (edge.src.id, edge.dst.id))
