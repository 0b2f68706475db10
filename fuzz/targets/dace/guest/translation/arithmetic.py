"""DaCe's Python expressions as the IR's, with the meaning of the C++ that DaCe makes of them.

The IR computes in 64 bits. C++ gives every operation a type, so a cast is added wherever a narrower one shows.
"""

from __future__ import annotations

import ast
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .. import releases

_RANGES = {
    "bool": range(2),
    **{f"int{bits}": range(-(2 ** (bits - 1)), 2 ** (bits - 1)) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": range(2**bits) for bits in (8, 16, 32)},
}
DTYPES = (*_RANGES, "float32", "float64")
_RANKS = ("int32", "uint32", "int64", "float32", "float64")
"""Of two operands, C++ converts the earlier to the later. Narrower ones become the first."""
_EXACT_IN_FLOAT32 = 2**24

_OPERATORS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%", ast.LShift: "<<", ast.RShift: ">>"},
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.FloorDiv: "//", ast.Pow: "**"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.Is: "==", ast.IsNot: "!=", ast.And: "and", ast.Or: "or"},
    **{ast.USub: "-", ast.UAdd: "+", ast.Invert: "~", ast.Not: "not"},
}
_TESTS = ("<", "<=", ">", ">=", "==", "!=")
_CASTS = {**{name: name for name in DTYPES}, "bool_": "bool", "double": "float64", "int": "int32", "float": "float32"}
_MODULES = ("dace", "math", "numpy", "np")

