"""Everything that the IR raises."""

from __future__ import annotations


class IRError(Exception):
    """A program, or its text, cannot be used. The message is one line meant for the user."""


class ParseError(IRError):
    """Malformed text. Lines and columns count from 1."""

    def __init__(self, reason: str, line: int = 1, column: int = 1, source: str = "") -> None:
        super().__init__(reason, line, column, source)
        self.reason, self.line, self.column, self.source = reason, line, column, source

    def __str__(self) -> str:
        place = f"line {self.line}, column {self.column}: {self.reason}"
        return f"{self.source}: {place}" if self.source else place


class ValidationError(IRError):
    """A broken rule. `rule` is a stable name, and `ids` are the nodes or states concerned."""

    #: The node, edge, state, transition or container at fault, by which a parser finds its line.
    culprit: object = None

    def __init__(self, rule: str, reason: str, ids: tuple[int, ...] = ()) -> None:
        super().__init__(rule, reason, ids)
        self.rule, self.reason, self.ids = rule, reason, ids

    def __str__(self) -> str:
        return f"{self.reason} [{self.rule}]"


class ExecutionError(IRError):
    """A run whose result is undefined.

    `kind` is one of race, uninitialised, out-of-bounds, unwritten, shape, arithmetic, ambiguous-branch, undefined,
    summary, input, budget and compiled. `ids` are the nodes or states concerned, such as the two sides of a race.
    """

    def __init__(self, kind: str, reason: str, ids: tuple[int, ...] = ()) -> None:
        super().__init__(kind, reason, ids)
        self.kind, self.reason, self.ids = kind, reason, ids

    def __str__(self) -> str:
        return f"{self.reason} [{self.kind}]"


class RaceError(ExecutionError):
    """Two conflicting accesses that nothing orders."""

    #: Whose element it is. Empty for two side effects.
    container: str = ""
    #: Whether one of the two is a read.
    has_read: bool = False
    #: Whether they are in one scope, with no path between them, and not in two iterations or on two edges of a node.
    lacks_path: bool = False
