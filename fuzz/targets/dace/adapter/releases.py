"""What differs between DaCe's releases, told by what the installed one offers and never by its number."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dace
from dace.codegen.cppunparse import CPPUnparser
from dace.sdfg import state as blocks

NESTS_WHOLE_CONTAINERS = hasattr(dace.nodes.NestedSDFG, "integrate_into_parent")
"""Whether a nested SDFG sees all of an outer container, rather than a window that starts at the memlet's subset."""


def is_a(block: Any, class_name: str) -> bool:
    """`isinstance` for a kind of control flow block that this release may lack."""
    return isinstance(block, getattr(blocks, class_name, ()))


def regions(region: Any) -> Iterator[Any]:
    """A state machine and those within it, without nested SDFGs."""
    if is_a(region, "ConditionalBlock"):
        inner = [branch for _, branch in region.branches]
    elif is_a(region, "ControlFlowRegion"):
        yield region
        inner = region.nodes()
    else:
        return
    for block in inner:
        yield from regions(block)


def states(sdfg: Any) -> list[Any]:
    """The dataflow states of one SDFG, without those of nested SDFGs."""
    return [block for region in regions(sdfg) for block in region.nodes() if isinstance(block, dace.SDFGState)]


def sdfgs(sdfg: Any) -> Iterator[Any]:
    yield sdfg
    for state in states(sdfg):
        for node in state.nodes():
            if isinstance(node, dace.nodes.NestedSDFG):
                yield from sdfgs(node.sdfg)


def all_states(sdfg: Any) -> list[Any]:
    return [state for inner in sdfgs(sdfg) for state in states(inner)]


def graphs(sdfg: Any) -> list[Any]:
    """Every state machine and then every state, in nested SDFGs too."""
    return [*(region for inner in sdfgs(sdfg) for region in regions(inner)), *all_states(sdfg)]


def nesting_names_the_parent() -> bool:
    return "parent" in inspect.signature(dace.SDFGState.add_nested_sdfg).parameters


def add_nested(state: Any, inner: Any, inputs: list[str], outputs: list[str], symbols: dict[str, Any]) -> Any:
    parent = {"parent": state.parent} if nesting_names_the_parent() else {}
    connectors = {"inputs": dict.fromkeys(inputs), "outputs": dict.fromkeys(outputs)}
    return state.add_nested_sdfg(inner, **parent, **connectors, symbol_mapping=symbols)


def refresh(sdfg: Any) -> None:
    """Brings up to date what DaCe works out lazily or only when loading, after a graph was built or edited."""
    sdfg.reset_cfg_list()
    for state in all_states(sdfg):
        for edge in state.edges():
            edge.data.try_initialize(state.parent, state, edge)


def floor_division_floors() -> bool:
    """Whether `//` in generated code rounds integers down. Older releases cut towards zero."""
    return bool(CPPUnparser.funcops["FloorDiv"][1] == "py_floor")


def mod_floors() -> bool:
    """Whether `Mod` in generated code takes the sign of the divisor. Older releases have C's `%` for it."""
    return "Mod" in getattr(CPPUnparser, "modulo_calls", ())


@functools.cache
def powers_of_int_are_int() -> bool:
    """Whether the runtime has a `pow` of its own for two `int`s, and leaves all others to the C++ library."""
    header = Path(dace.__file__).parent / "runtime" / "include" / "dace" / "math.h"
    return re.search(r"\bint pow\(", header.read_text(encoding="utf-8")) is not None


@functools.cache
def copies_keep_their_offset() -> bool:
    """Whether a copy with one subset lands at the same indices on the other side, and not at the first ones."""
    return importlib.util.find_spec("dace.transformation.passes.insert_explicit_copies") is not None
