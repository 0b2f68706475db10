"""Worker processes on this machine. One that dies or falls silent is replaced, and its task comes back `Lost`."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import wait
from typing import Any, Protocol

from anyorder.fuzz.model import TargetSpec

SILENCE_LIMIT = 240.0
"""Seconds without a sign of life. A worker gives one for each run, and the slowest run is a compiler's."""
MOST_GROWTH = 1.2
"""Caches fill for hours, and a target may leak. So a worker is replaced once it has grown this much."""
_TASKS_TO_SETTLE = 3
"""Imports and the first caches are no leak."""
_STOPPED_LIMIT = 3.0
_EXIT_GRACE = 3.0
_BOOT = (
    "import os, sys; sys.path[:] = sys.argv[2].split(os.pathsep); "
    "from anyorder.fuzz.campaign.workers.worker import serve; serve(int(sys.argv[1]))"
)


@dataclass(frozen=True)
class Lost:
    """The outcome of a task whose worker is gone."""

    reason: str
    number: int | None = None
    """The program that the worker was at."""


@dataclass(frozen=True)
class SignOfLife:
    """What a worker sends while it is at a task, so that silence means a hang."""

    number: int | None = None
    """Set when the worker turns to another program."""
    memory: int = 0
    """The most that it has held, in the system's own unit."""
    seconds: float = 0
    """The time limit of the runs that it starts now. That of a large program can exceed `SILENCE_LIMIT`."""


class Pool(Protocol):
    """Where tasks run."""

    @property
    def slots(self) -> int:
        """How many tasks can run at once."""

    def submit(self, ticket: int, task: Any) -> None: ...

    def wait(self, timeout: float) -> dict[int, Any]:
        """The outcomes that are ready within the timeout, by ticket."""

    def abandon(self, tickets: Collection[int]) -> None: ...

    def close(self) -> None: ...


class Worker:
    """One process, which runs one task at a time. It exits by itself once this end of its pipe is closed."""

    def __init__(self, spec: TargetSpec) -> None:
        self.spec = spec
        self.connection, theirs = Pipe()
        with theirs:
            # A fixed hash seed, so that no set in our own code can make two workers disagree.
            environment = {**os.environ, "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, str(theirs.fileno()), os.pathsep.join(sys.path)],
                pass_fds=[theirs.fileno()],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the campaign, which then stops its workers in turn.
            )
        self._heard, self._silence_limit = time.monotonic(), SILENCE_LIMIT
        self._number: int | None = None
        self._tasks = self._memory = self._settled_memory = 0

    @property
    def is_bloated(self) -> bool:
        return self._tasks > _TASKS_TO_SETTLE and self._memory > MOST_GROWTH * self._settled_memory

    def start(self, task: Any) -> None:
        self._heard, self._number = time.monotonic(), None
        if self._tasks == _TASKS_TO_SETTLE:
            self._settled_memory = self._memory
        self._tasks += 1
        try:
            self.connection.send((self.spec, task))
        except OSError:
            self.process.kill()  # `poll` then reports the loss.

    def poll(self) -> Any:
        """The task's outcome, or None while it still runs."""
        try:
            while self.connection.poll():
                self._heard = time.monotonic()
                message = self.connection.recv()
                if not isinstance(message, SignOfLife):
                    return message
                self._memory, self._silence_limit = message.memory, SILENCE_LIMIT + message.seconds
                self._number = self._number if message.number is None else message.number
        except (EOFError, OSError):
            return Lost(f"its worker process ended with status {self.stop()}", self._number)
        silence = time.monotonic() - self._heard
        if silence > self._silence_limit or (silence > _STOPPED_LIMIT and self._is_stopped()):
            self.stop()
            return Lost("its worker process stopped responding", self._number)
        return None

    def _is_stopped(self) -> bool:
        try:
            return os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is not None
        except (AttributeError, ChildProcessError):  # Not every system can tell.
            return False

    def stop(self) -> int:
        self.connection.close()
        self.process.terminate()
        try:
            return self.process.wait(_EXIT_GRACE)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()


class LocalPool:
    """Workers are started when there is work for them."""

    def __init__(self, spec: TargetSpec, jobs: int) -> None:
        self.slots = jobs
        self._spec = spec
        self._idle: list[Worker] = []
        self._busy: dict[int, Worker] = {}
        self._queue: deque[tuple[int, Any]] = deque()

    def submit(self, ticket: int, task: Any) -> None:
        self._queue.append((ticket, task))
        self._dispatch()

    def warm(self, task: Any) -> None:
        """Starts every worker but one on a task whose outcome nobody wants, so that they start side by side."""
        for spare in range(1, self.slots):
            self.submit(-spare, task)

    def wait(self, timeout: float) -> dict[int, Any]:
        wait([worker.connection for worker in self._busy.values()], timeout)
        done = {ticket: outcome for ticket, worker in self._busy.items() if (outcome := worker.poll()) is not None}
        for ticket, outcome in done.items():
            worker = self._busy.pop(ticket)
            if isinstance(outcome, Lost) or worker.is_bloated:
                worker.stop()
            else:
                self._idle.append(worker)
        self._dispatch()
        return {ticket: outcome for ticket, outcome in done.items() if ticket >= 0}

    def run(self, task: Any, meanwhile: Callable[[], None] = lambda: None) -> Any:
        """Runs one task while no other is wanted, and waits for it."""
        self.submit(0, task)
        while not (done := self.wait(0.5)):
            meanwhile()
        return done[0]

    def abandon(self, tickets: Collection[int]) -> None:
        self._queue = deque(entry for entry in self._queue if entry[0] not in tickets)
        for ticket in [ticket for ticket in self._busy if ticket in tickets]:
            self._busy.pop(ticket).stop()
        self._dispatch()

    def close(self) -> None:
        workers = [*self._idle, *self._busy.values()]
        self._idle, self._busy = [], {}
        self._queue.clear()
        for worker in workers:
            worker.process.terminate()
        for worker in workers:
            worker.stop()

    def _dispatch(self) -> None:
        while self._queue and len(self._busy) < self.slots:
            ticket, task = self._queue.popleft()
            self._busy[ticket] = worker = self._take_worker()
            worker.start(task)

    def _take_worker(self) -> Worker:
        while self._idle:
            worker = self._idle.pop()
            if worker.process.poll() is None:
                return worker
            worker.stop()
        return Worker(self._spec)
