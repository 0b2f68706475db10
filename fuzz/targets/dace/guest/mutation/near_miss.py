"""Chooses edits and their places, and keeps only what DaCe still calls valid."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from random import Random
from typing import Any

import dace
from dace.sdfg.propagation import propagate_memlets_sdfg

from .. import releases
from . import control, dataflow, doubling, wiring
from .edit_sites import ENDS, IN, OUT, EditSite

Edit = Callable[[Any, Any, Random], None]

_IN_A_STATE: dict[str, tuple[Edit, ...]] = {
    OUT: (
        dataflow.second_reader,
        dataflow.second_consumer,
        dataflow.second_output,
        dataflow.update,
        dataflow.parallel_copy,
        dataflow.parallel_output,
        dataflow.parallel_dependency,
    ),
    IN: (
        dataflow.parallel_dependency,
        dataflow.second_writer,
        dataflow.second_input,
        dataflow.split_map,
        dataflow.parallel_copy,
    ),
    ENDS: (dataflow.second_component, dataflow.second_access_node, dataflow.second_consumer, dataflow.update),
}
_IN_A_STATE_MACHINE: dict[str, tuple[Edit, ...]] = {
    OUT: (control.second_path, control.second_assignment),
    IN: (control.second_path, control.second_assignment),
    ENDS: (control.second_state, control.second_branch),
}
"""For each kind of edit site, the edits that put a second element there."""
_ANYWHERE_IN_A_STATE = (
    *dict.fromkeys(edit for edits in _IN_A_STATE.values() for edit in edits),
    dataflow.later_reader,
    dataflow.neighbouring_writer,
    dataflow.intermediate,
    dataflow.alias,
    dataflow.dependency,
    dataflow.accumulate,
)
_ANYWHERE_IN_A_STATE_MACHINE = (
    *dict.fromkeys(edit for edits in _IN_A_STATE_MACHINE.values() for edit in edits),
    control.symbol_reader,
)
_ALWAYS_SOUND = frozenset(
    {
        dataflow.second_reader,
        dataflow.later_reader,
        dataflow.second_access_node,
        dataflow.parallel_copy,
        dataflow.second_output,
        dataflow.dependency,
    }
)
"""In a state that `_is_settled`, these add no race and read nothing unset. The rest need the interpreter's word."""
_TRIES = 30
"""Most edits see at once that they do not fit, before they have changed anything."""
_AT_A_SITE = 0.6
"""The other edits make the hazards that a choice needs before it matters: aliases, later readers, dependencies."""
_DOUBLED = 0.2
"""Enough for every program to meet it soon. It is the same edit each time, and makes all that follows twice as slow."""


def mutate(sdfg: Any, given: Sequence[str], rng: Random, *, is_interpreted: bool) -> None:
    """Makes one to three edits in place. After an exception the SDFG is of no more use."""
    is_doubled = rng.random() < _DOUBLED
    wanted = rng.choice([0, 1] if is_doubled else [1, 2, 2, 3])
    done = 0
    graphs = releases.graphs(sdfg)
    sites = [(each.kind, graphs[each.graph], graphs[each.graph].node(each.node)) for each in map(EditSite.parse, given)]
    for _ in range(_TRIES if wanted else 0):
        edit, graph, node = _at_a_site(sites, rng) if sites and rng.random() < _AT_A_SITE else _anywhere(sdfg, rng)
        if not is_interpreted and not (edit in _ALWAYS_SOUND and _is_settled(graph)):
            continue
        before = _extent(sdfg)
        try:
            edit(graph, node, rng)
        except wiring.Unsuitable:
            wiring.require(_extent(sdfg) == before)  # Half an edit cannot be taken back.
            continue
        done += 1
        releases.refresh(sdfg)
        if done == wanted:
            break
    if is_doubled:
        doubling.double(sdfg)
        releases.refresh(sdfg)
    wiring.require(done or is_doubled)
    propagate_memlets_sdfg(sdfg)  # Passes trust the memlets outside a scope to cover those within.
    sdfg.validate()


def _at_a_site(sites: list[tuple[str, Any, Any]], rng: Random) -> tuple[Edit, Any, Any]:
    kind, graph, node = rng.choice(sites)
    return rng.choice((_IN_A_STATE_MACHINE if wiring.is_state_machine(graph) else _IN_A_STATE)[kind]), graph, node


def _anywhere(sdfg: Any, rng: Random) -> tuple[Edit, Any, Any]:
    graph, node = wiring.pick(rng, [(graph, node) for graph in releases.graphs(sdfg) for node in graph.nodes()])
    if not wiring.is_state_machine(graph):
        return rng.choice(_ANYWHERE_IN_A_STATE), graph, node
    if isinstance(node, dace.SDFGState) and rng.random() < 0.3:  # It may be empty, and then has no node to draw.
        return dataflow.second_component, node, None
    return rng.choice(_ANYWHERE_IN_A_STATE_MACHINE), graph, node


def _extent(sdfg: Any) -> list[tuple[int, list[int]]]:
    return [
        (graph.number_of_edges(), [len(getattr(node, "out_connectors", ())) for node in graph.nodes()])
        for graph in releases.graphs(sdfg)
    ]


def _is_settled(state: Any) -> bool:
    """Whether nothing in a state is overwritten or aliased, and no map runs the state as a whole."""
    accesses = state.data_nodes()
    names = [node.data for node in accesses]
    sdfg = state.parent
    if not all(name in sdfg.arrays and wiring.is_plain(sdfg.arrays[name]) for name in names):
        return False
    if any(state.in_degree(node) and names.count(node.data) > 1 for node in accesses):
        return False
    while sdfg.parent_nsdfg_node is not None:
        if sdfg.parent.entry_node(sdfg.parent_nsdfg_node):
            return False
        sdfg = sdfg.parent_sdfg
    return True
