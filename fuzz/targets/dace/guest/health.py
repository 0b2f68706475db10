"""Whether this DaCe does anything at all. With the wrong dependencies its passes skip every graph without a word."""

from __future__ import annotations

from importlib import metadata
from typing import Any

import dace
from dace.sdfg.analysis import cfg

from . import faults, steps


def versions() -> dict[str, str]:
    return {"dace": dace.__version__, **{name: metadata.version(name) for name in ("networkx", "numpy", "sympy")}}


def dead_write() -> Any:
    sdfg = dace.SDFG("probe")
    sdfg.add_array("given", [2], dace.float64)
    sdfg.add_array("result", [2], dace.float64)
    sdfg.add_transient("unread", [2], dace.float64)
    state = sdfg.add_state("first")
    state.add_nedge(state.add_read("given"), state.add_write("unread"), dace.Memlet("given[0:2]"))
    state = sdfg.add_state_after(state, "second")
    state.add_nedge(state.add_read("given"), state.add_write("result"), dace.Memlet("given[0:2]"))
    return sdfg


def why_inert() -> str:
    """Empty if DeadDataflowElimination removes a write that nothing reads."""
    sdfg = dead_write()
    try:
        steps.apply_whole(sdfg, "DeadDataflowElimination")
        if all(node.data != "unread" for state in sdfg.nodes() for node in state.data_nodes()):
            return ""
        sort = getattr(cfg, "blockorder_topological_sort", None) or cfg.stateorder_topological_sort
        list(sort(sdfg))
        cause = "no error was raised"
    except Exception as error:
        cause = f"DaCe raises {faults.summary(error)}"
    installed = versions()
    advice = "; DaCe before 2.0 needs networkx<3.6" if installed["dace"] < "2" else ""
    return (
        f"DaCe {installed['dace']} with networkx {installed['networkx']} is broken, so nothing can be tested: "
        f"DeadDataflowElimination leaves a plainly dead write in place ({cause}){advice}"
    )
