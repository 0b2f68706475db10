"""In a Python that the target has started: taking part in the run, before any code of its own."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from .. import engine
from ..core import births, sites
from ..core.control import state
from ..sources import randomness, workers
from ..tracing import reach
from . import spawning
from .ticket import Lineage, Ticket


class _ImportNotes:
    """A finder that finds nothing. It reports each chosen package at once, as the process may be killed later."""

    def __init__(self, ticket: Ticket) -> None:
        self._unseen = list(ticket.settings["packages"])
        self._traced_frames = ticket.traced_frames

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        if name in self._unseen:
            self._unseen.remove(name)
            workers.post("loaded", name)
            self.trace_allocations()

    def trace_allocations(self) -> None:
        """This is slow, so it waits until there is chosen code to make sets."""
        if self._traced_frames:
            __import__("tracemalloc").start(self._traced_frames)


def _own_script() -> str | None:
    """The script that this Python runs, named as its code will be, unless it belongs to an installed tool."""
    if sys.argv[0] == "-c":  # A worker of `multiprocessing` is started so, but has the same code as its parent.
        return None if sites.command_code().startswith("from multiprocessing.") else sites.COMMAND_FILE
    if sys.argv[0] in ("", "-"):
        return "<stdin>"
    if sys.argv[0] == "-m":
        return None
    script = os.path.join(os.getcwd(), sys.argv[0])
    is_installed = os.path.dirname(script) == os.path.dirname(sys.executable) or "-packages" + os.sep in script
    return None if is_installed else script


def enter(request: Mapping[str, Any]) -> None:
    ticket, lineage, script = Ticket.read(request["ticket"]), Lineage(*request["lineage"]), _own_script()
    engine.join(ticket.settings, ticket.order, ticket.detail, ticket.mailbox, script)
    state.variant.child, state.variant.thread = lineage.steady, threading.get_ident()
    randomness.branch(lineage.unique)
    assert spawning.follower is not None
    spawning.follower.inherit(request["ticket"], request["watcher"], lineage, ticket.hook_folders)
    workers.post("python")
    births.prepare_for_forks()  # That also spares the collector from going through the engine again and again.
    notes = _ImportNotes(ticket)
    sys.meta_path.insert(0, notes)
    for name in (*sys.modules, os.path.splitext(os.path.basename(sys.argv[0]))[0]):
        notes.find_spec(name)
    if script or not ticket.settings["packages"]:
        notes.trace_allocations()
    if ticket.lines:
        reach.Tracer(ticket.lines, workers.post_line).start()
