"""Rules for the nodes that compute: tasklets and nested graphs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from anyorder.ir.code import Code, infer_floats, names_assigned, roots
from anyorder.ir.dtypes import DTYPES
from anyorder.ir.expr import Expr
from anyorder.ir.nodes import VIEWS, Access, Edge, Nested, Tasklet
from anyorder.ir.symbols import assigned_symbols, free_symbols
from anyorder.ir.validation.common import broken, check_defined, check_names, check_types


class _CodeFacts(NamedTuple):
    """What the rules ask of a tasklet's code. The variants of a program share most of their code."""

    roots: list[Expr]
    assigned: tuple[str, ...]
    #: For each name, the numbers of indices that it is used with. A bare use counts as 0.
    ranks: dict[str, list[int]]


@lru_cache(maxsize=4096)
def _usage(code: Code) -> _CodeFacts:
    ranks: dict[str, list[int]] = {}
    for root in roots(code):
        for part in root.walk():
            if part.op in ("name", "index") and len(part.args) not in ranks.setdefault(part.name, []):
                ranks[part.name].append(len(part.args))
    return _CodeFacts(roots(code), names_assigned(code), ranks)


def _ports(node: Tasklet | Nested, incoming: bool) -> dict[str, list[Edge]]:
    """The edges of each connector on one side. Each has at least one, and an input exactly one."""
    ports: dict[str, list[Edge]] = {name: [] for name in (node.inputs if incoming else node.outputs)}
    for edge in node.state.in_edges(node) if incoming else node.state.out_edges(node):
        if (connector := edge.dst_conn if incoming else edge.src_conn) is not None:
            ports[connector].append(edge)
    for name, edges in ports.items():
        if not edges:
            raise broken("dangling-connector", node, f"has no edge for its connector {name}")
        if len(edges) > 1 and (incoming or isinstance(node, Nested)):
            raise broken("connector-reused", node, f"has several edges for its connector {name}")
    return ports


def check_tasklet(node: Tasklet, floats: Mapping[str, bool]) -> None:
    check_names(node, node.inputs + node.outputs + tuple(name for name, _ in node.locals))
    usage = _usage(node.code)
    own = {}
    for name, dtype in node.locals:
        if dtype not in DTYPES:
            raise broken("bad-dtype", node, f"gives the local {name} the unknown dtype {dtype}")
        own[name] = DTYPES[dtype].is_float
    ports = _ports(node, incoming=True) | _ports(node, incoming=False)
    for name, edges in ports.items():
        _check_port(node, name, edges, usage)
        own[name] = DTYPES[node.state.graph.containers[edges[0].memlet.data].dtype].is_float
    for name in usage.ranks:
        if name not in ports and usage.ranks[name] != [0]:
            raise broken("connector-shape", node, f"subscripts {name}, which is not a connector")
    symbols = [name for name in usage.ranks if name not in own and name not in usage.assigned]
    check_defined(node, symbols, floats)
    known = infer_floats(node.code, own | {name: floats[name] for name in symbols})
    for root in usage.roots:
        check_types(node, root, known)


def _check_port(node: Tasklet, name: str, edges: list[Edge], usage: _CodeFacts) -> None:
    memlet = edges[0].memlet
    if name in node.inputs and name in usage.assigned:
        raise broken("input-assigned", node, f"assigns its input {name}")
    if name in node.outputs and name not in usage.assigned and not all(edge.memlet.dynamic for edge in edges):
        raise broken("output-unassigned", node, f"never assigns its output {name}")
    ranks = usage.ranks.get(name, [])
    if 0 in ranks:
        if len(ranks) > 1 or not all(edge.memlet.subset.is_element for edge in edges):
            raise broken("connector-shape", node, f"uses {name} as a scalar, but it is an array")
        containers = node.state.graph.containers
        if any(containers[edge.memlet.data].dtype != containers[memlet.data].dtype for edge in edges[1:]):
            raise broken("dtype-mismatch", node, f"sends {name} to containers of different dtypes")
        return
    if ranks and len(edges) > 1:
        raise broken("connector-reused", node, f"has several edges for its array {name}")
    allowed = len(memlet.subset), sum(not part.is_index for part in memlet.subset)
    for rank in ranks:
        if rank not in allowed:
            raise broken("connector-shape", node, f"gives {name} {rank} indices, but its memlet is {memlet}")


def check_nested(node: Nested, floats: Mapping[str, bool]) -> None:
    inner = node.graph
    check_names(node, node.inputs)
    check_names(node, node.outputs)
    inputs, outputs = _ports(node, incoming=True), _ports(node, incoming=False)
    for name, (edge,) in (*inputs.items(), *outputs.items()):
        container = inner.containers.get(name)
        if container is None or container.transient:
            raise broken("nested-argument", node, f"has the connector {name}, which is not an argument of its graph")
        if container.dtype != node.state.graph.containers[edge.memlet.data].dtype:
            raise broken("dtype-mismatch", node, f"binds {name} to {edge.memlet.data}, which has another dtype")
        if name in inputs and inputs[name][0].memlet.data != edge.memlet.data:
            raise broken("nested-argument", node, f"binds {name} to two containers")
    for container in inner.arguments():
        if container.name not in inputs and container.name not in outputs:
            raise broken("nested-argument", node, f"has no connector for the argument {container.name}")
        if container.name not in outputs and any(map(_is_written, inner.accesses(container.name))):
            raise broken("nested-argument", node, f"writes {container.name}, which is not among its outputs")
    _check_symbol_mapping(node, floats)


def _is_written(node: Access) -> bool:
    return any(not edge.memlet.is_empty and edge.dst_conn != VIEWS for edge in node.state.in_edges(node))


def _check_symbol_mapping(node: Nested, floats: Mapping[str, bool]) -> None:
    inner = node.graph
    for name, value in node.symbol_mapping.items():
        if name not in inner.symbols:
            raise broken("symbol-mapping", node, f"maps {name}, which its graph does not declare")
        if "[" in value.text:
            raise broken("symbol-mapping", node, f"reads memory in the value of {name}")
        check_defined(node, value.names, floats)
        check_types(node, value, floats)
    # Whether a symbol that is assigned somewhere has a value in time depends on the path, so the interpreter decides.
    assigned = assigned_symbols(inner)
    unmapped = [name for name in inner.symbols if name not in node.symbol_mapping and name not in assigned]
    if unmapped and inner.states() and inner.start in inner:
        for name in free_symbols(inner):
            if name in unmapped:
                raise broken("symbol-mapping", node, f"gives no value to the symbol {name}")
