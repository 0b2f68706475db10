"""Reads expressions and tasklet code. Python's parser makes a tree, of which we accept a few forms and run nothing."""

from __future__ import annotations

import ast
import re
import warnings
from functools import lru_cache, reduce
from itertools import pairwise

from anyorder.ir.code import Assign, Code, If
from anyorder.ir.errors import ParseError
from anyorder.ir.expr import FUNCTIONS, Expr, binary, call, const, is_name, symbol, unary
from anyorder.ir.limits import MAX_BLOCK_DEPTH, MAX_CODE_LINES, MAX_EXPRESSION_DEPTH, MAX_LINE

ExprLike = Expr | int | float | str

_OPERATORS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"},
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>", ast.Invert: "~"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.And: "and", ast.Or: "or", ast.Not: "not", ast.USub: "neg"},
}
_FOREIGN = re.compile(r"[^A-Za-z0-9_ \t\n()\[\],.:;+\-*/%<>=!&|^~]")
_TOO_DEEP = f"the expression is nested more than {MAX_EXPRESSION_DEPTH} deep"


def as_expr(value: ExprLike) -> Expr:
    """An expression from text, a number or an expression."""
    if isinstance(value, Expr):
        return value
    return parse_expr(value) if isinstance(value, str) else const(value)


@lru_cache(maxsize=8192)
def parse_expr(text: str) -> Expr:
    return convert(parse_tree(text))


def parse_tree(text: str) -> ast.expr:
    """Python's tree for one expression."""
    tree = _parse(text.strip(), "eval")
    assert isinstance(tree, ast.Expression)
    return tree.body


@lru_cache(maxsize=4096)
def parse_code(text: str) -> Code:
    """Assignments (augmented ones too), `if`, `elif`, `else` and `pass`, in Python's syntax."""
    tree = _parse(text, "exec")
    assert isinstance(tree, ast.Module)
    return _block(tree.body, 0)


def _parse(text: str, mode: str) -> ast.AST:
    for number, line in enumerate(text.split("\n"), 1):
        if number > MAX_CODE_LINES:
            raise ParseError(f"the code is longer than {MAX_CODE_LINES} lines", number)
        if len(line) > MAX_LINE:
            raise ParseError(f"the line is longer than {MAX_LINE} characters", number, MAX_LINE + 1)
        if foreign := _FOREIGN.search(line):
            raise ParseError(f"unexpected character {foreign.group()!r}", number, foreign.start() + 1)
    try:
        with warnings.catch_warnings(action="error", category=SyntaxWarning):
            return ast.parse(text, mode=mode)
    except SyntaxError as error:
        raise ParseError(error.msg, error.lineno or 1, max(error.offset or 1, 1)) from None
    except (RecursionError, MemoryError):  # How Python's parser reports that its own stack is full.
        raise ParseError(_TOO_DEEP) from None


def refusal(node: ast.expr | ast.stmt, reason: str) -> ParseError:
    return ParseError(reason, node.lineno, node.col_offset + 1)


def _name(node: ast.expr) -> str:
    if not isinstance(node, ast.Name) or not is_name(node.id):
        raise refusal(node, "expected a name of at most 200 characters")
    return node.id


def _constant(node: ast.Constant, sign: int = 1) -> Expr:
    if not isinstance(node.value, int | float):
        raise refusal(node, "expected an integer or a float")
    number = sign * node.value
    if isinstance(number, int) and not -(2**63) <= number < 2**63:
        raise refusal(node, "the integer does not fit in 64 bits")
    return const(number)


