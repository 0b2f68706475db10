"""Building and reading small pieces of a syntax tree."""

from __future__ import annotations

import libcst as cst

_TIGHT_EQUALS = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


def call(function: str, argument: cst.BaseExpression, key: str | None = None) -> cst.Call:
    """`function(argument, key=key)`. Brackets round the argument become those of the call, with their line breaks."""
    opening, closing = cst.LeftParen(), cst.RightParen()
    if argument.lpar and not isinstance(argument, (cst.Tuple, cst.GeneratorExp, cst.Yield)):
        opening, closing = argument.lpar[0], argument.rpar[-1]
        argument = argument.with_changes(lpar=argument.lpar[1:], rpar=argument.rpar[:-1])
    elif isinstance(argument, (cst.Tuple, cst.Yield)) and not argument.lpar:
        argument = bracketed(argument)
    arguments = [cst.Arg(argument)]
    if key is not None:
        arguments.append(key_argument(key))
    arguments[-1] = arguments[-1].with_changes(whitespace_after_arg=closing.whitespace_before)
    return cst.Call(cst.parse_expression(function), arguments, whitespace_before_args=opening.whitespace_after)


def key_argument(key: str) -> cst.Arg:
    return cst.Arg(cst.parse_expression(key), keyword=cst.Name("key"), equal=_TIGHT_EQUALS)


def method_call(receiver: cst.BaseExpression, name: str, *arguments: cst.BaseExpression) -> cst.Call:
    return cst.Call(cst.Attribute(receiver, cst.Name(name)), [cst.Arg(each) for each in arguments])


def bracketed(node: cst.BaseExpression) -> cst.BaseExpression:
    return node.with_changes(lpar=[cst.LeftParen(), *node.lpar], rpar=[*node.rpar, cst.RightParen()])


def last_name(node: cst.CSTNode) -> str:
    """`glob` for both `glob` and `path.glob`. Empty for any other kind of expression."""
    if isinstance(node, cst.Attribute):
        return node.attr.value
    return node.value if isinstance(node, cst.Name) else ""


def called_name(node: cst.CSTNode) -> str:
    return last_name(node.func) if isinstance(node, cst.Call) else ""


def is_name(node: cst.CSTNode, *names: str) -> bool:
    return isinstance(node, cst.Name) and node.value in names


def can_be_read_twice(node: cst.CSTNode) -> bool:
    has_effect = isinstance(node, (cst.Call, cst.Await, cst.Yield, cst.NamedExpr, cst.BaseComp, cst.IfExp))
    return not has_effect and all(map(can_be_read_twice, node.children))
