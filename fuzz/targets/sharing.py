"""What the targets' sessions share: batches that go on in one fork, the import path, and plain questions."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from anyorder.fuzz.model import TargetSpec, Unusable
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.process import Died, Process
from anyorder.harness.engine.session import Session
from anyorder.harness.guest.tracing.reach import Aim

_FEW_RUNS = 16
"""After a crash, so many each get a fork of their own. A longer batch is halved, since most of its runs are sound."""


class SharingSession(Session):
    """Most of what a run costs in a new fork is libraries filling their caches, so `run_batch` keeps its fork.

    `run` still has a fork of its own. A finding is confirmed that way, so nothing that runs leave behind makes one.
    """

    runs_per_fork = 1500
    """A target may leak, so the shared fork is then replaced."""
    _shared: Process | None = None
    _shared_runs = 0

    def forget(self) -> None:
        shared, self._shared, self._shared_runs = self._shared, None, 0
        if shared is not None:
            shared.end()

    def _execute(self, variants: Sequence[tuple[Order, object]], *rest: Any, **options: Any) -> list[Run]:
        # All forks have one view, and the shared one may count on the files that it has left there.
        if self._shared is not None and (self.view.is_changed or variants[0][0].start != "warm"):
            self.forget()
        return super()._execute(variants, *rest, **options)

    def stop(self) -> None:
        if self._shared is not None:
            self._shared.channel.close()
            self._shared = None
        super().stop()

    def run_batch(
        self, variants: Sequence[tuple[Order, object]], timeout: float | None = None, lines: Aim | None = None
    ) -> list[Run]:
        is_warm = all(order.start == "warm" and not order.bare_numbers for order, _ in variants)
        if not variants or not is_warm or (server := self.server("warm")) is None:
            return super().run_batch(variants, timeout, lines)
        if self._shared_runs > self.runs_per_fork:
            self.forget()
        self._shared = shared = self._shared or server.fork()
        self._shared_runs += len(variants)
        requests = [
            {"order": self._order_data(order), "argument": argument, "lines": lines} for order, argument in variants
        ]
        began = time.monotonic()
        try:
            replies = shared.ask({"do": "run", "variants": requests}, timeout or self.timeout, self.memory)
        except Died as death:
            self.forget()
            if death.outcome.status == "crashed" and len(variants) > _FEW_RUNS:  # Each half of a hang would wait again.
                halves = variants[: len(variants) // 2], variants[len(variants) // 2 :]
                return [run for half in halves for run in self.run_batch(half, timeout, lines)]
            return [self.run(order, argument, timeout=timeout, lines=lines) for order, argument in variants]
        self.runs += len(variants)
        pairs = zip(variants, replies, strict=True)
        return [self._read(order, reply, began) for (order, _), reply in pairs]


def import_path(spec: TargetSpec) -> list[Path]:
    """Where a guest looks for the user's code. The project comes first, or an installed copy would be tested instead.

    In our own interpreter, the guest must also find whatever we find, even through a path added at run time.
    """
    return [Path(entry).resolve() for entry in (*spec.path, ".", *(() if spec.python else sys.path))]


def ask(
    session: Session, op: str, request: dict[str, Any], *, alone: bool = False, timeout: float | None = None
) -> dict[str, Any]:
    """The answer to a question that no order bears on. Raises `Unusable` if there is none."""
    question = (Order(), {**request, "op": op})
    outcome = (session.run(*question, timeout=timeout) if alone else session.run_batch([question], timeout)[0]).outcome
    if outcome.status != "returned":
        raise Unusable(outcome.failure(), outcome.missing_module)
    if "unusable" in outcome.value:
        raise Unusable(outcome.value["unusable"], outcome.value.get("missing_module"))
    return dict(outcome.value)
