"""The order in which tasks complete: `as_completed` and `wait`, of futures and of asyncio, and `imap_unordered`.

The tasks run as they would. Their results are held back until the one whose turn it is has ended, but not for ever: a
task may be waiting for what the caller will do with another's result.
"""

from __future__ import annotations

import functools
import math
import sys
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import ModuleType
from typing import Any

from ..core import births, evidence, hooks, ranking, sites
from ..core.control import paused, state

# A finished task is held back for this long, plus as long as it took itself. The limit is shorter for `wait`, with
# which code races a task against a timer, so that a much slower task still loses. It is shortest in asyncio, where a
# busy machine delays all tasks alike.
_HOLD_SECONDS, _HOLD_SECONDS_IN_A_RACE, _HOLD_SECONDS_ON_ONE_THREAD = 2.0, 0.25, 0.05
_POLL = 0.005

_pools: weakref.WeakKeyDictionary[Any, tuple[int, int]] = weakref.WeakKeyDictionary()  # By future: pool and its width.
_held_back: weakref.WeakSet[Any] = weakref.WeakSet()
# The runs and sites at which a wait has timed out. A loop there would wait in vain every time, and look like a hang.
_given_up: dict[tuple[int, sites.Site | None], None] = {}


class _TaskNumber(int):
    """A task, as a finding shows it."""

    def __repr__(self) -> str:
        return f"task {self + 1}"


def _site() -> sites.Site | None:
    return None if state.variant.native or state.paused else sites.locate(sys._getframe(), "completion")


def _turns(site: sites.Site, numbers: Sequence[int]) -> list[int]:
    """These tasks, in the order in which they are to be seen to end."""
    variant = state.variant
    if len(numbers) < 2:
        return list(numbers)
    occurrence, order = variant.permutation(site, len(numbers))
    evidence.note_order(variant, site, occurrence, None, list(map(_TaskNumber, numbers)), order)
    evidence.note_hashes(variant, site.key, ranking.VOLATILE, ())
    if order is not None:
        evidence.note_consumer(variant, site.key, site)
    return [numbers[at] for at in order] if order is not None and variant.shows(site) else list(numbers)


def _in_turn(site: sites.Site, tasks: Iterable[Any]) -> tuple[list[Any], list[Any]]:
    """The tasks as they were given, or for a set as they were made; and in their turns."""
    if isinstance(tasks, (set, frozenset)):
        births.refresh()
        tasks = sorted(ranking.members(tasks), key=lambda task: births.birth(task) or 0)
    given = list(dict.fromkeys(tasks))
    return given, [given[number] for number in _turns(site, range(len(given)))]


class _HoldLimit:
    """Says when to stop waiting for the task whose turn it is, and to take another that has ended."""

    def __init__(self, site: sites.Site | None, seconds: float, timeout: float | None) -> None:
        self._place = state.variant.serial, site
        self._seconds, self._began = seconds, time.monotonic()
        self._deadline = math.inf if timeout is None else self._began + timeout
        self._ended, self._until = 0, math.inf

    @property
    def timed_out(self) -> bool:
        return time.monotonic() >= self._deadline

    def is_over(self, ended: int) -> bool:
        """`ended` counts the tasks that have ended so far. Each new one starts the wait anew."""
        now = time.monotonic()
        if ended > self._ended:
            self._ended, self._until = ended, now + self._seconds + (now - self._began)
        if now >= self._until:
            _given_up[self._place] = None
        return self._place in _given_up or self.timed_out


class _Queue:
    """Futures or asyncio's tasks, to be handed out in their turns."""

    def __init__(self, turns: list[Any], limit: _HoldLimit) -> None:
        self.left, self.limit, self._size = turns, limit, len(turns)

    def take(self) -> Any:
        """The next to hand out, or None if the caller must wait."""
        if self.left[0].done():
            return self.left.pop(0)
        ended = [task for task in self.left if task.done()]
        if self.limit.is_over(self._size - len(self.left) + len(ended)) and ended:
            self.left.remove(ended[0])
            return ended[0]
        return None


