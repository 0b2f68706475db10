"""The IR's plain-data form of an SDFG: its containers and its control flow, with regions flattened to states."""

from __future__ import annotations

import ast
import copy
import itertools
import numbers
from collections import ChainMap
from collections.abc import Iterator
from typing import Any

import dace

from .. import releases
from .arithmetic import Typed, Unliftable, literal
from .expressions import lift_dtype, lift_expression, lift_length, lift_size
from .lift_state import Data, StateLifter

_LIFETIMES = {"Scope": "scope", "State": "scope", "SDFG": "graph", "Global": "persistent", "Persistent": "persistent"}
_LIBRARY_DEPTH = 8
"""DaCe's longest chain of expansions, from an einsum by a product and a GEMM to maps, is half as long."""

Jumps = dict[str, int]
"""For each kind of jump that may stand in a region, the state that it leads to."""


def lift(sdfg: Any) -> Data:
    """Raises `Unliftable`. The SDFG is left as it is."""
    if _library_nodes(sdfg):
        sdfg = _expanded(copy.deepcopy(sdfg))
    return {"format": 1, **GraphLifter(sdfg, itertools.count()).data}


def _library_nodes(sdfg: Any) -> list[tuple[Any, Any]]:
    states = releases.all_states(sdfg)
    return [(state, node) for state in states for node in state.nodes() if isinstance(node, dace.nodes.LibraryNode)]


def _expanded(sdfg: Any) -> Any:
    """With each library node replaced by its plain definition, which may hold more of them."""
    for _ in range(_LIBRARY_DEPTH):
        for state, node in _library_nodes(sdfg):
            if "pure" in node.implementations:
                node.implementation = "pure"
            try:
                node.expand(state.parent, state)
            except Exception as error:
                raise Unliftable(f"the library node {type(node).__name__}") from error
    return sdfg


