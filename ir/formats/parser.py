"""Reads the text format. See docs/reference/ir.md."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from anyorder.ir.code import Code
from anyorder.ir.dtypes import DTYPES
from anyorder.ir.errors import IRError, ParseError, ValidationError
from anyorder.ir.formats import clauses
from anyorder.ir.formats.clauses import Reference, reference
from anyorder.ir.formats.data import FORMAT
from anyorder.ir.formats.scanner import Scanner
from anyorder.ir.formats.syntax import parse_code
from anyorder.ir.graph import Graph, State, Transition
from anyorder.ir.limits import MAX_LINE, MAX_NESTING, MAX_TEXT
from anyorder.ir.nodes import SCHEDULES, Access, Edge, MapEntry, MapExit, Nested, Node, Tasklet
from anyorder.ir.subsets import parse_subset
from anyorder.ir.validation import validate

T = TypeVar("T")
_NUMBERED = re.compile(r"[ns](0|[1-9][0-9]{0,14})")


class ParsedFile(NamedTuple):
    """A program, with the ids of the nodes and states that its file calls by each name."""

    program: Graph
    names: dict[str, list[int]]


def parse(text: str, source: str = "") -> Graph:
    """Read a program without validating it. `source` names the text in errors."""
    return _Parser(text, source).program()


def load(path: str | Path) -> Graph:
    """Read and validate a file. Every fault in it is reported with its line and column."""
    return load_source(path).program


def load_source(path: str | Path, check: bool = True) -> ParsedFile:
    try:
        with open(path, "rb") as file:
            raw = file.read(MAX_TEXT + 1)
        if len(raw) > MAX_TEXT:
            raise _error_at(raw, MAX_TEXT, f"the file is larger than {MAX_TEXT} bytes", str(path))
        text = raw.decode("utf-8-sig")
    except OSError as error:
        raise IRError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise _error_at(error.object, error.start, "the file is not UTF-8 text", str(path)) from None
    return read_source(text, str(path), check)


def _error_at(raw: bytes, offset: int, reason: str, source: str = "") -> ParseError:
    return ParseError(reason, raw.count(b"\n", 0, offset) + 1, offset - raw.rfind(b"\n", 0, offset), source)


def read_source(text: str, source: str, check: bool = True) -> ParsedFile:
    parser = _Parser(text, source)
    program = parser.program()
    try:
        if check:
            validate(program)
    except ValidationError as error:
        line, column = parser.places.get(id(error.culprit), parser.places[id(program)])
        raise ParseError(str(error), line, column, source) from None
    names: dict[str, list[int]] = {}
    for name, element in parser.named:
        names.setdefault(name, []).append(element.id)
    return ParsedFile(program, names)


def _lines(text: str) -> Iterator[Scanner]:
    """The lines that hold more than blanks and a comment."""
    if len(text) > MAX_TEXT:
        reason = f"the text is longer than {MAX_TEXT} characters"
        raise _error_at(text[:MAX_TEXT].encode("ascii", "replace"), MAX_TEXT, reason)
    for number, raw in enumerate(io.StringIO(text.removeprefix("\ufeff"), newline=None), 1):
        content = raw.rstrip("\n")
        if len(content) > MAX_LINE:
            raise ParseError(f"the line is longer than {MAX_LINE} characters", number, MAX_LINE + 1)
        if content and not (line := Scanner(content, number)).at_end:
            yield line


class _Parser:
    """Reads one text, line by line, and notes where each part of the program stands in it."""

    def __init__(self, text: str, source: str) -> None:
        self.lines, self.source = _lines(text), source
        self.named: list[tuple[str, Node | State]] = []
        #: The line and column of each part, by its identity, as two graphs may have equal containers.
        self.places: dict[int, tuple[int, int]] = {}

    def program(self) -> Graph:
        try:
            return self._program()
        except ParseError as error:
            raise ParseError(error.reason, error.line, error.column, self.source) from None

    def _program(self) -> Graph:
        header = next(self.lines, Scanner("", 1))
        header.one_of(["format"])
        position = header.position
        if (number := header.word("a format number")) != str(FORMAT):
            raise header.error(f"this is format {number[:20]}, and this release reads format {FORMAT}", position)
        header.finish()
        line = next(self.lines, Scanner("", header.line + 1))
        line.one_of(["graph"])
        program = Graph(line.name_or_string())
        self.places[id(program)] = line.line, 1
        self._graph_body(program, line, 0)
        if extra := next(self.lines, None):
            raise extra.expected("the end of the file")
        self._assign_ids(program)
        return program

    def _assign_ids(self, program: Graph) -> None:
        """`n7` or `s7` has the id 7, unless an earlier one took it. All others get unused ids."""
        claims: dict[int, Node | State] = {}
        for name, element in self.named:
            if _NUMBERED.fullmatch(name) and claims.setdefault(int(name[1:]), element) is element:
                element.id = int(name[1:])
        program.next_id = max(claims, default=-1) + 1
        for _, element in self.named:
            if element.id < 0:
                element.id = program.next_id
                program.next_id += 1

    def _block(self, opening: Scanner) -> Iterator[Scanner]:
        """The lines between braces. The caller reads each to its end."""
        position = opening.position
        opening.expect("{")
        closed = opening.accept("}")
        opening.finish()
        while not closed:
            line = next(self.lines, None)
            if line is None:
                raise opening.error("this brace is never closed", position)
            closed = line.accept("}")
            if not closed:
                yield line
            line.finish()

    def _place(self, part: T, at: Reference) -> T:
        self.places[id(part)] = at.line.line, at.position + 1
        return part

    def _graph_body(self, graph: Graph, opening: Scanner, depth: int) -> None:
        if depth > MAX_NESTING:
            raise opening.error(f"graphs are nested more than {MAX_NESTING} deep")
        states: dict[str, State] = {}
        declared: dict[str, None] = {}
        transitions = []
        start = None
        for line in self._block(opening):
            first = reference(line)
            if line.accept("->"):
                transitions.append((first, reference(line), *line.remembered(clauses.transition_clauses)))
            elif first.name == "state":
                self._state(graph, line, states, depth)
            elif first.name == "start" and start is None:
                start = reference(line)
            elif first.name == "symbol":
                (name := reference(line)).define(declared, None)
                graph.symbols[name.name] = line.one_of(DTYPES) if line.accept(":") else "int64"
                if line.accept("="):
                    graph.defaults[name.name] = clauses.number_literal(line)
            elif first.name in ("argument", "transient", "view"):
                (name := reference(line)).define(declared, None)
                line.position = first.position
                # A copy, so that an error about it finds this line and not an equal one in another graph.
                graph.containers[name.name] = self._place(replace(line.remembered(clauses.declaration)), name)
            else:
                expected = "symbol, argument, transient, view, state, one start or a transition"
                raise line.error(f"expected {expected}", first.position)
        if start is not None:
            graph.start = start.resolve(states, "state")
        for src, dst, condition, assignments in transitions:
            transition = Transition(src.resolve(states, "state"), dst.resolve(states, "state"), condition, assignments)
            graph._link(self._place(transition, src), transition.src, transition.dst)

    def _state(self, graph: Graph, opening: Scanner, states: dict[str, State], depth: int) -> None:
        name = reference(opening)
        state = self._place(State(opening.label()), name)
        name.define(states, state)
        self.named.append((name.name, state))
        graph._insert(state)
        nodes: dict[str, Node] = {}
        exits: list[tuple[MapExit, Reference]] = []
        edges = []
        for line in self._block(opening):
            word, position, tail = line.remembered(clauses.dataflow_line)
            first = Reference(word, line, position)
            if tail is not None:
                edges.append((first, tail))
                continue
            node = self._place(self._node(line, exits, depth), first)
            first.define(nodes, node)
            self.named.append((first.name, node))
            state._insert(node)
        for exit_node, named in exits:
            entry = named.resolve(nodes, "map")
            if not isinstance(entry, MapEntry) or hasattr(entry, "exit"):
                raise named.line.error(f"{named.name} is not a map, or has an end already", named.position)
            exit_node.entry, entry.exit = entry, exit_node
        for first, tail in edges:
            src = first.resolve(nodes, "node")
            dst = Reference(tail.dst, first.line, tail.position).resolve(nodes, "node")
            edge = Edge(src, tail.src_conn, dst, tail.dst_conn, tail.memlet)
            state._link(self._place(edge, first), edge.src, edge.dst)

    def _node(self, line: Scanner, exits: list[tuple[MapExit, Reference]], depth: int) -> Node:
        kind = line.one_of(["access", "tasklet", "map", "end", "graph"])
        if kind == "access":
            return Access(line.name(), line.keyword("setzero") is not None)
        if kind == "end":
            exit_node = object.__new__(MapExit)  # Its entry may come later in the file.
            exits.append((exit_node, reference(line)))
            return exit_node
        label = line.name_or_string() if kind == "graph" else line.label()
        if kind == "map":
            params = tuple(line.listed("[]", line.name))
            line.one_of(["in"])
            return MapEntry(label, params, line.enclosed("[]", parse_subset), line.keyword(*SCHEDULES) or "parallel")
        inputs, outputs = line.remembered(clauses.ports)
        if kind == "tasklet":
            declared = tuple(line.listed("()", lambda: clauses.typed_name(line))) if line.keyword("locals") else ()
            effects = line.keyword("effects") is not None
            return Tasklet(label, inputs, outputs, self._code(line), declared, effects)
        graph = Graph(label)
        graph.parent = Nested(graph, inputs, outputs, clauses.symbol_mapping(line) if line.keyword("with") else {})
        self._graph_body(graph, line, depth + 1)
        return graph.parent

    def _code(self, opening: Scanner) -> Code:
        if not Scanner(opening.text[opening.position + 1 :], opening.line).at_end:
            return opening.enclosed("{}", parse_code)
        numbers, texts = [], []
        for line in self._block(opening):
            numbers.append(line.line)
            texts.append(line.text.partition("#")[0])
            line.position = len(line.text)
        margin = min((len(text) - len(text.lstrip(" \t")) for text in texts), default=0)
        try:
            return parse_code("\n".join(text[margin:] for text in texts))
        except ParseError as error:
            raise ParseError(error.reason, numbers[min(error.line, len(numbers)) - 1], error.column + margin) from None
