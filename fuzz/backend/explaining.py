"""Telling a failure's cause, and showing it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from anyorder.fuzz.model import Case, Evidence, RunResult, Subject


class Explainer:
    """What a target adds to a finding. By default the symptom names the cause, and nothing is drawn or exported."""

    text_suffix: str = ".txt"
    """Of files that hold a `RunResult.program`."""

    def narrowed_to_rules(self, found: Evidence, observe: Callable[[Case], RunResult]) -> Evidence:
        """For a pass that is made of rules: the failure, charged to one.

        `observe` runs a case in the same variant. Any `rules` that `found` has are a guess.
        """
        return found

    def cause(self, evidence: Evidence) -> tuple[str, ...]:
        """Names the cause of a failure as far as its symptom tells. The finding's id is made from this."""
        return evidence.failure.symptom

    def traits_of(self, evidence: Evidence) -> frozenset[str]:
        """What the guilty application did and met; see `causes`."""
        return frozenset()

    def finding_hints(self, evidence: Evidence) -> list[str]:
        """Advice for the reader, which is printed after "hint:"."""
        return []

    def original_text(self, subject: Subject) -> str | None:
        """The subject in the form of a `RunResult.program`."""
        return subject.text

    def shown(self, program: str) -> str:
        """A `RunResult.program` as a person reads it, for a target that carries programs in another form."""
        return program

    def graph_of(self, program: str) -> Any:
        """`{"nodes": {name: label}, "edges": [[name, name, label]]}` to draw, or None."""
        return None

    def export(self, evidence: Evidence) -> Mapping[str, str | bytes]:
        """More files to keep with a finding, by plain file name."""
        return {}
