"""A worker process: takes tasks from a pipe until the other end closes."""

from __future__ import annotations

import resource
import signal
import sys
from multiprocessing.connection import Connection
from typing import Any

from anyorder.fuzz.campaign.corpus import load_corpus
from anyorder.fuzz.campaign.pool import Lost, SignOfLife
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.tasks import Conclude, Prepare, Prepared, Search, Triage, own_fault
from anyorder.fuzz.judge.prober import Prober
from anyorder.fuzz.targets.registry import open_target
from anyorder.fuzz.triage import triage
from anyorder.harness.errors import UsageError

_IDLE_SECONDS = 600.0
"""On a cluster nobody closes the pipe if the campaign is killed."""


def serve(descriptor: int) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    connection = Connection(descriptor)
    prober: Prober | None = None

    def show_life(number: int | None = None) -> None:
        try:
            connection.send(SignOfLife(number, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
        except OSError:
            sys.exit(1)

    try:
        while connection.poll(_IDLE_SECONDS):
            spec, task = connection.recv()
            try:
                prober = prober or Prober(open_target(spec), show_life)
                outcome = _perform(prober, task)
            except UsageError as error:
                outcome = error
            except Exception:
                outcome = Lost(own_fault())
            connection.send(outcome)
    except (EOFError, OSError):
        pass  # The campaign is over, one way or another.
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if prober is not None:
            prober.target.close()


def _perform(prober: Prober, task: Prepare | Conclude | Search | Triage) -> Any:
    prober.target.begin_task()
    if isinstance(task, Search):
        return Searcher(prober, task).run()
    if isinstance(task, Triage):
        return triage(prober, task.witness, task.seconds)
    if isinstance(task, Conclude):
        return prober.target.conclude(task.counters)
    description = prober.target.describe()
    if prober.target.spec.compile:
        prober.target.require_compiler()
    subjects, notes = load_corpus(prober, task.corpus if not description.inconclusive else ())
    return Prepared(description, tuple(subjects), tuple(notes), prober.target.batch)
