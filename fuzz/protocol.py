"""What a campaign needs to know of an IR that is not ours."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Protocol, TypeVar

from anyorder.harness.guest.graphs.presentation import Arranger

P = TypeVar("P")


class Dialect(Protocol[P]):
    """One IR and its passes, as a class that `--target MODULE:CLASS` names. It need not inherit from this one.

    It is built with no arguments in the interpreter of `--python`, which need not have anyorder, and `P` is the
    library's own type of program. It needs `validate` or `run` or `compare`, and `generate` or `strategy` unless
    there is a corpus. docs/targets.md lists the optional members.
    """

    def passes(self) -> Mapping[str, Callable[[P], P | None]]:
        """Each gives the transformed program, or None after changing it in place."""

    def parse(self, text: str) -> P: ...

    def print(self, program: P) -> str: ...

    def present(self, program: P, arrange: Arranger) -> P | None:
        """Puts each sequence with no meaningful order through `arrange`, and rebuilds the program from the results."""
