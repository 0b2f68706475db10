"""The campaign's side of a target: the one interface behind which every IR sits."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import Any, ClassVar, NamedTuple

from anyorder.fuzz.controls import Control
from anyorder.fuzz.model import (
    Audit,
    Case,
    Confirmation,
    Description,
    Evidence,
    Failure,
    Result,
    Sample,
    Step,
    Subject,
    TargetSpec,
    Unusable,
)
from anyorder.harness.blame.swaps import Presentation
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.session import Session

_TOKEN = re.compile(r"\w+|[^\w\s]")


@lru_cache(maxsize=2)  # One output is compared with each of the others in turn.
def _sorted_words(program: str) -> list[list[str]]:
    return sorted(sorted(_TOKEN.findall(line)) for line in program.splitlines())


class Sweep(NamedTuple):
    """One kind of edit that makes a case smaller, with places that are numbered from 0."""

    count: Callable[[Case], int]
    edited: Callable[[Case, slice], Case | None]
    in_bulk: bool


class Backend(ABC):
    """Code that transforms programs, run in a guest under the order engine.

    Each worker builds its own from a `TargetSpec`. Every method must give the same answer for the same
    arguments, whatever was asked before: findings may not depend on how work was shared out.
    """

    suffixes: tuple[str, ...] = ()
    """Of the corpus files that `load` reads."""
    text_suffix: str = ".txt"
    """Of files that hold a `Result.program`."""
    orders: ClassVar[int] = 6
    """How many orders to try for a presentation that meets a real choice."""
    presentations: int = 2
    """How many presentations of a case to try, once a pass applies to it."""
    reduction_runs: ClassVar[int] = 1500
    """How many runs one reduction may take."""
    batch: ClassVar[int] = 12
    """How many programs a worker takes at a time. Their outputs are audited together."""
    cases_per_fork: ClassVar[int] = 100
    """How many cases run between two looks at the clock. A fork costs as much as several fast runs."""
    may_rename: ClassVar[bool] = False
    """Whether the text of a program may name its values by their place in the listing."""

    def __init__(self, spec: TargetSpec) -> None:
        self.spec = spec
        self._session: Session | None = None

    @property
    def session(self) -> Session:
        """The running guest. Use it for the target's own requests too."""
        if self._session is None:
            self._session = self.new_session().__enter__()
        return self._session

    def begin_task(self) -> None:
        """Called before work whose outcome must follow from its seed: the time to drop what only saves work."""
        if self._session is not None:
            self._session.forget()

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

        `weights` has the passes to choose from. 1 is normal; a favoured pass has more, and one that keeps
        failing for a known cause has less, and should be left out about that much more often.
        """

    @abstractmethod
    def adapter_argument(
        self, case: Case, presentation: Presentation, *, trace: bool = False, cover: bool = False
    ) -> Any:
        """`trace` asks for whole `Application`s and `cover` for `Result.coverage`. Without steps, it only presents."""

    @abstractmethod
    def read(self, case: Case, run: Run) -> Result:
        """What a run gave. For a run that did not return, see `failure_of`."""

    @abstractmethod
    def make_program(self, seed: int) -> Subject:
        """Raises `UsageError` if the target has no generator."""

    @abstractmethod
    def oracle_for(self, subject: Subject, like: Subject | None = None) -> Any:
        """Whatever is known of what a subject computes; `Unusable` if nothing could be judged on it.

        A subject that was made from `like` is also unusable if it runs much longer than that.
        """

    def steered_program(self, seed: int, lessons: Sequence[str]) -> Subject:
        """A new program, given a few of the lessons in earlier runs' coverage."""
        return self.make_program(seed)

    def narrowed_to_rules(self, found: Evidence, observe: Callable[[Case], Result]) -> Evidence:
        """For a pass that is made of rules: the failure, charged to one.

        `observe` runs a case in the same variant. Any `rules` that `found` has are a guess.
        """
        return found

    def controls(self, subject: Subject) -> Sequence[Control] | None:
        """Whether the oracle notices damage that is done on purpose. None for an oracle that only validates."""
        return ()

    def judge_output(self, subject: Subject, program: str) -> Failure | None:
        """The oracle's verdict, for a target whose `read` does not reach it."""
        return None

    def original_text(self, subject: Subject) -> str | None:
        """The subject in the form of a `Result.program`."""
        return subject.text

    def listing_free(self, program: str) -> object:
        """Equal for all listings of one program. It may be equal for others too, which only loses a note."""
        return _sorted_words(program)

    def near_miss(self, subject: Subject, hints: Sequence[str], rng: Random) -> Subject | None:
        """A usable subject a few small changes away. `hints` are from the `Result`s of its earlier runs."""
        return None

    def brief_limit(self, case: Case) -> float | None:
        """Seconds, if far fewer than the session's will do for this case. A hang is still confirmed with those."""
        return None

    def reimported_share(self) -> float:
        """The chance, for each program, of runs in a new process, where orders taken on import change too."""
        return 0.003

    def load(self, path: Path) -> list[Subject]:
        """The subjects in a corpus file with one of `suffixes`. Raises `Unusable` with the reason."""
        raise Unusable(f"the target {self.spec.name} reads no {path.suffix} files")

    def read_corpus(self, path: Path) -> list[Subject]:
        return self.load(path)

    def corpus_suffixes(self) -> tuple[str, ...]:
        return self.suffixes

    def check_stored(self, subject: Subject) -> None:  # noqa: B027
        """Raises `ValueError` if what a reproducer holds is no subject."""

    def with_inputs(self, subject: Subject) -> Subject:
        """With its inputs written out, so that it does not depend on how later releases make them up."""
        return subject

    def size(self, subject: Subject) -> tuple[int, ...]:
        """Its dataflow nodes, then any tie-breakers. Smaller is simpler."""
        return (len(subject.text),)

    def case_size(self, case: Case) -> tuple[int, ...]:
        nodes, *rest = self.size(case.subject)
        return nodes, 1, sum(2 if step.match is None else 1 for step in case.steps), *rest

    def cut_outs(self, case: Case, changes: Mapping[str, list[int]]) -> Iterable[Case]:
        """The parts of a case round what the guilty application changed."""
        return ()

    def sweeps(self) -> Iterable[Sweep]:
        return ()

    def smaller(self, case: Case, result: Result) -> Iterator[Case]:
        """Cases to try in place of a failing one, boldest first; `result` is its traced failing run.

        The reducer asks again after each one that it accepts. It drops steps itself. A target on our IR has
        IR subjects reduced for it, so yielding the same program as IR, where that still fails, hands over all the rest.
        """
        return iter(())

    def require_compiler(self) -> None:
        """Raises `UsageError` if `audit` cannot compile here. It is called before a campaign that compiles."""
        return

    def audit(self, samples: Sequence[Sample], rng: Random) -> Audit:
        """Compiles and runs a batch of distinct outputs, or as many as is affordable, but always a batch of one."""
        return Audit()

    def confirm(self, evidence: Evidence) -> Confirmation:
        """The last word on a failure before it is reported."""
        return Confirmation()

    def cause(self, evidence: Evidence) -> tuple[str, ...]:
        """Names the cause of a failure as far as its symptom tells. The finding's id is made from this."""
        return evidence.failure.symptom

    def traits_of(self, evidence: Evidence) -> frozenset[str]:
        """What the guilty application did and met; see `causes`."""
        return frozenset()

    def finding_hints(self, evidence: Evidence) -> list[str]:
        return []

    def graph_of(self, program: str) -> Any:
        """`{"nodes": {name: label}, "edges": [[name, name, label]]}` to draw, or None."""
        return None

    def export(self, evidence: Evidence) -> Mapping[str, str | bytes]:
        """More files to keep with a finding, by plain file name."""
        return {}

    def conclude(self, counters: Mapping[str, int]) -> tuple[list[str], str]:
        """From a campaign's summed counters: notes for its report, and why it is inconclusive, if it is."""
        return [], ""
