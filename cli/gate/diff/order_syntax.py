"""What the text of a file says about where it takes an arbitrary order.

This is needed only for code that no run reached. For all other code, the tracer sees the real sets.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from enum import IntEnum

from anyorder.cli.gate.diff.statements import FUNCTIONS, Statement

_SET_TYPES = {"set", "frozenset", "Set", "FrozenSet", "AbstractSet", "MutableSet"}
_SET_OPERATORS = (ast.BitOr, ast.BitAnd, ast.BitXor, ast.Sub)
_SET_METHODS = {"union", "intersection", "difference", "symmetric_difference", "copy"}
_LISTINGS = {"listdir", "scandir", "iterdir", "glob", "iglob", "rglob", "as_completed", "imap_unordered"}
_SORTS = {"sorted", "sort", "fromkeys", "OrderedSet", "OrderedDict"}
_WALKERS = {
    *("list", "tuple", "dict", "deque", "iter", "next", "enumerate", "zip", "map", "filter", "chain", "reduce"),
    *("join", "extend", "fromkeys", "str", "repr", "print", "format"),
}
_ORDER_BLIND = {
    *("sorted", "min", "max", "sum", "len", "any", "all", "bool", "isinstance", "set", "frozenset"),
    *("update", "issubset", "issuperset", "isdisjoint", "difference_update", "intersection_update", *_SET_METHODS),
}


class OrderUse(IntEnum):
    """What a statement does with a collection."""

    NONE = 0  # Nothing that its order could affect.
    PASSES_ON = 1  # It returns or stores it, or hands it to a function that may walk it.
    WALKS = 2


def _name_of(node: ast.AST | None) -> str:
    """The last name in `a`, `x.a`, `a(...)` or `a[...]`."""
    if isinstance(node, ast.Call):
        return _name_of(node.func)
    if isinstance(node, ast.Subscript):
        return _name_of(node.value)
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _use_in_call(call: ast.Call) -> OrderUse:
    if _name_of(call) not in _ORDER_BLIND:
        return OrderUse.WALKS if _name_of(call) in _WALKERS else OrderUse.PASSES_ON
    may_tie = any(keyword.arg == "key" for keyword in call.keywords)
    return OrderUse.PASSES_ON if may_tie else OrderUse.NONE


def _use_of(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> OrderUse:
    match parent := parents.get(node):
        case ast.For() | ast.AsyncFor() | ast.YieldFrom() | ast.FormattedValue() | ast.Attribute(attr="pop"):
            return OrderUse.WALKS
        case ast.comprehension(iter=walked) if walked is node:
            return _use_of_result(parents[parent], parents)
        case ast.Starred() if not isinstance(parents[parent], ast.Set):
            return OrderUse.WALKS
        case ast.Call(func=function) if function is not node:
            return _use_of_result(parent, parents) if _use_in_call(parent) == OrderUse.WALKS else _use_in_call(parent)
        case ast.Assign(targets=[ast.Tuple() | ast.List()]):
            return OrderUse.WALKS
        case ast.Assign(targets=[ast.Name()]) | ast.AnnAssign(target=ast.Name()):
            return OrderUse.NONE  # The variable is followed instead.
        case ast.Assign() | ast.AnnAssign() | ast.Return() | ast.Yield() | ast.keyword() | ast.Tuple() | ast.List():
            return OrderUse.PASSES_ON
    return OrderUse.NONE


def _use_of_result(walk: ast.AST, parents: dict[ast.AST, ast.AST]) -> OrderUse:
    """A walk takes no order if its result goes straight into a set, or into a function such as `sorted`."""
    parent = parents.get(walk)
    if isinstance(walk, ast.SetComp):
        return OrderUse.NONE
    if isinstance(parent, ast.Call) and _name_of(parent) in _ORDER_BLIND:
        return _use_in_call(parent)
    return OrderUse.WALKS


def _uses(statement: Statement) -> Iterator[tuple[ast.expr, OrderUse]]:
    """Each expression whose order, if it has one, the statement walks or passes on."""
    parents = {child: node for node in ast.walk(statement.node) for child in ast.iter_child_nodes(node)}
    for node in parents:
        is_read = not isinstance(getattr(node, "ctx", None), ast.Store)
        if isinstance(node, ast.expr) and is_read and (use := _use_of(node, parents)):
            yield node, use


class _UnorderedNames:
    """The names in one file that stand for a set or a listing. A local variable is what it was last assigned."""

    def __init__(self) -> None:
        self._variables: dict[tuple[tuple[str, ...], str], bool] = {}  # By scope and name.
        self._attributes: set[str] = set()
        self._functions: set[str] = set()

    def holds(self, node: ast.AST | None, scope: tuple[str, ...]) -> bool:
        match node:
            case ast.Set(elts=elements):
                return len(elements) > 1 or isinstance(elements[0], ast.Starred)
            case ast.SetComp():
                return True
            case ast.Name(id=name):
                return self._variables.get((scope, name), self._variables.get(((), name), False))
            case ast.Attribute(attr=name):
                return name in self._attributes
            case ast.IfExp(body=one, orelse=other) | ast.BoolOp(values=[one, *_, other]):
                return self.holds(one, scope) or self.holds(other, scope)
            case ast.BinOp(left, operator, right) if isinstance(operator, _SET_OPERATORS):
                return any(_name_of(side) == "keys" or self.holds(side, scope) for side in (left, right))
            case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _SET_METHODS:
                return self.holds(owner, scope) or _name_of(owner) in _SET_TYPES
            case ast.Call(func=ast.Attribute(attr="set")):  # As in `event.set()`.
                return False
            case ast.Call():
                return any(_name_of(node) in names for names in (_SET_TYPES, _LISTINGS, self._functions))
        return False

    def learn(self, statement: Statement) -> None:
        scope = statement.scope
        match node := statement.node:
            case ast.Assign(targets=targets, value=value):
                for target in targets:
                    self._assign(target, value, statement)
            case ast.AnnAssign(target=target, annotation=annotation, value=value):
                self._bind(target, _name_of(annotation) in _SET_TYPES or self.holds(value, scope), statement)
            case ast.Return(value=value) if self.holds(value, scope):
                self._functions.update(scope[-1:])
            case _ if isinstance(node, FUNCTIONS):
                if _name_of(node.returns) in _SET_TYPES:
                    self._functions.add(node.name)
                for each in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs):
                    self._variables[(*scope, node.name), each.arg] = _name_of(each.annotation) in _SET_TYPES

    def _assign(self, target: ast.expr, value: ast.expr, statement: Statement) -> None:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for part, its_value in zip(target.elts, value.elts, strict=False):
                self._assign(part, its_value, statement)
        else:
            self._bind(target, self.holds(value, statement.scope), statement)

    def _bind(self, target: ast.expr, is_unordered: bool, statement: Statement) -> None:
        if isinstance(target, ast.Name):
            self._variables[statement.scope, target.id] = is_unordered
        is_in_class = bool(statement.scope) and not statement.function
        if is_unordered and (isinstance(target, ast.Attribute) or is_in_class):
            self._attributes.add(_name_of(target))


def order_uses(statements: Sequence[Statement]) -> dict[Statement, OrderUse]:
    """What each statement of one file does with the order of a set, a directory listing or finished tasks."""
    names, uses = _UnorderedNames(), {}
    for statement in statements:  # A function may use what is defined below it.
        names.learn(statement)
    for statement in statements:
        of_unordered = (use for node, use in _uses(statement) if names.holds(node, statement.scope))
        uses[statement] = max(of_unordered, default=OrderUse.NONE)
        names.learn(statement)
    return uses


def sorted_expressions(statement: Statement) -> Iterator[tuple[str, bool]]:
    """What it puts in a fixed order, each with whether that is done in place, as by `items.sort()`."""
    for node in ast.walk(statement.node):
        if isinstance(node, ast.Call) and _name_of(node) in _SORTS:
            if node.args:
                yield ast.dump(node.args[0]), False
            elif isinstance(node.func, ast.Attribute) and node.func.attr == "sort":
                yield ast.dump(node.func.value), True


def order_sensitive_expressions(statement: Statement) -> set[str]:
    """What it would take an arbitrary order from, if that had one. The form is that of `sorted_expressions`."""
    return {ast.dump(node) for node, _ in _uses(statement)}


def expressions_in(statement: Statement) -> set[str]:
    return {
        ast.dump(node) for node in ast.walk(statement.node) if isinstance(node, (ast.Name, ast.Attribute, ast.Call))
    }
