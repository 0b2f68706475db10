"""What a campaign is asked to do."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from anyorder.fuzz.model import TargetSpec

DEFAULT_SECONDS = 60.0


@dataclass(frozen=True)
class Settings:
    """The options of `anyorder fuzz`. With `resume`, what is left at its default is taken from the saved campaign."""

    target: TargetSpec = field(default_factory=TargetSpec)
    seed: int | None = None
    """None draws one."""
    seconds: float | None = None
    """For the search, in this call. With `programs` unset too, it is 60, and more if a large program needs it."""
    programs: int | None = None
    """For all calls and all shards together. It also makes the outcome independent of timing and of `jobs`."""
    max_findings: int | None = None
    corpus: tuple[Path, ...] = ()
    out: Path = Path("found")
    jobs: int = 1
    scheduler: str | None = None
    shard: tuple[int, int] = (0, 1)
    """Takes the programs whose number leaves the first as remainder when divided by the second."""
    resume: bool = False
    strict: bool = False
    favour: tuple[str, ...] = ()
    """Passes to spend most of the time on. Names that the target lacks are ignored."""
    feedback: bool = True
    aim: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """Line numbers by absolute path. The time goes to the cases that reach them, and to their near misses; `favour`
    says which passes to try first. The report's `reached` lists what became of the lines."""
    aim_only: bool = False
    """Nothing else has changed, so a case that does not reach them needs few variants, and its failure is old."""
    prefers_swaps: bool = True
    """Whether a symptom that mostly depends on the listing is shown in that form. A gate must not do so: the form
    that fails in every order may be another, new fault."""
