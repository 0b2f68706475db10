"""Everything that a campaign knows. It is saved whole, so a resumed one goes on exactly where this one stood."""

from __future__ import annotations

from dataclasses import dataclass, field

from anyorder.fuzz.campaign.feedback import Feedback
from anyorder.fuzz.campaign.tasks import Search, Suspect, Tally, Triage
from anyorder.fuzz.judge.witness import Dependence
from anyorder.fuzz.targets import Description
from anyorder.fuzz.triage import Found

_MAX_NOTES = 200


@dataclass(frozen=True)
class Identity:
    """What may not change when a campaign is resumed."""

    target: str
    passes: tuple[str, ...]
    plants: tuple[str, ...]
    seed: int
    shard: tuple[int, int]
    corpus: tuple[str, ...]


@dataclass
class Symptom:
    """All failures of one pass that look alike."""

    pass_name: str
    hits: int = 0
    triages: int = 0
    waiting: Suspect | None = None
    """The best one to reduce next."""
    waiting_since: int = 0
    reported: Dependence | None = None
    nodes: int = 0
    has_finer_causes: bool = False
    is_dismissed: bool = False
    """Whether triage last came to the verdict that this is no finding."""


@dataclass
class Pending:
    """A task that was given out, and whose outcome has not been taken in."""

    search: Search | None = None
    triage: Triage | None = None
    losses: int = 0

    @property
    def task(self) -> Search | Triage:
        task = self.search or self.triage
        assert task is not None
        return task


@dataclass
class State:
    identity: Identity
    description: Description = field(default_factory=lambda: Description(()))
    python: str | None = None
    compile: bool = True
    strict: bool = False
    program_limit: int | None = None
    seconds: float = 0.0
    seconds_left: float | None = None
    planned: int = 0
    """How many programs were given out."""
    tickets: int = 0
    searches: int = 0
    """How many batches came back."""
    pending: dict[int, Pending] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)
    feedback: Feedback = field(default_factory=Feedback)
    symptoms: dict[str, Symptom] = field(default_factory=dict)
    findings: dict[str, Found] = field(default_factory=dict)
    """By id, in the order found. Each one's `reproducer` is a file name in the campaign's folder."""
    notes: list[str] = field(default_factory=list)
    verdict_notes: list[str] = field(default_factory=list)
    """The target's last word on the counters."""
    inconclusive: str = ""
    is_merged: bool = False

    def note(self, *texts: str) -> None:
        self.notes = list(dict.fromkeys([*self.notes, *filter(None, texts)]))[:_MAX_NOTES]