class GraphLifter:
    """Lifts one SDFG into `data`. Nested ones draw their ids from the same counter."""

    def __init__(self, sdfg: Any, ids: Iterator[int]) -> None:
        self.sdfg, self.ids = sdfg, ids
        self.symbols = {name: _symbol_dtype(dtype) for name, dtype in sdfg.symbols.items() if name not in sdfg.arrays}
        self.names = {name: Typed(name, dtype) for name, dtype in self.symbols.items()} | dict(_scalar_constants(sdfg))
        self.containers = [self._container(name, desc) for name, desc in sdfg.arrays.items()]
        self.dtypes = {each["name"]: each["dtype"] for each in self.containers}
        self.on_edges = ChainMap(self.names, {name: Typed(name, dtype) for name, dtype in self.dtypes.items()})
        self.states: list[Data] = []
        self.transitions: list[Data] = []
        returns = any(releases.is_a(block, "ReturnBlock") for r in releases.regions(sdfg) for block in r.nodes())
        start = self._region(sdfg, None, {"ReturnBlock": self._junction("return")} if returns else {})
        self.data: Data = {
            "name": sdfg.name,
            # Sorted, as DaCe saves them: the order in which they were declared is no difference between two outputs.
            "symbols": {name: dtype for name, dtype in sorted(self.symbols.items()) if name not in sdfg.constants_prop},
            "containers": self.containers,
            "start": start,
            "states": self.states,
            "transitions": self.transitions,
        }

    def value(self, value: Any) -> str:
        return lift_size(value, self.names)

    def nested(self, sdfg: Any) -> GraphLifter:
        return GraphLifter(sdfg, self.ids)

    def _container(self, name: str, desc: Any) -> Data:
        if type(desc).__name__ not in ("Array", "Scalar", "ArrayView"):
            raise Unliftable(f"a container of the kind {type(desc).__name__}")
        if name in self.sdfg.constants_prop or desc.lifetime.name not in _LIFETIMES:
            raise Unliftable("a constant or external container")
        return {
            "name": name,
            "dtype": lift_dtype(desc.dtype),
            "shape": [lift_length(each, self.names) for each in desc.shape],
            **{part: [self.value(each) for each in getattr(desc, part)] for part in ("strides", "offset")},
            "transient": desc.transient,
            "view": isinstance(desc, dace.data.View),
            "scalar": isinstance(desc, dace.data.Scalar),
            "lifetime": _LIFETIMES[desc.lifetime.name] if desc.transient else "scope",
        }

    def _junction(self, label: str) -> int:
        number = next(self.ids)
        self.states.append({"id": number, "label": label, "nodes": [], "edges": []})
        return number

    def _link(self, src: int, dst: int, condition: str = "1", assignments: Any = ()) -> None:
        lifted = []
        for name, value in assignments:
            if name not in self.symbols:
                self.symbols[name] = self._inferred_dtype(name, value)
                self.names[name] = Typed(name, self.symbols[name])
            lifted.append([name, lift_expression(str(value), self.on_edges, self.symbols[name])])
        self.transitions.append({"src": src, "dst": dst, "condition": condition, "assignments": lifted})

    def _inferred_dtype(self, name: str, value: str) -> str:
        known = {symbol: getattr(dace, dtype, dace.bool_) for symbol, dtype in self.symbols.items()}
        dtype = dace.InterstateEdge(assignments={name: value}).new_symbols(self.sdfg, known).get(name)
        return "int64" if dtype is None or dtype.type is None else _symbol_dtype(dtype)

    def _region(self, region: Any, after: int | None, jumps: Jumps) -> int:
        """Returns its first state. When no edge can be taken, control goes to `after`."""
        if not region.nodes():
            return self._junction(region.label) if after is None else after
        ends = {block: self._block(block, jumps) for block in region.nodes()}
        for block, (_, last) in ends.items():
            if last is None:
                continue
            edges = region.out_edges(block)
            conditions = [self._condition(edge.data.condition) for edge in edges if not edge.data.is_unconditional()]
            for edge in edges:
                otherwise = edge.data.is_unconditional()
                condition = _none_of(conditions) if otherwise else self._condition(edge.data.condition)
                self._link(last, ends[edge.dst][0], condition, edge.data.assignments.items())
            if after is not None and len(conditions) == len(edges):
                self._link(last, after, _none_of(conditions))
        return ends[region.start_block][0]

    def _condition(self, code: Any) -> str:
        return lift_expression(code.as_string, self.on_edges)

    def _block(self, block: Any, jumps: Jumps) -> tuple[int, int | None]:
        """Its first state, and its last unless it jumps."""
        if isinstance(block, dace.SDFGState):
            number = next(self.ids)
            self.states.append({"id": number, "label": block.label, **StateLifter(self, block).data()})
            return number, number
        if (kind := type(block).__name__) in releases.JUMPS:
            if kind not in jumps:
                raise Unliftable("a break or continue outside a loop")
            return jumps[kind], None
        first, last = self._junction(block.label), self._junction(f"{block.label}_end")
        if releases.is_a(block, "LoopRegion"):
            self._loop(block, first, last, jumps)
        elif releases.is_a(block, "ConditionalBlock"):
            self._conditional(block, first, last, jumps)
        else:
            self._link(first, self._region(block, last, jumps))
        return first, last

    def _conditional(self, block: Any, first: int, last: int, jumps: Jumps) -> None:
        earlier: list[str] = []
        for code, branch in block.branches:
            condition = "1" if code is None else self._condition(code)
            guarded = f"{_none_of(earlier)} and ({condition})" if earlier else condition
            self._link(first, self._region(branch, last, jumps), guarded)
            earlier.append(condition)
        if "1" not in earlier:
            self._link(first, last, _none_of(earlier))

    def _loop(self, loop: Any, first: int, last: int, jumps: Jumps) -> None:
        test, latch = self._junction(f"{loop.label}_test"), self._junction(f"{loop.label}_next")
        condition, update = self._condition(loop.loop_condition), _assignments(loop.update_statement)
        late_update = loop.inverted and not getattr(loop, "update_before_condition", True)
        # The counter must be declared before the body's states mention it.
        start = self._junction(f"{loop.label}_start")
        self._link(first, start, "1", _assignments(loop.init_statement))
        body = self._region(loop, latch, {**jumps, "BreakBlock": last, "ContinueBlock": latch})
        self._link(start, body if loop.inverted else test)
        self._link(latch, test, "1", () if late_update else update)
        self._link(test, body, condition, update if late_update else ())
        self._link(test, last, _none_of([condition]))


def _none_of(conditions: list[str]) -> str:
    return " and ".join(f"not ({condition})" for condition in conditions) or "1"


def _assignments(code: Any) -> list[tuple[str, str]]:
    found = []
    for statement in [] if code is None else ast.parse(code.as_string).body:
        if isinstance(statement, ast.AugAssign):
            target, value = statement.target, ast.unparse(ast.BinOp(statement.target, statement.op, statement.value))
            found.append((ast.unparse(target), value))
        elif isinstance(statement, ast.Assign):
            found.append((ast.unparse(statement.targets[0]), ast.unparse(statement.value)))
        else:
            raise Unliftable("a loop header that is not an assignment")
    return found


def _symbol_dtype(dtype: Any) -> str:
    return "int64" if dtype == dace.uint64 else lift_dtype(dtype)


def _scalar_constants(sdfg: Any) -> Iterator[tuple[str, Typed]]:
    for name, value in sdfg.constants.items():
        if isinstance(value, numbers.Real):
            yield name, literal(int(value) if isinstance(value, numbers.Integral) else float(value))
