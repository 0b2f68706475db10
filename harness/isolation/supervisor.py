"""The host's thread that serves the processes in a copied view.

It is a thread, not a process, since on most systems only an ancestor may read another process's memory.
"""

from __future__ import annotations

import contextlib
import errno
import json
import os
import select
import socket
import threading
from pathlib import Path

from .attributes import AttributeGuard, resolved
from .extent import Extent, is_within

_CALLS = ("open", "mkdir", "rmdir", "unlink", "remove", "rename", "replace", "link", "symlink")
_MAX_MESSAGE = 1 << 16


class Supervisor:
    """Answers the attribute guard, and makes calls that Landlock denies though they are outside the project.

    Landlock cannot let a process add to a folder above the project, such as /tmp or home, and keep it out of the
    project. Python processes send such calls to the socket at `address` (see `guest.files.relocation`).
    """

    def __init__(self, extent: Extent, address: Path) -> None:
        self._extent, self._guard = extent, AttributeGuard(extent)
        self._inbox, self._outbox = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        folder = os.open(address.parent, os.O_PATH)
        self._server.bind(f"/proc/self/fd/{folder}/{address.name}")  # A socket's whole path may be too long.
        os.close(folder)
        self._server.listen()
        self._thread = threading.Thread(target=self._serve, name="anyorder supervisor", daemon=True)
        self._thread.start()

    def enrol(self) -> None:
        """In a new process: put it under the attribute guard."""
        socket.send_fds(self._outbox, [b"listener"], [self._guard.install()])

    def _serve(self) -> None:
        poll, listeners = select.poll(), set[int]()
        poll.register(self._inbox, select.POLLIN)
        poll.register(self._server, select.POLLIN)
        while True:
            for descriptor, events in poll.poll():
                if descriptor == self._server.fileno():
                    with contextlib.suppress(OSError, ValueError), self._server.accept()[0] as caller:
                        self._act_for(caller)
                elif descriptor == self._inbox.fileno():
                    message, received, _, _ = socket.recv_fds(self._inbox, 16, 1)
                    if not message:
                        for listener in listeners:
                            os.close(listener)
                        return
                    os.set_inheritable(received[0], False)
                    listeners.add(received[0])
                    poll.register(received[0], select.POLLIN)
                elif events & select.POLLIN:
                    self._guard.answer(descriptor)
                else:  # All of its processes have ended.
                    poll.unregister(descriptor)
                    listeners.remove(descriptor)
                    os.close(descriptor)

    def _is_outside(self, call: str, path: str) -> bool:
        file = resolved(path, follows_link=call in ("open", "link"))
        holds_project = any(is_within(part, [file]) for part in (*self._extent.folders, *self._extent.files))
        return not (self._extent.protects(file) or holds_project or is_within(file, ("/dev", "/proc")))

    def _act_for(self, caller: socket.socket) -> None:
        call, arguments = json.loads(caller.recv(_MAX_MESSAGE))
        paths = [each for each in (arguments[1:] if call == "symlink" else arguments) if isinstance(each, str)]
        descriptors, failure = [], errno.EACCES
        if call in _CALLS and all(self._is_outside(call, path) for path in paths):
            if call == "open":  # A pipe with no reader must not hold up this thread.
                arguments[1] |= os.O_NONBLOCK
            try:
                result = getattr(os, call)(*arguments)
                descriptors, failure = [] if result is None else [result], 0
            except OSError as error:
                failure = error.errno or errno.EACCES
        try:
            socket.send_fds(caller, [str(failure).encode()], descriptors)
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def close(self) -> None:
        self._outbox.shutdown(socket.SHUT_WR)
        self._thread.join()
        for each in (self._inbox, self._outbox, self._server):
            each.close()
