"""Runs one step on an SDFG: a driver, a pass, or a transformation at one of its matches."""

from __future__ import annotations

import contextlib
import itertools
from collections import Counter
from dataclasses import dataclass
from typing import Any

import dace
from dace.sdfg.graph import SubgraphView
from dace.transformation.auto import auto_optimize
from dace.transformation.pass_pipeline import Pipeline
from dace.transformation.passes.pattern_matching import match_patterns
from dace.transformation.subgraph.helpers import subgraph_from_maps

from . import catalog, observe, releases


@dataclass(frozen=True)
class Match:
    transformation: Any
    graph: Any
    """The state or state machine that holds the matched nodes."""
    nodes: list[Any]

    @property
    def label(self) -> str:
        return f"{self.graph.label}: {', '.join(node.label for node in self.nodes)}"


def _watched(name: str) -> Any:
    cls = catalog.lookup(name)
    observe.watch(cls)  # A user's class is not known before it is named.
    return cls


def matches(sdfg: Any, name: str) -> dict[str, Match]:
    """Keyed by the labels of the matched nodes, so that a key outlasts reordering and the removal of other nodes."""
    cls = _watched(name)
    found = _pattern_matches(sdfg, cls) if catalog.is_pattern(cls) else _subgraph_matches(sdfg, cls)
    seen: Counter[str] = Counter()
    keyed = {}
    for match in sorted(found, key=_position):
        seen[match.label] += 1
        keyed[match.label if seen[match.label] == 1 else f"{match.label} #{seen[match.label]}"] = match
    return keyed


def _position(match: Match) -> tuple[Any, ...]:
    found = match.transformation
    return (match.label, found.cfg_id, found.state_id, [match.graph.node_id(node) for node in match.nodes])


def _pattern_matches(sdfg: Any, cls: Any) -> list[Match]:
    found = []
    for match in match_patterns(sdfg, [cls], options=[catalog.options(cls)]):
        region = sdfg.cfg_list[match.cfg_id]
        graph = region.node(match.state_id) if match.state_id >= 0 else region
        order = match.expressions()[match.expr_index].nodes()
        found.append(Match(match, graph, [graph.node(match.subgraph[role]) for role in order]))
    return found


def _subgraph_matches(sdfg: Any, cls: Any) -> list[Match]:
    """DaCe has no matcher for these. Offer each pair of a state's outermost maps, and all of them."""
    found = []
    for state in releases.all_states(sdfg):
        maps = [node for node in state.nodes() if isinstance(node, dace.nodes.MapEntry) and not state.entry_node(node)]
        groups = [list(pair) for pair in itertools.combinations(maps, 2)] + ([maps] if len(maps) > 2 else [])
        for group in groups:
            subgraph: SubgraphView = subgraph_from_maps(state.parent, state, group)
            transformation = cls()
            transformation.setup_match(subgraph)
            if transformation.can_be_applied(state.parent, subgraph):
                found.append(Match(transformation, state, group))
    return found


def choose(sdfg: Any, name: str, key: str | None) -> Match | None:
    """The match with this key. Where reduction or another release has renamed its nodes, the first one."""
    found = matches(sdfg, name)
    return found.get(key or "") or next(iter(found.values()), None)


def apply_match(match: Match) -> None:
    if catalog.is_subgraph(type(match.transformation)):
        match.transformation.apply(match.graph.parent)
    else:
        match.transformation.apply_pattern(append=False)


def apply_whole(sdfg: Any, name: str) -> None:
    if name == "simplify":
        sdfg.simplify(validate=False)
    elif name == "greedy_fuse":
        auto_optimize.greedy_fuse(sdfg, validate_all=False, device=dace.DeviceType.CPU)
    elif name == "auto_optimize":
        auto_optimize.auto_optimize(sdfg, dace.DeviceType.CPU, validate=False)
    else:
        for inner in list(releases.sdfgs(sdfg)) if runs_on_each_nested_sdfg(name) else [sdfg]:
            Pipeline([_watched(name)()]).apply_pass(inner, {})


def runs_on_each_nested_sdfg(name: str) -> bool:
    """Whether `simplify` calls this pass once for each SDFG, since the pass itself does not descend."""
    module = dace.transformation.passes.simplify
    listed = getattr(module, "_recursive_passes", None) or getattr(module, "_nonrecursive_passes", [])
    return catalog.lookup(name) in listed


def apply(sdfg: Any, name: str, key: str | None) -> None:
    if not catalog.needs_match(name):
        apply_whole(sdfg, name)
    elif match := choose(sdfg, name, key):
        apply_match(match)


def source_code(sdfg: Any) -> str:
    return "\n".join(code.clean_code for code in sdfg.generate_code())


def call_of(sdfg: Any, name: str, key: str | None) -> dict[str, Any]:
    """How a script that has only DaCe can take this step."""
    if not catalog.is_class(name):
        return {"kind": name}
    cls = catalog.lookup(name)
    call = {"module": cls.__module__, "name": cls.__name__, "options": repr(catalog.options(cls))}
    if not catalog.needs_match(name):
        return {**call, "kind": "each" if runs_on_each_nested_sdfg(name) else "pass"}
    match = None
    with contextlib.suppress(Exception):  # The script is then about that very exception.
        match = choose(sdfg, name, key)
    if catalog.is_pattern(cls):
        places = [_position(each) for each in _pattern_matches(sdfg, cls)] if match else []
        return {**call, "kind": "pattern", "position": places.index(_position(match)) if match else 0}
    nodes = [match.graph.node_id(node) for node in match.nodes] if match else []
    return {**call, "kind": "subgraph", "state": match.graph.label if match else "", "nodes": nodes}
