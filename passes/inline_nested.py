"""InlineNested: the dataflow of a nested graph takes the place of its node."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TypeGuard

from anyorder.ir import Access, Container, Edge, Editor, Expr, Graph, MapEntry, Nested, Node, Subset
from anyorder.ir.nodes import data_edges, reads_back
from anyorder.passes.analysis.conditions import is_index
from anyorder.passes.analysis.layouts import Layouts
from anyorder.passes.analysis.placement import Placement, same_subscripts
from anyorder.passes.analysis.summaries import writes_behind
from anyorder.passes.analysis.touches import is_copy
from anyorder.passes.base import Pass, check
from anyorder.passes.parameters import rename_parameters, unused_parameters
from anyorder.passes.surgery import Home, cut, dissolve, order, retarget


class CallSite:
    """A nested graph, with the edges that bind its arguments."""

    def __init__(self, node: Nested, layouts: Layouts) -> None:
        self.node, self.state, self.inner = node, node.state, node.graph
        self.outer, self.layouts = self.state.graph, layouts
        self.inputs = {edge.dst_conn: edge for edge in self.state.in_edges(node) if edge.dst_conn}
        self.outputs = {edge.src_conn: edge for edge in self.state.out_edges(node) if edge.src_conn}

    def __str__(self) -> str:
        return str(self.node)

    def bound_to(self, name: str) -> Container:
        return self.outer.containers[(self.inputs.get(name) or self.outputs[name]).memlet.data]

    def argument(self, name: str) -> Container:
        """An argument's layout, in the outer symbols."""
        return self.inner.containers[name].substitute(self.node.symbol_mapping)

    @cached_property
    def windows(self) -> dict[str, Placement | None]:
        """Where each argument lies in its outer container, unless it has another shape there."""
        return {name: self._window(name) for name in self.inputs | self.outputs}

    def _window(self, name: str) -> Placement | None:
        edges = (ports[name] for ports in (self.inputs, self.outputs) if name in ports)
        return next(filter(None, (Placement.of(self.argument(name).whole, edge.memlet.subset) for edge in edges)), None)

    def keeps_strides(self, name: str, window: Placement) -> bool:
        outer = self.bound_to(name)
        is_stale = any(stride.names for stride in outer.strides) and self.layouts.is_stale(outer.name)
        return not is_stale and window.keeps_strides(self.argument(name), outer)

    def placed(self, name: str, subset: Subset) -> Subset:
        """A subset of an inner container, as it will be after inlining."""
        window, mapped = self.windows.get(name), subset.substitute(self.node.symbol_mapping)
        return mapped if window is None else window(mapped)


