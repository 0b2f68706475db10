"""Spells out what a saved SDFG leaves implied. DaCe's passes take such a graph, but its compiler does not."""

from __future__ import annotations

import contextlib
import re
from typing import Any

import dace

from .. import releases


def completed(sdfg: Any) -> Any:
    """Edits it in place. One that DaCe can compile is left as it is."""
    for each in releases.sdfgs(sdfg):
        _subscript_single_elements(each)
    for name in sorted(releases.named_in_control_flow(sdfg) - {*sdfg.symbols, *sdfg.arrays, *sdfg.constants}):
        if name in sdfg.free_symbols:
            sdfg.add_symbol(name, dace.int32)
    if releases.NESTS_WHOLE_CONTAINERS:
        for inner in releases.sdfgs(sdfg)[1:]:
            if _sees_windows(inner):
                with contextlib.suppress(Exception):  # Validation then says what is wrong with it.
                    inner.parent_nsdfg_node.integrate_into_parent()
    return sdfg


def _subscript_single_elements(sdfg: Any) -> None:
    """On an edge between states, the bare name of an array would be a pointer."""
    singles = {name for name, desc in sdfg.arrays.items() if type(desc) is dace.data.Array and desc.shape == (1,)}
    for edge in releases.transitions(sdfg):
        for name, value in edge.assignments.items():
            if re.sub(r"[() ]", "", str(value)) in singles:
                edge.assignments[name] = f"{value}[0]"


def _sees_windows(inner: Any) -> bool:
    """Whether a nested SDFG is written as before DaCe 2.0, with containers that are parts of the outer ones."""
    node, state = inner.parent_nsdfg_node, inner.parent
    for edge in state.all_edges(node):
        name = edge.dst_conn if edge.dst is node else edge.src_conn
        own, outer = inner.arrays.get(name), state.parent.arrays.get(edge.data.data)
        if own is not None and outer is not None and tuple(map(str, own.shape)) != tuple(map(str, outer.shape)):
            try:
                node.validate(state.parent, state)
            except Exception:
                return True
            return False
    return False
