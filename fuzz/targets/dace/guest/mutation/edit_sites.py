"""Where a pass listed a node's edges or a graph's nodes and found just one. A second one there makes it choose."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from dace.sdfg.graph import OrderedDiGraph

from .. import releases

IN, OUT, ENDS = "in", "out", "ends"
_LISTINGS = {"in_edges": IN, "out_edges": OUT, "source_nodes": ENDS, "sink_nodes": ENDS, "nodes": ENDS}
_GRAPH_MODULE = OrderedDiGraph.__module__
# What every pass runs, which says nothing about this one.
_COMMON = ("pattern_matching", "propagation", "validation", "sdfg.state", "sdfg.scope", "sdfg.sdfg", "dace.memlet")
_OWN_PACKAGES = ("anyorder_guest_dace", "anyorder_guest")
_MOST_SITES = 6
"""Of one run, since the campaign's state holds them. The last are kept: they come from the rewrite itself."""


class EditSite(NamedTuple):
    """As text, it is its fields with spaces between."""

    step: str
    kind: str
    graph: int
    node: int
    """Positions in `releases.graphs` and in the graph's nodes, as the SDFG was written."""

    @classmethod
    def parse(cls, text: str) -> EditSite:
        step, kind, graph, node = text.split()
        return cls(step, kind, int(graph), int(node))


@contextlib.contextmanager
def collecting(sdfg: Any, step: str, found: list[str]) -> Iterator[None]:
    """Adds an edit site for each line of the step that lists one element, and never more."""
    places = {}
    for number, graph in enumerate(releases.graphs(sdfg)):
        places.update({node: (number, position) for position, node in enumerate(graph.nodes())})
    single: dict[tuple[str, str, Any], None] = {}
    choosing: set[str] = set()

    def watched(method: Callable[..., Any], kind: str) -> Callable[..., Any]:
        def listing(graph: Any, *args: Any, **kwargs: Any) -> Any:
            listed = method(graph, *args, **kwargs)
            if listed and (line := _asking_line()):
                if len(listed) > 1:
                    choosing.add(line)
                else:
                    node = listed[0] if kind == ENDS else listed[0].dst if kind == IN else listed[0].src
                    single[line, kind, node] = None
            return listed

        return listing

    with contextlib.ExitStack() as stack:
        for name, kind in _LISTINGS.items():
            owner = next(cls for cls in OrderedDiGraph.__mro__ if name in vars(cls))
            stack.callback(setattr, owner, name, vars(owner)[name])
            setattr(owner, name, watched(vars(owner)[name], kind))
        yield
    last = {line: (kind, *places[node]) for line, kind, node in single if line not in choosing and node in places}
    found += [" ".join(map(str, EditSite(step, *place))) for place in list(dict.fromkeys(last.values()))[-_MOST_SITES:]]


def _asking_line() -> str:
    """The line that asked, past the graph's own methods. Counting edges reads no order, so it does not count."""
    frame = sys._getframe(2)
    while (module := frame.f_globals.get("__name__", "")) == _GRAPH_MODULE and frame.f_back:
        if frame.f_code.co_name.endswith(("degree", "__len__", "node", "node_id")):
            return ""
        frame = frame.f_back
    return "" if module.endswith(_COMMON) or module.startswith(_OWN_PACKAGES) else f"{module}:{frame.f_lineno}"
