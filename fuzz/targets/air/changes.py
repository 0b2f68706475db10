"""What differs between two programs whose ids mean nothing to each other, for targets that record no changes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from anyorder import ir


class _Element(NamedTuple):
    """A node or a state, as it is compared with those of the other program."""

    id: int
    name: str
    """What it is, which a pass that only modifies it leaves alone."""
    details: str


def _name(node: Mapping[str, Any]) -> str:
    return f"{node['kind']} {node.get('data') or node.get('label') or node.get('graph', {}).get('name', '')}"


def _details(node: Mapping[str, Any]) -> str:
    return repr([node.get(key) for key in ("code", "params", "ranges", "symbol_mapping", "setzero")])


def _ends(links: list[Any], *fields: str) -> dict[int, list[str]]:
    """For each id, what its edges or transitions carry."""
    ends: dict[int, list[str]] = defaultdict(list)
    for link in links:
        for end in ("src", "dst"):
            ends[link[end]].append(repr([end, *map(link.get, fields)]))
    return ends


def _elements(graph: Mapping[str, Any]) -> Iterator[_Element]:
    transitions = _ends(graph.get("transitions", []), "condition", "assignments")
    for state in graph["states"]:
        yield _Element(state["id"], f"state {state.get('label', '')}", repr(sorted(transitions[state["id"]])))
        edges = _ends(state.get("edges", []), "memlet")
        for node in state.get("nodes", []):
            yield _Element(node["id"], _name(node), f"{_details(node)} {sorted(edges[node['id']])}")
            if "graph" in node:
                yield from _elements(node["graph"])


def _without_twin(elements: list[_Element], others: list[_Element]) -> Iterator[_Element]:
    left = Counter(other[1:] for other in others)
    for element in elements:
        left[element[1:]] -= 1
        if left[element[1:]] < 0:
            yield element


def _marks(elements: list[_Element], others: list[_Element], lone: str) -> dict[int, str]:
    left, marks = Counter(other.name for other in others), {}
    for element in elements:
        left[element.name] -= 1
        marks[element.id] = "modified" if left[element.name] >= 0 else lone
    return marks


def compared(before: ir.Graph, after: ir.Graph) -> tuple[dict[int, str], dict[int, str]]:
    """The marks for each of the two."""
    old, new = (list(_elements(ir.to_data(program))) for program in (before, after))
    old, new = list(_without_twin(old, new)), list(_without_twin(new, old))
    return _marks(old, new, "removed"), _marks(new, old, "added")
