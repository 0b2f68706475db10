"""`[*s]` and `items += s`, which from CPython 3.13 on read a set's table with no function in between to replace.

Chosen modules are compiled with a call around those operands. The result is cached, keyed by the source.
"""

from __future__ import annotations

import ast
import builtins
import importlib.machinery
import re
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any, TypeGuard

from ..core import sites
from ..files import bytecode

_SPREAD, _ADDED = "__anyorder_spread__", "__anyorder_added__"  # The helpers, as built-in names.
_OWNER, _KEY, _LEFT = "__anyorder_owner__", "__anyorder_key__", "__anyorder_left__"
_SETS = (set, frozenset)
_COMPILER = "rewritten-2"  # Names cached code, so it must change when the rewrite does.
_MAY_SPREAD = re.compile(rb"\+=|[\[(,=\n]\s*\*[\w({ ]|(return|yield|in) \*")
_NEVER_A_SET = (ast.Constant, ast.JoinedStr, ast.List, ast.ListComp, ast.Tuple, ast.GeneratorExp)

_Loader = importlib.machinery.SourceFileLoader
_get_code = _Loader.get_code


class _Walked:
    """Stands for a set where only the interpreter sees it, and makes the interpreter ask for an iterator."""

    __slots__ = ("original",)

    def __init__(self, original: Iterable[Any]) -> None:
        self.original = original

    def __iter__(self) -> Iterator[Any]:
        return iter(self.original)


def spread(value: Any) -> Any:
    """For `*value`."""
    return _Walked(value) if type(value) in _SETS else value


def added(left: Any, value: Any) -> Any:
    """For `left += value`. Any other left operand may run the target's own code, which must get the very set."""
    return _Walked(value) if type(value) in _SETS and type(left) is list else value


def _call(helper: str, *arguments: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(helper, ast.Load()), list(arguments), []), arguments[-1])


def _kept(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _loaded(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _with_temporaries(node: ast.AugAssign, target: ast.Attribute | ast.Subscript) -> list[ast.stmt]:
    """`f().items += s` in steps, so that the helper can see the left operand and each part is still evaluated once."""
    parts: dict[str, ast.expr] = {_OWNER: target.value}
    if isinstance(target, ast.Subscript):
        parts[_KEY] = target.slice

    def place(context: ast.expr_context) -> ast.expr:
        if isinstance(target, ast.Attribute):
            return ast.copy_location(ast.Attribute(_loaded(_OWNER), target.attr, context), target)
        return ast.copy_location(ast.Subscript(_loaded(_OWNER), _loaded(_KEY), context), target)

    steps = [
        *(_kept(name, value) for name, value in parts.items()),
        _kept(_LEFT, place(ast.Load())),
        ast.AugAssign(ast.Name(_LEFT, ast.Store()), node.op, _call(_ADDED, _loaded(_LEFT), node.value)),
        ast.Assign([place(ast.Store())], _loaded(_LEFT)),
        ast.Delete([ast.Name(name, ast.Del()) for name in (*parts, _LEFT)]),
    ]
    return [ast.copy_location(step, node) for step in steps]


def _rewritten(node: ast.stmt) -> list[ast.stmt]:
    if not (isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add)) or isinstance(node.value, _NEVER_A_SET):
        return [node]
    if isinstance(node.target, ast.Name):
        node.value = _call(_ADDED, _loaded(node.target.id), node.value)
        return [node]
    return _with_temporaries(node, node.target)


def _may_spread_a_set(node: ast.AST) -> TypeGuard[ast.Starred]:
    return isinstance(node, ast.Starred) and isinstance(node.ctx, ast.Load) and not isinstance(node.value, _NEVER_A_SET)


def rewrite_tree(tree: ast.AST) -> None:
    """It does not recurse, as a long chain of `elif` or `+` is nested deeper than Python's stack allows."""
    for node in list(ast.walk(tree)):
        for child in () if isinstance(node, ast.Set) else ast.iter_child_nodes(node):  # `{*s}` takes no order.
            if _may_spread_a_set(child):
                child.value = _call(_SPREAD, child.value)
        for field in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, field, None), list):
                block[:] = [step for statement in block for step in _rewritten(statement)]
    for node in ast.walk(tree):
        for child in ast.iter_child_nodes(node):
            if "lineno" in child._attributes and not hasattr(child, "lineno"):
                ast.copy_location(child, node)


def compile_source(source: bytes, file: str, mode: str = "exec") -> CodeType:
    tree = ast.parse(source, file, mode)
    if hasattr(builtins, _SPREAD):
        rewrite_tree(tree)
    return compile(tree, file, mode, dont_inherit=True)  # type: ignore[call-overload,no-any-return]


def _get_chosen_code(self: importlib.machinery.SourceFileLoader, fullname: str) -> CodeType | None:
    if sites.classify(self.path, fullname) == sites.CHOSEN:
        source = self.get_data(self.path)
        if _MAY_SPREAD.search(source):
            return bytecode.cached(source, self.path, _COMPILER, lambda: compile_source(source, self.path))
    return _get_code(self, fullname)


def install() -> None:
    vars(builtins).update({_SPREAD: spread, _ADDED: added})
    _Loader.get_code = _get_chosen_code  # type: ignore[method-assign,assignment]
