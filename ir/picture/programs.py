"""How each part of a program looks. Invalid programs are drawn too: those are the ones that people need to see."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from anyorder.ir.code import code_lines
from anyorder.ir.errors import IRError
from anyorder.ir.formats.printer import container_line
from anyorder.ir.graph import Graph, State, Transition
from anyorder.ir.limits import MAX_DRAWN, MAX_NESTING
from anyorder.ir.nodes import VIEWS, Access, Edge, MapEntry, MapExit, Nested, Node, Tasklet
from anyorder.ir.picture import shapes
from anyorder.ir.picture.layout import Arc, Box, lay_out
from anyorder.ir.picture.shapes import FAINT, Figure, column, framed, row, text
from anyorder.ir.trace import Step
from anyorder.ir.validation.states import crosses_border, lacks_partner

#: The fill and the outline of each mark.
MARKS = {
    "added": ("#dcfce7", "#15803d"),
    "modified": ("#fef3c7", "#d97706"),
    "replaced": ("#f3e8ff", "#9333ea"),
    "removed": ("#fee2e2", "#dc2626"),
    "blamed": ("#fee2e2", "#991b1b"),
    "followed": ("#cffafe", "#0e7490"),
}
_DATA, _CONTROL, _CONFLICT = "#475569", "#2563eb", "#c2410c"
_NOTHING = Figure(0, 0, "")
_SLANT = 12.0


def to_svg(program: Graph, marks: Mapping[int, str] | None = None) -> str:
    """A picture of a program. `marks` gives some ids one of MARKS, such as "added" or "blamed"."""
    painter = _Painter(marks or {})
    return shapes.document(column([painter.program(program, program.name), painter.legend()], 14, False), program.name)


def comparison_svg(before: Graph, after: Graph, step: Step, marks: Mapping[int, str] | None = None) -> str:
    """Two pictures side by side, with what the step touched marked in both. `marks` go on top of those."""
    painter = _Painter({**step.marks(), **(marks or {})})
    sides = [painter.program(before, "before"), painter.program(after, f"after {step.name}")]
    return shapes.document(column([row(sides, 48), painter.legend()], 14, False), f"{before.name}: {step.name}")


def plain_svg(title: str, nodes: Mapping[str, str], edges: list[list[str]], marks: Mapping[str, str]) -> str:
    """A picture of any graph: labels by name, and edges as two names and a label."""
    if len(nodes) > MAX_DRAWN:
        raise ValueError(f"it has more than {MAX_DRAWN:,} nodes")
    painter = _Painter({})
    painter.used.update(marks.values())
    styles = {name: _style(*MARKS.get(marks.get(name, ""), ("#ffffff", _DATA)), 1.2) for name in nodes}
    boxes: dict[object, Figure] = {
        name: framed(text(nodes[name].splitlines()), (10, 5), 5, styles[name]) for name in nodes
    }
    drawn = (edge for edge in edges if edge[0] in nodes and edge[1] in nodes)
    links = [_Link(None, src, dst, _caption(label.splitlines(), _DATA), _DATA) for src, dst, label in drawn]
    return shapes.document(column([_diagram(boxes, links)[0], painter.legend()], 14, False), title)


class _Link(NamedTuple):
    """An edge or a transition, between two of the figures being laid out."""

    key: object
    src: object
    dst: object
    label: Figure
    colour: str
    dashed: bool = False


def _diagram(
    figures: Mapping[object, Figure], links: list[_Link], bars: tuple[Node, ...] = ()
) -> tuple[Figure, list[Arc]]:
    """Bars only get their room here: the caller draws them, once the width is known."""
    boxes = {key: Box(figure.width, figure.height, is_bar=key in bars) for key, figure in figures.items()}
    arcs = []
    for link in links:
        ports = figures[link.src].ports.get(link.key), figures[link.dst].ports.get(link.key)
        arcs.append(Arc(boxes[link.src], boxes[link.dst], (link.label.width, link.label.height), *ports))
    width, height = lay_out(list(boxes.values()), arcs)
    parts = [figures[key].at(box.x - box.width / 2, box.y) for key, box in boxes.items() if not box.is_bar]
    parts += [shapes.arrow(arc.route, link.colour, link.dashed) for link, arc in zip(links, arcs, strict=True)]
    for link, arc in zip(links, arcs, strict=True):
        parts.append(link.label.at(arc.label_at[0] - link.label.width / 2, arc.label_at[1] - link.label.height / 2))
    return Figure(width, height, "".join(parts)), arcs


def _caption(lines: list[str], colour: str) -> Figure:
    return framed(text(lines, 10.5, colour), (3, 0), 3, 'fill="#ffffff" fill-opacity="0.92"') if lines else _NOTHING


def _edge_link(edge: Edge, src: Node, dst: Node) -> _Link:
    memlet = edge.memlet
    lines = [] if memlet.is_empty else [f"{memlet.data}[{memlet.subset}]"]
    if memlet.other_subset is not None:
        lines[0] += f" → [{memlet.other_subset}]"
    if isinstance(edge.src, Tasklet | Nested) and edge.src_conn and lines:
        lines[0] = f"{edge.src_conn}: {lines[0]}"
    if isinstance(edge.dst, Tasklet | Nested) and edge.dst_conn and lines:
        lines[0] = f"{edge.dst_conn}: {lines[0]}"
    traits = [f"wcr {memlet.wcr}"] if memlet.wcr else []
    if memlet.dynamic:
        traits.append("dynamic")
    if VIEWS in (edge.src_conn, edge.dst_conn):
        traits.append(VIEWS)
    if traits:
        lines.append(", ".join(traits))
    colour = _CONFLICT if memlet.wcr else _DATA
    return _Link(edge, src, dst, _caption(lines, colour), colour, memlet.is_empty)


def _transition_link(transition: Transition) -> _Link:
    lines = [] if transition.is_unconditional else [f"if {transition.condition}"]
    lines += [f"{name} = {value}" for name, value in transition.assignments]
    return _Link(transition, transition.src, transition.dst, _caption(lines, _CONTROL), _CONTROL)


class _Scopes:
    """A state's nodes and edges by scope. If its maps are broken, everything counts as top level."""

    def __init__(self, state: State) -> None:
        self.sound = _maps_are_sound(state)
        self.nodes: dict[MapEntry | None, list[Node]] = {None: []}
        self.edges: dict[MapEntry | None, list[Edge]] = {}
        for node in state.nodes():
            if not (self.sound and isinstance(node, MapExit)):
                self.nodes.setdefault(state.scope_of(node) if self.sound else None, []).append(node)
        for edge in state.edges():
            self.edges.setdefault(state.edge_scope(edge) if self.sound else None, []).append(edge)

    def links(self, scope: MapEntry | None) -> list[_Link]:
        """An inner map is one figure, which goes by its entry."""
        return [
            _edge_link(edge, edge.src.entry if self.sound and isinstance(edge.src, MapExit) else edge.src, edge.dst)
            for edge in self.edges.get(scope, [])
        ]


