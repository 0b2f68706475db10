"""Python source that builds a given SDFG with DaCe's API, in the same order, for a maintainer to read and run."""

from __future__ import annotations

import builtins
import json
import keyword
import re
from typing import Any

import dace
from dace.sdfg import nodes

from .. import releases

_RESERVED = {"dace", "np", "os", "sys", "sdfg", "connect", "build", *keyword.kwlist, *dir(builtins)}

_CONNECT = '''def connect(state, src, src_conn, dst, dst_conn, memlet):
    """Adds an edge and the connectors that it names."""
    if src_conn:
        src.add_out_connector(src_conn, force=True)
    if dst_conn:
        dst.add_in_connector(dst_conn, force=True)
    state.add_edge(src, src_conn, dst, dst_conn, memlet)
'''


class Unwritable(Exception):
    """The SDFG holds something that only its saved file can express."""


def source(sdfg: Any) -> str:
    """Defines `build()`. Raises `Unwritable` unless running it gives the same graph back."""
    functions: list[str] = []
    _Function(sdfg, "build", functions)
    text = "\n\n".join(functions)
    if "connect(" in text:
        text = f"{_CONNECT}\n\n{text}"
    namespace: dict[str, Any] = {"dace": dace}
    exec(text, namespace)  # Our own text: whatever came from the SDFG is in string literals.
    again: list[str] = []
    rebuilt = namespace["build"]()
    _Function(rebuilt, "build", again)
    if again != functions or _copies(rebuilt) != _copies(sdfg):
        raise Unwritable("the generated Python code builds a different SDFG from the original")
    return text


def _copies(sdfg: Any) -> list[tuple[str, str]]:
    edges = [(state, edge) for state in releases.all_states(sdfg) for edge in state.edges()]
    return [(str(e.data.get_src_subset(e, state)), str(e.data.get_dst_subset(e, state))) for state, e in edges]


def _text(value: Any) -> str:
    return "None" if value is None else json.dumps(str(value))


def _size(value: Any) -> str:
    return str(value) if re.fullmatch(r"-?\d+", str(value)) else _text(value)


def _sizes(values: Any) -> str:
    return f"[{', '.join(map(_size, values))}]"


def _table(pairs: Any) -> str:
    return "{" + ", ".join(f"{_text(key)}: {_text(value)}" for key, value in pairs) + "}"


def _dtype(dtype: Any) -> str:
    if type(dtype) is not dace.typeclass:
        raise Unwritable(f"the type {dtype}")
    return f"dace.{dtype.to_string()}".replace("dace.bool", "dace.bool_").replace("__", "_")


def _code(block: Any) -> str | None:
    return None if block is None else str(block.as_string)


def _memlet(memlet: Any) -> str:
    if memlet.is_empty():
        return "dace.Memlet()"
    if memlet.other_subset is None:
        parts = [_text(f"{memlet.data}[{memlet.subset}]")]
    else:
        parts = [f"{name}={_text(getattr(memlet, name))}" for name in ("data", "subset", "other_subset")]
    if memlet.wcr is not None:
        parts.append(f"wcr={_text(memlet.wcr)}")
    if memlet.dynamic:
        parts.append("dynamic=True")
    if str(memlet.volume) != str(memlet.subset.num_elements()):
        parts.append(f"volume={_size(memlet.volume)}")
    return f"dace.Memlet({', '.join(parts)})"


