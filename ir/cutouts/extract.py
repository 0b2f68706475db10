"""Makes a program of a region."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from anyorder.ir.cutouts.alibis import Alibis, Origin
from anyorder.ir.cutouts.liveness import Liveness
from anyorder.ir.cutouts.regions import NodeRegion, Region, StateRegion, region_of
from anyorder.ir.cutouts.sampling import Sample, Sampler
from anyorder.ir.editor import Editor
from anyorder.ir.errors import IRError
from anyorder.ir.graph import Graph, State, copy_state
from anyorder.ir.inputs import Inputs
from anyorder.ir.nodes import Edge, MapEntry
from anyorder.ir.symbols import assigned_symbols, lifetimes, parameters, unused_containers, used_symbols


@dataclass(frozen=True)
class Cutout:
    """A region as a program of its own. What it took from the whole program keeps its id.

    `inputs` are the arguments whose values before the region matter, and `outputs` those that it writes and that
    something may read after it. An argument of the whole program counts as read after it.
    """

    program: Graph
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    _whole: Graph = field(repr=False)
    _region: Region = field(repr=False)
    _origins: dict[str, Origin] = field(repr=False)
    _entry_values: dict[str, str] = field(repr=False, default_factory=dict)

    def sample(self, inputs: Inputs) -> Sample | None:
        """Run the whole program, and return what the region was given and what it made of it the first time it ran.

        None if it never ran with arguments that were not empty. The whole program must not have been edited since.
        """
        return Sampler(self._region, self.program, self._origins, self._entry_values).run(self._whole, inputs)


def cutout(program: Graph, ids: Iterable[int]) -> Cutout:
    """Cut out the smallest region round some nodes and states of a valid program, which is left as it is.

    Nodes of one state give a cutout of their innermost common scope; in a map, its parameters become symbols and
    small containers replace what lies beyond its border. Anything else gives whole states, from the nearest one that
    all paths to them pass.
    """
    region = region_of(program, ids)
    graph = Graph(f"{region.graph.name}_cutout")
    graph.next_id = program.next_id
    graph.containers, graph.symbols = dict(region.graph.containers), dict(region.graph.symbols)
    editor = Editor(graph)
    entry_values = _pin_layouts(region, editor)
    origins: dict[str, Origin] = {}
    if isinstance(region, StateRegion):
        _copy_states(region, editor)
    else:
        graph.symbols.update(dict.fromkeys(parameters(region.scope), "int64"))
        origins = _copy_nodes(region, editor)
    _drop_unused(editor)
    if isinstance(region, NodeRegion):
        _check_parameters(region, graph)
    inputs, outputs = _expose(region, editor, origins)
    _keep_lifetimes(region, editor)
    return Cutout(graph, inputs, outputs, program, region, origins, entry_values)


def _pin_layouts(region: Region, editor: Editor) -> dict[str, str]:
    """An argument keeps its layout when a symbol in it is assigned, so the old value needs a symbol of its own.

    Returns each new symbol, with the one whose value on entry to the graph it has.
    """
    whole, graph = region.graph, editor.program
    first = region.state if isinstance(region, NodeRegion) else region.states[0]
    in_layouts = {name for container in whole.arguments() for name in container.names}
    if in_layouts.isdisjoint(assigned_symbols(whole)) or (isinstance(region, StateRegion) and first is whole.start):
        return {}
    ways = [transition for state in (first, *whole.ancestors(first)) for transition in whole.in_edges(state)]
    changed = in_layouts.intersection(name for transition in ways for name, _ in transition.assignments)
    pinned = {
        name: editor.add_symbol(graph, editor.fresh_name(graph, f"{name}_on_entry"), whole.symbols[name])
        for name in sorted(changed)
    }
    for container in whole.arguments():
        editor.set_container(graph, container.substitute(pinned))
    return {new.name: name for name, new in pinned.items()}


def _copy_states(region: StateRegion, editor: Editor) -> None:
    graph = editor.program
    inside = set(region.states)
    is_loop = any(state in inside for state in region.graph.predecessors(region.states[0]))
    entry = editor.add_state(graph, "entry") if is_loop else None
    twins = {state: copy_state(state, graph) for state in region.states}
    if entry is not None:
        editor.add_transition(entry, twins[region.states[0]])
    for old in region.graph.transitions():
        if old.src in twins and old.dst in twins:
            editor.add_transition(twins[old.src], twins[old.dst], old.condition, old.assignments)


def _copy_nodes(region: NodeRegion, editor: Editor) -> dict[str, Origin]:
    kept = region.core | region.border
    state = copy_state(region.state, editor.program, [node for node in region.state.nodes() if node in kept])
    originals = [edge for edge in region.state.edges() if edge.src in kept and edge.dst in kept]
    edges: dict[Edge, Edge] = {}
    for original, twin in zip(originals, state.edges(), strict=True):
        if original in region.edges:
            edges[original] = twin
        else:
            editor.remove_edge(twin)
    if region.scope is None:
        return {}
    alibis = Alibis(region, editor, state, edges)
    alibis.connect()
    return alibis.origins


def _drop_unused(editor: Editor) -> None:
    graph = editor.program
    for name in unused_containers(graph):
        editor.remove_container(graph, name)
    used = used_symbols(graph)
    for name in [name for name in graph.symbols if name not in used]:
        editor.remove_symbol(graph, name)


def _check_parameters(region: NodeRegion, graph: Graph) -> None:
    """A parameter may hide a symbol within its map, but as a symbol itself it would change that one's meaning."""
    homes = lifetimes(region.graph)
    used = [region.graph.containers[name] for name in region.containers() if not isinstance(homes[name], MapEntry)]
    needed = {*graph.containers, *(name for each in used for name in each.names)}
    for param in parameters(region.scope):
        if param in graph.symbols and param in needed:
            raise IRError(f"the map parameter {param} hides a name that the cutout needs; cut out the whole map")


def _expose(region: Region, editor: Editor, origins: dict[str, Origin]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Make arguments of the transients that carry values in or out. Returns the inputs and the outputs."""
    graph = editor.program
    around, within = Liveness(region.graph), Liveness(graph)
    written = {name for usage in within.usages.values() for name in usage.written}
    outputs = written & (around.read_after(region) | set(origins))
    needed = within.live_before(graph.start, within.live_after(outputs)[graph.start])
    zeroed = {name for name in outputs if any(node.setzero for node in graph.accesses(name))}
    inputs = needed & (around.defined_before(region) | set(origins) | zeroed)
    for name in sorted(inputs | outputs):
        make_argument(editor, name)
    return tuple(sorted(inputs)), tuple(sorted(outputs))


def make_argument(editor: Editor, name: str) -> None:
    """Turn a transient of the outermost graph into an argument, which comes with values and is compared."""
    graph = editor.program
    editor.set_container(graph, replace(graph.containers[name], transient=False, lifetime="scope"))
    for node in graph.accesses(name):
        editor.update_node(node, setzero=False)


def _keep_lifetimes(region: Region, editor: Editor) -> None:
    """With some of its uses gone, a transient would be made anew more often than it was."""
    graph = editor.program
    before = lifetimes(region.graph)
    for name, home in lifetimes(graph).items():
        repeats = isinstance(home, MapEntry) or (isinstance(home, State) and bool(graph.transitions()))
        has_moved = getattr(before.get(name), "id", None) != getattr(home, "id", None)
        if repeats and has_moved and not graph.containers[name].view:
            editor.set_container(graph, replace(graph.containers[name], lifetime="graph"))
