"""Edits at a block of a state machine. Each raises `Unsuitable` where it does not fit."""

from __future__ import annotations

import copy
import re
from random import Random
from typing import Any

import dace
import networkx
from dace.properties import CodeBlock

from .. import releases
from . import wiring
from .wiring import pick, require


def _assignable(sdfg: Any) -> set[str]:
    """The symbols that transitions set to whole numbers. A second assignment to a counter might never end its loop."""
    assignments = [pair for transition in releases.transitions(sdfg) for pair in transition.assignments.items()]
    unsuitable = {getattr(region, "loop_variable", "") for region in releases.regions(sdfg)}
    for name, value in assignments:
        words = set(re.findall(r"[\w.]+", str(value)))
        # DaCe gives an undeclared symbol the type of whichever assignment it meets first.
        if name in words or (name not in sdfg.symbols and any(w in sdfg.arrays or "." in w for w in words)):
            unsuitable.add(name)
    return {name for name, _ in assignments} - unsuitable


def _set_before(block: Any) -> list[str]:
    """Those of them that every path to a block has set."""
    region, sdfg = block.parent_graph, block.sdfg
    if region is None or block is sdfg:
        return []
    known = set(_set_before(region))
    for name in _assignable(sdfg) if region.nodes() and wiring.is_state_machine(region) else ():
        paths = networkx.DiGraph((edge.src, edge.dst) for edge in region.edges() if name not in edge.data.assignments)
        paths.add_nodes_from(region.nodes())
        if not networkx.has_path(paths, region.start_block, block):
            known.add(name)
    return sorted(known)


def _add_after(region: Any, block: Any, stem: str) -> Any:
    require(not any(releases.is_a(block, kind) for kind in releases.JUMPS))
    return region.add_state_after(block, wiring.fresh_label(region.sdfg, stem))


def _report(state: Any, symbol: str) -> None:
    wiring.report(state, wiring.add_tasklet(state, "symbol", [], f"_to = {symbol}"), "_to", dace.float64)


def symbol_reader(region: Any, block: Any, rng: Random) -> None:
    _report(_add_after(region, block, "reading"), pick(rng, _set_before(block)))


def second_assignment(region: Any, block: Any, rng: Random) -> None:
    """One more symbol is set on a transition, to a constant or from another, and is read after it."""
    edge, assignable = pick(rng, region.all_edges(block)), sorted(_assignable(region.sdfg))
    name, known = rng.choice([*assignable, f"extra{len(assignable)}"]), _set_before(edge.src)
    require(name not in edge.data.assignments and name not in edge.data.read_symbols())
    sources = [each for each in known if each not in edge.data.assignments and each != name]
    value = rng.choice(["1", "2", *sources, *(f"{each} + 1" for each in sources)])
    edge.data.assignments = {**edge.data.assignments, name: value}
    if name in _set_before(edge.dst):
        _report(_add_after(region, edge.dst, "reading"), name)


def second_path(region: Any, block: Any, rng: Random) -> None:
    """A branch after the block, whose two sides meet again. One of them may set a symbol anew."""
    known, join = _set_before(block), _add_after(region, block, "join")
    region.remove_edge(region.in_edges(join)[0])
    condition = wiring.switch(region.sdfg, rng)
    side = region.add_state(wiring.fresh_label(region.sdfg, "side"))
    assignments = {rng.choice(known): rng.choice("012")} if known else {}
    region.add_edge(block, side, dace.InterstateEdge(condition))
    region.add_edge(side, join, dace.InterstateEdge(assignments=assignments))
    region.add_edge(block, join, dace.InterstateEdge(f"not ({condition})"))
    _report(join if assignments else side, next(iter(assignments), "1"))


def second_state(region: Any, block: Any, rng: Random) -> None:
    """Runs a state twice, or puts an empty one after a block."""
    after = _add_after(region, block, "again")
    if isinstance(block, dace.SDFGState) and rng.random() < 0.7:
        require(not any(getattr(node, "side_effects", False) for node in block.nodes()))
        copies = dict(zip(block.nodes(), copy.deepcopy(block.nodes()), strict=True))
        after.add_nodes_from(copies.values())
        for edge in block.edges():
            after.add_edge(copies[edge.src], edge.src_conn, copies[edge.dst], edge.dst_conn, copy.deepcopy(edge.data))


def second_branch(region: Any, block: Any, rng: Random) -> None:
    """One more branch of a conditional, which may set a symbol anew."""
    require(releases.is_a(block, "ConditionalBlock"))
    sdfg, known = region.sdfg, _set_before(block)
    branch = dace.sdfg.state.ControlFlowRegion(wiring.fresh_label(sdfg, "branch"), sdfg)
    has_else = block.branches[-1][0] is None
    block.add_branch(CodeBlock(wiring.switch(sdfg, rng)) if has_else or rng.random() < 0.5 else None, branch)
    if has_else:
        block.branches.insert(-1, block.branches.pop())
    first = branch.add_state(wiring.fresh_label(sdfg, "taken"), is_start_block=True)
    if known and rng.random() < 0.5:
        branch.add_state_after(
            first, wiring.fresh_label(sdfg, "set"), assignments={rng.choice(known): rng.choice("012")}
        )
    elif rng.random() < 0.7:
        _report(first, "1")
