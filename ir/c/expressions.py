"""Expressions as C, with the meaning that `anyorder.ir.expr` gives them."""

import math
from collections.abc import Callable

from anyorder.ir.c.source import C_TYPES, Value, widened
from anyorder.ir.dtypes import DTYPES
from anyorder.ir.errors import IRError
from anyorder.ir.expr import COMPARISONS, FLOAT_FUNCTIONS, Expr

#: Translates a name or a subscript.
Reader = Callable[[Expr], Value]

_ARITHMETIC = {"neg": "(- {})", **{op: f"({{}} {op} {{}})" for op in "+-*"}}
_TESTS = {
    "not": "(I)!{}",
    "and": "(I)({} && {})",
    "or": "(I)({} || {})",
    **{op: f"(I)({{}} {op} {{}})" for op in COMPARISONS},
}
_ON_INTEGERS = {
    **_ARITHMETIC,
    **{op: f"({{}} {op} {{}})" for op in ("&", "|", "^", ">>")},
    **{name: f"{name}({{}}, {{}})" for name in ("min", "max", "mod", "ceil_div")},
    "<<": "(I)((unsigned long long){} << {})",
    "~": "(~{})",
    "/": "quotient({}, {})",
    "%": "rest({}, {})",
    "//": "floor_div({}, {})",
    "**": "power({}, {})",
    "abs": "magnitude({})",
}
_ON_FLOATS = {
    **_ARITHMETIC,
    **{name: f"__builtin_{name}({', '.join(['{}'] * arity)})" for name, arity in FLOAT_FUNCTIONS.items()},
    **{name: f"float_{name}({{}}, {{}})" for name in ("min", "max", "mod")},
    "/": "({} / {})",
    "%": "__builtin_fmod({}, {})",
    "//": "__builtin_floor({} / {})",
    "ceil_div": "__builtin_ceil({} / {})",
    "**": "__builtin_pow({}, {})",
    "abs": "__builtin_fabs({})",
}


def constant(number: int | float) -> Value:
    if isinstance(number, int):
        # C has no negative literals, and the smallest integer has no positive twin.
        return (f"{number:d}LL" if number >= 0 else f"(-{-1 - number:d}LL - 1)"), False
    if math.isfinite(number):
        return f"({number.hex()})", True
    if math.isnan(number):
        return '__builtin_nan("")', True
    return ("(-__builtin_inf())" if number < 0 else "(__builtin_inf())"), True


def translate(expr: Expr, read: Reader) -> Value:
    if expr.op == "const":
        return constant(expr.number)
    if expr.op in ("name", "index"):
        return read(expr)
    operation = expr.name if expr.op == "call" else expr.op
    operands = [translate(arg, read) for arg in expr.args]
    texts = [text for text, _ in operands]
    if operation in _TESTS:
        return _TESTS[operation].format(*texts), False
    if operation in DTYPES:
        return widened(f"({C_TYPES[operation]}){texts[0]}", operation)
    if operation == "if":
        return "({} ? {} : {})".format(*texts), operands[1][1] or operands[2][1]
    if operation in FLOAT_FUNCTIONS or any(is_float for _, is_float in operands):
        if operation not in _ON_FLOATS:
            raise IRError(f"{expr} needs integers")
        return _ON_FLOATS[operation].format(*texts), True
    if operation in ("/", "%") and (expr.args[1].integer or 0) > 0:
        return f"({texts[0]} {operation} {texts[1]})", False
    return _ON_INTEGERS[operation].format(*texts), False