def _ends_the_wait(task: Any, return_when: str) -> bool:
    return return_when == "FIRST_COMPLETED" or (not task.cancelled() and task.exception() is not None)


def _possible(given: list[Any], turns: list[Any]) -> list[Any]:
    """`turns`, except that no task ends before a pool of its width could have started it."""
    waiting: dict[tuple[int, int], list[Any]] = {}
    for future in given:
        waiting.setdefault(_pools.get(future, (0, len(given))), []).append(future)
    turn, order = {future: at for at, future in enumerate(turns)}, []
    while started := [(turn[each], pool) for pool, queue in waiting.items() for each in queue[: pool[1]]]:
        at, pool = min(started)
        waiting[pool].remove(turns[at])
        order.append(turns[at])
    return order


def _take_over_futures(module: ModuleType) -> None:
    real_as_completed, real_wait = module.as_completed, module.wait

    def handed_out(queue: _Queue) -> Iterator[Any]:
        while queue.left:
            if (future := queue.take()) is not None:
                yield future
            elif queue.limit.timed_out:
                return
            else:
                real_wait(queue.left[:1], _POLL)

    def in_turns(site: sites.Site, futures: Iterable[Any], timeout: float | None) -> Iterator[Any]:
        queue = _Queue(_in_turn(site, futures)[1], _HoldLimit(site, _HOLD_SECONDS, timeout))
        yield from handed_out(queue)
        yield from real_as_completed(queue.left, 0)  # For its own TimeoutError.

    @functools.wraps(real_as_completed)
    def as_completed(fs: Iterable[Any], timeout: float | None = None) -> Any:
        site = _site()
        return real_as_completed(fs, timeout) if site is None else in_turns(site, fs, timeout)

    @functools.wraps(real_wait)
    def wait(fs: Iterable[Any], timeout: float | None = None, return_when: str = "ALL_COMPLETED") -> Any:
        site = _site()
        if site is None or timeout == 0 or return_when not in ("FIRST_COMPLETED", "FIRST_EXCEPTION"):
            return real_wait(fs, timeout, return_when)
        given, turns = _in_turn(site, fs)
        queue, done = _Queue(_possible(given, turns), _HoldLimit(site, _HOLD_SECONDS_IN_A_RACE, timeout)), set()
        for future in handed_out(queue):
            done.add(future)
            if _ends_the_wait(future, return_when):
                break
        return module._base.DoneAndNotDoneFutures(done, set(queue.left))

    for owner in (module, module._base):
        vars(owner).update(as_completed=as_completed, wait=wait)


