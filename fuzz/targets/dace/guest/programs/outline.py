"""Which nodes an SDFG has and how they are joined, for one that is too broken to be lifted."""

from __future__ import annotations

import itertools
from typing import Any

from dace.sdfg import nodes

from .. import releases

Data = dict[str, Any]


def outline(sdfg: Any) -> Data:
    """In the IR's plain-data form. It cannot run: all but access nodes are empty tasklets, and subsets are [0]."""
    numbers = itertools.count()
    states = []
    for state in releases.states(sdfg):
        ids = {node: next(numbers) for node in state.nodes()}
        edges = [{"src": ids[each.src], "dst": ids[each.dst], "memlet": _memlet(each.data)} for each in state.edges()]
        listed = [{"id": number, **_node(node)} for node, number in ids.items()]
        states.append({"id": next(numbers), "label": state.label, "nodes": listed, "edges": edges})
    containers = [
        {"name": name, "dtype": "float64", "shape": ["1"], "transient": each.transient}
        for name, each in sdfg.arrays.items()
    ]
    return {"states": states, "containers": containers}


def _node(node: Any) -> Data:
    if isinstance(node, nodes.AccessNode):
        return {"kind": "access", "data": node.data}
    label = node.label if isinstance(node, nodes.Tasklet) else type(node).__name__.removesuffix("SDFG")
    return {"kind": "tasklet", "label": label, "code": ""}


def _memlet(memlet: Any) -> Data | None:
    return {"data": memlet.data, "subset": [["0", "1", "1"]]} if memlet.data else None
