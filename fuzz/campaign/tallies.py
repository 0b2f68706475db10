"""The work that a task or a whole campaign has done, and what came of it: in all, by pass, and by corpus program."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from anyorder.fuzz.judge.differences import OutputDifference

# The core's own `Tally.counters`. The report leaves out those whose names start with "_".
TWO_OUTPUTS = "cases with different outputs for two listings"
NEAR_MISSES, NO_NEAR_MISS = "_near misses", "_near misses that the target could not make"

_MAX_REASONS = 100
"""A reason may hold a program's names, and the state must not grow with the programs."""
_MAX_REASONS_PER_PASS = 10
_MOST_DIFFERENCES = 3
"""For one pass on one program. Finding the swap of each takes about twenty runs."""


def _add_up(ours: object, theirs: object, *names: str) -> None:
    for name in names:
        mine, yours = getattr(ours, name), getattr(theirs, name)
        setattr(ours, name, mine | yours if isinstance(mine, set) else mine + yours)


def _add_reasons(ours: Counter[str], theirs: Counter[str], limit: int = _MAX_REASONS) -> None:
    for reason, count in theirs.items():
        ours[reason if reason in ours or len(ours) < limit else "other reasons"] += count


@dataclass
class PassTally:
    """What one pass did. Most fields count programs, where each turn of a corpus program counts as one."""

    applications: int = 0
    """Rewrites, over all variants."""
    programs: int = 0
    """Those on which it applied."""
    tried: int = 0
    """Those that it ran on by itself, apart from near misses."""
    hits: int = 0
    """Of those, the ones on which it applied."""
    compared: int = 0
    validated: int = 0
    unjudged: Counter[str] = field(default_factory=Counter)
    """By reason. These three are as in a `ProgramVerdict`."""
    symptoms: set[str] = field(default_factory=set)
    """The keys of the ways in which it failed."""
    presented: int = 0
    """The cases in which it applied and was judged in more than one listing."""
    compiled: int = 0
    """How often judging its outputs took a compiler."""
    sites: set[str] = field(default_factory=set)

    def add(self, other: PassTally) -> None:
        _add_up(self, other, *(name for name in vars(other) if name != "unjudged"))
        _add_reasons(self.unjudged, other.unjudged, _MAX_REASONS_PER_PASS)


@dataclass
class Tally:
    """The work done, by one task or by a whole campaign."""

    programs: int = 0
    variants: int = 0
    tested: int = 0
    """The variants in which a pass did something, and its output was compared or validated and found right."""
    seconds: float = 0.0
    sites: set[str] = field(default_factory=set)
    passes: dict[str, PassTally] = field(default_factory=dict)
    counters: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    """The runs and programs that tested nothing, by reason."""
    listings: int = 0
    """The distinct listings of each case, summed over generated programs and near misses."""

    # What became of the generated programs. Those that no pass changed are in none of these.
    compared: int = 0
    validated: int = 0
    failed: int = 0
    """Those whose only verdicts were failures."""
    unjudged: Counter[str] = field(default_factory=Counter)
    """Those that a pass changed and that got no verdict, by reason."""
    unusable: Counter[str] = field(default_factory=Counter)
    """Those that could not be run even untransformed, by reason."""

    @property
    def dropped(self) -> int:
        return self.unusable.total()

    def of(self, pass_name: str) -> PassTally:
        return self.passes.setdefault(pass_name, PassTally())

    def add(self, other: Tally) -> None:
        _add_up(self, other, "programs", "variants", "tested", "seconds", "sites", "listings")
        _add_up(self, other, "compared", "validated", "failed")
        for name, theirs in other.passes.items():
            self.of(name).add(theirs)
        self.counters.update(other.counters)
        for name in ("skipped", "unjudged", "unusable"):
            _add_reasons(getattr(self, name), getattr(other, name))

    def skip(self, reason: str) -> None:
        _add_reasons(self.skipped, Counter([reason]))


@dataclass
class ProgramTally:
    """What is known of one corpus program, apart from its near misses: from one task, or from a whole campaign."""

    group: str = ""
    """The folder, or the file of several programs, that it is one of. Empty if the user named this very program."""
    visits: int = 0
    seconds: float = 0.0
    tested: int = 0
    """The variants in which a pass applied or failed, in near misses too."""
    tried: set[str] = field(default_factory=set)
    """The passes that ran on it, or that were seen to have no match in it."""
    applied: set[str] = field(default_factory=set)
    compared: set[str] = field(default_factory=set)
    validated: set[str] = field(default_factory=set)
    unjudged: dict[str, str] = field(default_factory=dict)
    """These three are as in a `ProgramVerdict`. A pass that is judged in any turn leaves `unjudged`."""
    symptoms: dict[str, set[str]] = field(default_factory=dict)
    """For each pass that failed on it, the keys of the ways in which it did."""
    listings: dict[str, int] = field(default_factory=dict)
    """For each case that has run as written, one bit for each of the numbered other listings that has run too.

    The key of a case of one whole pass is that pass's name.
    """
    differences: dict[str, list[OutputDifference]] = field(default_factory=dict)
    """For each pass, the ways in which its correct outputs for other listings differ from the written one's."""
    edit_sites: set[str] = field(default_factory=set)
    why_unusable: str = ""

    @property
    def is_unusable(self) -> bool:
        return bool(self.why_unusable)

    @property
    def is_mostly_unjudged(self) -> bool:
        return len(self.unjudged) > len(self.compared | self.validated)

    def is_comparable(self, pass_name: str) -> bool:
        """False once an output of this pass was only validated, or while its outputs get no verdict."""
        return pass_name not in self.validated and pass_name not in self.unjudged

    def count_listings(self, case_key: str) -> int:
        """How many distinct listings of a case have run, with the written one."""
        return 1 + self.listings[case_key].bit_count() if case_key in self.listings else 0

    def add_difference(self, pass_name: str, new: OutputDifference) -> None:
        """One whose swap has been looked for replaces the same one without."""
        known = self.differences.setdefault(pass_name, [])
        position = next((at for at, each in enumerate(known) if each.counts == new.counts), None)
        if position is None and len(known) < _MOST_DIFFERENCES:
            known.append(new)
        elif position is not None and new.other is None:
            known[position] = new

    def add(self, new: ProgramTally) -> None:
        for name, differences in new.differences.items():
            for each in differences:
                self.add_difference(name, each)
        _add_up(self, new, "visits", "seconds", "tested", "tried", "applied", "compared", "validated", "edit_sites")
        judged = self.compared | self.validated
        self.unjudged = {name: why for name, why in (self.unjudged | new.unjudged).items() if name not in judged}
        for name, keys in new.symptoms.items():
            self.symptoms.setdefault(name, set()).update(keys)
        for key, bits in new.listings.items():
            self.listings[key] = self.listings.get(key, 0) | bits
        # Inputs are made up anew for each turn, and some may not suit a program that others do.
        self.why_unusable = "" if self.tested else self.why_unusable or new.why_unusable
