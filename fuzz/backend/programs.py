"""Where a target's programs come from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from random import Random

from anyorder.fuzz.model import Subject


class ProgramSource(ABC):
    """Generates programs, reads them from corpus files and reproducers, and makes small changes to them."""

    @abstractmethod
    def make_program(self, seed: int, lessons: Sequence[str] = ()) -> Subject:
        """`lessons` are from earlier runs' coverage. Raises `UsageError` if the target has no generator."""

    @abstractmethod
    def corpus_suffixes(self) -> tuple[str, ...]:
        """Of the files that `load` reads."""

    @abstractmethod
    def load(self, path: Path) -> list[Subject]:
        """The programs in a corpus file. Raises `Unusable` with the reason."""

    def near_miss(self, subject: Subject, edit_sites: Sequence[str], rng: Random) -> Subject | None:
        """A usable program a few small changes away, if there is one. `edit_sites` are from its earlier runs."""
        return None

    def check_stored(self, subject: Subject) -> None:  # noqa: B027
        """Raises `ValueError` if what a reproducer holds is no program."""

    def with_inputs(self, subject: Subject) -> Subject:
        """With its inputs written out, so that it does not depend on how later releases make them up."""
        return subject
