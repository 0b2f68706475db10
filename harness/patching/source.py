"""A Python file as a syntax tree that keeps comments and layout, and edits of such files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from .ranks import Rank
from .syntax import is_name

MAX_BYTES = 2 << 20

Rewrite = Callable[[Any], Any]
"""From a node, whose children have been rewritten already, to what stands in its place."""

_Node = TypeVar("_Node", bound=cst.CSTNode)


class CannotEdit(Exception):
    """A file cannot be read as Python, or an edit of it would not be Python."""


class _ParentFinder(cst.CSTVisitor):
    """Lists every node with its parent, in the order of the text."""

    def __init__(self) -> None:
        self.parents: dict[cst.CSTNode, cst.CSTNode] = {}
        self._path: list[cst.CSTNode] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        if self._path:
            self.parents[node] = self._path[-1]
        self._path.append(node)
        return True

    def on_leave(self, original_node: cst.CSTNode) -> None:
        self._path.pop()

    def on_visit_attribute(self, node: cst.CSTNode, attribute: str) -> None:
        """LibCST's own looks up a method for each attribute of each node, which takes half of the time."""

    def on_leave_attribute(self, original_node: cst.CSTNode, attribute: str) -> None:
        """As above."""


class SourceFile:
    """One file, with the parent and the line of each node."""

    def __init__(self, path: Path, content: bytes) -> None:
        if len(content) > MAX_BYTES:
            raise CannotEdit(f"{path.name} is larger than {MAX_BYTES >> 20} MiB, the limit for a file to be patched")
        self.path, self.content = path, content
        finder = _ParentFinder()
        try:
            self.module = cst.parse_module(content)
            self.module.visit(finder)
        except (cst.ParserSyntaxError, SyntaxError, UnicodeError, RecursionError) as error:
            raise CannotEdit(f"{path.name} cannot be read as Python: {str(error).splitlines()[0]}") from None
        self._parents = finder.parents

    @cached_property
    def _positions(self) -> Any:
        return MetadataWrapper(self.module, unsafe_skip_copy=True).resolve(PositionProvider)

    def line_of(self, node: cst.CSTNode) -> int:
        return int(self._positions[node].start.line)

    def spans(self, node: cst.CSTNode, line: int) -> bool:
        return self.line_of(node) <= line <= int(self._positions[node].end.line)

    def text_of(self, node: cst.CSTNode) -> str:
        return " ".join(self.module.code_for_node(node).split())

    def parent(self, node: cst.CSTNode) -> cst.CSTNode:
        return self._parents[node]

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        """From the parent up to the module."""
        while node in self._parents:
            node = self._parents[node]
            yield node

    def enclosing(self, node: cst.CSTNode, kind: type[_Node]) -> _Node | None:
        return next((each for each in self.ancestors(node) if isinstance(each, kind)), None)

    def nodes(self, kind: type[_Node]) -> Iterator[_Node]:
        return (node for node in self._parents if isinstance(node, kind))

    def statement_of(self, node: cst.CSTNode) -> cst.CSTNode:
        kinds = (cst.BaseSmallStatement, cst.BaseCompoundStatement)
        return next((each for each in self.ancestors(node) if isinstance(each, kinds)), self.module)

    def expressions_at(self, line: int) -> list[cst.BaseExpression]:
        """All that are in the statement on this line. Of a compound statement, those of its header."""
        expressions = list(self.nodes(cst.BaseExpression))  # type: ignore[type-abstract]
        statements = [self.statement_of(node) for node in expressions if self.spans(node, line)]
        return [node for node in expressions if self.statement_of(node) in statements]

    def import_position(self, only_future: bool = False) -> int:
        """The index in the module's body after its docstring and first imports, or only those from `__future__`."""
        start = 0 if self.module.get_docstring() is None else 1
        for index, statement in enumerate(self.module.body[start:], start):
            first = statement.body[0] if isinstance(statement, cst.SimpleStatementLine) else None
            is_future = isinstance(first, cst.ImportFrom) and first.module and is_name(first.module, "__future__")
            if not (is_future if only_future else isinstance(first, (cst.Import, cst.ImportFrom))):
                return index
        return len(self.module.body)


@dataclass(frozen=True)
class NodeChange:
    """One node of one file, and how to rewrite it."""

    source: SourceFile
    node: cst.CSTNode
    rewrite: Rewrite


@dataclass(frozen=True)
class SourceEdit:
    """Changes that make sense only together."""

    description: str
    rank: Rank
    changes: tuple[NodeChange, ...]

    def overlaps(self, other: SourceEdit) -> bool:
        return any(ours.node is theirs.node for ours in self.changes for theirs in other.changes)


class _Rewriter(cst.CSTTransformer):
    """Applies changes, and enters only the nodes that hold one."""

    def __init__(self, source: SourceFile, changes: list[NodeChange]) -> None:
        self._changes = changes
        self._entered = {ancestor for change in changes for ancestor in source.ancestors(change.node)}

    def on_visit(self, node: cst.CSTNode) -> bool:
        return node in self._entered

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        for change in self._changes:
            if change.node is original_node:
                updated_node = change.rewrite(updated_node)
        return updated_node


def apply_changes(changes: Iterable[NodeChange]) -> dict[Path, bytes]:
    """The new content of each file that is changed, in its own encoding and with its own line endings."""
    by_file: dict[SourceFile, list[NodeChange]] = defaultdict(list)
    for change in changes:
        by_file[change.source].append(change)
    try:
        return {source.path: source.module.visit(_Rewriter(source, own)).bytes for source, own in by_file.items()}
    except cst.CSTValidationError as error:
        raise CannotEdit(f"the edit would not be valid Python: {error}") from None


def insert_statement(source: SourceFile, position: int, code: str) -> NodeChange:
    """Adds a statement to the module's body."""

    def rewrite(module: cst.Module) -> cst.Module:
        return module.with_changes(body=[*module.body[:position], cst.parse_statement(code), *module.body[position:]])

    return NodeChange(source, source.module, rewrite)