# DaCe's and SymPy's names for operators.
_AS_OPERATORS = {
    **{"Eq": "==", "Ne": "!=", "NotEq": "!=", "Lt": "<", "Le": "<=", "LtE": "<=", "Gt": ">", "Ge": ">=", "GtE": ">="},
    **{"And": "and", "AND": "and", "Or": "or", "OR": "or", "CMod": "%", "c_mod": "%", "FtnMod": "%"},
}
# Those that give the type of their first argument.
_AS_TYPED_OPERATORS = {
    **{"int_floor": "/", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
    **{"left_shift": "<<", "right_shift": ">>"},
}
_IN_THE_IR = (
    "sqrt cbrt exp exp2 log log2 log10 sin cos tan asin acos atan sinh cosh tanh erf floor ceil trunc round "
    "atan2 pow fmod"
)
_MATH = {
    **{name: name + "({all})" for name in _IN_THE_IR.split()},
    "fabs": "abs({0})",
    "fmin": "({0} if {1} != {1} else min({1}, {0}))",
    "fmax": "({0} if {1} != {1} else max({1}, {0}))",
    "expm1": "(2 * exp({0} / 2) * sinh({0} / 2))",
    "log1p": "log(1 + {0})",
    "erfc": "(1 - erf({0}))",
    "hypot": "sqrt({0} * {0} + {1} * {1})",
    "asinh": "log({0} + sqrt({0} * {0} + 1))",
    "acosh": "log({0} + sqrt({0} * {0} - 1))",
    "atanh": "(log((1 + {0}) / (1 - {0})) / 2)",
}
# The rest of DaCe's runtime library, in terms of what is above. Each gives the type of its first argument.
_DEFINITIONS = {
    "int_ceil": "({0} + {1} - 1) / {1}",
    "reciprocal": "1 / {0}",
    "bitwise_invert": "~{0}",
    "sign": "(0 < {0}) - ({0} < 0)",
    "sign_numpy_2": "(0 < {0}) - ({0} < 0)",
    "heaviside": "0 if {0} < 0 else 1 if {0} > 0 else {1}",
    "conj": "{0}",
    "deg2rad": "{0} * math.pi / 180",
    "rad2deg": "{0} * 180 / math.pi",
    "ROUND": "round({0})",
    "Min": "min({all})",
    "Max": "max({all})",
}
_PREDICATES = {
    "Not": "not {0}",
    "isnan": "{0} != {0}",
    "isinf": "abs({0}) == math.inf",
    "isfinite": "abs({0}) < math.inf",
}


class Unliftable(Exception):
    """The SDFG holds something that the IR cannot express."""


class Typed(NamedTuple):
    """An expression of the IR, and its type in C++."""

    text: str
    """It can stand as an operand."""
    dtype: str
    uncast: str = ""
    """Without its outermost cast, which a store in its own type makes needless."""
    constant: float | None = None

    @property
    def is_float(self) -> bool:
        return self.dtype not in _RANGES


def literal(value: Any) -> Typed:
    if not isinstance(value, (int, float)):
        raise Unliftable("a constant that is not a real number")
    if isinstance(value, float):
        return Typed(f"({value!r})", "float64", constant=value)
    dtype = "bool" if isinstance(value, bool) else next((n for n in _RANKS[:3] if value in _RANGES[n]), None)
    if dtype is None:
        raise Unliftable("a constant of more than 63 bits")
    return Typed(f"({int(value)})", dtype, constant=int(value))


def _cast(text: str, dtype: str) -> Typed:
    return Typed(f"{dtype}({text})", dtype, text)


def converted(value: Typed, dtype: str) -> Typed:
    if value.dtype == dtype:
        return value
    if value.is_float:
        return Typed(value.text, dtype) if dtype == "float64" else _cast(value.text, dtype)
    held = _RANGES[value.dtype] if value.constant is None else [value.constant]
    if dtype in _RANGES and held[0] in _RANGES[dtype] and held[-1] in _RANGES[dtype]:
        return Typed(value.text, dtype, constant=value.constant)
    return _cast(value.text, dtype)


def _common(*values: Typed) -> str:
    return max((value.dtype for value in values if value.dtype in _RANKS), key=_RANKS.index, default="int32")


def _operand(value: Typed, dtype: str) -> str:
    """Converted, except where the IR does the same by itself for an integer beside a float."""
    if value.is_float or dtype in _RANGES:
        return converted(value, dtype).text
    is_small = value.dtype not in _RANKS or (value.constant is not None and abs(value.constant) <= _EXACT_IN_FLOAT32)
    is_exact = dtype == "float64" or is_small
    return value.text if is_exact else _cast(value.text, dtype).text


def _result(text: str, dtype: str, operator: str) -> Typed:
    # A signed overflow is undefined, but compiled code wraps, and a product gets there from small numbers.
    narrowing = {"float32": ("+", "-", "*", "/"), "uint32": ("+", "-", "*", "<<", "~"), "int32": ("*", "<<")}
    return _cast(text, dtype) if operator in narrowing.get(dtype, ()) else Typed(text, dtype)


def binary(operator: str, left: Typed, right: Typed) -> Typed:
    if operator in ("and", "or"):
        return Typed(f"({left.text} {operator} {right.text})", "bool")
    if operator == "**":
        return _power(left, right)
    if operator == "//" and releases.floor_division_floors():
        return _floored_quotient(left, right)
    if operator == "//":
        quotient = binary("/", left, right)
        return _cast(f"floor({quotient.text})", "int32") if quotient.is_float else quotient
    if operator in ("<<", ">>"):
        return _result(f"({left.text} {operator} {right.text})", _common(left), operator)
    dtype = _common(left, right)
    text = f"({_operand(left, dtype)} {operator} {_operand(right, dtype)})"
    return Typed(text, "bool") if operator in _TESTS else _result(text, dtype, operator)


def _unary(operator: str, value: Typed) -> Typed:
    if operator == "not":
        return Typed(f"(not {value.text})", "bool")
    if operator == "-" and value.constant is not None:
        return literal(-value.constant)
    text = f"({operator}{value.text})"
    return _result(text, "uint32", operator) if value.dtype == "uint32" else Typed(text, _common(value))


def _floored_quotient(left: Typed, right: Typed) -> Typed:
    dtype = _common(left, right)
    if dtype in _RANGES:
        return Typed(f"({_operand(left, dtype)} // {_operand(right, dtype)})", dtype)
    return Typed(f"floor({binary('/', left, right).text})", dtype)


def _floored_remainder(left: Typed, right: Typed) -> Typed:
    dtype = _common(left, right)
    if dtype in _RANGES:
        return Typed(f"mod({_operand(left, dtype)}, {_operand(right, dtype)})", dtype)
    return binary("-", left, binary("*", _floored_quotient(left, right), right))


def _power(base: Typed, exponent: Typed) -> Typed:
    """A constant exponent becomes repeated multiplication or a root, both in the type of the base."""
    power = exponent.constant
    if power is None or not (abs(power) == 0.5 or float(power).is_integer()):
        return _general_power(base, exponent)
    if power == 0:
        return literal(1)
    raised = _math("sqrt", [base], base.dtype) if abs(power) == 0.5 else _multiplied(base, literal(int(abs(power))))
    return converted(binary("/", literal(1), raised), base.dtype) if power < 0 else raised


def _multiplied(base: Typed, times: Typed) -> Typed:
    text = f"({base.text} ** {times.text})"
    return Typed(text, base.dtype) if base.dtype in ("int64", "float64") else _cast(text, base.dtype)


def _general_power(base: Typed, exponent: Typed) -> Typed:
    if releases.powers_of_int_are_int():
        if base.dtype == exponent.dtype and base.dtype in ("int32", "uint32"):
            return Typed(f"(0 if {exponent.text} < 0 else {_multiplied(base, exponent).text})", base.dtype)
    elif not exponent.is_float and (base.is_float or _RANGES[exponent.dtype].start == 0):
        return _multiplied(base, exponent)
    return _math("pow", [base, exponent], "float32" if base.dtype == exponent.dtype == "float32" else "float64")


def _math(name: str, arguments: list[Typed], dtype: str) -> Typed:
    texts = [each.text if name in _IN_THE_IR.split() else converted(each, "float64").text for each in arguments]
    return converted(Typed(_MATH[name].format(*texts, all=", ".join(texts)), "float64"), dtype)


def _extreme(name: str, first: Typed, *others: Typed) -> Typed:
    if not others:
        return first
    rest = _extreme(name, *others)
    dtype = first.dtype if first.dtype == rest.dtype else _common(first, rest)
    operands = [first.text, rest.text] if first.dtype == rest.dtype else [_operand(v, dtype) for v in (first, rest)]
    # Where a NaN makes the comparison false, DaCe gives the second operand and the IR the first.
    return Typed(f"{name}({', '.join(operands if dtype in _RANGES else operands[::-1])})", dtype)


def _choice(test: Typed, then: Typed, otherwise: Typed) -> Typed:
    if then.dtype == otherwise.dtype:
        return Typed(f"({then.text} if {test.text} else {otherwise.text})", then.dtype)
    dtype = _common(then, otherwise)
    return Typed(f"({_operand(then, dtype)} if {test.text} else {_operand(otherwise, dtype)})", dtype)


def _absolute(value: Typed) -> Typed:
    return Typed(f"abs({value.text})", value.dtype if value.dtype.startswith("uint") else _common(value))


_FUNCTIONS: dict[str, Callable[..., Typed]] = {
    **{name: functools.partial(_extreme, name) for name in ("min", "max")},
    **dict.fromkeys(("py_mod", "PyMod", "FtnModulo"), _floored_remainder),
    **dict.fromkeys(("abs", "Abs"), _absolute),
    "Mod": lambda left, right: _floored_remainder(left, right) if releases.mod_floors() else binary("%", left, right),
    "py_floor": _floored_quotient,
    "ipow": _multiplied,
    "IfExpr": _choice,
    "np_float_pow": lambda *arguments: _math("pow", list(arguments), "float64"),
    "ceiling": lambda value: _cast(f"ceil({value.text})", "int64") if value.is_float else value,
}


def bare_name(node: ast.expr) -> str:
    """`sqrt` for `sqrt`, `math.sqrt` and `dace.math.sqrt`."""
    *modules, name = ast.unparse(node).split(".")
    if not all(module in _MODULES for module in modules):
        raise Unliftable("a call of a method or a foreign function")
    return name


def dtype_named(node: ast.expr) -> str:
    if (dtype := _CASTS.get(bare_name(node))) is None:
        raise Unliftable(f"the type {bare_name(node)}")
    return dtype


class ExpressionLifter(NamedTuple):
    """Lifts the expressions of one scope."""

    names: Mapping[str, Typed]
    """What a name stands for. One that is missing is a map's parameter, and so an `int`."""
    subscript: Callable[[ast.expr], str]
    """Lifts a subscript, which DaCe treats as it does a subset."""
    is_subset: bool = False
    """SymPy prints a subset's `//` as `/`. Sizes never overflow, and a cast would hide them from the IR's algebra."""

    def lift(self, node: ast.expr) -> Typed:
        if isinstance(node, ast.Constant):
            return literal(node.value)
        if isinstance(node, ast.Name):
            usual = "float64" if node.id in ("inf", "nan") else "int64" if self.is_subset else "int32"
            return self.names.get(node.id) or Typed(node.id, usual)
        if isinstance(node, ast.Attribute):
            return literal(getattr(math, bare_name(node), None))
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name):
            indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            return Typed(f"{node.value.id}[{', '.join(map(self.subscript, indices))}]", self.lift(node.value).dtype)
        if isinstance(node, ast.UnaryOp):
            return _unary(_operator(node.op), self.lift(node.operand))
        if isinstance(node, ast.BinOp):
            return self._binary(_operator(node.op), self.lift(node.left), self.lift(node.right))
        if isinstance(node, ast.BoolOp):
            return functools.reduce(functools.partial(binary, _operator(node.op)), map(self.lift, node.values))
        if isinstance(node, ast.Compare):
            return self._comparison(node)
        if isinstance(node, ast.IfExp):
            return _choice(self.lift(node.test), self.lift(node.body), self.lift(node.orelse))
        if isinstance(node, ast.Call) and not node.keywords:
            try:
                return self._call(node, [self.lift(argument) for argument in node.args])
            except (TypeError, IndexError):
                raise Unliftable(f"a call of {bare_name(node.func)} with {len(node.args)} arguments") from None
        raise Unliftable(f"an expression of the kind {type(node).__name__}")

    def _binary(self, operator: str, left: Typed, right: Typed) -> Typed:
        if not self.is_subset or left.is_float or right.is_float or (operator == "**" and right.constant is not None):
            return binary(operator, left, right)
        return Typed(f"({left.text} {'/' if operator == '//' else operator} {right.text})", "int64")

    def _comparison(self, node: ast.Compare) -> Typed:
        """A chain reaches C++ as it stands, where each link compares the truth of the one before."""
        operators = [_operator(each) for each in node.ops]
        if len({each in ("==", "!=") for each in operators}) > 1:
            raise Unliftable("a chain of comparisons for both order and equality")
        value = self.lift(node.left)
        for operator, operand in zip(operators, node.comparators, strict=True):
            value = binary(operator, value, self.lift(operand))
        return value

    def _call(self, node: ast.Call, arguments: list[Typed]) -> Typed:
        name, first = bare_name(node.func), arguments[0]
        is_daces = isinstance(node.func, ast.Attribute)
        if name in _CASTS:
            return converted(first, _CASTS[name])
        if name in _AS_OPERATORS:
            return functools.reduce(functools.partial(binary, _AS_OPERATORS[name]), arguments)
        if name in _AS_TYPED_OPERATORS:
            return self._as_first(binary(_AS_TYPED_OPERATORS[name], *arguments), first)
        if name in _FUNCTIONS:
            return _FUNCTIONS[name](*arguments)
        if name in ("floor", "ceil") and self.is_subset and not first.is_float:
            return first
        if name == "pow" and is_daces:
            return _general_power(*arguments)
        if name in _MATH:  # Those in DaCe's namespace give their argument's type, and the C library's a double.
            return _math(name, arguments, first.dtype if is_daces else "float64")
        if name not in _DEFINITIONS and name not in _PREDICATES:
            raise Unliftable(f"the function {name}")
        names = {f"_{position}": each for position, each in enumerate(arguments)}
        source = _DEFINITIONS.get(name, _PREDICATES.get(name, "")).format(*names, all=", ".join(names))
        value = self._replace(names=names).lift(ast.parse(source, mode="eval").body)
        return value if name in _PREDICATES else self._as_first(value, first)

    def _as_first(self, value: Typed, first: Typed) -> Typed:
        return value if self.is_subset else converted(value, first.dtype)


def _operator(node: ast.AST) -> str:
    if type(node) not in _OPERATORS:
        raise Unliftable(f"the operator {type(node).__name__}")
    return _OPERATORS[type(node)]