def _maps_are_sound(state: State) -> bool:
    if len(state.topological()) != state.node_count() or any(map(lacks_partner, state.nodes())):
        return False
    depths = (len(state.scopes_of(node)) for node in state.nodes() if isinstance(node, MapEntry))
    return all(depth <= MAX_NESTING for depth in depths) and not any(map(crosses_border, state.edges()))


class _Painter:
    """Draws programs with some nodes and states marked, and notes the marks that the legend must explain."""

    def __init__(self, marks: Mapping[int, str]) -> None:
        self.marks = marks
        self.used: set[str] = set()
        for mark in marks.values():
            if mark not in MARKS:
                raise IRError(f"unknown mark {mark!r}; there are {', '.join(MARKS)}")

    def program(self, program: Graph, heading: str) -> Figure:
        if program.node_count() + len(program.all_states()) > MAX_DRAWN:
            raise IRError(f"a picture holds at most {MAX_DRAWN} nodes and states; draw a cutout instead")
        return column([text([heading], 14, bold=True, centred=False), self._graph(program)], 10, False)

    def legend(self) -> Figure:
        chips = [framed(text([mark], 11), (10, 2), 9, _style(*MARKS[mark], 2)) for mark in MARKS if mark in self.used]
        return row(chips, 8)

    def _style(self, element: Node | State, fill: str, outline: str) -> str:
        mark = self.marks.get(element.id)
        if mark is None:
            return _style(fill, outline, 1.2)
        self.used.add(mark)
        # A marked frame keeps its own fill, so that the marks inside it stand out.
        return _style(fill if isinstance(element, State | Nested) else MARKS[mark][0], MARKS[mark][1], 2.4)

    def _graph(self, graph: Graph) -> Figure:
        states = sorted(graph.states(), key=lambda state: state is not graph.start)
        figures: dict[object, Figure] = {state: self._state(state) for state in states}
        machine, _ = _diagram(figures, [_transition_link(each) for each in graph.transitions()])
        declarations = text([container_line(each) for each in graph.containers.values()], 10.5, FAINT, centred=False)
        return column([declarations, machine], 8 if graph.parent else 10, centred=graph.parent is not None)

    def _state(self, state: State) -> Figure:
        scopes = _Scopes(state)
        body, _ = _diagram(self._figures(scopes, None), scopes.links(None))
        is_start = state is state.graph.start and len(state.graph.states()) > 1
        marker = "▶ " if is_start else ""
        heading = text([f"{marker}s{state.id} {state.label}"], 11, _CONTROL, bold=True, centred=False)
        return framed(column([heading, body], 8, False), (14, 9), 8, self._style(state, "#f3f7fe", "#93b4e8"))

    def _figures(self, scopes: _Scopes, scope: MapEntry | None) -> dict[object, Figure]:
        return {
            node: self._map(scopes, node) if scopes.sound and isinstance(node, MapEntry) else self._node(node)
            for node in scopes.nodes.get(scope, [])
        }

    def _node(self, node: Node) -> Figure:
        name = text([f"n{node.id}"], 9, FAINT)
        if isinstance(node, Access):
            container = node.state.graph.containers.get(node.data)
            is_argument = container is not None and not container.transient
            title = text([f"{node.data} = 0" if node.setzero else node.data], bold=is_argument)
            style = self._style(node, "#e2e8f0" if is_argument else "#ffffff", "#334155")
            dashes = ' stroke-dasharray="4 2"' if container is not None and container.view else ""
            return framed(row([title, name], 6), (13, 5), 99, style + dashes)
        if isinstance(node, Tasklet):
            heading = f"n{node.id} {node.label}{' (side effects)' if node.side_effects else ''}"
            content = column([text([heading], 9, FAINT), text(code_lines(node.code), centred=False)])
            return framed(content, (10, 4), 3, self._style(node, "#ffffff", "#334155"))
        if isinstance(node, Nested):
            mapping = ", ".join(f"{symbol} = {value}" for symbol, value in node.symbol_mapping.items())
            heading_row = row([text([f"{node.title} ({mapping})" if mapping else node.title], bold=True), name], 6)
            content = column([heading_row, self._graph(node.graph)], 6)
            return framed(content, (12, 10), 3, self._style(node, "#ffffff", "#334155"))
        return self._bar(node, self._bar_title(node).width + 2 * _SLANT)

    def _bar_title(self, node: Node) -> Figure:
        sequential = isinstance(node, MapEntry) and node.schedule != "parallel"
        label = f"{node.title} sequential" if sequential else node.title
        title = text([label], 12 if isinstance(node, MapEntry) else 10.5)
        return framed(row([title, text([f"n{node.id}"], 9, FAINT)], 6), (4, 4), 0, 'fill="none"')

    def _bar(self, node: Node, width: float) -> Figure:
        title = self._bar_title(node)
        top, bottom = (_SLANT, 0.0) if isinstance(node, MapEntry) else (0.0, _SLANT)
        corners = [(top, 0.0), (width - top, 0.0), (width - bottom, title.height), (bottom, title.height)]
        outline = shapes.polygon(corners, self._style(node, "#e0e7ff", "#6366f1"))
        return Figure(width, title.height, outline + title.at((width - title.width) / 2, 0))

    def _map(self, scopes: _Scopes, entry: MapEntry) -> Figure:
        state, links = entry.state, scopes.links(entry)
        figures = {entry: self._bar_title(entry), **self._figures(scopes, entry)}
        figures[entry.exit] = self._bar_title(entry.exit)
        body, arcs = _diagram(figures, links, bars=(entry, entry.exit))
        width = body.width + 2 * _SLANT + 8
        top, bottom = self._bar(entry, width), self._bar(entry.exit, width)
        floor = body.height - bottom.height
        shade = Figure(0, 0, shapes.rectangle(width, floor - top.height, 0, 'fill="#6366f1" fill-opacity="0.07"'))
        parts = [shade.at(0, top.height), top.at(0, 0), bottom.at(0, floor), body.at(_SLANT + 4, 0)]
        # An outer edge lands where its inner edges leave, so that the eye can follow a path through the bar.
        routes = {link.key: arc.route for link, arc in zip(links, arcs, strict=True)}
        ports: dict[object, float] = {}
        for edge in state.in_edges(entry) + state.out_edges(entry.exit):
            if inner := state.inner_edges(edge):
                ends = [routes[each][0 if edge.dst is entry else -1][0] for each in inner]
                ports[edge] = sum(ends) / len(ends) - body.width / 2
        return Figure(width, body.height, "".join(parts), ports)


def _style(fill: str, outline: str, thickness: float) -> str:
    return f'fill="{fill}" stroke="{outline}" stroke-width="{thickness}"'
