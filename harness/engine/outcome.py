"""What one run gave, and which choices it met."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from anyorder.harness.findings import Kind, Place
from anyorder.harness.guest.meaning import canonical

from .facts import Facts, SiteUse
from .order import Order

STDOUT, STDERR = "standard output", "standard error"

Status = Literal["returned", "raised", "crashed", "hung", "exhausted"]


def file_named(output: str) -> str | None:
    """The path of the project's file that a key of `Outcome.outputs` or `uncompared` stands for, if it does.

    These keys go into the digests that reproducers store, so their form is fixed.
    """
    return output.removeprefix("file ") if output.startswith("file ") else None


def is_file(output: str) -> bool:
    return output.startswith(("file ", "temporary file "))


@dataclass(frozen=True)
class Outcome:
    """How a run ended, and all that it gave. `value` is encoded as `guest.meaning` describes."""

    status: Status
    value: Any = None
    error: str = ""  # The exception's type, or how the process ended.
    message: str = ""
    frames: tuple[Place, ...] = ()  # Innermost first.
    is_assertion: bool = False
    missing_module: str | None = None  # For a `ModuleNotFoundError`.
    exit_status: int | None = None  # Of a process that ended without answering. Negative for a signal.
    outputs: Mapping[str, str] = field(default_factory=dict)  # A script's output and the watched files, by name.
    pickled: str | None = None  # The value, if it has an `==` of its own that only the guest can call.
    uncompared: Mapping[str, object] = field(default_factory=dict)  # Checksums of what else it gave, by name in words.

    @cached_property
    def value_digest(self) -> str:
        return hashlib.sha256(json.dumps(canonical(self.value)).encode()).hexdigest()[:16]

    @property
    def kind(self) -> Kind:
        """What to call a finding in which this is the worse of two outcomes."""
        if self.status == "returned":
            return "divergent"
        if self.status in ("hung", "exhausted"):
            return "hang" if self.status == "hung" else "crash"
        return "wrong" if self.is_assertion else "crash"

    def failure(self) -> str:
        return f"{self.error}: {self.message}" if self.message else self.error


@dataclass(frozen=True)
class Run:
    """One execution of a target under one order."""

    order: Order
    outcome: Outcome
    sites: Mapping[str, SiteUse] = field(default_factory=dict)
    choices: tuple[tuple[str, int, int], ...] | None = None  # (site, occurrence, size) of each, if they are few.
    signature: int = 0  # 0 if nothing was reordered.
    seconds: float = 0.0
    facts: Facts = field(default_factory=Facts)
    earlier: tuple[Run, ...] = ()  # The calls that `order` asked to be made before this one.

    @property
    def died(self) -> bool:
        """The process gave no account of itself, so nothing is known of the sites that it met."""
        return self.facts.cpu is None

    @property
    def raised(self) -> tuple[Place, ...]:
        """The line at which it failed, if it did: the innermost of chosen code, or else of any."""
        return (self.facts.chosen_frames or self.outcome.frames)[:1]

    @property
    def entry(self) -> tuple[Place, ...]:
        """The target function, to blame where no line is known."""
        return (self.facts.entry,) if self.facts.entry else ()

    @property
    def cpu(self) -> float:
        """Seconds of processor time in the target's process. Unlike `seconds`, a busy machine hardly changes it."""
        return self.seconds if self.facts.cpu is None else self.facts.cpu
