"""Immutable expression trees, written in a subset of Python's syntax.

A value is an *integer* (64 bits, wrapping) or a *float* (a C double). Narrower types exist in memory only: a load
widens, and a store or a cast narrows. An operation with a float operand is a float operation.

    + - *        as in C
    /            as in C: two integers give the quotient rounded towards zero
    %            as in C: the sign follows the dividend (fmod for floats)
    //           the quotient rounded down; `mod(a, b)` is its remainder, and `ceil_div(a, b)` rounds up
                 (for floats: floor(a / b), fmod plus b if the signs differ, and ceil(a / b))
    **           two integers give an integer (a negative exponent is an error), anything else is pow()
    & | ^ ~ << >>                integers only; a shift count outside 0..63 is an error
    < <= > >= == != and or not   the integer 0 or 1; `and` and `or` short-circuit
    a if c else b                evaluates one side; a float if either side is
    min max abs                  keep their operands' kind; min(a, b) is `b if b < a else a`
    sqrt exp floor ...           FLOAT_FUNCTIONS: those of <math.h>, always floats
    int32(x) float32(x) ...      the value that storing in that dtype and loading again would give

Integer division by zero is an error. Floats follow IEEE 754, and `inf` and `nan` are constants.
"""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from anyorder.ir.dtypes import DTYPES

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
BITWISE = ("&", "|", "^", "<<", ">>", "~")
_UNARY_MATH = "sqrt cbrt exp exp2 log log2 log10 sin cos tan asin acos atan sinh cosh tanh erf floor ceil trunc round"
FLOAT_FUNCTIONS = {**dict.fromkeys(_UNARY_MATH.split(), 1), "atan2": 2, "pow": 2, "fmod": 2}
#: Every function, with its number of arguments. The parser nests longer calls of min and max.
FUNCTIONS = {"min": 2, "max": 2, "abs": 1, "mod": 2, "ceil_div": 2, **FLOAT_FUNCTIONS, **dict.fromkeys(DTYPES, 1)}

_LEVELS = ("if", "or", "and", "not", " ".join(COMPARISONS), "|", "^", "&", "<< >>", "+ -", "* / // %", "neg ~", "**")
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS) for op in ops.split()}
_ATOM = len(_LEVELS)
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,199}")


@lru_cache(maxsize=4096)
def is_name(text: str) -> bool:
    """Whether a symbol, container, connector or local may be called this."""
    return bool(_NAME.fullmatch(text)) and not keyword.iskeyword(text) and text not in ("inf", "nan")


class Printed:
    """An immutable value that is known by its text. Comparing texts is much quicker than comparing trees."""

    __slots__ = ("text",)
    text: str

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.text!r})"


