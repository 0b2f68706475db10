"""How much a campaign spends on each thing, which a target sets by what its runs cost."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    """The defaults suit a target whose runs take about a millisecond."""

    orders: int = 6
    """Orders of sets to try for a listing in which a pass walked a set of two or more."""
    shuffles: float = 0.5
    """Shuffled listings for a case of a generated program, on average, besides those that turn each pair round."""
    listings_per_turn: int = 48
    """The most listings that a case of a corpus program gets in one turn. Its next turn goes on from there."""
    own_pass_share: float = 0.75
    """The share of a corpus program's later turns that go to the passes that its file names, and to no others."""
    reduction_runs: int = 1500
    """The most runs that one reduction may take."""
    batch: int = 12
    """Programs that a worker takes at a time. Their outputs are compiled together."""
    reimported_share: float = 0.003
    """The chance, for each program, that its batch is also run in a new process, where orders taken on import change.

    A target that is slow to import may lower it. That holds only while installed packages alone took such orders.
    """
    cases_per_fork: int = 100
    """Cases that run between two looks at the clock. A fork costs as much as several fast runs."""
