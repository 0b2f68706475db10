"""Deciding whether a pass's output is right."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import Any, ClassVar

from anyorder.fuzz.controls import Control
from anyorder.fuzz.model import Audit, AuditSample, Confirmation, Evidence, Failure, RunResult, Subject, Unusable

_TOKEN = re.compile(r"\w+|[^\w\s]")


@lru_cache(maxsize=2)  # One output is compared with each of the others in turn.
def _sorted_words(program: str) -> list[list[str]]:
    return sorted(sorted(_TOKEN.findall(line)) for line in program.splitlines())


class OutputJudge(ABC):
    """A target's oracle, the controls that show that it can object, and any second opinion such as a compiler's."""

    may_rename: ClassVar[bool] = False
    """Whether the text of a program may name its values by their place in the listing."""

    @abstractmethod
    def oracle_for(self, subject: Subject, like: Subject | None = None) -> Any:
        """Whatever is known of what a subject computes. Raises `Unusable` if nothing could be judged on it.

        A subject that was made from `like` is also unusable if it runs much longer than that.
        """

    def judge_output(self, subject: Subject, program: str) -> Failure | None:
        """The oracle's verdict, for a target whose `read` does not reach it."""
        return None

    def judge_saved(self, reference: Path, suspect: Path) -> Failure | None:
        """What is wrong with one saved program if another is right. Raises `Unusable` if the oracle cannot tell."""
        raise Unusable("programs of this IR can be checked for correctness only by `anyorder fuzz`")

    @abstractmethod
    def controls(self, subject: Subject) -> Sequence[Control] | None:
        """Whether the oracle notices damage that is done on purpose. None for an oracle that only validates."""

    def failing_seed(self, subject: Subject, outputs: Mapping[str, RunResult]) -> tuple[str, int] | None:
        """One of a case's outputs, which all seemed right, and a seed of inputs with which it does not.

        Each output's text comes with a run that gave it.
        This only points the way. The case is then run and judged with that seed, as any other is.
        """
        return None

    def listing_free(self, program: str) -> object:
        """Equal for all listings of one program. It may be equal for others too, which only loses a note."""
        return _sorted_words(program)

    def require_compiler(self) -> None:  # noqa: B027
        """Raises `UsageError` if `audit` cannot compile here. It is called before a campaign that compiles."""

    def audit(self, samples: Sequence[AuditSample], rng: Random) -> Audit:
        """Compiles and runs a batch of distinct outputs, or as many as is affordable, but always a batch of one."""
        return Audit()

    def confirm(self, evidence: Evidence) -> Confirmation:
        """The last word on a failure before it is reported."""
        return Confirmation()

    def conclude(self, counters: Mapping[str, int]) -> tuple[list[str], str]:
        """From a campaign's summed counters: notes for its report, and why it is inconclusive, if it is."""
        return [], ""
