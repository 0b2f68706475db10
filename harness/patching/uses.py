"""What the code round an expression does with its value, supposing that the value is a set."""

from __future__ import annotations

from enum import Enum, auto

import libcst as cst

from .source import SourceFile
from .syntax import called_name, last_name

SET_TYPES = ("set", "Set", "frozenset", "FrozenSet", "AbstractSet", "MutableSet")

# Functions and methods of the standard library that only iterate over what they are given.
_ITERATING = frozenset({
    *("list", "tuple", "iter", "enumerate", "zip", "map", "filter", "sum", "sorted", "min", "max", "deque"),
    *("join", "extend", "extendleft", "fromkeys", "writelines", "reduce", "Counter"),
    *("chain", "islice", "product", "permutations", "combinations", "zip_longest", "groupby", "accumulate"),
})  # fmt: skip
_ORDER_FREE = frozenset({
    *("len", "bool", "any", "all", "set", "frozenset", "union", "intersection", "difference", "symmetric_difference"),
    *("issubset", "issuperset", "isdisjoint", "difference_update", "intersection_update"),
})  # fmt: skip
_PRINTING = frozenset({"str", "repr", "print", "format"})
_CONDITIONS = (cst.If, cst.While, cst.IfExp, cst.CompIf, cst.Assert)


class Use(Enum):
    """A use of a set that takes its order, or that surely does not."""

    ITERATED = auto()
    PRINTED = auto()
    POPPED = auto()
    HANDED_ON = auto()  # An argument of a function that is not known here.
    ORDER_FREE = auto()  # Its size, its truth or a test of membership.


def use_of(source: SourceFile, node: cst.CSTNode) -> Use | None:
    """None for every other use, such as an assignment, an operator or a method that changes it."""
    parent = source.parent(node)
    if isinstance(parent, cst.Arg):
        return _use_as_argument(parent, source.parent(parent)) if parent.value is node else None
    if _is_iterated(parent, node):
        return Use.ITERATED
    if isinstance(parent, cst.FormattedStringExpression) or _is_formatted(source, node):
        return Use.PRINTED
    if isinstance(parent, cst.Attribute) and parent.value is node and parent.attr.value == "pop":
        called = source.parent(parent)
        return Use.POPPED if isinstance(called, cst.Call) and not called.args else None
    return Use.ORDER_FREE if _is_tested(source, parent, node) else None


def _use_as_argument(argument: cst.Arg, called: cst.CSTNode) -> Use | None:
    if argument.star:
        return Use.ITERATED if argument.star == "*" else None
    name = called_name(called)
    if name in ("min", "max") and sum(each.keyword is None for each in cst.ensure_type(called, cst.Call).args) > 1:
        return None  # The set itself may be the result.
    if name in _ITERATING and argument.keyword is None:
        return Use.ITERATED
    if name in _PRINTING:
        return Use.PRINTED
    return Use.ORDER_FREE if name in _ORDER_FREE else Use.HANDED_ON


def _is_iterated(parent: cst.CSTNode, node: cst.CSTNode) -> bool:
    if isinstance(parent, (cst.For, cst.CompFor)):
        return parent.iter is node
    if isinstance(parent, cst.AugAssign):
        return parent.value is node and isinstance(parent.operator, cst.AddAssign)
    if isinstance(parent, cst.Assign):
        return all(isinstance(each.target, (cst.Tuple, cst.List)) for each in parent.targets)
    if isinstance(parent, cst.From):
        return True
    return isinstance(parent, cst.StarredElement)


def _is_formatted(source: SourceFile, node: cst.CSTNode) -> bool:
    """Whether it stands to the right of `%`, alone or in a tuple."""
    if isinstance(element := source.parent(node), cst.Element) and isinstance(source.parent(element), cst.Tuple):
        node = source.parent(element)
    parent = source.parent(node)
    return isinstance(parent, cst.BinaryOperation) and isinstance(parent.operator, cst.Modulo) and parent.right is node


def _is_tested(source: SourceFile, parent: cst.CSTNode, node: cst.CSTNode) -> bool:
    if isinstance(parent, cst.ComparisonTarget):
        return isinstance(parent.operator, (cst.In, cst.NotIn, cst.Is, cst.IsNot))
    if isinstance(parent, cst.Comparison):
        return isinstance(parent.comparisons[0].operator, (cst.Is, cst.IsNot))
    if isinstance(parent, cst.UnaryOperation):
        return isinstance(parent.operator, cst.Not)
    if isinstance(parent, cst.BooleanOperation):
        return _is_tested(source, source.parent(parent), parent)
    return isinstance(parent, _CONDITIONS) and parent.test is node


def is_variable(source: SourceFile, node: cst.Name) -> bool:
    """A name also stands in the tree after a dot, before the `=` of an argument, and in a definition or an import."""
    parent = source.parent(node)
    if isinstance(parent, cst.Attribute):
        return parent.value is node
    if isinstance(parent, cst.Arg):
        return parent.value is node
    return not isinstance(parent, (cst.FunctionDef, cst.ClassDef, cst.ImportAlias, cst.ImportFrom, cst.NameItem))


def is_target(source: SourceFile, node: cst.CSTNode) -> bool:
    """Whether the expression is assigned to."""
    parent = source.parent(node)
    if isinstance(parent, (cst.Element, cst.StarredElement)):
        return is_target(source, source.parent(parent))
    if isinstance(parent, (cst.AnnAssign, cst.For, cst.CompFor, cst.NamedExpr)):
        return parent.target is node
    if isinstance(parent, cst.Param):
        return parent.name is node
    return isinstance(parent, (cst.AssignTarget, cst.AsName))


def references(source: SourceFile, name: cst.Name) -> list[cst.Name]:
    """Every mention of the variable that `name` stands for: in the nearest function that binds it, or the module."""
    mentions = [node for node in source.nodes(cst.Name) if node.value == name.value and is_variable(source, node)]
    binders = [source.enclosing(node, cst.FunctionDef) for node in mentions if is_target(source, node)]
    shared = [source.enclosing(item, cst.FunctionDef) for item in source.nodes(cst.NameItem) if _names(item, name)]

    def scope_of(node: cst.Name) -> cst.CSTNode:
        return next((each for each in source.ancestors(node) if each in binders and each not in shared), source.module)

    scope = scope_of(name)
    return [node for node in mentions if scope_of(node) is scope]


def _names(declaration: cst.NameItem, name: cst.Name) -> bool:
    return last_name(declaration.name) == name.value


def is_parameter(source: SourceFile, node: cst.CSTNode) -> bool:
    if not isinstance(node, cst.Name):
        return False
    return any(isinstance(source.parent(each), cst.Param) for each in references(source, node))


def is_declared_as_set(source: SourceFile, parameter: cst.BaseExpression) -> bool:
    mentions = map(source.parent, references(source, cst.ensure_type(parameter, cst.Name)))
    types = [each.annotation.annotation for each in mentions if isinstance(each, cst.Param) and each.annotation]
    return any(last_name(each.value if isinstance(each, cst.Subscript) else each) in SET_TYPES for each in types)


def takes_any_iterable(source: SourceFile, parameter: cst.Name) -> bool:
    """Whether its function would do the same, and no slower, with a list of the set's elements."""
    for node in references(source, parameter):
        parent = source.parent(node)
        if isinstance(parent, cst.Param):
            continue
        is_lookup = isinstance(parent, cst.ComparisonTarget) and isinstance(parent.operator, (cst.In, cst.NotIn))
        if is_lookup or use_of(source, node) not in (Use.ITERATED, Use.ORDER_FREE, Use.HANDED_ON):
            return False
    return True
