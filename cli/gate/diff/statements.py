"""A Python file as a flat list of statements, in a form that layout and comments do not change."""

from __future__ import annotations

import ast
import copy
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)

_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
_RUN_NOTHING = (ast.Try, ast.TryStar, ast.Global, ast.Nonlocal, ast.Pass)


@dataclass(frozen=True, eq=False)
class Statement:
    """A simple statement, or a compound one without the statements inside it."""

    node: ast.AST
    form: str  # The same for any layout and any comments.
    nesting: tuple[str, ...]  # The blocks around it, such as "body" and "orelse". This is what indentation means.
    span: range
    scope: tuple[str, ...]  # The classes and functions around it.
    function: tuple[str, ...]  # The same, as far as the outermost function. Empty for code that runs on import.

    @property
    def key(self) -> tuple[tuple[str, ...], str]:
        """Two files do the same if their statements have the same keys."""
        return self.nesting, self.form

    @property
    def runs_code(self) -> bool:
        """Whether a tracer can see it run. It does not see a docstring, a `try:` or a bare annotation."""
        node = self.node
        is_bare_annotation = isinstance(node, ast.AnnAssign) and not node.value
        return not (is_docstring(node) or is_bare_annotation or isinstance(node, _RUN_NOTHING))


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def statements_in(file: Path) -> list[Statement] | None:
    """In the order of the source, or None if this Python cannot read the file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_statements(ast.parse(file.read_bytes()), (), (), ()))
    except (SyntaxError, ValueError, RecursionError):
        return None


def _statements(
    parent: ast.AST, nesting: tuple[str, ...], scope: tuple[str, ...], function: tuple[str, ...]
) -> Iterator[Statement]:
    for block in _BLOCKS:
        for node in getattr(parent, block, ()):
            head = copy.copy(node)
            blocks = [name for name in _BLOCKS if hasattr(node, name)]
            vars(head).update({name: [] for name in blocks})
            yield Statement(head, ast.dump(head), (*nesting, block), _span(head, bool(blocks)), scope, function)
            inner_scope = (*scope, node.name) if isinstance(node, DEFINITIONS) else scope
            inner_function = function or (inner_scope if isinstance(node, FUNCTIONS) else ())
            yield from _statements(node, (*nesting, block), inner_scope, inner_function)


def _span(head: ast.AST, is_compound: bool) -> range:
    parts = [part for part in ast.walk(head) if hasattr(part, "lineno")]
    ends = [part.lineno if part is head and is_compound else vars(part)["end_lineno"] for part in parts]
    return range(min(part.lineno for part in parts), max(ends) + 1)
