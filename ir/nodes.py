"""The nodes and edges of a state. Read their fields freely, but change them through an `Editor` only."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from anyorder.ir.code import Code, code_lines, names_assigned, names_read, names_subscripted
from anyorder.ir.expr import Expr
from anyorder.ir.memory import Memlet
from anyorder.ir.subsets import Subset

if TYPE_CHECKING:
    from anyorder.ir.graph import Graph, State

SCHEDULES = ("parallel", "sequential")
VIEWS = "views"


@dataclass(eq=False, repr=False)
class Node:
    """`id` is unique among the nodes and states of the whole program, nested graphs included."""

    id: int = field(default=-1, kw_only=True)
    state: State = field(init=False)

    @property
    def title(self) -> str:
        """What a reader would call it."""
        return "node"

    def __repr__(self) -> str:
        return f"n{self.id} ({self.title})"


@dataclass(eq=False, repr=False)
class Access(Node):
    """Names a container, and holds no value: in-edges write that container, and out-edges read it."""

    data: str
    setzero: bool = False

    @property
    def title(self) -> str:
        return self.data


@dataclass(eq=False, repr=False)
class Tasklet(Node):
    """Code that reaches memory through its connectors, and may read symbols and map parameters.

    A connector that the code subscripts is an array. Its indices count from 0 within the memlet's subset and follow
    its steps; there is one for each dimension, or one for each that is not a single index. Its elements are read and
    written as the code runs. An array output without WCR may be read too.

    A connector used by its bare name is a scalar, and its memlet has one element. Such an input is read when the
    tasklet starts (if dynamic, only when it is used). Such an output is a variable of the container's dtype, written
    to each of its edges at the end. Inputs cannot be assigned, and no name is both an input and an output.

    Any other assigned name is a local. It has the dtype given in `locals`, else int64 or, if any value assigned to it
    is a float, float64. A tasklet with `side_effects` adds its label and scalar inputs to the run's `effects`.
    """

    label: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    code: Code
    locals: tuple[tuple[str, str], ...] = ()
    side_effects: bool = False

    @property
    def title(self) -> str:
        return self.label or "; ".join(line.strip() for line in code_lines(self.code))

    @property
    def free_names(self) -> tuple[str, ...]:
        """The symbols and map parameters that the code reads."""
        own = self.inputs + self.outputs + names_assigned(self.code) + tuple(name for name, _ in self.locals)
        return tuple(name for name in names_read(self.code) if name not in own)


@dataclass(eq=False, repr=False)
class MapEntry(Node):
    """Opens a scope that runs once for each point of `ranges`, which has one range for each of `params`.

    Iterations must be independent under either schedule: "sequential" only keeps the C back end from using threads.
    Data passes an entry or an exit through a pair of connectors `IN_x` and `OUT_x`, which exist as soon as edges name
    them. Any other in-connector of an entry reads one integer, which the ranges may use by that name. A parameter
    hides a symbol of its name within the scope. A map's ranges cannot use its own parameters.
    """

    label: str
    params: tuple[str, ...]
    ranges: Subset
    schedule: str = "parallel"
    exit: MapExit = field(init=False)

    @property
    def title(self) -> str:
        spans = ", ".join(f"{param}={span}" for param, span in zip(self.params, self.ranges, strict=False))
        return f"{self.label or 'map'}[{spans}]"


@dataclass(eq=False, repr=False)
class MapExit(Node):
    """Closes the scope that `entry` opens."""

    entry: MapEntry

    @property
    def title(self) -> str:
        return f"end of {self.entry.label or 'map'}"


@dataclass(eq=False, repr=False)
class Nested(Node):
    """A call by reference. The connectors are the inner graph's arguments, and each has one edge on its side.

    An argument is bound as a view is: it starts at the first element of its edge's subset and uses its own shape and
    strides. A name that is both input and output has one outer container. `symbol_mapping` gives each inner free
    symbol a value in terms of the outer symbols; nothing that the inner graph assigns to symbols is seen outside.
    """

    graph: Graph
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    symbol_mapping: dict[str, Expr]

    @property
    def title(self) -> str:
        return f"graph {self.graph.name}"


@dataclass(eq=False, repr=False, slots=True)
class Edge:
    """Data flows between an access node and a tasklet, a nested graph or (a *copy*) another access node.

    A node runs after its predecessors, and nothing else orders it. A map and a nested graph each run as one node. A
    copy runs on the way into the target of its innermost edge: after its source and after any node with an empty edge
    to that target, but in no order with the other writes into it.
    """

    src: Node
    src_conn: str | None
    dst: Node
    dst_conn: str | None
    memlet: Memlet

    def __repr__(self) -> str:
        src = f"n{self.src.id}.{self.src_conn}" if self.src_conn else f"n{self.src.id}"
        dst = f"n{self.dst.id}.{self.dst_conn}" if self.dst_conn else f"n{self.dst.id}"
        return f"{src} -> {dst}" if self.memlet.is_empty else f"{src} -> {dst}: {self.memlet}"


def connections(node: Node) -> list[tuple[str, Edge, bool]]:
    """A node's edges that have a connector on it, in-edges first: the connector, the edge, and whether it reads."""
    inputs = [(edge.dst_conn, edge, True) for edge in node.state.in_edges(node) if edge.dst_conn]
    return inputs + [(edge.src_conn, edge, False) for edge in node.state.out_edges(node) if edge.src_conn]


def reads_back(edge: Edge) -> bool:
    """Whether an edge takes an array output that its tasklet also reads, so that old values may show."""
    node = edge.src
    if not isinstance(node, Tasklet):
        return False
    return edge.src_conn in names_subscripted(node.code) and edge.src_conn in names_read(node.code)


def data_edges(edges: Iterable[Edge]) -> list[Edge]:
    """Those that move data, and do not only order."""
    return [edge for edge in edges if not edge.memlet.is_empty]


def depends_on_strides(edge: Edge) -> bool:
    """Whether an innermost edge binds a view or an argument, which finds its elements by strides of its own."""
    return isinstance(edge.src, Nested) or isinstance(edge.dst, Nested) or VIEWS in (edge.src_conn, edge.dst_conn)


def has_effects(node: Node) -> bool:
    if isinstance(node, Nested):
        return any(isinstance(inner, Tasklet) and inner.side_effects for inner in node.graph.all_nodes())
    return isinstance(node, Tasklet) and node.side_effects