def _container(name: str, desc: Any) -> str:
    parts = [_dtype(desc.dtype)]
    if type(desc) is dace.data.Scalar:
        method = "add_scalar"
    elif type(desc) is dace.data.Array or type(desc).__name__ == "ArrayView":
        method = "add_array" if type(desc) is dace.data.Array else "add_view"
        parts.insert(0, _sizes(desc.shape))
        usual = dace.data.Array(desc.dtype, desc.shape)
        for part in ("strides", "offset"):
            if _sizes(getattr(desc, part)) != _sizes(getattr(usual, part)):
                parts.append(f"{part}={_sizes(getattr(desc, part))}")
        if str(desc.total_size) != str(dace.data.Array(desc.dtype, desc.shape, strides=desc.strides).total_size):
            parts.append(f"total_size={_size(desc.total_size)}")
    else:
        raise Unwritable(f"a {type(desc).__name__}")
    if desc.transient and method != "add_view":
        parts.append("transient=True")
    if desc.storage != dace.StorageType.Default:
        parts.append(f"storage=dace.StorageType.{desc.storage.name}")
    if desc.lifetime != dace.AllocationLifetime.Scope:
        parts.append(f"lifetime=dace.AllocationLifetime.{desc.lifetime.name}")
    return f"sdfg.{method}({_text(name)}, {', '.join(parts)})"


