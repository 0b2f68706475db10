"""May DaCe fuse these two states? Only if both readers of `stock` still run before it is overwritten.

DaCe 1.0.1 gets this wrong in about half of all runs; 1.0.2 fixed it.
"""

import dace
import networkx as nx
from dace.transformation.passes.fusion_inline import FuseStates


def step(state: dace.SDFGState, source: dace.nodes.AccessNode, target: str) -> dace.nodes.Tasklet:
    tasklet = state.add_tasklet(f"make_{target}", {"a": None}, {"b": None}, "b = a + 1")
    state.add_edge(source, None, tasklet, "a", dace.Memlet(f"{source.data}[0]"))
    state.add_edge(tasklet, "b", state.add_access(target), None, dace.Memlet(f"{target}[0]"))
    return tasklet


def fuse() -> None:
    sdfg = dace.SDFG("shop")
    for name in ("delivery", "stock", "order", "report", "archive"):
        sdfg.add_array(name, [1], dace.float64)

    day = sdfg.add_state("day")
    (stock,) = day.successors(step(day, day.add_access("delivery"), "stock"))
    readers = [step(day, stock, "order"), step(day, stock, "report")]

    night = sdfg.add_state_after(day, "night")
    writer = step(night, night.add_access("order"), "stock")
    step(night, night.add_access("report"), "archive")

    FuseStates().apply_pass(sdfg, {})

    if len(sdfg.states()) == 1:
        ordered = all(nx.has_path(sdfg.states()[0].nx, reader, writer) for reader in readers)
        assert ordered, "stock may be overwritten before it is read"