def convert(node: ast.expr, depth: int = 0) -> Expr:
    """Our expression for a tree of Python's."""
    if depth > MAX_EXPRESSION_DEPTH:
        raise refusal(node, _TOO_DEEP)
    depth += 1
    match node:
        case ast.Constant():
            return _constant(node)
        case ast.Name(id="inf" | "nan"):
            return const(float(node.id))
        case ast.Name():
            return symbol(_name(node))
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant() as number):
            return _constant(number, -1)
        case ast.UnaryOp(op=ast.UAdd()):
            return convert(node.operand, depth)
        case ast.UnaryOp():
            return unary(_OPERATORS[type(node.op)], convert(node.operand, depth))
        case ast.BinOp() if type(node.op) in _OPERATORS:
            return binary(_OPERATORS[type(node.op)], convert(node.left, depth), convert(node.right, depth))
        case ast.BoolOp():
            return _joined(_OPERATORS[type(node.op)], _chained(node.values, depth))
        case ast.Compare() if all(type(op) in _OPERATORS for op in node.ops):
            return _comparison(node, depth)
        case ast.IfExp():
            return Expr("if", (convert(node.test, depth), convert(node.body, depth), convert(node.orelse, depth)))
        case ast.Subscript():
            indices = node.slice.elts if isinstance(node.slice, ast.Tuple) and node.slice.elts else [node.slice]
            return Expr("index", tuple([convert(index, depth) for index in indices]), _name(node.value))
        case ast.Call(keywords=[]):
            return _call(node, depth)
    raise refusal(node, "this kind of expression is not part of the IR")


def _chained(nodes: list[ast.expr], depth: int) -> list[Expr]:
    """Operands that will be joined two at a time, which puts the first ones deeper."""
    return [convert(node, depth + len(nodes) - 1 - max(position, 1)) for position, node in enumerate(nodes)]


def _joined(op: str, operands: list[Expr]) -> Expr:
    return reduce(lambda left, right: binary(op, left, right), operands)


def _comparison(node: ast.Compare, depth: int) -> Expr:
    operands = _chained([node.left, *node.comparators], depth + (len(node.ops) > 1))
    for middle, tree in zip(operands[1:-1], node.comparators, strict=False):
        # A middle operand is written twice, so chains within chains would double in size at each level.
        if any(part.op == "and" for part in middle.walk()):
            raise refusal(tree, "write this chain of comparisons with `and`")
    pairs = zip(node.ops, pairwise(operands), strict=True)
    return _joined("and", [binary(_OPERATORS[type(op)], left, right) for op, (left, right) in pairs])


def _call(node: ast.Call, depth: int) -> Expr:
    function = _name(node.func)
    if function not in FUNCTIONS:
        raise refusal(node, f"unknown function {function}")
    if function in ("min", "max") and len(node.args) > 2:
        return reduce(lambda left, right: call(function, left, right), _chained(node.args, depth))
    if len(node.args) != FUNCTIONS[function]:
        raise refusal(node, f"{function} takes {FUNCTIONS[function]} argument(s), not {len(node.args)}")
    return call(function, *[convert(arg, depth) for arg in node.args])


def _block(nodes: list[ast.stmt], depth: int) -> Code:
    return tuple([_statement(node, depth) for node in nodes if not isinstance(node, ast.Pass)])


def _target(node: ast.expr) -> Expr:
    target = convert(node)
    if target.op not in ("name", "index"):
        raise refusal(node, "only a name or an element can be assigned")
    return target


def _statement(node: ast.stmt, depth: int) -> Assign | If:
    if depth > MAX_BLOCK_DEPTH:
        raise refusal(node, f"the code is nested more than {MAX_BLOCK_DEPTH} deep")
    match node:
        case ast.Assign(targets=[target]):
            return Assign(_target(target), convert(node.value))
        case ast.AugAssign() if type(node.op) in _OPERATORS:
            value = binary(_OPERATORS[type(node.op)], convert(node.target, 1), convert(node.value, 1))
            return Assign(_target(node.target), value)
        case ast.If():
            return If(convert(node.test), _block(node.body, depth + 1), _block(node.orelse, depth + 1))
    raise refusal(node, "a tasklet holds only assignments and `if` statements")
