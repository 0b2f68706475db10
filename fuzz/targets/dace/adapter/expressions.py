"""Expressions and tasklet code between DaCe's dialect of Python and the IR's. Each means what its C would do."""

from __future__ import annotations

import ast
import functools
import math
from collections.abc import Mapping
from typing import Any

import dace
import sympy
from dace import symbolic

from . import releases

DTYPES = ("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "float32", "float64")

# DaCe's functions that the IR spells otherwise, as templates over their arguments.
_LIFTED_CALLS = {
    "int_floor": "{0} / {1}",
    "int_ceil": "({0} + {1} - 1) / {1}",
    "ceiling": "int64(ceil({0}))",
    "CMod": "{0} % {1}",
    "Mod": "mod({0}, {1})",
    "py_mod": "mod({0}, {1})",
    "py_floor": "{0} // {1}",
    "ipow": "{0} ** {1}",
    "reciprocal": "1.0 / {0}",
    "Eq": "{0} == {1}",
    "Ne": "{0} != {1}",
    "Not": "not {0}",
    "AND": "{0} and {1}",
    "OR": "{0} or {1}",
    "IfExpr": "{1} if {0} else {2}",
    "bitwise_and": "{0} & {1}",
    "bitwise_or": "{0} | {1}",
    "bitwise_xor": "{0} ^ {1}",
    "left_shift": "{0} << {1}",
    "right_shift": "{0} >> {1}",
}
_LIFTED_NAMES = {"Min": "min", "Max": "max", "Abs": "abs", "fabs": "abs", "bool_": "bool", "double": "float64"}
_C_CASTS = {"int": "int32", "float": "float32"}
_MODULES = ("dace", "math", "numpy", "np")
_LOWERED_CALLS = {"mod": "({0} % {1} + {1}) % {1}", "ceil_div": "int_ceil({0}, {1})"}


class Unliftable(Exception):
    """The SDFG holds something that the IR cannot express."""


def _filled(template: str, arguments: list[ast.expr]) -> ast.expr:
    return ast.parse(template.format(*(f"({ast.unparse(each)})" for each in arguments)), mode="eval").body


def _bare_name(node: ast.expr) -> str:
    """`sqrt` for `sqrt`, `math.sqrt` and `dace.math.sqrt`."""
    *modules, name = ast.unparse(node).split(".")
    if not all(module in _MODULES for module in modules):
        raise Unliftable("a call of a method or a foreign function")
    return name


class _Lift(ast.NodeTransformer):
    def __init__(self, constants: Mapping[str, Any]) -> None:
        self.constants = constants
        self.declared: dict[str, str] = {}

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.visit_Constant(ast.Constant(self.constants[node.id])) if node.id in self.constants else node

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        value = int(node.value) if isinstance(node.value, bool) else node.value
        if not isinstance(value, (int, float)):
            raise Unliftable("a constant that is not a real number")
        return ast.parse(repr(value), mode="eval").body

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        value = getattr(math, _bare_name(node), None)
        return self.visit_Constant(ast.Constant(value))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.FloorDiv) and not releases.floor_division_floors():
            return _filled("int64(floor({0} / {1}))", [node.left, node.right])
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name, arguments = _bare_name(node.func), [self.visit(argument) for argument in node.args]
        if name in _LIFTED_CALLS:
            return _filled(_LIFTED_CALLS[name], arguments)
        return ast.Call(ast.Name(_LIFTED_NAMES.get(name) or _C_CASTS.get(name, name)), arguments, node.keywords)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        name = _bare_name(node.annotation)
        self.declared[ast.unparse(node.target)] = _LIFTED_NAMES.get(name, name)
        if node.value is None:
            return ast.Pass()
        return ast.Assign([node.target], self.visit(node.value), lineno=node.lineno)


Constants = tuple[tuple[str, Any], ...]


@functools.lru_cache(maxsize=4096)
def lift_code(text: str, constants: Constants = ()) -> tuple[str, dict[str, str]]:
    """The code, and the types of the locals that it declares."""
    lift = _Lift(dict(constants))
    try:
        return ast.unparse(lift.visit(ast.parse(text.strip()))), lift.declared
    except (SyntaxError, IndexError) as error:
        raise Unliftable("code that is not plain Python") from error


def lift_value(value: Any, constants: Constants = ()) -> str:
    """From a number, a SymPy expression or Python text."""
    if isinstance(value, symbolic.SymExpr):
        value = value.expr
    if isinstance(value, (int, sympy.Integer)):
        return str(int(value))
    return lift_code(value if isinstance(value, str) else _printed(value), constants)[0]


@functools.lru_cache(maxsize=4096)
def _printed(value: Any) -> str:
    # SymPy's floor is of an exact quotient, which DaCe too turns into integer division before it prints C++.
    return str(symbolic.DaceSympyPrinter(frozenset()).doprint(symbolic.sympy_to_dace(value)))


def lift_dtype(dtype: Any) -> str:
    name = dtype.as_numpy_dtype().name if type(dtype) is dace.typeclass else str(dtype)
    if name not in DTYPES:
        raise Unliftable(f"the type {name}")
    return str(name)


def lower_dtype(name: str) -> Any:
    return getattr(dace, "bool_" if name == "bool" else name)


class _Lower(ast.NodeTransformer):
    def __init__(self, place: str, subscripted: frozenset[str] = frozenset()) -> None:
        self.place, self.subscripted = place, subscripted

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _filled("{0}[0]", [node]) if node.id in self.subscripted else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        node.slice = self.visit(node.slice)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if self.place == "subset" and isinstance(node.op, (ast.Div, ast.FloorDiv)):
            return _filled("int_floor({0}, {1})", [node.left, node.right])
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = ast.unparse(node.func)
        node.args = [self.visit(argument) for argument in node.args]
        if name in _LOWERED_CALLS:
            return _filled(_LOWERED_CALLS[name], node.args)
        if name not in DTYPES:
            return node
        if self.place == "tasklet":
            return _filled(f"{type_name(name)}({{0}})", node.args)
        return _filled("int({0})", node.args) if "int" in name else node.args[0]  # Only a tasklet knows `dace`.


def type_name(dtype: str) -> str:
    return "dace.bool_" if dtype == "bool" else f"dace.{dtype}"


def lower_code(text: str) -> str:
    return ast.unparse(_Lower("tasklet").visit(ast.parse(text)))


def lower_transition(text: str, subscripted: frozenset[str]) -> str:
    """`subscripted` names the IR's scalars that have become arrays of one element."""
    return ast.unparse(_Lower("transition", subscripted).visit(ast.parse(text)))


@functools.lru_cache(maxsize=4096)
def lower_value(text: str) -> Any:
    if text.isdecimal():
        return sympy.Integer(text)
    return symbolic.pystr_to_symbolic(ast.unparse(_Lower("subset").visit(ast.parse(text))))