def _note_widths(executor: Any) -> None:
    real_submit = executor.submit

    @functools.wraps(real_submit)
    def submit(self: Any, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        future = real_submit(self, function, *args, **options)
        _pools[future] = id(self), self._max_workers
        return future

    executor.submit = submit


def _take_over_asyncio(asyncio: ModuleType) -> None:
    real_as_completed, real_wait = asyncio.as_completed, asyncio.wait

    async def next_of(queue: _Queue) -> Any:
        """None once the caller's timeout has passed."""
        while (task := queue.take()) is None and not queue.limit.timed_out:
            await real_wait(queue.left[:1], timeout=_POLL)
        return task

    class AsCompleted(Iterator[Any]):
        """Plain iteration gives an awaitable for each result. From 3.13 on, `async for` gives the tasks."""

        def __init__(self, queue: _Queue) -> None:
            self._queue, self._count = queue, len(queue.left)

        def __next__(self) -> Any:
            if not self._count:
                raise StopIteration
            self._count -= 1
            return self._result()

        async def _task(self) -> Any:
            if (task := await next_of(self._queue)) is None:
                raise asyncio.TimeoutError
            return task

        async def _result(self) -> Any:
            return (await self._task()).result()

        if sys.version_info >= (3, 13):

            async def __aiter__(self) -> Any:
                while self._queue.left:
                    yield await self._task()

    @functools.wraps(real_as_completed)
    def as_completed(fs: Any, *, timeout: float | None = None) -> Any:
        site = _site()
        if site is None or asyncio.isfuture(fs) or asyncio.iscoroutine(fs):
            return real_as_completed(fs, timeout=timeout)
        # asyncio starts coroutines in the order of a set, so that order is varied with the other.
        tasks = [asyncio.ensure_future(each) for each in _in_turn(site, fs)[1]]
        return AsCompleted(_Queue(tasks, _HoldLimit(site, _HOLD_SECONDS, timeout)))

    @functools.wraps(real_wait)
    async def wait(fs: Any, *, timeout: float | None = None, return_when: str = "ALL_COMPLETED") -> Any:
        site = _site()
        is_race = return_when in ("FIRST_COMPLETED", "FIRST_EXCEPTION") and timeout != 0
        if site is None or not is_race or not isinstance(fs, (set, frozenset, list, tuple, dict)):
            return await real_wait(fs, timeout=timeout, return_when=return_when)
        with paused():
            # On one thread, the caller can know that a task has ended.
            is_open = fs and all(asyncio.isfuture(task) and (task in _held_back or not task.done()) for task in fs)
        if not is_open:
            return await real_wait(fs, timeout=timeout, return_when=return_when)
        queue, done = _Queue(_in_turn(site, fs)[1], _HoldLimit(site, _HOLD_SECONDS_ON_ONE_THREAD, timeout)), set()
        while queue.left and (task := await next_of(queue)) is not None:
            done.add(task)
            if _ends_the_wait(task, return_when):
                break
        _held_back.update(queue.left)
        return done, set(queue.left)

    for owner in (asyncio, asyncio.tasks):
        vars(owner).update(as_completed=as_completed, wait=wait)


def _take_over_pools(module: ModuleType) -> None:
    unordered = module.IMapUnorderedIterator

    class InTurns(unordered):  # type: ignore[misc,valid-type]
        """Each result is chosen among the tasks that the pool's workers could be running at that point."""

        def __init__(self, pool: Any) -> None:
            super().__init__(pool)
            self._site, self._width = _site(), pool._processes
            self._arrived: dict[int, Any] = {}
            self._open: list[int] = []  # The lowest numbers that have not been handed out.
            self._opened, self._limit = 0, _HoldLimit(self._site, _HOLD_SECONDS, None)

        def _set(self, number: int, result: Any) -> None:
            if self._site is None:
                return super()._set(number, result)  # type: ignore[no-any-return]
            with self._cond:
                self._arrived[number] = result
                self._index += 1
                self._cond.notify()
                if self._index == self._length:
                    del self._cache[self._job]
                    self._pool = None

        def _choose(self, site: sites.Site, must: bool) -> int | None:
            while len(self._open) < self._width or (self._arrived and min(self._arrived) >= self._opened):
                self._open.append(self._opened)
                self._opened += 1
            running = [number for number in self._open[: self._width] if number < (self._length or math.inf)]
            if self._arrived and all(number in self._arrived for number in running):
                return _turns(site, running)[0]
            return min(self._arrived, default=None) if must or self._limit.is_over(self._index) else None

        def next(self, timeout: float | None = None) -> Any:
            if self._site is None:
                return super().next(timeout)
            caller = _HoldLimit(None, 0, timeout)
            with self._cond:
                while (number := self._choose(self._site, caller.timed_out)) is None:
                    if not self._arrived and self._index == self._length:
                        raise StopIteration
                    if caller.timed_out:
                        raise module.TimeoutError
                    self._cond.wait(_POLL)
                self._open.remove(number)
                has_succeeded, value = self._arrived.pop(number)
            if has_succeeded:
                return value
            raise value

        __next__ = next

    vars(module)["IMapUnorderedIterator"] = InTurns


def install() -> None:
    hooks.after_import("concurrent.futures", _take_over_futures)
    hooks.after_import("concurrent.futures.thread", lambda module: _note_widths(module.ThreadPoolExecutor))
    hooks.after_import("concurrent.futures.process", lambda module: _note_widths(module.ProcessPoolExecutor))
    hooks.after_import("asyncio", _take_over_asyncio)
    hooks.after_import("multiprocessing.pool", _take_over_pools)
