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
JUMPS = ("ReturnBlock", "BreakBlock", "ContinueBlock")
"""The kinds of block that control does not leave by an edge."""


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


def transitions(sdfg: Any) -> list[Any]:
    """The conditions and assignments between the blocks of one SDFG, as DaCe's `InterstateEdge`s."""
    return [edge.data for region in regions(sdfg) for edge in region.edges()]


def named_in_control_flow(sdfg: Any) -> set[str]:
    """The symbols and containers that the transitions, branches and loop headers of one SDFG mention."""
    names = {name for transition in transitions(sdfg) for name in transition.free_symbols}
    for block in (block for region in regions(sdfg) for block in region.nodes()):
        conditions = [condition for condition, _ in getattr(block, "branches", ())]
        header = [getattr(block, part, None) for part in ("loop_condition", "init_statement", "update_statement")]
        names.update(name for code in conditions + header if code is not None for name in code.get_free_symbols())
    return names


def nested_nodes(sdfg: Any) -> list[Any]:
    return [node for state in states(sdfg) for node in state.nodes() if isinstance(node, dace.nodes.NestedSDFG)]


def sdfgs(sdfg: Any) -> list[Any]:
    """This one, and then those nested in it at any depth."""
    return [sdfg, *(inner for node in nested_nodes(sdfg) for inner in sdfgs(node.sdfg))]


def all_regions(sdfg: Any) -> list[Any]:
    return [region for inner in sdfgs(sdfg) for region in regions(inner)]


def all_states(sdfg: Any) -> list[Any]:
    return [state for inner in sdfgs(sdfg) for state in states(inner)]


def graphs(sdfg: Any) -> list[Any]:
    """Every state machine and then every state, in nested SDFGs too."""
    return all_regions(sdfg) + all_states(sdfg)


def nesting_names_the_parent() -> bool:
    return "parent" in inspect.signature(dace.SDFGState.add_nested_sdfg).parameters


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
