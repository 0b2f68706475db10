"""Integer expressions as polynomials: a normal form, and proofs of inequalities.

Whatever is not a sum or a product (a division, a call, a subscript) is an opaque factor.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache, reduce

from anyorder.ir.expr import ONE, ZERO, Expr, binary, call, const, symbol

#: Inclusive lower and upper bounds of names, None where there is none. A bound may mention earlier names only.
Facts = Mapping[str, tuple[Expr | None, Expr | None]]
_Polynomial = dict[tuple[Expr, ...], int]

# Past these a product stays unexpanded and a proof gives up, as both can grow exponentially.
_MAX_TERMS = 64
_MAX_PROOF_STEPS = 200


def _text(expr: Expr) -> str:
    return expr.text


def _sum(left: _Polynomial, right: _Polynomial, sign: int = 1) -> _Polynomial:
    total = dict(left)
    for factors, coefficient in right.items():
        total[factors] = total.get(factors, 0) + sign * coefficient
    return {factors: coefficient for factors, coefficient in total.items() if coefficient}


def _product(left: _Polynomial, right: _Polynomial) -> _Polynomial:
    total: _Polynomial = {}
    for left_factors, left_coefficient in left.items():
        for right_factors, right_coefficient in right.items():
            factors = tuple(sorted(left_factors + right_factors, key=_text))
            total[factors] = total.get(factors, 0) + left_coefficient * right_coefficient
    return _sum({}, total)


@lru_cache(maxsize=16384)
def _polynomial(expr: Expr) -> _Polynomial:
    """The result is shared through the cache, so it must not be changed."""
    if expr.integer is not None:
        return {(): expr.integer} if expr.integer else {}
    if expr.op == "neg":
        return _sum({}, _polynomial(expr.args[0]), -1)
    if expr.op in ("+", "-"):
        return _sum(_polynomial(expr.args[0]), _polynomial(expr.args[1]), 1 if expr.op == "+" else -1)
    if expr.op == "*":
        left, right = _polynomial(expr.args[0]), _polynomial(expr.args[1])
        return _product(left, right) if len(left) * len(right) <= _MAX_TERMS else {(expr,): 1}
    if not expr.args:
        return {(expr,): 1}
    factor = Expr(expr.op, tuple([simplify(arg) for arg in expr.args]), expr.name)
    folded = _fold(factor)
    return {(factor,): 1} if folded is None else _polynomial(folded)


def _fold(factor: Expr) -> Expr | None:
    """A simpler form of a factor whose arguments are in normal form, if there is one."""
    if len(factor.args) != 2:
        return None
    operation = factor.name if factor.op == "call" else factor.op
    left, right = factor.args
    if operation in ("min", "max") and (gap := difference(left, right)) is not None:
        return left if (gap <= 0) == (operation == "min") else right
    divisor = right.integer
    if not divisor or operation not in ("/", "//", "ceil_div", "%", "mod"):
        return None
    terms = _polynomial(left)
    if any(coefficient % divisor for factors, coefficient in terms.items() if factors):
        return None
    rest = terms.get((), 0)
    if operation in ("/", "%") and rest % divisor and (left.integer is None or (rest < 0) != (divisor < 0)):
        return None  # Rounding towards zero differs from rounding down.
    if operation in ("%", "mod"):
        return const(rest % divisor)
    quotient = _expression({factors: coefficient // divisor for factors, coefficient in terms.items()})
    return quotient + 1 if operation == "ceil_div" and rest % divisor else quotient


def _expression(terms: _Polynomial) -> Expr:
    def rank(factors: tuple[Expr, ...]) -> tuple[bool, bool, list[str]]:
        return not factors, terms[factors] < 0, [factor.text for factor in factors]

    total = None
    for factors in sorted(terms, key=rank):
        coefficient = terms[factors] if total is None else abs(terms[factors])
        if factors and abs(coefficient) == 1:
            term = reduce(Expr.__mul__, factors[1:], factors[0] if coefficient == 1 else -factors[0])
        else:
            term = reduce(Expr.__mul__, factors, const(coefficient))
        total = term if total is None else binary("+" if terms[factors] > 0 else "-", total, term)
    return ZERO if total is None else total


def simplify(expr: Expr) -> Expr:
    """The normal form of an integer expression. Equal polynomials have equal normal forms."""
    return _normal_form(expr) if expr.args else expr


@lru_cache(maxsize=16384)
def _normal_form(expr: Expr) -> Expr:
    return _expression(_polynomial(expr))


def product(factors: Iterable[Expr]) -> Expr:
    return simplify(reduce(Expr.__mul__, factors, ONE))


def difference(left: Expr, right: Expr) -> int | None:
    """`left - right`, if that is a constant."""
    terms = _sum(_polynomial(left), _polynomial(right), -1)
    return None if any(terms) else terms.get((), 0)


def linear(expr: Expr, name: str) -> tuple[Expr, Expr] | None:
    """`(a, b)` such that `expr` is `a * name + b` and neither mentions the name, if there are such."""
    return _split(expr, symbol(name)) if name in expr.names else (ZERO, simplify(expr))


def _split(expr: Expr, factor: Expr) -> tuple[Expr, Expr] | None:
    slope: _Polynomial = {}
    rest: _Polynomial = {}
    for factors, coefficient in _polynomial(expr).items():
        others = tuple(other for other in factors if other != factor)
        hidden = factor.op == "name" and any(factor.name in other.names for other in others)
        if hidden or len(factors) - len(others) > 1:
            return None
        (rest if len(others) == len(factors) else slope)[others] = coefficient
    return _expression(slope), _expression(rest)


def proves_le(left: Expr, right: Expr, facts: Facts | None = None) -> bool:
    """True only if `left <= right` for all values that the facts allow. False means "not shown"."""
    gap = difference(right, left)
    if gap is not None:
        return gap >= 0
    return _Proof(facts or {}).nonnegative(right - left)


def proves_lt(left: Expr, right: Expr, facts: Facts | None = None) -> bool:
    return proves_le(left + 1, right, facts)


def minimum(left: Expr, right: Expr, facts: Facts | None = None) -> Expr:
    if proves_le(left, right, facts):
        return left
    return right if proves_le(right, left, facts) else call("min", left, right)


def maximum(left: Expr, right: Expr, facts: Facts | None = None) -> Expr:
    if proves_le(left, right, facts):
        return right
    return left if proves_le(right, left, facts) else call("max", left, right)


class _Proof:
    """Shows that an expression is not negative, by replacing one factor after another with its worst case."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.steps = 0

    def nonnegative(self, expr: Expr) -> bool:
        terms = _polynomial(expr)
        if not any(terms):
            return terms.get((), 0) >= 0
        self.steps += 1
        if self.steps > _MAX_PROOF_STEPS:
            return False
        factors = dict.fromkeys(factor for factors in terms for factor in factors)
        opaque = [factor for factor in factors if factor.op != "name"]
        # Later names go first, as their bounds may mention earlier ones.
        names = [symbol(name) for name in reversed(list(self.facts)) if name in expr.names]
        if any(self._without(factor, expr) for factor in (opaque + names)[:1]):
            return True
        return all(terms[term] > 0 and all(map(self._is_natural, term)) for term in terms)

    def _is_natural(self, factor: Expr) -> bool:
        low = self.facts.get(factor.name, (None, None))[0] if factor.op == "name" else None
        return low is not None and self.nonnegative(low)

    def _without(self, factor: Expr, expr: Expr) -> bool:
        parts = _split(expr, factor)
        if parts is None:
            return False
        slope, rest = parts
        if factor.op == "call" and factor.name in ("min", "max"):
            cases = [self.nonnegative(slope * arg + rest) for arg in factor.args]
            return all(cases) or (any(cases) and self.nonnegative(slope if factor.name == "max" else -slope))
        low, high, scale = self._bounds(factor)
        if low is not None and self.nonnegative(slope):
            return self.nonnegative(slope * low + rest * scale + (scale - 1))
        return (
            high is not None
            and self.nonnegative(-slope)
            and self.nonnegative(slope * high + rest * scale + (scale - 1))
        )

    def _bounds(self, factor: Expr) -> tuple[Expr | None, Expr | None, int]:
        """Bounds of `scale * factor`, and the scale. A whole number above -1 is at least 0, which `_without` uses."""
        if factor.op == "name":
            return *self.facts.get(factor.name, (None, None)), 1
        operation = factor.name if factor.op == "call" else factor.op
        if operation == "abs":
            return ZERO, None, 1
        if operation in ("%", "mod") and self.nonnegative(factor.args[1] - 1):
            natural = operation == "mod" or self.nonnegative(factor.args[0])
            return ZERO if natural else 1 - factor.args[1], factor.args[1] - 1, 1
        divisor = factor.args[1].integer if operation in ("//", "ceil_div") else None
        if divisor is not None and divisor > 0:
            high = factor.args[0] + (0 if operation == "//" else divisor - 1)
            return high - (divisor - 1), high, divisor
        return None, None, 1
