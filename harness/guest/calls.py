"""Calling the target from the process's bottom frame.

Code that reads its whole stack, as `inspect.stack()` does, pays for every frame below it. So the server is made of
generators, which are off the stack while they wait, and `boot` makes the calls that they yield.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import TypeVar

T = TypeVar("T")


class TargetCall:
    """A function for the bottom frame to call, and then what came of it."""

    def __init__(self, function: Callable[[], object]) -> None:
        self.function = function
        self.value: object = None
        self.error: BaseException | None = None

    def result(self) -> object:
        """Return or raise as the function did, and let go of that, which would otherwise outlive its run."""
        try:
            if self.error is not None:
                raise self.error
            return self.value
        finally:
            self.value = self.error = None


Calling = Generator[TargetCall, None, T]
