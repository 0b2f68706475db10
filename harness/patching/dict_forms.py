"""Operations on a set, written for a dict whose keys are its elements."""

from __future__ import annotations

import libcst as cst

from .syntax import called_name, method_call


def entry_of(called: cst.Call) -> cst.Subscript:
    """`s[x]` for `s.method(x)`."""
    [argument] = called.args
    opening = cst.LeftSquareBracket(called.whitespace_before_args)
    comma = argument.comma
    closing = comma.whitespace_after if isinstance(comma, cst.Comma) else argument.whitespace_after_arg
    receiver = cst.ensure_type(called.func, cst.Attribute).value
    index = [cst.SubscriptElement(cst.Index(argument.value))]
    return cst.Subscript(receiver, index, opening, cst.RightSquareBracket(closing))


def add_as_assignment(statement: cst.Expr) -> cst.Assign:
    entry = entry_of(cst.ensure_type(statement.value, cst.Call))
    return cst.Assign([cst.AssignTarget(entry)], cst.Name("None"), semicolon=statement.semicolon)


def discard_as_pop(called: cst.Call) -> cst.Call:
    return method_call(cst.ensure_type(called.func, cst.Attribute).value, "pop", called.args[0].value, cst.Name("None"))


def pop_as_popitem(called: cst.Call) -> cst.Subscript:
    pair = method_call(cst.ensure_type(called.func, cst.Attribute).value, "popitem")
    return cst.Subscript(pair, [cst.SubscriptElement(cst.Index(cst.Integer("0")))], lpar=called.lpar, rpar=called.rpar)


def dict_type(set_type: cst.Subscript) -> cst.Subscript:
    none = cst.SubscriptElement(cst.Index(cst.Name("None")))
    return set_type.with_changes(value=cst.Name("dict"), slice=[*set_type.slice, none])


def dict_of_view(node: cst.BaseExpression) -> cst.BaseExpression | None:
    """`table`, for `table.keys()`."""
    if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) and called_name(node) == "keys":
        return node.func.value
    return None


def operation_as_filter(operation: cst.BinaryOperation, element: str) -> cst.DictComp:
    """`a - b` or `a & b`, in the order of `a`."""
    items, others = (dict_of_view(each) or each for each in (operation.left, operation.right))
    operator = cst.NotIn() if isinstance(operation.operator, cst.Subtract) else cst.In()
    test = cst.Comparison(cst.Name(element), [cst.ComparisonTarget(operator, others)])
    return cst.DictComp(cst.Name(element), cst.Name("None"), cst.CompFor(cst.Name(element), items, [cst.CompIf(test)]))


def subtraction_as_loop(line: cst.SimpleStatementLine, element: str) -> cst.For:
    """`a -= b`, which changes `a` in place."""
    subtraction = cst.ensure_type(line.body[0], cst.AugAssign)
    removal = cst.Expr(method_call(subtraction.target, "pop", cst.Name(element), cst.Name("None")))
    body = cst.IndentedBlock([cst.SimpleStatementLine([removal])], header=line.trailing_whitespace)
    return cst.For(cst.Name(element), subtraction.value, body, leading_lines=line.leading_lines)
