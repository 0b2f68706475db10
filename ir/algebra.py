"""Integer expressions as polynomials: a normal form, and proofs of inequalities.

Whatever is not a sum or a product (a division, a call, a subscript) is an opaque factor.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache, reduce
from random import Random
from typing import Any

from anyorder.ir.expr import ONE, ZERO, Expr, binary, call, const, is_float, symbol

#: Inclusive lower and upper bounds of names, None where there is none. A bound may mention earlier names only.
Facts = Mapping[str, tuple[Expr | None, Expr | None]]
_Polynomial = dict[tuple[Expr, ...], int]

# Past these an expression stays as it is and a proof gives up, as both can grow exponentially.
_MAX_TERMS = 48
_MAX_LENGTH = 2000
_MAX_PROOF_STEPS = 200
_TRIALS = 24


def _sum(left: _Polynomial, right: _Polynomial, sign: int = 1) -> _Polynomial:
    total = dict(left)
    for factors, coefficient in right.items():
        total[factors] = total.get(factors, 0) + sign * coefficient
    return {factors: coefficient for factors, coefficient in total.items() if coefficient}


def _product(left: _Polynomial, right: _Polynomial) -> _Polynomial:
    total: _Polynomial = {}
    for left_factors, left_coefficient in left.items():
        for right_factors, right_coefficient in right.items():
            factors = tuple(sorted(left_factors + right_factors, key=str))
            total[factors] = total.get(factors, 0) + left_coefficient * right_coefficient
    return _sum({}, total)


@lru_cache(maxsize=16384)
def _polynomial(expr: Expr) -> _Polynomial:
    """The result is shared through the cache, so it must not be changed."""
    terms = _expanded(expr)
    length = sum(len(factor.text) for factors in terms for factor in factors)
    depth = len(terms) + max(map(len, terms), default=0)
    fits = all(abs(coefficient) < 2**63 for coefficient in terms.values())
    return terms if fits and depth <= _MAX_TERMS and length <= max(len(expr.text), _MAX_LENGTH) else {(expr,): 1}


def _expanded(expr: Expr) -> _Polynomial:
    if expr.integer is not None:
        return {(): expr.integer} if expr.integer else {}
    if expr.op == "neg":
        return _sum({}, _polynomial(expr.args[0]), -1)
    if expr.op in ("+", "-"):
        return _sum(_polynomial(expr.args[0]), _polynomial(expr.args[1]), 1 if expr.op == "+" else -1)
    if expr.op == "*":
        return _product(_polynomial(expr.args[0]), _polynomial(expr.args[1]))
    if not expr.args:
        return {(expr,): 1}
    if any(is_float(arg, {}) for arg in expr.args):
        return {(expr,): 1}  # The laws of integers do not hold beneath a cast or a comparison of floats.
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
    proof = _Proof(facts or {})
    return proof.nonnegative(right - left) or proof.by_factoring(right - left)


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


def _from_sympy(polynomial: Any, names: tuple[str, ...]) -> Expr:
    total = ZERO
    for powers, coefficient in polynomial.terms():
        factors = [symbol(name) for name, power in zip(names, powers, strict=True) for _ in range(power)]
        total += int(coefficient) * product(factors)
    return total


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
        return not opaque and self._rises_from_lower_bounds(expr)

    def _rises_from_lower_bounds(self, expr: Expr) -> bool:
        """Whether no coefficient is negative once each name counts from its lower bound."""
        lows = {name: self.facts.get(name, (None, None))[0] for name in expr.names}
        shifts = {name: symbol(name) + low for name, low in lows.items() if low is not None and low.integer is not None}
        terms = _polynomial(expr.substitute(shifts))
        return all(
            terms[term] > 0 and all(factor.op == "name" and factor.name in shifts for factor in term) for term in terms
        )

    def by_factoring(self, expr: Expr) -> bool:
        """The last resort, for polynomials with powers. sympy is slow to load, so claims that are false stay out."""
        terms = _polynomial(expr)
        is_plain = all(factor.op == "name" for factors in terms for factor in factors)
        if not is_plain or all(len(set(factors)) == len(factors) for factors in terms) or self._looks_false(expr):
            return False
        import sympy

        names = sympy.symbols(f"x:{len(expr.names)}")
        powers = {tuple(factors.count(symbol(name)) for name in expr.names): terms[factors] for factors in terms}
        scale, parts = sympy.Poly.from_dict(powers, names).factor_list()
        sign = 1 if scale > 0 else -1
        for part in (_from_sympy(part, expr.names) for part, power in parts if power % 2):
            if not self.nonnegative(part):
                sign = -sign
                if not self.nonnegative(-part):
                    return False
        return sign > 0

    def _looks_false(self, expr: Expr) -> bool:
        """Try some small values. A wrong "yes" costs a proof, and never gives one."""
        random = Random(0)
        for _ in range(_TRIALS):
            values: dict[str, Expr] = {}
            for name in dict.fromkeys([*self.facts, *expr.names]):
                bounds = self.facts.get(name, (None, None))
                low, high = (None if each is None else simplify(each.substitute(values)).integer for each in bounds)
                value = random.randint(-5, 5) if low is None else low + random.choice((0, 0, 1, 2, 9))
                values[name] = const(value if high is None else min(value, high))
            if (simplify(expr.substitute(values)).integer or 0) < 0:
                return True
        return False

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