class Expr(Printed):
    """One node of an expression. Two expressions are equal if they print the same.

    | `op`                   | fields                                   |
    | "const"                | `number`                                 |
    | "name"                 | `name`                                   |
    | "index"                | `name`, and the indices in `args`        |
    | "call"                 | `name`, a key of FUNCTIONS, and `args`   |
    | "neg", "not", "~"      | one argument                             |
    | "+", "<", "and", ...   | two arguments                            |
    | "if"                   | the condition, then the two alternatives |

    `names` lists what it reads, subscripted names included, in order of appearance. The Python operators + - * //
    build trees and simplify nothing.
    """

    __slots__ = ("args", "name", "names", "number", "op")

    def __init__(self, op: str, args: tuple[Expr, ...] = (), name: str = "", number: int | float = 0) -> None:
        self.op, self.args, self.name, self.number = op, args, name, number
        names = [name] if op in ("name", "index") else []
        for arg in args:
            names += arg.names
        self.names: tuple[str, ...] = tuple(dict.fromkeys(names) if len(names) > 1 else names)
        self.text = _render(self)

    def __add__(self, other: Expr | int) -> Expr:
        return binary("+", self, other)

    def __radd__(self, other: int) -> Expr:
        return binary("+", other, self)

    def __sub__(self, other: Expr | int) -> Expr:
        return binary("-", self, other)

    def __rsub__(self, other: int) -> Expr:
        return binary("-", other, self)

    def __mul__(self, other: Expr | int) -> Expr:
        return binary("*", self, other)

    def __rmul__(self, other: int) -> Expr:
        return binary("*", other, self)

    def __floordiv__(self, other: Expr | int) -> Expr:
        return binary("//", self, other)

    def __neg__(self) -> Expr:
        return unary("neg", self)

    @property
    def integer(self) -> int | None:
        """The value of an integer constant, else None."""
        return self.number if self.op == "const" and isinstance(self.number, int) else None

    def walk(self) -> Iterator[Expr]:
        """This expression and all of its parts."""
        pending = [self]
        while pending:
            part = pending.pop()
            yield part
            pending.extend(reversed(part.args))

    def substitute(self, values: Mapping[str, Expr]) -> Expr:
        """Replace names, all at once. A subscripted name is replaced only by another name."""
        if not any(name in values for name in self.names):
            return self
        if self.op == "name":
            return values[self.name]
        args = tuple(arg.substitute(values) for arg in self.args)
        if self.op == "neg":
            return -args[0]
        renamed = values.get(self.name) if self.op == "index" else None
        return Expr(self.op, args, renamed.name if renamed is not None and renamed.op == "name" else self.name)


def _precedence(expr: Expr) -> int:
    if expr.op == "const" and expr.text.startswith("-"):
        return _PRECEDENCE["neg"]
    return _PRECEDENCE.get(expr.op, _ATOM)


def _operand(expr: Expr, at_least: int) -> str:
    return expr.text if _precedence(expr) >= at_least else f"({expr.text})"


def _render(expr: Expr) -> str:
    op, args = expr.op, expr.args
    if op == "const":
        return repr(expr.number)
    if op == "name":
        return expr.name
    if op in ("index", "call"):
        inside = ", ".join(arg.text for arg in args)
        return f"{expr.name}[{inside}]" if op == "index" else f"{expr.name}({inside})"
    level = _PRECEDENCE[op]
    if op == "if":
        return f"{_operand(args[1], level + 1)} if {_operand(args[0], level + 1)} else {args[2].text}"
    if len(args) == 1:
        return {"neg": "-", "not": "not ", "~": "~"}[op] + _operand(args[0], level)
    groups_left = op != "**" and op not in COMPARISONS
    return f"{_operand(args[0], level if groups_left else level + 1)} {op} {_operand(args[1], level + 1)}"


def const(number: int | float) -> Expr:
    return Expr("const", number=float(number) if isinstance(number, float) else int(number))


def symbol(name: str) -> Expr:
    return Expr("name", name=name)


def _lift(value: Expr | int | float) -> Expr:
    return value if isinstance(value, Expr) else const(value)


def unary(op: str, operand: Expr) -> Expr:
    # "-1" must mean one tree only, or equal texts could differ in structure.
    return const(-operand.number) if op == "neg" and operand.op == "const" else Expr(op, (operand,))


def binary(op: str, left: Expr | int | float, right: Expr | int | float) -> Expr:
    return Expr(op, (_lift(left), _lift(right)))


def call(function: str, *args: Expr | int | float) -> Expr:
    return Expr("call", tuple(map(_lift, args)), function)


def is_float(expr: Expr, floats: Mapping[str, bool]) -> bool:
    """Whether an expression gives a float. `floats` says that of names; a missing name is an integer."""
    op = expr.op
    if op == "const":
        return isinstance(expr.number, float)
    if op in ("name", "index"):
        return floats.get(expr.name, False)
    if op in COMPARISONS or op in BITWISE or op in ("and", "or", "not"):
        return False
    if op == "call" and expr.name in DTYPES:
        return DTYPES[expr.name].is_float
    if op == "call" and expr.name in FLOAT_FUNCTIONS:
        return True
    return any(is_float(arg, floats) for arg in expr.args[op == "if" :])


ZERO = const(0)
ONE = TRUE = const(1)