class InlineNested(Pass[CallSite]):
    """Replaces a nested graph of one state by its dataflow. Run FuseStates first to get one state."""

    resumes = True

    def match(self, graph: Graph) -> Iterator[CallSite]:
        calls = [node for state in graph.states() for node in state.nodes() if isinstance(node, Nested)]
        layouts = Layouts(graph)
        for node in calls:
            # Passing a symbol converts it to its dtype, and an expression put in its place would not.
            if all(_passes_unchanged(node, name, value) for name, value in node.symbol_mapping.items()):
                yield CallSite(node, layouts)

    @check
    def has_one_state(self, match: CallSite) -> bool:
        """The graph has no control flow."""
        return not match.inner.transitions()

    @check
    def binds_no_view(self, match: CallSite) -> bool:
        """No argument is bound to a view, as new access nodes of that view would have no binding."""
        return not any(match.bound_to(name).view for name in match.windows)

    @check
    def subsets_compose(self, match: CallSite) -> bool:
        """Each argument has the shape of its subset, and each subscript will mean what it did."""
        memlets = ((edge, edge.memlet) for edge in data_edges(match.inner.start.edges()))
        suited = (same_subscripts(edge, each.subset, match.placed(each.data, each.subset)) for edge, each in memlets)
        return None not in match.windows.values() and all(suited)

    @check
    def strides_agree(self, match: CallSite) -> bool:
        """Each argument steps through memory as its outer container does."""
        windows = ((name, window) for name, window in match.windows.items() if window is not None)
        return all(match.keeps_strides(name, window) for name, window in windows)

    def apply(self, editor: Editor, match: CallSite) -> None:
        node, state, body = match.node, match.state, match.inner.start
        nodes, sources = body.nodes(), body.sources()
        sinks = [each for each in body.sinks() if body.scope_of(each) is None]
        reads = {each: match.inputs[each.data] for each in sources if _names(each, match.inputs)}
        writes = {each: match.outputs[each.data] for each in sinks if _names(each, match.outputs) and each not in reads}
        self._translate(editor, match)
        editor.move_nodes(nodes, state)
        before, after = state.predecessors(node), state.successors(node)
        for each in sources:
            for earlier in before:
                editor.add_ordering(earlier, each)
        for each in sinks:
            for later in after:
                editor.add_ordering(each, later)
        for source, edge in reads.items():
            _read_directly(editor, source, edge, before)
        only_data_leaves = all(not edge.memlet.is_empty for edge in state.out_edges(node))
        for sink, edge in writes.items():
            _write_directly(editor, sink, edge, copies_too=only_data_leaves and len(after) == 1)
        for edge in [*match.inputs.values(), *match.outputs.values()]:
            cut(editor, edge)
        if nodes:
            editor.remove_node(node, [each for each in nodes if each in state])
        else:
            dissolve(editor, node)

    def _translate(self, editor: Editor, match: CallSite) -> None:
        """Make the inner state speak of the outer graph's symbols and containers."""
        body, mapping = match.inner.start, match.node.symbol_mapping
        windows = match.windows
        _free_parameters(editor, match)
        editor.substitute(body.nodes(), body.edges(), mapping)
        homes: dict[str, Home] = {}
        for name in dict.fromkeys(node.data for node in body.accesses()):
            container = editor.set_container(match.inner, match.inner.containers[name].substitute(mapping))
            if container.transient:
                # It was made anew for each call, and a call is now one run of the scope round it.
                lifetime = "persistent" if container.lifetime == "persistent" else "scope"
                fresh = replace(container, name=editor.fresh_name(match.outer, name), lifetime=lifetime)
                homes[name] = editor.set_container(match.outer, fresh).name, lambda same: same
            else:
                window = windows[name]
                assert window is not None
                homes[name] = match.bound_to(name).name, window
        retarget(editor, body.edges(), homes)
        for node in body.accesses():
            zeroed = node.setzero and match.inner.containers[node.data].transient
            editor.update_node(node, data=homes[node.data][0], setzero=zeroed)


def _passes_unchanged(node: Nested, name: str, value: Expr) -> bool:
    outer, dtype = node.state.graph, node.graph.symbols[name]
    if any(name in each.names and each.lifetime == "persistent" for each in node.graph.containers.values()):
        return False
    return is_index(value, outer) if dtype == "int64" else value.op == "name" and outer.symbols.get(value.name) == dtype


def _names(node: Node, ports: dict[str, Edge]) -> TypeGuard[Access]:
    return isinstance(node, Access) and node.data in ports


def _free_parameters(editor: Editor, match: CallSite) -> None:
    """Rename the inner maps' parameters that would hide a name which is coming in or going away."""
    mapping = match.node.symbol_mapping
    taken = {*mapping, *(name for value in mapping.values() for name in value.names)}
    taken.update(name for edge in match.state.all_edges(match.node) for name in edge.memlet.names)
    taken.update(name for argument in match.windows for name in match.bound_to(argument).names)
    for entry in match.inner.start.topological():
        if isinstance(entry, MapEntry) and not taken.isdisjoint(entry.params):
            rename_parameters(editor, entry, unused_parameters(entry, taken))


def _read_directly(editor: Editor, source: Access, binding: Edge, before: list[Node]) -> None:
    """Let the readers of an argument read from where its binding comes."""
    for edge in data_edges(source.state.out_edges(source)):
        editor.update_edge(edge, src=binding.src, src_conn=binding.src_conn)
        for earlier in before:
            if earlier is not binding.src and not isinstance(earlier, MapEntry):
                order(editor, earlier, edge.dst)
    dissolve(editor, source, replaced_by=[binding.src])


def _write_directly(editor: Editor, sink: Access, binding: Edge, copies_too: bool) -> None:
    """Let the writers of an argument write to where its binding goes, unless a copy needs the node for its order."""
    state = sink.state
    edges = state.in_edges(sink)
    writes = [each for edge in edges for each in (edge, *writes_behind(edge))]
    if any(reads_back(each) or (each.memlet.wcr and not binding.memlet.wcr) for each in writes):
        return  # A map's exit would not tell of the read, or of the WCR.
    if any(map(is_copy, edges)) and (not copies_too or any(edge.memlet.is_empty for edge in edges)):
        return
    for edge in data_edges(edges):
        editor.update_edge(edge, dst=binding.dst, dst_conn=binding.dst_conn)
        for later in state.successors(sink):
            if not is_copy(edge):
                order(editor, edge.src, later)
    dissolve(editor, sink, replaced_by=[binding.dst])
