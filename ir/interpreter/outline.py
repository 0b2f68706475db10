"""What a tasklet's code adds to the derivation of its results. Renaming and inlining leave that as it is."""

from __future__ import annotations

from functools import lru_cache

from anyorder.ir.code import Assign, Code, names_assigned, names_read
from anyorder.ir.expr import Expr


class CodeOutline:
    """Code without its names. A symbol plus a constant, as inlining leaves it, counts by its value alone."""

    def __init__(self, code: Code, symbols: tuple[str, ...]) -> None:
        self._symbols = symbols
        names = dict.fromkeys(name for name in names_read(code) + names_assigned(code) if name not in symbols)
        #: For each connector and local, where it first appears.
        self.places = {name: place for place, name in enumerate(names)}
        #: Each use of a symbol, with the constant that is added to it.
        self.shifts: list[tuple[str, int]] = []
        self.shape = hash(self._block(code))

    def _block(self, code: Code) -> tuple[object, ...]:
        return tuple(
            (self._expression(each.target), self._expression(each.value))
            if isinstance(each, Assign)
            else (self._expression(each.condition), self._block(each.then), self._block(each.otherwise))
            for each in code
        )

    def _expression(self, expr: Expr) -> object:
        if shift := self._shift(expr):
            self.shifts.append(shift)
            return "symbol"
        return expr.op, self.places.get(expr.name, expr.name), repr(expr.number), *map(self._expression, expr.args)

    def _shift(self, expr: Expr) -> tuple[str, int] | None:
        if expr.op == "name" and expr.name in self._symbols:
            return expr.name, 0
        if expr.op in ("+", "-") and (amount := expr.args[1].integer) and (inner := self._shift(expr.args[0])):
            return inner[0], inner[1] + (amount if expr.op == "+" else -amount)
        return None


outline_of = lru_cache(maxsize=4096)(CodeOutline)
