"""Keeps arithmetic exact: every stored value is a multiple of 0.5 that even a float32 holds without rounding."""

INPUT_BOUND = 100  # Above every made-up input and every remainder that a tasklet takes.
VALUE_BOUND = 2**22  # A float32 has 24 bits: one goes to halves, and one to the sum of two values.
_MAX_FACTOR = 64  # The share of the room that multiplications get: six doublings.


class Headroom:
    """An upper bound on every value in the program, as `(INPUT_BOUND + all additions) * all factors`.

    That holds in whichever order the additions and multiplications run. An operation that may raise the largest value
    asks first, and when refused takes a remainder, which raises nothing.
    """

    def __init__(self) -> None:
        self._sum = INPUT_BOUND
        self._factor = 1

    def add(self, amount: int) -> bool:
        if (self._sum + amount) * _MAX_FACTOR > VALUE_BOUND:
            return False
        self._sum += amount
        return True

    def multiply(self, factor: int, times: int) -> bool:
        grown = self._factor * factor ** min(times, _MAX_FACTOR.bit_length())
        if grown > _MAX_FACTOR:
            return False
        self._factor = grown
        return True
