"""`FuzzTarget`: a transformation of our IR that has its own adapter, and presents programs by a seed."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

from anyorder.fuzz.model import Case
from anyorder.fuzz.targets.air.backend import IRBackend
from anyorder.harness.blame.swaps import Presentation


class FuzzTarget(IRBackend):
    """A seed says nothing of single nodes, so its findings get no swap. Those of a `Dialect` do."""

    reports_listings = plans_in_rounds = False

    def confirms_unreduced(self) -> bool:
        """A subclass's own are promised a reduced one."""
        return (type(self).confirm, type(self).cause) == (IRBackend.confirm, IRBackend.cause)

    @abstractmethod
    def request(self, case: Case, presentation: int, *, trace: bool = False, cover: bool = False) -> Any:
        """The adapter's argument. `presentation` is a seed for `ir.present`."""

    def adapter_argument(
        self, case: Case, presentation: Presentation, *, trace: bool = False, cover: bool = False
    ) -> Any:
        return self.request(case, presentation if isinstance(presentation, int) else 0, trace=trace, cover=cover)
