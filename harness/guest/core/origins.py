"""The line at which a set was made."""

from __future__ import annotations

import ast
import functools
import sys
from collections.abc import Iterator
from typing import Any

from . import sites
from .sites import Site

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)

Line = tuple[str, int]
"""A file and a line number."""


def is_tracing() -> bool:
    return "tracemalloc" in sys.modules and sys.modules["tracemalloc"].is_tracing()


def was_traced(collection: object) -> bool:
    """Whether it was made since tracing began."""
    return is_tracing() and sys.modules["tracemalloc"].get_object_traceback(collection) is not None


def origin_of(collection: object, site: Site) -> Line | None:
    """The line of chosen code that made this set, or that called the code which did. None if that is not known."""
    for spot in site.spots:  # The compiler turns `for name in {"a", "b"}` into a constant.
        if any(constant is collection for constant in spot.code.co_consts):
            return spot.code.co_filename, spot.line
    if not was_traced(collection):
        return _assignment_on_import(collection)
    frames = reversed(sys.modules["tracemalloc"].get_object_traceback(collection))
    return next(((frame.filename, frame.lineno) for frame in frames if _is_chosen(frame.filename)), None)


def _module_files() -> Iterator[tuple[str, str, dict[str, Any]]]:
    for name, module in list(sys.modules.items()):
        variables = getattr(module, "__dict__", {})
        if isinstance(file := variables.get("__file__"), str):
            yield name, file, variables


def _is_chosen(file: str) -> bool:
    """The engine has no kind yet for a file in which no order has been taken."""
    if file not in sites.file_kinds:
        module = next((name for name, path, _ in _module_files() if path == file), "")
        return sites.classify(file, module) == sites.CHOSEN
    return sites.file_kinds[file] == sites.CHOSEN


def _assignment_on_import(collection: object) -> Line | None:
    """For a variable of a module or of a class, the source says where it was made, which saves tracing the import."""
    for module, file, variables in _module_files():
        if sites.file_kinds.get(file, sites.classify(file, module)) != sites.CHOSEN:
            continue
        classes = (value for value in list(variables.values()) if issubclass(type(value), type))
        spaces = {"": variables, **{each.__name__: vars(each) for each in classes if each.__module__ == module}}
        for owner, space in spaces.items():
            for name in [name for name, value in space.items() if value is collection]:
                assignments = _assignments(file, owner, name)
                if len(assignments) == 1 and _makes_a_set(assignments[0]):
                    return file, assignments[0].lineno
    return None


@functools.cache
def _tree(file: str) -> ast.Module:
    try:
        return ast.parse("\n".join(sites.lines_of(file)))
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def _assignments(file: str, owner: str, name: str) -> list[ast.expr]:
    """The values assigned to `name` anywhere in the class `owner`, or with no `owner` in the file."""
    tree = _tree(file)
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef) and node.name == owner]
    values = []
    for node in (node for scope in (classes if owner else [tree]) for node in ast.walk(scope)):
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value is not None:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if any(name in (getattr(target, "id", None), getattr(target, "attr", None)) for target in targets):
                values.append(node.value)
    return values


def _makes_a_set(value: ast.expr) -> bool:
    is_constructor = isinstance(value, ast.Call) and getattr(value.func, "id", "") in ("set", "frozenset")
    return is_constructor or isinstance(value, (ast.Set, ast.SetComp, ast.BinOp))


@functools.cache
def place_of(origin: Line) -> dict[str, Any]:
    file, line = origin
    scopes = (node for node in ast.walk(_tree(file)) if isinstance(node, _SCOPES))
    function = ".".join(scope.name for scope in scopes if scope.lineno <= line <= (scope.end_lineno or 0))
    return sites.place_in(file, line, function or "<module>", "created")
