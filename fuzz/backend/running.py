"""Running a target's passes, in a guest process under the order engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from random import Random
from typing import Any

from anyorder.fuzz.backend.effort import Effort
from anyorder.fuzz.model import Case, Description, PassStep, RunResult, Subject, TargetSpec
from anyorder.harness.blame.swaps import Presentation
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.session import Session


class PassRunner(ABC):
    """Owns the guest, says which passes there are, and turns a case into a request and the reply into a result."""

    effort: Effort = Effort()
    has_traces = True
    """Whether a run with `trace` tells more than one without. If so, each failing case is run again that way."""

    def __init__(self, spec: TargetSpec) -> None:
        self.spec = spec
        self._session: Session | None = None

    @property
    def session(self) -> Session:
        """The running guest. Use it for the target's own requests too."""
        if self._session is None:
            self._session = self.new_session().__enter__()
            self._session.source_folders += self._source_folders()
        return self._session

    def _source_folders(self) -> list[Path]:
        """Where the user's own passes may lie, if not in the current project."""
        modules = (name.replace("::", ":").rpartition(":")[0] for name in (self.spec.name, *self.spec.passes))
        return [*map(Path, self.spec.path), *(Path(module).parent for module in modules if module.endswith(".py"))]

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
    def plan(self, subject: Subject, weights: Mapping[str, float], rng: Random) -> list[tuple[PassStep, ...]]:
        """The sequences of steps to try on a subject; each makes one case. May raise `Unusable`.

        `weights` has the passes to choose from. 1 is normal; a favoured pass has more, and one that keeps
        failing for a known cause has less, and should be left out about that much more often.
        """

    @abstractmethod
    def adapter_argument(
        self, case: Case, presentation: Presentation, *, trace: bool = False, cover: bool = False
    ) -> Any:
        """The request for one run. Without steps, it only lists the program.

        `trace` asks for every field of each `AppliedRewrite`, and `cover` for `RunResult.coverage`.
        """

    @abstractmethod
    def read(self, case: Case, run: Run) -> RunResult:
        """What a run gave. For a run that did not return, see `failure_of`."""

    def brief_limit(self, case: Case) -> float | None:
        """Seconds, if far fewer than the session's will do for this case. A hang is still confirmed with those."""
        return None

    def reimported_share(self) -> float:
        """The chance, for each program, of runs in a new process, where orders taken on import change too."""
        imports = self.session.first_runs.values()
        if any(use.is_users for run in imports for use in run.sites.values()):
            return max(self.effort.reimported_share, Effort.reimported_share)
        return self.effort.reimported_share
