"""Running a `check` target: several sessions side by side, and one verdict for outcomes that mean the same."""

from __future__ import annotations

import contextlib
import copy
import hashlib
import json
import math
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Self

from anyorder.harness.compare.noise import Noise
from anyorder.harness.engine.facts import SiteUse, Unfollowed
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.outcome import STDERR, Outcome, Run
from anyorder.harness.engine.session import PastDeadline, Session

_MAX_PEERS = 8  # Each new result is held against each of these by its own `==`, at the cost of a fork.
_SHORTEST_LIMIT = 1.0  # Seconds: what a busy machine may add to the quickest run.
_SLOWDOWN_ALLOWED = 20  # An order that takes this many times as long as any that ended is taken for the known hang.
_WATCHING_SLOWS = 4  # Gathering evidence is our own cost, and must not make a target that fits its limit overrun it.


def limit_after(seconds: float) -> float:
    """The time after which a run counts as hung, where one like it has taken `seconds`."""
    return _SHORTEST_LIMIT + _SLOWDOWN_ALLOWED * seconds


class Runner:
    """Runs the orders of one check, and knows which parts of their outcomes count."""

    def __init__(self, new_session: Callable[[], Session], jobs: int = 1, deadline: float = math.inf) -> None:
        self.sessions = [new_session() for _ in range(jobs)]
        self.session = self.sessions[0]
        self.limit_time(deadline)
        self.known_sites: dict[str, SiteUse] = {}
        self.unfollowed: dict[Unfollowed, None] = {}  # The programs that any run started outside the engine.
        self.compares_stderr = True
        self.failures_only = False  # The result is unsteady, so only how the run ended is compared.
        self.noise = Noise()
        self.cut_a_hang = False  # The deadline ended a run that had already taken far longer than any other.
        self._slowest: dict[str, float] = {}
        self._hang_is_real = False
        self._peers: list[Outcome] = []
        self._aliases: dict[str, str] = {}
        self._seen_alone: set[str] = set()  # Verdicts that were no effect of another run at the same time.
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the guests. A later run starts new ones."""
        for session in self.sessions:
            session.close()

    def limit_time(self, deadline: float) -> None:
        for session in self.sessions:
            session.deadline = deadline

    @property
    def runs(self) -> int:
        return sum(session.runs for session in self.sessions)

    def run(self, order: Order, timeout: float | None = None, session: Session | None = None, **options: Any) -> Run:
        """`options` are those of `Session.run`.

        Blame reruns a hang many times, so once one has outlasted the full limit, a shorter limit will do.
        """
        session = session or self.session
        limit, is_watched = session.timeout, any(options.values()) or order.seen_by is not None
        if self._hang_is_real and order.start in self._slowest:
            limit = min(limit, limit_after(self._slowest[order.start]))
        elif is_watched:
            limit *= _WATCHING_SLOWS
        began = time.monotonic()
        try:
            run = session.run(order, timeout=timeout or limit, **options)
        except PastDeadline:
            usual = self._slowest.get(order.start, math.inf)
            self.cut_a_hang |= not is_watched and time.monotonic() - began > limit_after(usual)
            raise
        with self._lock:
            self.known_sites.update(session.known_sites)
            self.unfollowed.update(dict.fromkeys(run.facts.children.unfollowed))
            if run.outcome.status == "hung":
                self._hang_is_real |= not is_watched and timeout is None
            elif not run.died and not is_watched:
                self._slowest[order.start] = max(run.seconds, self._slowest.get(order.start, 0))
        return run

    def run_all(self, orders: Sequence[Order]) -> Iterator[Run]:
        if len(self.sessions) == 1 or len(orders) == 1:
            yield from map(self.run, orders)
            return
        idle: queue.SimpleQueue[Session] = queue.SimpleQueue()
        for session in self.sessions:
            idle.put(session)

        def run(order: Order) -> Run:
            session = idle.get()
            try:
                return self.run(order, session=session)
            finally:
                idle.put(session)

        done: list[Run] = []
        with ThreadPoolExecutor(len(self.sessions)) as pool:
            try:
                with contextlib.suppress(PastDeadline):  # The runs that did end still count.
                    done.extend(pool.map(run, orders))
            except BaseException:
                for session in self.sessions:
                    session.cancel()
                pool.shutdown(cancel_futures=True)
                raise
        yield from map(self._as_if_alone, done)
        if len(done) < len(orders):
            raise PastDeadline

    def _as_if_alone(self, run: Run) -> Run:
        """Runs side by side draw the same names, and so may have got in each other's way outside the project."""
        draws = any(use.source == "random" for use in self.known_sites.values())
        if draws and self.verdict(run) not in self._seen_alone:
            run = self.run(run.order)
            self._seen_alone.add(self.verdict(run))
        return run

    def _value_name(self, outcome: Outcome) -> str:
        """A digest of the result, which is shared by results that their own `==` finds equal."""
        digest = outcome.value_digest
        if outcome.pickled is None:
            return digest
        if digest not in self._aliases:
            equal = next((peer for peer in self._peers if self.session.values_equal(peer, outcome)), None)
            self._aliases[digest] = equal.value_digest if equal else digest
            if equal is None and len(self._peers) < _MAX_PEERS:
                self._peers.append(outcome)
        return self._aliases[digest]

    def set_aside(self, one: Run, other: Run, finely: bool = False) -> bool:
        """Stop comparing what differs between these runs of one order, or with `finely` just the numbers that do.

        Returns False, and changes nothing, if they would differ even so.
        """
        left, right = (self.compared(run.outcome, exact=True) for run in (one, other))
        if (left.status, left.error) != (right.status, right.error):
            return False
        if self._value_name(left) == self._value_name(right):  # Perhaps by their own `==` alone.
            right = replace(right, value=left.value)
        before = copy.deepcopy(self.noise)
        self.noise.learn(left, right, finely)
        if not (are_alike := self.verdict(one) == self.verdict(other)):
            self.noise = before
        return are_alike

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
