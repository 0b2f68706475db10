"""An SDFG from the IR's plain-data form, with every field as `ir.to_data` writes it."""

from __future__ import annotations

import re
from typing import Any

import dace
import sympy
from dace.sdfg import nodes, propagation

from .. import releases
from .expressions import lower_code, lower_dtype, lower_transition, lower_value, type_name

Data = dict[str, Any]

_WCR = {
    "sum": "lambda a, b: a + b",
    "product": "lambda a, b: a * b",
    "min": "lambda a, b: min(a, b)",
    "max": "lambda a, b: max(a, b)",
}
_LIFETIMES = {"scope": "Scope", "graph": "SDFG", "persistent": "Persistent"}


def lower(program: Data) -> Any:
    try:
        return _lowered(program, inside_out=True)  # The graph that saved reproducers stand for.
    except ValueError:  # Integrating an outer SDFG has changed a container that an inner one was matched to.
        return _lowered(program, inside_out=False)


def _lowered(program: Data, inside_out: bool) -> Any:
    sdfg = _Lowering().graph(program, outermost=True)
    releases.refresh(sdfg)
    if releases.NESTS_WHOLE_CONTAINERS:
        nested = releases.sdfgs(sdfg)[1:]
        for inner in reversed(nested) if inside_out else nested:
            inner.parent_nsdfg_node.integrate_into_parent()
        releases.refresh(sdfg)
    propagation.propagate_memlets_sdfg(sdfg)
    return sdfg


class _Lowering:
    """Builds the SDFGs of one program, whose labels must all differ."""

    def __init__(self) -> None:
        self.labels: set[str] = set()

    def label(self, given: str, prefix: str, number: int) -> str:
        """A C identifier that no other part has, so that it names that part in matches and reports."""
        label = given if re.fullmatch(r"[A-Za-z]\w*", given, re.ASCII) else f"{prefix}{number}"
        while label in self.labels:
            label = f"{label}_{number}"
        self.labels.add(label)
        return label

    def graph(self, graph: Data, outermost: bool = False) -> Any:
        sdfg = dace.SDFG(self.label("program" if outermost else graph["name"], "graph", graph["start"]))
        for name, dtype in graph["symbols"].items():
            sdfg.add_symbol(name, lower_dtype(dtype))
        # DaCe passes the program's scalars by value, so one that is a result must be an array.
        by_reference = _written_scalar_arguments(graph) if outermost else frozenset()
        for container in graph["containers"]:
            sdfg.add_datadesc(container["name"], _descriptor(container, container["name"] in by_reference))
        states = {}
        for state in graph["states"]:
            label = self.label(state["label"], "s", state["id"])
            states[state["id"]] = sdfg.add_state(label, is_start_block=state["id"] == graph["start"])
            self.state(state, states[state["id"]])
        for transition in graph["transitions"]:
            condition = transition["condition"]
            edge = dace.InterstateEdge(
                None if condition == "1" else lower_transition(condition, by_reference),
                {name: lower_transition(value, by_reference) for name, value in transition["assignments"]},
            )
            sdfg.add_edge(states[transition["src"]], states[transition["dst"]], edge)
        return sdfg

    def state(self, data: Data, state: Any) -> None:
        maps = {node["id"]: self.map(node) for node in data["nodes"] if node["kind"] == "map"}
        made = {node["id"]: self.node(node, state, maps) for node in data["nodes"]}
        for edge in data["edges"]:
            src, dst, src_conn, dst_conn = made[edge["src"]], made[edge["dst"]], edge["src_conn"], edge["dst_conn"]
            if src_conn and src_conn not in src.out_connectors:
                src.add_out_connector(src_conn, force=True)
            if dst_conn and dst_conn not in dst.in_connectors:
                dst.add_in_connector(dst_conn, force=True)
            state.add_edge(src, src_conn, dst, dst_conn, _memlet(edge["memlet"]))

    def map(self, node: Data) -> Any:
        schedule = dace.ScheduleType.Sequential if node["schedule"] == "sequential" else dace.ScheduleType.Default
        label = self.label(node["label"], "map", node["id"])
        return nodes.Map(label, list(node["params"]), _subset(node["ranges"]), schedule)

    def node(self, node: Data, state: Any, maps: dict[int, Any]) -> Any:
        kind = node["kind"]
        inputs, outputs = (dict.fromkeys(node.get(side, ())) for side in ("inputs", "outputs"))
        if kind == "nested":
            mapping = {name: lower_value(value) for name, value in node["symbol_mapping"].items()}
            parent = [state.parent] if releases.nesting_names_the_parent() else []
            return state.add_nested_sdfg(self.graph(node["graph"]), *parent, inputs, outputs, mapping)
        if kind == "tasklet":
            declarations = [f"{name}: {type_name(dtype)}" for name, dtype in node["locals"].items()]
            label = self.label(node["label"], "t", node["id"])
            code = "\n".join([*declarations, lower_code(node["code"])])
            made = nodes.Tasklet(label, inputs, outputs, code, side_effects=node["side_effects"] or None)
        elif kind == "access":
            made = nodes.AccessNode(node["data"])
            made.setzero = node["setzero"]
        else:
            made = nodes.MapEntry(maps[node["id"]]) if kind == "map" else nodes.MapExit(maps[node["entry"]])
        made.debuginfo = dace.DebugInfo(0)  # As on every node that DaCe makes itself, and some passes expect.
        state.add_node(made)
        return made


def _written_scalar_arguments(graph: Data) -> frozenset[str]:
    written = set()
    for state in graph["states"]:
        targets = {edge["dst"] for edge in state["edges"]}
        written |= {node.get("data") for node in state["nodes"] if node["id"] in targets}
    scalars = [each["name"] for each in graph["containers"] if each["scalar"] and not each["transient"]]
    return frozenset(name for name in scalars if name in written)


def _descriptor(container: Data, as_array: bool) -> Any:
    dtype = lower_dtype(container["dtype"])
    common = {
        "transient": container["transient"],
        "lifetime": getattr(dace.AllocationLifetime, _LIFETIMES[container["lifetime"]]),
    }
    if container["scalar"] and not container["view"] and not as_array:
        return dace.data.Scalar(dtype, **common)
    shape, strides, offset = (
        [lower_value(each) for each in container[part]] for part in ("shape", "strides", "offset")
    )
    kind = dace.data.ArrayView if container["view"] else dace.data.Array
    span = sympy.expand(1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True)))
    return kind(dtype, shape, strides=strides, offset=offset, total_size=span, **common)


def _subset(ranges: list[list[str]] | None) -> Any:
    if ranges is None:
        return None
    bounds = [[lower_value(part) for part in each] for each in ranges]
    return dace.subsets.Range([(start, stop + (1 if step.is_negative else -1), step) for start, stop, step in bounds])


def _memlet(memlet: Data | None) -> Any:
    if memlet is None:
        return dace.Memlet()
    return dace.Memlet(
        data=memlet["data"],
        subset=_subset(memlet["subset"]),
        other_subset=_subset(memlet["other_subset"]),
        volume=None if memlet["volume"] is None else lower_value(memlet["volume"]),
        dynamic=memlet["dynamic"],
        wcr=_WCR.get(memlet["wcr"]),
    )
