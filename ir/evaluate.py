"""Expressions as Python closures over a dictionary of values. No source text is generated or run."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from anyorder.ir.dtypes import DTYPES
from anyorder.ir.errors import ExecutionError
from anyorder.ir.expr import COMPARISONS, FLOAT_FUNCTIONS, Expr, is_float

#: Names map to numbers, and subscripted names to functions of a tuple of indices.
Env = dict[str, Any]
Closure = Callable[[Env], Any]
Converter = Callable[[Any, Env], Any]
#: The key of a list to which whatever loses information appends. It is no valid name, so it cannot clash.
LOSSES = "!"
_LOWEST, _LIMIT = -(2**63), 2**63
_FLOAT32 = struct.Struct("f")


def note_loss(env: Env) -> None:
    env[LOSSES][:] = [True]


def _wrap(value: int, env: Env, low: int = _LOWEST, span: int = 2 * _LIMIT) -> int:
    note_loss(env)
    return (value - low) % span + low


def _to_float32(value: Any, env: Env) -> float:
    try:
        # By way of a double, a long integer would be rounded twice.
        is_long = isinstance(value, int) and 2**53 < abs(value) < _LIMIT
        rounded: float = (
            float(np.int64(value).astype(np.float32)) if is_long else _FLOAT32.unpack(_FLOAT32.pack(value))[0]
        )
    except OverflowError:
        rounded = math.copysign(math.inf, value)
    if rounded != value:
        note_loss(env)
    return rounded


def _to_integer(dtype: str) -> Converter:
    span = 2 ** DTYPES[dtype].bits
    low = -span // 2 if DTYPES[dtype].signed else 0
    high = low + span

    def convert(value: Any, env: Env) -> int:
        if isinstance(value, float):
            if not (math.isfinite(value) and low <= int(value) < high):
                raise ExecutionError("arithmetic", f"{value} does not fit in {dtype}")
            return int(value)
        return value if low <= value < high else _wrap(value, env, low, span)

    return convert


#: What storing a value in each dtype makes of it.
CONVERTERS: dict[str, Converter] = {
    **{name: _to_integer(name) for name, dtype in DTYPES.items() if not dtype.is_float},
    "bool": lambda value, env: int(value != 0),
    "float32": _to_float32,
    "float64": lambda value, env: float(value),
}


def _ieee(function: Callable[..., Any], fallback: Callable[..., Any]) -> Callable[..., float]:
    """Python raises where C gives an infinity or a NaN, and numpy does as C does."""

    def call(*args: float) -> float:
        try:
            return float(function(*args))
        except (ArithmeticError, ValueError):
            with np.errstate(all="ignore"):
                return float(fallback(*args))

    return call


def _whole(function: Callable[[float], int]) -> Callable[[float], float]:
    return lambda value: math.copysign(function(value), value) if math.isfinite(value) else value


def _round_half_away(value: float) -> int:
    return math.trunc(value) + (int(math.copysign(1, value)) if abs(math.fmod(value, 1)) >= 0.5 else 0)


def _floored_remainder(left: float, right: float) -> float:
    rest = _MATH["fmod"](left, right)
    return rest + right if rest and (rest < 0) != (right < 0) else rest


_NUMPY_NAMES = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2", "pow": "power"}
_ROUNDINGS = {"floor": math.floor, "ceil": math.ceil, "trunc": math.trunc, "round": _round_half_away}
_MATH: dict[str, Callable[..., float]] = {
    **{
        name: _ieee(getattr(math, name), getattr(np, _NUMPY_NAMES.get(name, name)))
        for name in FLOAT_FUNCTIONS
        if name not in (*_ROUNDINGS, "erf")
    },
    **{name: _whole(function) for name, function in _ROUNDINGS.items()},  # type: ignore[arg-type]
    "erf": math.erf,
}
_divide = _ieee(operator.truediv, np.divide)


def _truncated_quotient(left: int, right: int) -> int:
    return -(-left // right) if (left < 0) != (right < 0) else left // right


def _integer_power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise ExecutionError("arithmetic", f"an integer is raised to the power {exponent}")
    if exponent < 64 or abs(base) < 2:
        return int(base**exponent)
    return pow(base, exponent, 2 * _LIMIT) + 2 * _LIMIT  # The same after wrapping, which then notes the loss.


def _shift_count(count: int) -> int:
    if not 0 <= count < 64:
        raise ExecutionError("arithmetic", f"an integer is shifted by {count} bits")
    return count


_COMMON: dict[str, Callable[..., Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne},
    "neg": operator.neg,
    "min": min,
    "max": max,
    "abs": abs,
}
_ON_FLOATS: dict[str, Callable[..., Any]] = {
    **_COMMON,
    **_MATH,
    "/": _divide,
    "%": _MATH["fmod"],
    "**": _MATH["pow"],
    "//": lambda left, right: _MATH["floor"](_divide(left, right)),
    "ceil_div": lambda left, right: _MATH["ceil"](_divide(left, right)),
    "mod": _floored_remainder,
}
_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    **_COMMON,
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
    "~": operator.invert,
    "/": _truncated_quotient,
    "%": lambda left, right: left % abs(right) if left >= 0 else -(-left % abs(right)),
    "**": _integer_power,
    "//": operator.floordiv,
    "ceil_div": lambda left, right: -(-left // right),
    "mod": operator.mod,
    "<<": lambda left, right: left << _shift_count(right),
    ">>": lambda left, right: left >> _shift_count(right),
}


def closure(expr: Expr, floats: Mapping[str, bool] | None = None) -> Closure:
    """A function that evaluates the expression. `floats` says which names hold floats; the rest hold integers.

    It raises KeyError for a name without a value, and ZeroDivisionError. `explain` turns those into our errors.
    """
    return _closure(expr, tuple([name for name in expr.names if floats.get(name)]) if floats else ())


def explain(error: KeyError | ZeroDivisionError) -> ExecutionError:
    if isinstance(error, KeyError):
        return ExecutionError("undefined", f"{error.args[0]} has no value")
    return ExecutionError("arithmetic", "an integer is divided by zero")


def evaluate(expr: Expr, values: Mapping[str, int | float]) -> int | float:
    """The value of an expression that reads no memory."""
    try:
        floats = {name: isinstance(values.get(name), float) for name in expr.names}
        return closure(expr, floats)({**values, LOSSES: []})  # type: ignore[no-any-return]
    except (KeyError, ZeroDivisionError) as error:
        raise explain(error) from None


@lru_cache(maxsize=16384)
def _closure(expr: Expr, float_names: tuple[str, ...]) -> Closure:
    op, name, number = expr.op, expr.name, expr.number
    if op == "const":
        return lambda env: number
    if op == "name":
        return operator.itemgetter(name)
    floats = dict.fromkeys(float_names, True)
    args = [closure(arg, floats) for arg in expr.args]
    if op == "index":
        return lambda env: env[name](tuple([arg(env) for arg in args]))
    if op in ("and", "or", "not"):
        return _logical(op, args[0], args[-1])
    if op == "call" and name in DTYPES:
        convert, operand = CONVERTERS[name], args[0]
        return lambda env: convert(operand(env), env)
    kinds = [is_float(arg, floats) for arg in expr.args]
    on_floats = any(kinds[op == "if" :]) or (op == "call" and name in FLOAT_FUNCTIONS)
    if on_floats:
        args = [arg if kind else _widened(arg) for arg, kind in zip(args, kinds, strict=True)]
    if op == "if":
        condition, then, otherwise = args
        return lambda env: then(env) if condition(env) else otherwise(env)
    function = (_ON_FLOATS if on_floats else _ON_INTEGERS).get(name if op == "call" else op)
    if function is None:
        raise ExecutionError("arithmetic", f"{expr} needs integers")
    if len(args) == 2 and expr.args[1].op == "const" and not on_floats and op not in COMPARISONS:
        return _with_constant(function, args[0], expr.args[1].number)
    return _applied(function, args, "test" if op in COMPARISONS else "float" if on_floats else "integer")


def _widened(arg: Closure) -> Closure:
    return lambda env: float(arg(env))


def _logical(op: str, left: Closure, right: Closure) -> Closure:
    if op == "and":
        return lambda env: 1 if left(env) and right(env) else 0
    if op == "or":
        return lambda env: 1 if left(env) or right(env) else 0
    return lambda env: 0 if left(env) else 1


def _with_constant(function: Callable[..., Any], left: Closure, number: Any) -> Closure:
    """Most arithmetic on indices is of this kind, and a call for the constant would be a third of its cost."""

    def wrapping(env: Env) -> Any:
        value = function(left(env), number)
        return value if _LOWEST <= value < _LIMIT else _wrap(value, env)

    return wrapping


def _applied(function: Callable[..., Any], args: list[Closure], kind: str) -> Closure:
    left, right = args[0], args[-1]
    if kind == "test":
        return lambda env: 1 if function(left(env), right(env)) else 0
    if len(args) == 1:
        convert = CONVERTERS["float64" if kind == "float" else "int64"]
        return lambda env: convert(function(left(env)), env)
    if kind == "float":
        return lambda env: function(left(env), right(env))

    def wrapping(env: Env) -> Any:
        value = function(left(env), right(env))
        return value if _LOWEST <= value < _LIMIT else _wrap(value, env)

    return wrapping
