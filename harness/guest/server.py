"""The fork server. Every guest process runs this loop on a socket of its own, and can be told to fork another.

The first process never runs the target, so it always notices that the host has gone and can end all the others.
"""

from __future__ import annotations

import contextlib
import faulthandler
import os
import signal
import socket
import sys
import threading
import traceback
import warnings
from collections.abc import Generator, Mapping
from typing import Any, NoReturn

from . import engine, invoke, processes, wire
from .calls import Calling
from .core import births, control
from .core.native import UnsupportedInterpreter
from .files.handles import Handles
from .sources import addresses, randomness
from .tracing import writes


def _redirect(descriptor: int, path: str) -> None:
    opened = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o600)
    os.dup2(opened, descriptor)
    os.close(opened)


class Server:
    """Answers the host: each request's `do` names the method that handles it."""

    def __init__(self, descriptor: int, bytecode: str) -> None:
        self.bytecode = bytecode
        self.handles = Handles(())
        self._listen(descriptor)

    def _listen(self, descriptor: int) -> None:
        self.channel, self.pid = socket.socket(fileno=descriptor), os.getpid()
        self.channel.set_inheritable(False)
        self.spared: list[int] = []

    def start(self, request: Mapping[str, Any]) -> object:
        sys.path[:0] = request["path"]
        sys.argv[:] = [request["file"] or request["module"], *request["arguments"]]
        blind = engine.start({**request, "bytecode": self.bytecode})
        if not request["plain"]:
            writes.install()
        self.invoker = invoke.Invoker(request)
        self.stacks = open(os.path.join(request["private"], "stacks"), "a")  # noqa: SIM115
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
        faulthandler.enable(self.stacks)
        faulthandler.register(signal.SIGUSR2, self.stacks)
        processes.adopt_orphans()
        self.undone = [*request["view"]["project"], *request["view"]["own"]]  # Folders that are put back after a run.
        self.handles = Handles(self.undone)
        return {"blind": blind}

    def fork(self, request: Mapping[str, Any], descriptor: int) -> object:
        with randomness.unnoticed_fork(), warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Native idle threads; the host has weighed them.
            pid = os.fork()
        if pid:
            os.close(descriptor)
            self.spared.append(pid)
            return {"pid": pid}
        os.setsid()
        self.channel.close()
        self._listen(descriptor)
        self.handles.renew()
        _redirect(1, request["stdout"])
        _redirect(2, request["stderr"])
        return None

    def end(self, request: Mapping[str, Any]) -> object:
        self.spared.remove(request["pid"])
        status = processes.end(request["pid"])
        processes.end_strays(self.spared)
        return {"status": status}

    def load(self, request: Mapping[str, Any]) -> Calling[object]:
        reply = yield from self.invoker.run(request, load_only=True)
        addresses.note_import()
        return self._to_keep(reply)

    def warm(self, request: Mapping[str, Any]) -> Calling[object]:
        reply = yield from self.invoker.run(request)
        addresses.release_dead()
        return self._to_keep(reply)

    def rehearse(self, request: Mapping[str, Any]) -> Calling[object]:
        """A call that only gives the next one a history."""
        reply = yield from self.invoker.run({"order": {**request["order"], "rehearsal": True}})
        addresses.release_dead()
        return reply

    def _to_keep(self, reply: dict[str, Any]) -> object:
        """Get ready to be forked from. Threads do not survive a fork, and child processes would be shared."""
        if not self.invoker.plain:
            control.settle()
        control.begin({"native": True})
        births.prepare_for_forks()
        processes.adopt_orphans()
        helpers = threading.active_count() > 1 or processes.has_children()
        self.handles = Handles(self.undone)
        return {**reply, "forkable": self.handles.can_be_renewed and not helpers}

    def run(self, request: Mapping[str, Any]) -> Calling[object]:
        replies = []
        for variant in request["variants"]:
            replies.append((yield from self.invoker.run(variant, last=True)))
        return replies

    def compare(self, request: Mapping[str, Any]) -> object:
        return {"same": invoke.mean_the_same(request["left"], request["right"])}

    def versions(self, request: Mapping[str, Any]) -> object:
        from .versions import versions

        return versions(request["packages"])

    def _answer(self, request: Mapping[str, Any], descriptors: list[int]) -> Calling[object]:
        try:
            answer = getattr(self, request["do"])(request, *descriptors)
            return (yield from answer) if isinstance(answer, Generator) else answer
        except invoke.BadTarget as error:
            return {"refused": str(error)}
        except UnsupportedInterpreter as error:
            return {"refused": f"{sys.executable} cannot be used: {error}"}
        except Exception:
            return {"broken": traceback.format_exc()}

    def serve(self) -> Calling[NoReturn]:
        try:
            with contextlib.suppress(EOFError, OSError, KeyboardInterrupt):
                while True:
                    answer = yield from self._answer(*wire.receive(self.channel))
                    if os.getpid() != self.pid:  # A fork made by the target has run off the end of the target.
                        os._exit(0)
                    if answer is None:  # A new process has been asked nothing yet.
                        continue
                    try:
                        wire.send(self.channel, answer)
                    except (TypeError, ValueError) as error:
                        wire.send(self.channel, {"refused": f"the target's result is not JSON data: {error}"})
            for pid in self.spared:
                processes.end(pid)
            if self.handles.owner == self.pid:  # Its files have been put back many times since it last ran.
                self.handles.renew()
            processes.take_last_steps()
            processes.end_strays(())
        finally:
            os._exit(0)
