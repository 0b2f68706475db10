"""Running a `check` target: several sessions side by side, and one verdict for outcomes that mean the same."""

from __future__ import annotations

import hashlib
import json
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Self

from .noise import Noise
from .order import Order
from .outcome import Outcome, Run
from .session import Session

STDERR = "standard error"

_MAX_PEERS = 8  # Each new result is held against each of these by its own `==`, at the cost of a fork.
_SHORTEST_LIMIT = 1.0  # Seconds: what a busy machine may add to the quickest run.
_SLOWDOWN_ALLOWED = 20  # An order that takes this many times as long as any that ended is taken for the known hang.


class Runner:
    """Runs the orders of one check, and knows which parts of their outcomes count."""

    def __init__(self, new_session: Callable[[], Session], jobs: int = 1) -> None:
        self.sessions = [new_session() for _ in range(jobs)]
        self.session = self.sessions[0]
        self.known_sites: dict[str, None] = {}
        self.compares_stderr = True
        self.failures_only = False  # The result is unsteady, so only how the run ended is compared.
        self.noise = Noise()
        self._slowest: dict[str, float] = {}
        self._hang_is_real = False
        self._peers: list[Outcome] = []
        self._aliases: dict[str, str] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for session in self.sessions:
            session.close()

    @property
    def runs(self) -> int:
        return sum(session.runs for session in self.sessions)

    def run(self, order: Order, **options: bool) -> Run:
        return self._run_in(self.session, order, **options)

    def _run_in(self, session: Session, order: Order, **options: bool) -> Run:
        """Blame reruns a hang many times, so once one has outlasted the full limit, a shorter limit will do."""
        limit = None
        if self._hang_is_real and order.start in self._slowest and not options.get("origins"):
            limit = min(session.timeout, _SHORTEST_LIMIT + _SLOWDOWN_ALLOWED * self._slowest[order.start])
        run = session.run(order, timeout=limit, **options)
        with self._lock:
            self.known_sites.update(session.known_sites)
            if run.outcome.status == "hung":
                self._hang_is_real = True
            elif not run.died and not any(options.values()):
                self._slowest[order.start] = max(run.seconds, self._slowest.get(order.start, 0))
        return run

    def run_all(self, orders: Sequence[Order]) -> list[Run]:
        if len(self.sessions) == 1 or len(orders) == 1:
            return [self.run(order) for order in orders]
        idle: queue.SimpleQueue[Session] = queue.SimpleQueue()
        for session in self.sessions:
            idle.put(session)

        def run(order: Order) -> Run:
            session = idle.get()
            try:
                return self._run_in(session, order)
            finally:
                idle.put(session)

        with ThreadPoolExecutor(len(self.sessions)) as pool:
            try:
                return list(pool.map(run, orders))
            except BaseException:
                for session in self.sessions:
                    session.cancel()
                pool.shutdown(cancel_futures=True)
                raise

    def _value_name(self, outcome: Outcome) -> str:
        digest = outcome.value_digest
        if outcome.pickled is None:
            return digest
        if digest not in self._aliases:
            equal = next((peer for peer in self._peers if self.session.values_equal(peer, outcome)), None)
            self._aliases[digest] = equal.value_digest if equal else digest
            if equal is None and len(self._peers) < _MAX_PEERS:
                self._peers.append(outcome)
        return self._aliases[digest]

    def set_aside(self, one: Run, other: Run) -> bool:
        """Stop comparing what differs between these runs of one order. False if they differ even so."""
        left, right = (self.compared(run.outcome, exact=True) for run in (one, other))
        if (left.status, left.error) != (right.status, right.error):
            return False
        if self._value_name(left) == self._value_name(right):  # Perhaps by their own `==` alone.
            right = replace(right, value=left.value)
        self.noise.learn(left, right)
        return self.verdict(one) == self.verdict(other)

    def compared(self, outcome: Outcome, exact: bool = False) -> Outcome:
        """The part of an outcome that counts. With `exact`, what has been set aside counts too."""
        if self.failures_only or outcome.status in ("hung", "exhausted"):
            return replace(outcome, value=None, message="", outputs={}, pickled=None)
        if outcome.error == "RecursionError":  # Its wording says only where the stack happened to run out.
            outcome = replace(outcome, message="")
        kept = {name: text for name, text in outcome.outputs.items() if self.compares_stderr or name != STDERR}
        outcome = outcome if len(kept) == len(outcome.outputs) else replace(outcome, outputs=kept)
        return outcome if exact else self.noise.removed_from(outcome)

    def verdict(self, run: Run, exact: bool = False) -> str:
        """Equal for two runs whose outcomes mean the same."""
        outcome = self.compared(run.outcome, exact)
        if outcome.status in ("hung", "exhausted"):  # Which limit an endless loop meets first is a matter of timing.
            return "unending"
        parts = [outcome.status, outcome.error, outcome.message, self._value_name(outcome), outcome.outputs]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