class _Function:
    """Appends to `functions` one that returns the SDFG, after those of its nested SDFGs."""

    def __init__(self, sdfg: Any, name: str, functions: list[str]) -> None:
        if sdfg.constants_prop:
            raise Unwritable("constants")
        self.functions = functions
        self.names: dict[Any, str] = {sdfg: "sdfg"}
        self.lines = [f"sdfg = dace.SDFG({_text(sdfg.name)})"]
        self.lines += [f"sdfg.add_symbol({_text(symbol)}, {_dtype(dtype)})" for symbol, dtype in sdfg.symbols.items()]
        self.lines += [_container(container, desc) for container, desc in sdfg.arrays.items()]
        self._region(sdfg)
        if name == "build" and releases.nested_nodes(sdfg):
            self.lines.append("sdfg.reset_cfg_list()")
        body = "\n".join(f"    {line}" if line else "" for line in [*self.lines, "return sdfg"])
        functions.append(f"def {name}():\n{body}\n")

    def _name(self, thing: Any, label: str) -> str:
        stem = re.sub(r"\W+", "_", label, flags=re.ASCII).strip("_")[:24]
        stem = stem if stem[:1].isalpha() else f"n{stem}"
        taken = {*self.names.values(), *_RESERVED}
        numbered = (f"{stem}_{number}" for number in range(2, len(taken) + 2))
        self.names[thing] = stem if stem not in taken else next(name for name in numbered if name not in taken)
        return self.names[thing]

    def _region(self, region: Any) -> None:
        for block in region.nodes():
            self.lines.append("")
            start = ", is_start_block=True" if block is region.start_block else ""
            name = self._name(block, block.label)
            if isinstance(block, dace.SDFGState):
                self.lines.append(f"{name} = {self.names[region]}.add_state({_text(block.label)}{start})")
                self._state(block)
                continue
            self.lines.append(f"{name} = dace.sdfg.state.{self._block(block)}")
            self.lines.append(f"{self.names[region]}.add_node({name}{start})")
            self._inside(block)
        if region.edges():
            self.lines.append("")
        for edge in region.edges():
            parts = [] if edge.data.is_unconditional() else [_text(_code(edge.data.condition))]
            if edge.data.assignments:
                parts.append(f"assignments={_table(edge.data.assignments.items())}")
            ends = f"{self.names[edge.src]}, {self.names[edge.dst]}"
            self.lines.append(f"{self.names[region]}.add_edge({ends}, dace.InterstateEdge({', '.join(parts)}))")

    def _block(self, block: Any) -> str:
        kind, parts = type(block).__name__, [_text(block.label)]
        if kind == "LoopRegion":
            header = (block.loop_condition, block.init_statement, block.update_statement)
            condition, initialise, update = (_text(_code(part)) for part in header)
            parts += [condition, _text(block.loop_variable), initialise, update]
            if block.inverted:
                parts.append("inverted=True")
            if not getattr(block, "update_before_condition", True):
                parts.append("update_before_condition=False")
        elif kind not in ("ControlFlowRegion", "UnstructuredControlFlow", "ConditionalBlock", *releases.JUMPS):
            raise Unwritable(f"a {kind}")
        return f"{kind}({', '.join(parts)})"

    def _inside(self, block: Any) -> None:
        if releases.is_a(block, "ConditionalBlock"):
            for condition, branch in block.branches:
                name = self._name(branch, branch.label)
                test = "None" if condition is None else f"dace.properties.CodeBlock({_text(_code(condition))})"
                self.lines.append(f"{name} = dace.sdfg.state.ControlFlowRegion({_text(branch.label)}, sdfg)")
                self.lines.append(f"{self.names[block]}.add_branch({test}, {name})")
                self._region(branch)
        elif releases.is_a(block, "ControlFlowRegion"):
            self._region(block)

    def _state(self, state: Any) -> None:
        members = state.nodes()
        for node, following in zip(members, [*members[1:], None], strict=False):
            if node in self.names:
                continue
            if type(node) in (nodes.MapEntry, nodes.MapExit):
                self._map_end(state, node, following)
            else:
                call = self._node(state, node)
                self.lines.append(f"{self._name(node, node.label)} = {self.names[state]}.{call}")
            if getattr(node, "setzero", False):
                self.lines.append(f"{self.names[node]}.setzero = True")
        for edge in state.edges():
            ends = f"{self.names[edge.src]}, {_text(edge.src_conn)}, {self.names[edge.dst]}, {_text(edge.dst_conn)}"
            is_scope = any(isinstance(end, (nodes.MapEntry, nodes.MapExit)) for end in (edge.src, edge.dst))
            call = f"connect({self.names[state]}, " if is_scope else f"{self.names[state]}.add_edge("
            self.lines.append(f"{call}{ends}, {_memlet(edge.data)})")

    def _node(self, state: Any, node: Any) -> str:
        if type(node) is nodes.AccessNode:
            return f"add_access({_text(node.data)})"
        sides = (node.in_connectors, node.out_connectors)
        connectors = ", ".join(_table((name, None) for name in side) for side in sides)
        if type(node) is nodes.Tasklet and node.language == dace.Language.Python:
            return f"add_tasklet({_text(node.label)}, {connectors}, {_text(_code(node.code))})"
        if type(node) is not nodes.NestedSDFG:
            raise Unwritable(f"a {type(node).__name__}")
        function = self._name(node.sdfg, f"build_{len(self.functions)}_{node.sdfg.name}")
        _Function(node.sdfg, function, self.functions)
        parent = "sdfg, " if releases.nesting_names_the_parent() else ""
        mapping = _table(sorted(node.symbol_mapping.items()))
        return f"add_nested_sdfg({function}(), {parent}{connectors}, {mapping}, name={_text(node.label)})"

    def _map_end(self, state: Any, node: Any, following: Any) -> None:
        scope, is_entry = node.map, type(node) is nodes.MapEntry
        ranges = [dace.subsets.Range([dimension]) for dimension in scope.range.ndrange()]
        schedule = "" if scope.schedule.name == "Default" else f", dace.ScheduleType.{scope.schedule.name}"
        name = self._name(node, f"{scope.label}_{'entry' if is_entry else 'exit'}")
        if is_entry and type(following) is nodes.MapExit and following.map is scope:
            table = _table(zip(scope.params, ranges, strict=True))
            call = f"{self.names[state]}.add_map({_text(scope.label)}, {table}{schedule})"
            self.lines.append(f"{name}, {self._name(following, f'{scope.label}_exit')} = {call}")
            return
        if scope not in self.names:
            parameters = (
                f"[{', '.join(map(_text, scope.params))}], dace.subsets.Range.from_string({_text(scope.range)})"
            )
            self.lines.append(
                f"{self._name(scope, scope.label)} = dace.nodes.Map({_text(scope.label)}, {parameters}{schedule})"
            )
        self.lines.append(f"{name} = dace.nodes.{type(node).__name__}({self.names[scope]})")
        self.lines.append(f"{self.names[state]}.add_node({name})")
