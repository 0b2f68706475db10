"""The statements of a tasklet."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from anyorder.ir.expr import Expr, is_float


@dataclass(frozen=True, slots=True)
class Assign:
    """`target = value`. The target is a name (a scalar output or a local) or an element of an array output."""

    target: Expr
    value: Expr


@dataclass(frozen=True, slots=True)
class If:
    """A branch. An `elif` is an `If` within `otherwise`."""

    condition: Expr
    then: Code
    otherwise: Code = ()


Code = tuple[Assign | If, ...]


def assignments(code: Code) -> Iterator[Assign]:
    """Every assignment, conditional or not."""
    for statement in code:
        if isinstance(statement, Assign):
            yield statement
        else:
            yield from assignments(statement.then + statement.otherwise)


def expressions(code: Code) -> Iterator[Expr]:
    """Every expression that is evaluated: values, conditions and the indices of targets."""
    for statement in code:
        if isinstance(statement, Assign):
            yield statement.value
            yield from statement.target.args
        else:
            yield statement.condition
            yield from expressions(statement.then + statement.otherwise)


def names_read(code: Code) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for expr in expressions(code) for name in expr.names))


def names_assigned(code: Code) -> tuple[str, ...]:
    return tuple(dict.fromkeys(statement.target.name for statement in assignments(code)))


def roots(code: Code) -> list[Expr]:
    """Every expression that is evaluated, and every target."""
    return [*expressions(code), *(statement.target for statement in assignments(code))]


def subscripts(code: Code) -> list[Expr]:
    """Every element of an array that the code reads or assigns."""
    return [part for root in roots(code) if "[" in root.text for part in root.walk() if part.op == "index"]


def names_subscripted(code: Code) -> tuple[str, ...]:
    """The connectors that the code uses as arrays."""
    return tuple(dict.fromkeys(part.name for part in subscripts(code)))


def substitute_code(code: Code, values: Mapping[str, Expr]) -> Code:
    """Replace names in values and targets alike."""
    return tuple(
        Assign(statement.target.substitute(values), statement.value.substitute(values))
        if isinstance(statement, Assign)
        else If(
            statement.condition.substitute(values),
            substitute_code(statement.then, values),
            substitute_code(statement.otherwise, values),
        )
        for statement in code
    )


def infer_floats(code: Code, known: Mapping[str, bool]) -> dict[str, bool]:
    """Add the undeclared locals to `known`. Such a local is a float if anything assigned to it is."""
    floats = dict(known)
    pending = [statement for statement in assignments(code) if statement.target.name not in known]
    floats.update((statement.target.name, False) for statement in pending)
    changed = True
    while changed:
        changed = False
        for statement in pending:
            if not floats[statement.target.name] and is_float(statement.value, floats):
                floats[statement.target.name] = changed = True
    return floats


def code_lines(code: Code) -> list[str]:
    """The code as Python text, which `parse_code` reads back."""
    lines = []
    for statement in code:
        if isinstance(statement, Assign):
            lines.append(f"{statement.target} = {statement.value}")
            continue
        lines.append(f"if {statement.condition}:")
        lines += ["    " + line for line in code_lines(statement.then) or ["pass"]]
        if statement.otherwise:
            lines += ["else:", *("    " + line for line in code_lines(statement.otherwise))]
    return lines
