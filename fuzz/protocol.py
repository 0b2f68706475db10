"""The one class that describes an IR to `fuzz`, `record`, `--vary graphs`, replay and the gate."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Protocol, TypeVar

from anyorder.harness.guest.graphs.presentation import Arranger

P = TypeVar("P")


class Dialect(Protocol[P]):
    """One IR and its passes. It is found by an entry point or as `MODULE:CLASS`, and need not inherit from this class.

    It is built with no arguments in the interpreter of `--python`, which need not have anyorder, and `P` is the
    library's own type of program. Fuzzing also needs `validate` or `run` or `compare`, and `generate` or `strategy`
    unless there is a corpus. `record` and `--vary graphs` need `graph_of`.
    docs/reference/targets.md lists every member.
    """

    def passes(self) -> Mapping[str, Callable[[P], object]]:
        """Each gives the transformed program, or changes it in place."""

    def parse(self, text: str) -> P: ...

    def print(self, program: P) -> str: ...

    def present(self, program: P, arrange: Arranger) -> P | None:
        """Puts each sequence with no meaningful order through `arrange`, and rebuilds the program from the results."""
