"""Reads the text format. See docs/ir.md."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from anyorder.ir.code import Code
from anyorder.ir.data import FORMAT
from anyorder.ir.dtypes import DTYPES
from anyorder.ir.errors import IRError, ParseError, ValidationError
from anyorder.ir.expr import TRUE, Expr
from anyorder.ir.graph import Graph, State, Transition
from anyorder.ir.limits import MAX_LINE, MAX_NESTING, MAX_RANK, MAX_TEXT
from anyorder.ir.memory import EMPTY, LIFETIMES, WCR_KINDS, Container, Memlet, container
from anyorder.ir.nodes import SCHEDULES, Access, Edge, MapEntry, MapExit, Nested, Node, Tasklet
from anyorder.ir.scanner import Scanner
from anyorder.ir.subsets import parse_subset
from anyorder.ir.syntax import parse_code, parse_expr
from anyorder.ir.validation import validate

T = TypeVar("T")
_NUMBERED = re.compile(r"[ns](0|[1-9][0-9]{0,14})")


class Source(NamedTuple):
    """A program, with the ids of the nodes and states that its file calls by each name."""

    program: Graph
    names: dict[str, list[int]]


def parse(text: str, source: str = "") -> Graph:
    """Read a program without validating it. `source` names the text in errors."""
    return _Parser(text, source).program()


def load(path: str | Path) -> Graph:
    """Read and validate a file. Every fault in it is reported with its line and column."""
    return load_source(path).program


def load_source(path: str | Path, check: bool = True) -> Source:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_TEXT + 1)
    except OSError as error:
        raise IRError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise IRError(f"{path}: the file is not UTF-8 text") from None
    return read_source(text, str(path), check)


def read_source(text: str, source: str, check: bool = True) -> Source:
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
    return Source(program, names)


class _Reference(NamedTuple):
    """A name that may be defined further down."""

    name: str
    line: Scanner
    position: int

    def resolve(self, known: Mapping[str, T], what: str) -> T:
        if self.name not in known:
            raise self.line.error(f"there is no {what} called {self.name} here", self.position)
        return known[self.name]

    def define(self, known: dict[str, T], value: T) -> None:
        if self.name in known:
            raise self.line.error(f"{self.name} is defined twice", self.position)
        known[self.name] = value


def _reference(line: Scanner) -> _Reference:
    position = line.position
    return _Reference(line.name(), line, position)


class _Parser:
    def __init__(self, text: str, source: str) -> None:
        self.text, self.source = text, source
        self.lines: Iterator[tuple[int, str]] = iter(())
        self.named: list[tuple[str, Node | State]] = []
        #: The line and column of each part, by its identity, as two graphs may have equal containers.
        self.places: dict[int, tuple[int, int]] = {}

    def program(self) -> Graph:
        try:
            return self._program()
        except ParseError as error:
            raise ParseError(error.reason, error.line, error.column, self.source) from None

    def _program(self) -> Graph:
        if len(self.text) > MAX_TEXT:
            start = self.text[:MAX_TEXT]
            raise ParseError(
                f"the text is longer than {MAX_TEXT} characters", start.count("\n") + 1, MAX_TEXT - start.rfind("\n")
            )
        self.lines = enumerate(self.text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n"), 1)
        header = self._next_line() or Scanner("", 1)
        header.one_of(["format"])
        position = header.position
        if (number := header.word("a format number")) != str(FORMAT):
            raise header.error(f"this is format {number[:20]}, and this release reads format {FORMAT}", position)
        header.finish()
        line = self._next_line() or Scanner("", header.line + 1)
        line.one_of(["graph"])
        program = Graph(line.name_or_string())
        self.places[id(program)] = line.line, 1
        self._graph_body(program, line, 0)
        if extra := self._next_line():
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

    def _next_line(self) -> Scanner | None:
        for number, text in self.lines:
            if len(text) > MAX_LINE:
                raise ParseError(f"the line is longer than {MAX_LINE} characters", number, MAX_LINE + 1)
            if text and not (line := Scanner(text, number)).at_end:
                return line
        return None

    def _block(self, opening: Scanner) -> Iterator[Scanner]:
        """The lines between braces. The caller reads each to its end."""
        position = opening.position
        opening.expect("{")
        closed = opening.accept("}")
        opening.finish()
        while not closed:
            line = self._next_line()
            if line is None:
                raise opening.error("this brace is never closed", position)
            closed = line.accept("}")
            if not closed:
                yield line
            line.finish()

    def _place(self, part: T, at: _Reference) -> T:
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
            first = _reference(line)
            if line.accept("->"):
                transitions.append((first, _reference(line), *_transition_clauses(line)))
            elif first.name == "state":
                self._state(graph, line, states, depth)
            elif first.name == "start" and start is None:
                start = _reference(line)
            elif first.name == "symbol":
                (name := _reference(line)).define(declared, None)
                graph.symbols[name.name] = line.one_of(DTYPES) if line.accept(":") else "int64"
                if line.accept("="):
                    graph.defaults[name.name] = _number(line)
            elif first.name in ("argument", "transient", "view"):
                (name := _reference(line)).define(declared, None)
                graph.containers[name.name] = self._place(_container(name.name, first.name, line), name)
            else:
                raise line.error(
                    "expected symbol, argument, transient, view, state, one start or a transition", first.position
                )
        if start is not None:
            graph.start = start.resolve(states, "state")
        for src, dst, condition, assignments in transitions:
            transition = Transition(src.resolve(states, "state"), dst.resolve(states, "state"), condition, assignments)
            graph._link(self._place(transition, src), transition.src, transition.dst)

    def _state(self, graph: Graph, opening: Scanner, states: dict[str, State], depth: int) -> None:
        name = _reference(opening)
        state = self._place(State(opening.label()), name)
        name.define(states, state)
        self.named.append((name.name, state))
        graph._insert(state)
        nodes: dict[str, Node] = {}
        exits: list[tuple[MapExit, _Reference]] = []
        edges = []
        for line in self._block(opening):
            first = _reference(line)
            if line.accept("="):
                node = self._place(self._node(line, exits, depth), first)
                first.define(nodes, node)
                self.named.append((first.name, node))
                state._insert(node)
                continue
            src_conn = line.name() if line.accept(".") else None
            if not line.accept("->"):
                raise line.expected("'->'" if src_conn else "'=' or '->'")
            second = _reference(line)
            dst_conn = line.name() if line.accept(".") else None
            edges.append((first, src_conn, second, dst_conn, _memlet(line) if line.accept(":") else EMPTY))
        for exit_node, reference in exits:
            entry = reference.resolve(nodes, "map")
            if not isinstance(entry, MapEntry) or hasattr(entry, "exit"):
                raise reference.line.error(f"{reference.name} is no map, or has an end already", reference.position)
            exit_node.entry, entry.exit = entry, exit_node
        for first, src_conn, second, dst_conn, memlet in edges:
            edge = Edge(first.resolve(nodes, "node"), src_conn, second.resolve(nodes, "node"), dst_conn, memlet)
            state._link(self._place(edge, first), edge.src, edge.dst)

    def _node(self, line: Scanner, exits: list[tuple[MapExit, _Reference]], depth: int) -> Node:
        kind = line.one_of(["access", "tasklet", "map", "end", "graph"])
        if kind == "access":
            return Access(line.name(), line.keyword("setzero") is not None)
        if kind == "end":
            exit_node = object.__new__(MapExit)  # Its entry may come later in the file.
            exits.append((exit_node, _reference(line)))
            return exit_node
        label = line.name_or_string() if kind == "graph" else line.label()
        if kind == "map":
            params = tuple(line.listed("[]", line.name))
            line.one_of(["in"])
            return MapEntry(label, params, line.enclosed("[]", parse_subset), line.keyword(*SCHEDULES) or "parallel")
        inputs = tuple(line.listed("()", line.name))
        line.expect("->")
        outputs = tuple(line.listed("()", line.name))
        if kind == "tasklet":
            declared = tuple(line.listed("()", lambda: _typed_name(line))) if line.keyword("locals") else ()
            effects = line.keyword("effects") is not None
            return Tasklet(label, inputs, outputs, self._code(line), declared, effects)
        graph = Graph(label)
        graph.parent = Nested(graph, inputs, outputs, _symbol_mapping(line) if line.keyword("with") else {})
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


def _number(line: Scanner) -> int | float:
    position = line.position
    value = line.embedded(parse_expr)
    if value.op != "const":
        raise line.error("expected a number", position)
    return value.number


def _typed_name(line: Scanner) -> tuple[str, str]:
    name = line.name()
    line.expect(":")
    return name, line.one_of(DTYPES)


def _binding(line: Scanner) -> tuple[_Reference, Expr]:
    name = _reference(line)
    line.expect("=")
    return name, line.embedded(parse_expr)


def _symbol_mapping(line: Scanner) -> dict[str, Expr]:
    mapping: dict[str, Expr] = {}
    for name, value in line.listed("()", lambda: _binding(line)):
        name.define(mapping, value)
    return mapping


def _transition_clauses(line: Scanner) -> tuple[Expr, tuple[tuple[str, Expr], ...]]:
    condition = line.enclosed("()", parse_expr) if line.keyword("if") else TRUE
    bindings = line.listed("()", lambda: _binding(line)) if line.keyword("do") else []
    return condition, tuple((name.name, value) for name, value in bindings)


def _dimensions(line: Scanner) -> list[Expr]:
    position = line.position
    sizes = line.listed("[]", lambda: line.embedded(parse_expr))
    if not 1 <= len(sizes) <= MAX_RANK:
        raise line.error(f"expected 1 to {MAX_RANK} dimensions", position)
    return sizes


def _container(name: str, role: str, line: Scanner) -> Container:
    line.expect(":")
    dtype = line.one_of(DTYPES)
    shape = _dimensions(line) if line.sees("[") else []
    options: dict[str, Any] = {}
    while option := line.keyword(
        *(each for each in ("strides", "offset", "lifetime", "storage") if each not in options)
    ):
        if option == "lifetime":
            options[option] = line.one_of(LIFETIMES)
        else:
            options[option] = line.name_or_string() if option == "storage" else _dimensions(line)
    return container(name, dtype, shape, transient=role != "argument", view=role == "view", **options)


def _memlet(line: Scanner) -> Memlet:
    data, subset = line.name(), line.enclosed("[]", parse_subset)
    other = line.enclosed("[]", parse_subset) if line.accept("->") else None
    if line.at_end:
        return Memlet(data, subset, other)
    wcr = line.one_of(WCR_KINDS) if line.keyword("wcr") else None
    dynamic = line.keyword("dynamic") is not None
    return Memlet(
        data, subset, other, wcr, dynamic, line.enclosed("[]", parse_expr) if line.keyword("volume") else None
    )
