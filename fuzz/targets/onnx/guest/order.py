"""An ONNX model in another presentation, and the accessors through which Python optimisers read its order.

Nothing here imports ONNX.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from operator import attrgetter
from typing import Any

from anyorder_guest import Arranger, View, ViewedList, paused, real_id

_SURGEON = "onnxslim.third_party.onnx_graphsurgeon"
_LIBRARY = ("onnx_ir._", "onnx_ir.traversal", f"{_SURGEON}.ir.node", f"{_SURGEON}.ir.tensor", "google.protobuf")
_UNORDERED_FIELDS = ("node", "initializer", "value_info")
_CARRIERS = (
    ("onnx_ir.serde", "", "_deserialize_graph"),
    ("onnx_ir.serde", "", "serialize_graph_into"),
    (f"{_SURGEON}.importers.onnx_importer", "OnnxImporter", "import_graph"),
    (f"{_SURGEON}.exporters.onnx_exporter", "OnnxExporter", "export_graph"),
    (f"{_SURGEON}.ir.graph", "Graph", "toposort"),
    (f"{_SURGEON}.ir.graph", "Graph", "cleanup"),
)
"""These only hand the order on to another listing, so they see the true one and are never blamed."""


class Dependencies:
    """Which nodes of one graph must stay before which. They are costly to work out, and the same for each variant."""

    def __init__(self, graph: Any) -> None:
        nodes = list(graph.node)
        self.inner = {
            position: [Dependencies(inner) for _, inner in subgraphs]
            for position, subgraphs in enumerate(map(_subgraphs, nodes))
            if subgraphs
        }
        """Those of the subgraphs, by the position of the node that holds them."""
        labels = list(map(node_label, nodes))
        makers = {name: label for node, label in zip(nodes, labels, strict=True) for name in node.output[:] if name}
        mentioned = [node.input[:] for node in nodes]
        # A subgraph may define a name only while the graph around it has not, so its node must stay earlier.
        definers: dict[str, list[str]] = {}
        for position in self.inner:
            defined = list(_defined_within(nodes[position]))
            mentioned[position] = [*_reads(nodes[position]), *defined]
            for name in defined:
                definers.setdefault(name, []).append(labels[position])
        self.needs = [[makers[name] for name in names if name in makers] for names in mentioned]
        """For each node, the labels of those that must come earlier."""
        for node, needs in zip(nodes, self.needs, strict=True) if definers else ():
            needs += [label for name in node.output for label in definers.get(name, ())]


def dependencies_in(model: Any) -> list[Dependencies]:
    return [Dependencies(body) for body in (model.graph, *model.functions)]


def present(model: Any, arrange: Arranger, dependencies: Sequence[Dependencies] = ()) -> None:
    """Reorders the nodes, initialisers and value infos of a ModelProto in place, in subgraphs and functions too."""
    of_graph, *of_functions = dependencies or dependencies_in(model)
    _present(model.graph, "the graph", arrange, of_graph)
    for function, its_own in zip(model.functions, of_functions, strict=True):
        _present(function, f"the function {function.name}", arrange, its_own)


def _present(graph: Any, where: str, arrange: Arranger, dependencies: Dependencies) -> None:
    nodes = list(graph.node)
    for position, of_subgraphs in dependencies.inner.items():
        for (name, inner), its_own in zip(_subgraphs(nodes[position]), of_subgraphs, strict=True):
            _present(inner, f"the {name} of {node_label(nodes[position])}", arrange, its_own)
    needs = dict(zip(map(real_id, nodes), dependencies.needs, strict=True))
    arranged = arrange("nodes", nodes, where=where, label=node_label, needs=lambda node: needs[real_id(node)])
    _sort_like(graph.node, arranged)
    for kind, field in ("initialisers", "initializer"), ("value infos", "value_info"):
        if listed := getattr(graph, field, None):
            _sort_like(listed, arrange(kind, listed, where=where, label=attrgetter("name")))


def _sort_like(field: Any, wanted: list[Any]) -> None:
    """Sorting moves no weights, and keeps alive what the caller holds of the model."""
    rank = {real_id(item): position for position, item in enumerate(list.copy(wanted))}
    field.sort(key=lambda item: rank[real_id(item)])


def node_label(node: Any) -> str:
    return f"{', '.join(node.output[:])} = {node.op_type}"


def _subgraphs(node: Any) -> list[tuple[str, Any]]:
    """Each with the name of its attribute."""
    return [
        (each.name, inner)
        for each in node.attribute[:]
        for inner in ([each.g] if each.HasField("g") else each.graphs[:])
    ]


def _reads(node: Any) -> Iterator[str]:
    """With every name that its subgraphs mention: a needless constraint only loses a presentation."""
    yield from node.input
    for _, inner in _subgraphs(node):
        yield from (value.name for value in inner.output)
        for each in inner.node:
            yield from _reads(each)


def _defined_within(node: Any) -> Iterator[str]:
    """The names that its subgraphs define, at any depth."""
    for _, inner in _subgraphs(node):
        yield from (value.name for value in (*inner.input, *inner.initializer))
        for each in inner.node:
            yield from filter(None, each.output)
            yield from _defined_within(each)


def _identity(item: Any) -> Any:
    """Each library has its own objects, so a node is known by its first output and a value by its name."""
    if hasattr(item, "op_type") or hasattr(item, "op"):
        first = next(iter(item.output if hasattr(item, "output") else item.outputs), "")
        return "node", getattr(first, "name", first)
    return getattr(item, "name", item)


def _shown(items: Iterable[Any]) -> list[Any] | None:
    """The items as the calling line is to see them, or None if that is as they are."""
    true = list(items)
    shown = list(iter(ViewedList(true)))
    return None if all(one is other for one, other in zip(true, shown, strict=True)) else shown


class _ViewedField:
    """A repeated field of a GraphProto. Its own class is native, and cannot be given other methods."""

    def __init__(self, field: Any) -> None:
        self._field = field

    def __getattr__(self, name: str) -> Any:
        return getattr(self._field, name)

    def __len__(self) -> int:
        return len(self._field)

    def __iter__(self) -> Iterator[Any]:
        return iter(_shown(self._field) or self._field)

    def __getitem__(self, index: Any) -> Any:
        return (_shown(self._field) or self._field)[index]

    def __delitem__(self, index: Any) -> None:
        del self._field[index]


def _field_reader(read: Callable[[Any, str], Any]) -> Callable[[Any, str], Any]:
    return lambda graph, name: _ViewedField(read(graph, name)) if name in _UNORDERED_FIELDS else read(graph, name)


def _walker(walk: Callable[[Any], Iterator[Any]]) -> Callable[[Any], Iterator[Any]]:
    """onnx_ir lets a graph be edited while it is walked, so a node that has gone meanwhile is left out."""

    def viewed(graph: Any) -> Iterator[Any]:
        shown = _shown(walk(graph))
        return walk(graph) if shown is None else (node for node in shown if node.graph is graph)

    return viewed


def _list_attribute(name: str) -> property:
    return property(lambda owner: vars(owner)[name], lambda owner, items: vars(owner).update({name: ViewedList(items)}))


def _replacements() -> Iterator[tuple[Any, str, object]]:
    """For the libraries that are loaded. A release that lacks one of these names only loses its line."""
    graph = sys.modules["onnx"].GraphProto
    yield graph, "__getattribute__", _field_reader(graph.__getattribute__)
    if library := sys.modules.get("onnx_ir"):
        yield library.Graph, "__iter__", _walker(library.Graph.__iter__)
    if library := sys.modules.get(_SURGEON):
        yield library.Graph, "nodes", _list_attribute("nodes")
        if users := getattr(library.Node, "users", None):
            yield library.Node, "users", property(lambda node: ViewedList(users.fget(node)))
    for module, holder, name in _CARRIERS:
        owner = getattr(sys.modules.get(module), holder, None) if holder else sys.modules.get(module)
        if member := getattr(owner, "__dict__", {}).get(name):
            unviewed = paused()(member)
            yield owner, name, staticmethod(unviewed) if type(member) is staticmethod else unviewed


def viewing(view: View) -> AbstractContextManager[None]:
    library = sys.modules.get("onnx_ir")
    accessors = [(library.Value, "consumers")] if library else []
    return view.through(accessors, (_identity,), _LIBRARY, _replacements())
