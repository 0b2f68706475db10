"""Runs tasks on Dask distributed. Tasks and outcomes carry all their data, so no disk is shared."""

from __future__ import annotations

import contextlib
import queue
import threading
import time
import uuid
from collections.abc import Collection
from typing import Any

from anyorder.fuzz.campaign.workers.pool import LocalPool, Lost
from anyorder.fuzz.model import TargetSpec
from anyorder.harness.errors import UsageError

_CONNECT_SECONDS = 10
_NO_WORKER_SECONDS = 120.0
_RECOUNT_SECONDS = 2.0

_REST_SECONDS = 10.0
"""Nobody tells a Dask worker that a campaign was killed, so its processes end when no task has come for so long."""

_resting: dict[str, dict[object, LocalPool]] = {}
"""On a Dask worker: the processes that no thread is using, by campaign and by a token for that one rest."""


def run_remotely(campaign: str, spec: TargetSpec, task: Any) -> Any:
    """Runs on a Dask worker. The work goes to a child process, since Dask's threads must not fork or crash."""
    resting, rest = _resting.setdefault(campaign, {}), object()
    try:
        _, pool = resting.popitem()
    except KeyError:
        pool = LocalPool(spec, 1)
    outcome = pool.run(task)
    resting[rest] = pool

    def retire() -> None:
        if resting.pop(rest, None):  # Otherwise another thread has taken it since.
            pool.close()

    timer = threading.Timer(_REST_SECONDS if campaign in _resting else 0, retire)
    timer.daemon = True
    timer.start()
    return outcome


def release(campaign: str) -> None:
    for pool in list(_resting.pop(campaign, {}).values()):
        pool.close()


class DaskPool:
    """A `Pool` on a cluster, with a slot for each of its threads."""

    def __init__(self, spec: TargetSpec, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise UsageError("--scheduler needs Dask: install anyorder with its [dask] extra") from None
        try:
            self._client: Any = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise UsageError(f"--scheduler {address}: cannot connect: {error}") from None
        self._address = address
        self._spec = spec
        self._campaign = uuid.uuid4().hex
        self._futures: dict[int, Any] = {}
        self._ready: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._staffed = self._counted = time.monotonic()
        self.slots = 1
        self._count_threads()

    def submit(self, ticket: int, task: Any) -> None:
        # Earlier tickets first: a campaign with a fixed number of programs takes outcomes in that order.
        future = self._client.submit(run_remotely, self._campaign, self._spec, task, pure=False, priority=-ticket)
        self._futures[ticket] = future
        future.add_done_callback(lambda _: self._ready.put(ticket))

    def wait(self, timeout: float) -> dict[int, Any]:
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            self._count_threads()
        try:
            ticket = self._ready.get(timeout=timeout)
        except queue.Empty:
            return {}
        if ticket not in self._futures:
            return {}
        try:
            return {ticket: self._futures.pop(ticket).result()}
        except Exception as error:  # Dask raises whatever the task, its worker or the network did.
            return {ticket: Lost(f"Dask gave {type(error).__name__}: {error}")}

    def abandon(self, tickets: Collection[int]) -> None:
        self._client.cancel([self._futures.pop(ticket) for ticket in tickets])

    def close(self) -> None:
        with contextlib.suppress(Exception):  # A cluster that is gone has nothing left to release.
            self._client.cancel(list(self._futures.values()))
            self._client.run(release, self._campaign, on_error="ignore")
        self._client.close()

    def _count_threads(self) -> None:
        self._counted = time.monotonic()
        try:
            threads = sum(self._client.nthreads().values())
        except Exception as error:  # As above.
            raise UsageError(
                f"--scheduler {self._address}: lost the scheduler ({error}); add --resume to continue"
            ) from None
        self.slots = max(threads, 1)
        if threads:
            self._staffed = self._counted
        elif self._counted - self._staffed > _NO_WORKER_SECONDS:
            raise UsageError(
                f"--scheduler {self._address}: no worker for {_NO_WORKER_SECONDS:.0f} s; add --resume to continue"
            )
