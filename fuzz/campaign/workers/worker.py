"""A worker process: takes tasks from a pipe until the other end closes."""

from __future__ import annotations

import gc
import resource
import signal
import sys
from multiprocessing.connection import Connection
from typing import Any

from anyorder.fuzz.campaign.corpus import load_corpus
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.tasks import Conclude, Corpus, Prepare, PrepareResult, Search, Triage, own_fault
from anyorder.fuzz.campaign.workers.pool import Lost, SignOfLife
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.registry import open_target
from anyorder.fuzz.triage import triage
from anyorder.harness.errors import UsageError

_IDLE_SECONDS = 600.0
"""A last resort, should nobody close the pipe."""
_OBJECTS_PER_COLLECTION = 50_000
"""Graphs live for a whole batch, so at Python's 700 the collector walks them again and again for nothing."""


def serve(descriptor: int) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    connection = Connection(descriptor)
    executor: Executor | None = None

    def show_life(number: int | None = None, seconds: float = 0) -> None:
        try:
            connection.send(SignOfLife(number, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, seconds))
        except OSError:
            sys.exit(1)

    try:
        while connection.poll(_IDLE_SECONDS):
            spec, task = connection.recv()
            try:
                executor = executor or Executor(open_target(spec), show_life)
                outcome = _perform(executor, task)
            except UsageError as error:
                outcome = error
            except Exception:
                outcome = Lost(own_fault())
            connection.send(outcome)
    except (EOFError, OSError):
        pass  # The campaign is over, one way or another.
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if executor is not None:
            executor.target.close()


def _perform(executor: Executor, task: Prepare | Conclude | Search | Triage) -> Any:
    if not isinstance(task, Search) or task.turn is None:
        executor.target.begin_task()
    if isinstance(task, Search):
        return Searcher(executor, task).run()
    if isinstance(task, Triage):
        return triage(executor, task.evidence, task.seconds)
    if isinstance(task, Conclude):
        return executor.target.conclude(task.counters)
    description = executor.target.describe()
    if executor.target.spec.compile:
        executor.target.require_compiler()
    corpus = load_corpus(executor, task.corpus) if task.corpus and not description.inconclusive else Corpus()
    return PrepareResult(description, corpus, executor.target.effort)
