"""The IRs whose graphs `--vary graphs` reorders. A plug-in's class describes each, and the defaults are here."""

from __future__ import annotations

import contextlib
import enum
from typing import Any, NamedTuple

from ..core import control


class Role(enum.Enum):
    """What a call that is given a graph does with it."""

    HANDS_OVER = enum.auto()
    """It gives the graph to code under test, so the graph is reordered first."""
    READS = enum.auto()
    """It shows the caller the graph's order, which must then stay as it is."""
    COPIES = enum.auto()
    """It makes a copy, which must keep the order of the original until one of them is changed."""
    IGNORES = enum.auto()
    """It is still building the graph, or has nothing to do with its order."""


class Call(NamedTuple):
    """A call from the user's code into the package of an IR."""

    module: str
    function: str
    receiver: Any
    """The argument named `self`, or None."""
    default: Role
    """What the call would count as in any other package."""


class GraphLibrary:
    """A plug-in's class, as `--vary graphs`, `record` and `fix` use it."""

    def __init__(self, dialect: Any) -> None:
        self.dialect = dialect
        self.package: str | None = getattr(dialect, "package", None)

    def graph_of(self, value: object) -> Any:
        """The whole graph that `value` is, or is a part or a view of; else None."""
        return self.dialect.graph_of(value)

    def program_of(self, graph: object) -> Any:
        return self.dialect.program_of(graph) if hasattr(self.dialect, "program_of") else graph

    @property
    def can_save(self) -> bool:
        return hasattr(self.dialect, "graph_of") and (hasattr(self.dialect, "save") or hasattr(self.dialect, "print"))

    def saved(self, graph: object) -> tuple[str, bytes]:
        """The name and the content of a corpus file. Equal graphs get one name."""
        import hashlib  # Not at the top, since every guest imports this module, and loading OpenSSL is slow.

        dialect, program = self.dialect, self.program_of(graph)
        content = dialect.save(program) if hasattr(dialect, "save") else dialect.print(program)
        essence = dialect.canonical(content) if hasattr(dialect, "canonical") else content
        suffix = next(iter(getattr(dialect, "suffixes", ())), getattr(dialect, "suffix", ".txt"))
        return hashlib.sha256(_as_bytes(essence)).hexdigest()[:12] + suffix, _as_bytes(content)

    def unpack(self, value: object) -> Any:
        """The graph that an argument of one of `entries` holds in another form, such as bytes or a path; else None."""
        return self.dialect.unpack(value) if hasattr(self.dialect, "unpack") else None

    def size_of(self, graph: object) -> object:
        """None for a graph that is half built, or that a failed pass has left broken."""
        with control.paused(), contextlib.suppress(Exception):  # An error here would be raised in the user's code.
            program = self.program_of(graph)
            if hasattr(self.dialect, "size"):
                return self.dialect.size(program)
            return len(self.dialect.print(program).splitlines())
        return None

    def role_of(self, call: Call) -> Role:
        return Role(self.dialect.role_of(call)) if hasattr(self.dialect, "role_of") else call.default


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content
