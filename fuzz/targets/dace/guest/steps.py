"""Runs one step on an SDFG: a driver, a pass, or a transformation at one of its matches."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import dace
from dace.transformation.auto import auto_optimize
from dace.transformation.pass_pipeline import Pipeline
from dace.transformation.passes.pattern_matching import match_patterns
from dace.transformation.subgraph.helpers import subgraph_from_maps

from . import catalog, faults, observe, options, releases

_MAX_PAIRS = 15
"""Those of six maps. Asking about one pair may copy the whole SDFG."""
_MATCHING_SECONDS = 20
"""To find a finding's match again. A reduced SDFG takes a fraction of a second, unless the matcher hangs."""
_NO_MATCH = {"position": 0, "state": "", "nodes": []}
_DRIVERS = {
    "simplify": functools.partial(dace.SDFG.simplify, validate=False),
    "greedy_fuse": functools.partial(auto_optimize.greedy_fuse, validate_all=False, device=dace.DeviceType.CPU),
    "auto_optimize": functools.partial(auto_optimize.auto_optimize, validate=False, device=dace.DeviceType.CPU),
}


@dataclass(frozen=True)
class Match:
    """A transformation that is set up to apply at one place."""

    transformation: Any
    graph: Any
    """The state or state machine that holds the matched nodes."""
    nodes: list[Any]
    options: dict[str, Any]
    """As literals."""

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
    found = _pattern_matches(sdfg, name) if catalog.is_pattern(cls) else _subgraph_matches(sdfg, name)
    seen: Counter[str] = Counter()
    keyed = {}
    for match in sorted(found, key=_position):
        seen[match.label] += 1
        keyed[match.label if seen[match.label] == 1 else f"{match.label} #{seen[match.label]}"] = match
    return keyed


def _place(graph: Any, node: Any) -> tuple[int, int, int]:
    is_state = isinstance(graph, dace.SDFGState)
    region = graph.parent_graph if is_state else graph
    return region.cfg_id, region.node_id(graph) if is_state else -1, graph.node_id(node)


def remember_places(sdfg: Any) -> None:
    """Called before reordering, so that matches with equal labels keep their keys in every presentation."""
    for graph in releases.graphs(sdfg):
        for node in graph.nodes():
            node._written_at = _place(graph, node)


def _written_at(graph: Any, node: Any) -> tuple[int, int, int]:
    return getattr(node, "_written_at", None) or _place(graph, node)


def _position(match: Match) -> tuple[Any, ...]:
    return match.label, [_written_at(match.graph, node) for node in match.nodes]


def _offered(sdfg: Any, name: str, chosen: dict[str, Any]) -> Iterator[Any]:
    cls = catalog.lookup(name)
    if options.constructor_arguments(cls, chosen):  # The matcher cannot tell those from properties.
        yield from map(copy.copy, match_patterns(sdfg, [options.construct(name, chosen)]))
    else:
        yield from match_patterns(sdfg, [cls], options=[options.converted(cls, chosen)])


def _pattern_matches(sdfg: Any, name: str) -> list[Match]:
    found = []
    for chosen in options.candidates(name, sdfg):
        for match in _offered(sdfg, name, chosen):
            region = sdfg.cfg_list[match.cfg_id]
            graph = region.node(match.state_id) if match.state_id >= 0 else region
            nodes = [graph.node(match.subgraph[role]) for role in match.expressions()[match.expr_index].nodes()]
            if (fitted := options.fit(match, graph, nodes, chosen)) is not None:
                found.append(Match(match, graph, nodes, fitted))
    return found


