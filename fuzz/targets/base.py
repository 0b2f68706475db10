"""The one interface behind which the built-in passes, a user's passes and DaCe all sit."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any, ClassVar

from anyorder.fuzz.targets.model import (
    IR,
    Audit,
    Case,
    Confirmation,
    Description,
    Evidence,
    Result,
    Sample,
    Step,
    Subject,
    TargetSpec,
    Unusable,
)
from anyorder.harness.outcome import Run
from anyorder.harness.session import Session


class FuzzTarget(ABC):
    """Code that transforms programs, run in a guest under the order engine.

    Each worker builds its own from a `TargetSpec`. Every method must give the same answer for the same
    arguments, whatever was asked before: findings may not depend on how work was shared out.
    """

    suffixes: ClassVar[tuple[str, ...]] = ()
    """Of the corpus files that `load` reads. IR text files are read for every target."""
    orders: ClassVar[int] = 6
    """How many orders to try for a presentation that meets a real choice."""
    presentations: ClassVar[int] = 2
    """How many presentations of a case to try, once a pass applies to it."""
    reduction_runs: ClassVar[int] = 1500
    """How many runs one reduction may take."""
    batch: ClassVar[int] = 12
    """How many programs a worker takes at a time. Their outputs are audited together."""
    costly_features: ClassVar[frozenset[str]] = frozenset()
    """The generator's features that make this target several times slower. Only one program in four may have them."""
    takes_any_ir: ClassVar[bool] = False
    """Whether every valid IR program may be a subject. Campaigns then also try near misses of its passes' matches,
    which they cut out by the `before` and `changes` of a traced `Application`."""
    trusts_summaries: ClassVar[bool] = False
    """Whether outer memlets must cover the real accesses and carry their WCR, before and after every pass."""

    def __init__(self, spec: TargetSpec) -> None:
        self.spec = spec
        self._session: Session | None = None

    @property
    def session(self) -> Session:
        """The running guest. Use it for the target's own requests too."""
        if self._session is None:
            self._session = self.new_session().__enter__()
        return self._session

    def begin_task(self) -> None:  # noqa: B027
        """Called before each batch of programs and each reduction: the time to drop what only saves work."""

    def close(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            session.__exit__(None, None, None)

    @abstractmethod
    def new_session(self) -> Session:
        """A session on the target's adapter, not yet entered."""

    @abstractmethod
    def describe(self) -> Description:
        """Raises `UsageError` for a pass or a plant that does not exist."""

    @abstractmethod
    def plan(self, subject: Subject, weights: Mapping[str, float], rng: Random) -> list[tuple[Step, ...]]:
        """The sequences of steps to try on a subject; each makes one case. May raise `Unusable`.

        `weights` has every pass of the description. 1 is normal; a favoured pass has more, and one that keeps
        failing for a known cause has less, and should be left out about that much more often.
        """

    @abstractmethod
    def request(self, case: Case, presentation: int, *, trace: bool = False, cover: bool = False) -> Any:
        """The adapter's argument. `trace` asks for whole `Application`s and `cover` for `Result.coverage`."""

    @abstractmethod
    def read(self, case: Case, run: Run) -> Result:
        """What a run of `request` gave. For a run that did not return, see `failure_of`."""

    def features(self) -> frozenset[str] | None:
        """The generator's features that this target can take, or None for all."""
        return None

    def reimported_share(self) -> float:
        """The chance, for each program, of runs in a new process, where orders taken on import change too."""
        return 0.003

    def load(self, path: Path) -> list[Subject]:
        """The subjects in a corpus file with one of `suffixes`. Raises `Unusable` with the reason."""
        raise Unusable(f"the target {self.spec.name} reads no {path.suffix} files")

    def reference(self, subject: Subject) -> Subject | None:
        """The untransformed subject as IR, with its inputs, for the interpreter to compare outputs with.

        None leaves every verdict to `read`. May raise `Unusable`. It is called once for each subject.
        """
        return subject if subject.format == IR else None

    def size(self, subject: Subject) -> tuple[int, ...]:
        """For a subject that is not IR: its dataflow nodes, then any tie-breakers. Smaller is simpler."""
        return (len(subject.text),)

    def smaller(self, case: Case, result: Result) -> Iterator[Case]:
        """Cases to try in place of a failing one, boldest first; `result` is its traced failing run.

        The reducer asks again after each one that it accepts. It drops steps and reduces IR subjects itself,
        so yielding the same program as IR, where that still fails, hands over all the rest.
        """
        return iter(())

    def require_compiler(self) -> None:
        """Raises `UsageError` if `audit` cannot compile here. It is called before a campaign that compiles."""
        return

    def audit(self, samples: Sequence[Sample], rng: Random) -> Audit:
        """Compiles and runs a batch of distinct outputs, or as many as is affordable, but always a batch of one."""
        return Audit()

    def confirm(self, evidence: Evidence) -> Confirmation:
        """The last word on a reduced failure before it is reported."""
        return Confirmation()

    def cause(self, evidence: Evidence) -> tuple[str, ...]:
        """Names the cause of a reduced failure. The finding's id is made from this alone."""
        return evidence.failure.symptom

    def export(self, evidence: Evidence) -> Mapping[str, str]:
        """More text files to keep with a finding, by plain file name."""
        return {}

    def conclude(self, counters: Mapping[str, int]) -> tuple[list[str], str]:
        """From a campaign's summed counters: notes for its report, and why it is inconclusive, if it is."""
        return [], ""
