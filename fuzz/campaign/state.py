"""Everything that a campaign knows. It is saved whole, so a resumed one goes on exactly where this one stood."""

from __future__ import annotations

from dataclasses import dataclass, field

from anyorder.fuzz.campaign.feedback import Feedback
from anyorder.fuzz.campaign.tallies import ProgramTally, Tally
from anyorder.fuzz.campaign.tasks import Search, Triage
from anyorder.fuzz.model import Dependence, Description, Evidence, TargetSpec

_MAX_NOTES = 500
"""The state is written every few seconds, so it must not grow without end."""


@dataclass(frozen=True)
class Identity:
    """What may not change when a campaign is resumed."""

    target: str
    passes: tuple[str, ...]
    plants: tuple[str, ...]
    seed: int
    shard: tuple[int, int]
    corpus: tuple[str, ...]
    options: tuple[tuple[str, str], ...] = ()


@dataclass
class Symptom:
    """All failures of one pass that look alike."""

    pass_name: str
    hits: int = 0
    listed_hits: int = 0
    """Those that had no traits, and passed in another presentation."""
    triages: int = 0
    waiting: Evidence | None = None
    """The best one to reduce next."""
    waiting_since: int = 0
    reported: Dependence | None = None
    nodes: int = 0
    has_finer_causes: bool = False
    is_dismissed: bool = False
    """Whether triage last came to the verdict that this is no finding."""
    left_open: str = ""
    """What triage last said, if it could neither confirm nor refute one of them."""
    unreduced: str = ""
    """The id of the finding that holds one of them as it was found."""
    unexplained: list[Evidence] = field(default_factory=list)
    """Those that may have a cause of their own, one for each set of traits."""
    examined: list[frozenset[str]] = field(default_factory=list)
    """The traits, as found, of those that were taken from there and reduced."""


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
class CampaignState:
    """A campaign, as an `Observer` is shown it."""

    identity: Identity
    description: Description = field(default_factory=lambda: Description(()))
    python: str | None = None
    compile: bool = True
    strict: bool = False
    program_limit: int | None = None
    seconds: float = 0.0
    seconds_left: float | None = None
    reducing_seconds: float = 0.0
    planned: int = 0
    """How many programs were given out."""
    tickets: int = 0
    searches: int = 0
    """How many batches came back."""
    pending: dict[int, Pending] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)
    feedback: Feedback = field(default_factory=Feedback)
    corpus: dict[str, ProgramTally] = field(default_factory=dict)
    symptoms: dict[str, Symptom] = field(default_factory=dict)
    findings: dict[str, Evidence] = field(default_factory=dict)
    """By id, in the order found. Each one's `reproducer` is a file name in the campaign's folder."""
    notes: list[str] = field(default_factory=list)
    verdict_notes: list[str] = field(default_factory=list)
    """The target's last word on the counters."""
    inconclusive: str = ""
    is_merged: bool = False

    @property
    def spec(self) -> TargetSpec:
        identity = self.identity
        return TargetSpec(
            identity.target, identity.passes, identity.plants, self.python, self.compile, (), identity.options
        )

    @property
    def in_triage(self) -> set[str]:
        """The keys of the symptoms that are being confirmed or reduced."""
        return {each.triage.evidence.failure.key for each in self.pending.values() if each.triage}

    @property
    def unreduced(self) -> list[str]:
        """The ids of the findings that still wait for their reduction."""
        return [each.unreduced for each in self.symptoms.values() if each.unreduced in self.findings]

    def note(self, *texts: str) -> None:
        self.notes = list(dict.fromkeys([*self.notes, *filter(None, texts)]))[:_MAX_NOTES]
