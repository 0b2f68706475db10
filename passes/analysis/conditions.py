"""What can be said of a transition's condition without running the program."""

from __future__ import annotations

from anyorder.ir import DTYPES, ZERO, ExecutionError, Expr, Graph, State, binary, proves_le, proves_lt
from anyorder.ir.algebra import Facts
from anyorder.ir.evaluate import evaluate
from anyorder.ir.validation.common import is_symbolic_integer

NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


def is_index(expr: Expr, graph: Graph) -> bool:
    """Whether an expression could stand in a range: arithmetic on integer symbols and map parameters."""
    if any(name in graph.containers or DTYPES[graph.symbols.get(name, "int64")].is_float for name in expr.names):
        return False
    return is_symbolic_integer(expr)


def without_not(condition: Expr) -> Expr:
    """A comparison of integers with any `not` in front of it folded in."""
    if condition.op != "not":
        return condition
    inner = without_not(condition.args[0])
    return binary(NEGATED[inner.op], *inner.args) if inner.op in NEGATED else condition


def known_on_entry(state: State) -> dict[str, Expr]:
    """The symbols to which every way into a state assigns one and the same constant."""
    graph = state.graph
    ways = [dict(transition.assignments) for transition in graph.in_edges(state)]
    if state is graph.start or not ways:
        return {}
    constants = {name: value for name, value in ways[0].items() if value.integer is not None}
    agreed = {name: value for name, value in constants.items() if all(way.get(name) == value for way in ways)}
    return {name: value for name, value in agreed.items() if graph.symbols[name] == "int64"}


def decide(condition: Expr, graph: Graph, facts: Facts) -> bool | None:
    """Whether a condition always holds or never does. None if neither is shown."""
    if not condition.names:
        try:
            return bool(evaluate(condition, {}))
        except (ExecutionError, ZeroDivisionError):
            return None
    if condition.op == "not":
        inner = decide(condition.args[0], graph, facts)
        return None if inner is None else not inner
    if condition.op in ("and", "or"):
        parts = [decide(part, graph, facts) for part in condition.args]
        decisive = condition.op == "or"
        return decisive if decisive in parts else None if None in parts else not decisive
    comparison = condition if condition.op in NEGATED else binary("!=", condition, ZERO)
    left, right = comparison.args
    if not is_index(left, graph) or not is_index(right, graph):
        return None
    if _proves(comparison.op, left, right, facts):
        return True
    return False if _proves(NEGATED[comparison.op], left, right, facts) else None


def _proves(op: str, left: Expr, right: Expr, facts: Facts) -> bool:
    if op in (">", ">="):
        return _proves(MIRRORED[op], right, left, facts)
    if op == "==":
        return proves_le(left, right, facts) and proves_le(right, left, facts)
    if op == "!=":
        return proves_lt(left, right, facts) or proves_lt(right, left, facts)
    return (proves_lt if op == "<" else proves_le)(left, right, facts)