def _subgraph_matches(sdfg: Any, name: str) -> list[Match]:
    """DaCe has no matcher for these. Offer each pair of a state's outermost maps, and all of them."""
    found = []
    for state in releases.all_states(sdfg):
        maps = [node for node in state.nodes() if isinstance(node, dace.nodes.MapEntry) and not state.entry_node(node)]
        maps.sort(key=functools.partial(_written_at, state))
        groups = [list(pair) for pair in itertools.islice(itertools.combinations(maps, 2), _MAX_PAIRS)]
        for group in groups + ([maps] if len(maps) not in (0, 2) else []):
            subgraph = subgraph_from_maps(state.parent, state, group)
            transformation = options.construct(name)
            transformation.setup_match(subgraph)
            if transformation.can_be_applied(state.parent, subgraph):
                found.append(Match(transformation, state, group, options.of(name)))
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


def apply_whole(sdfg: Any, name: str) -> Any:
    """The SDFG afterwards, which is another only if a user's function returns one."""
    if name in _DRIVERS:
        _DRIVERS[name](sdfg, **options.of(name))
    elif catalog.is_function(name):
        with observe.observing(None):  # The function answers for the passes that it calls.
            returned = catalog.lookup(name)(sdfg, **options.of(name))
        return returned if isinstance(returned, dace.SDFG) else sdfg
    else:
        _watched(name)
        for inner in releases.sdfgs(sdfg) if runs_on_each_nested_sdfg(name) else [sdfg]:
            Pipeline([options.construct(name)]).apply_pass(inner, {})
    return sdfg


def check_constructible(name: str) -> None:
    """Raises what building a step with its options would, so that this is never taken for a fault of the pass."""
    step = source_code if name == catalog.CODEGEN else _DRIVERS.get(name) or catalog.lookup(name)
    if isinstance(step, type):
        options.construct(name)
    else:
        inspect.signature(step).bind(None, **options.of(name))


def runs_on_each_nested_sdfg(name: str) -> bool:
    """Whether `simplify` calls this pass once for each SDFG, since the pass itself does not descend."""
    module = dace.transformation.passes.simplify
    listed = getattr(module, "_recursive_passes", None) or getattr(module, "_nonrecursive_passes", [])
    return catalog.lookup(name) in listed


def apply(sdfg: Any, name: str, key: str | None) -> Any:
    if not catalog.needs_match(name):
        return apply_whole(sdfg, name)
    if match := choose(sdfg, name, key):
        apply_match(match)
    return sdfg


def source_code(sdfg: Any) -> str:
    return "\n".join(code.clean_code for code in sdfg.generate_code())


def call_of(sdfg: Any, name: str, key: str | None) -> dict[str, Any]:
    """How a script that has only DaCe can take this step.

    `options` has each value as source, and `arguments` names those that the constructor takes.
    """
    if not catalog.is_class(name):
        return {"kind": name, "options": options.source(None, options.of(name))}
    cls = catalog.lookup(name)
    module, _, attribute = name.rpartition(":")
    call = {"module": module or cls.__module__, "name": attribute, "options": options.source(cls, options.of(name))}
    if catalog.is_function(name):
        return {**call, "kind": "function"}
    call["arguments"] = options.constructor_arguments(cls, options.of(name))
    if not catalog.needs_match(name):
        return {**call, "kind": "each" if runs_on_each_nested_sdfg(name) else "pass"}
    match = None
    # If matching raises or hangs, the script is about just that.
    with contextlib.suppress(Exception, faults.OutOfTime), faults.time_limit(_MATCHING_SECONDS):
        match = choose(sdfg, name, key)
    if match is None:
        return {**call, "kind": "pattern" if catalog.is_pattern(cls) else "subgraph", **_NO_MATCH}
    call["options"] = options.source(cls, match.options)
    if catalog.is_subgraph(cls):
        nodes = [match.graph.node_id(node) for node in match.nodes]
        return {**call, "kind": "subgraph", "state": match.graph.label, "nodes": nodes}
    offered = _offered(sdfg, name, match.options)
    places = [(each.cfg_id, each.state_id, list(each.subgraph.values())) for each in offered]
    own = match.transformation
    position = places.index((own.cfg_id, own.state_id, list(own.subgraph.values())))
    return {**call, "kind": "pattern", "position": position}
