"""The host's handle on guest processes: starting, forking, asking within limits, and ending them."""

from __future__ import annotations

import contextlib
import linecache
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anyorder.harness.errors import GuestError, OptionError, UsageError
from anyorder.harness.findings import Place
from anyorder.harness.guest import wire
from anyorder.harness.isolation.view import ProjectView, Snapshot
from anyorder.harness.paths import cache_folder

from .outcome import Outcome

MAX_OUTPUT = 256 << 20
DEFAULT_MEMORY = 4 << 30

_BOOT = Path(__file__).parents[1] / "guest" / "boot.py"
_POLL_SECONDS = 0.05  # How often limits are checked. An answer is seen at once.
_PATIENCE_SECONDS = 60.0  # For requests that run none of the target's code.
_CLEAN_UP_AFTER_LIMIT = 3.0  # Seconds. A hang is rerun many times, and one in native code does not heed Ctrl-C.
_STACK_LINE = re.compile(r'  File "(.*)", line (\d+) in (.*)')
_STANDARD_LIBRARY = re.compile(r"/lib/python3\.\d+/(?!.*-packages/)")
# A fork keeps only the forking thread, so numerical libraries must not start pools.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Heartbeat = Callable[[], float | None]
"""Called while an answer is awaited. If the run has made progress, it returns the seconds that the run has from now."""


class Died(Exception):
    """The process ended, or was ended, before it answered."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.failure())
        self.outcome = outcome


def find_python(python: str | Path | None) -> str:
    if python is None:
        return sys.executable
    found = shutil.which(os.path.expanduser(python))
    if found is None:
        raise OptionError("python", f"{python}: no such executable")
    return os.path.abspath(found)  # Not resolved: a virtual environment is known by the link's own place.


def unenforced_memory_note() -> str | None:
    """What to tell the user where no process's memory can be read, as on macOS."""
    return None if _resident_bytes(os.getpid()) else "--memory is not enforced: this system has no /proc to measure by"


def _resident_bytes(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except (OSError, IndexError):
        return 0


def _has_ended(pid: int) -> bool:
    """A child of the target may hold the socket open after the target itself has died."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")
    except OSError:
        return False


def _ending(status: int) -> str:
    if status >= 0:
        return f"the interpreter exited with status {status}"
    return f"the interpreter was killed by signal {-status} ({signal.strsignal(-status)})"


@dataclass
class Process:
    """One guest process: the first, which has `popen`, or a fork of `parent`."""

    channel: socket.socket
    pid: int
    view: ProjectView
    parent: Process | None = None
    popen: subprocess.Popen[bytes] | None = None
    ended: bool = False
    cleans_up: bool = False  # At a limit it is interrupted first, not killed at once.
    files: Snapshot = Snapshot()  # noqa: RUF009  # What its forks find in the view.

    @classmethod
    def start(cls, python: str, view: ProjectView, folder: Path, env: Mapping[str, str]) -> Process:
        view.reset(Snapshot())
        ours, theirs = socket.socketpair()
        with theirs, open(view.private / "stderr", "wb") as log:
            try:
                popen = view.start(  # In a session of its own: Ctrl-C is for the host, which ends the guests in order.
                    [python, str(_BOOT), str(theirs.fileno()), str(cache_folder() / "guest")],
                    folder,
                    {**_ONE_THREAD, **env},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=log,
                    pass_fds=[theirs.fileno()],
                )
            except OSError as error:
                ours.close()
                raise OptionError("python", f"{python}: {error.strerror}") from None
        return cls(ours, popen.pid, view, popen=popen)

    def fork(self, keep_output: bool = False) -> Process:
        """Undoes what other runs have written since this process's `files` were taken."""
        self.view.reset(self.files)
        ours, theirs = socket.socketpair()
        private = self.view.private
        streams = {"stdout": str(private / "stdout") if keep_output else os.devnull, "stderr": str(private / "stderr")}
        with theirs:
            wire.send(self.channel, {"do": "fork", **streams}, [theirs.fileno()])
        return Process(ours, self._answer(_PATIENCE_SECONDS, 0)["pid"], self.view, parent=self, files=self.files)

    def ask(
        self,
        request: Mapping[str, Any],
        timeout: float = _PATIENCE_SECONDS,
        memory: int = 0,
        heartbeat: Heartbeat | None = None,
    ) -> Any:
        with contextlib.suppress(OSError):  # If it has died, waiting for the answer tells how.
            wire.send(self.channel, request)
        return self._answer(timeout, memory, heartbeat)

    def _answer(self, timeout: float, memory: int, heartbeat: Heartbeat | None = None) -> Any:
        deadline = time.monotonic() + timeout
        poll = select.poll()
        poll.register(self.channel, select.POLLIN)
        while not poll.poll(_POLL_SECONDS * 1000):
            if _has_ended(self.pid):
                raise self._crash()
            if heartbeat and (allowed := heartbeat()) is not None:
                deadline = time.monotonic() + allowed
            self._enforce_limits(deadline, memory)
        try:
            answer, _ = wire.receive(self.channel)
        except EOFError:
            raise self._crash() from None
        if isinstance(answer, dict) and "refused" in answer:
            raise UsageError(answer["refused"].replace(self.view.root, ""))
        if isinstance(answer, dict) and "broken" in answer:
            raise GuestError(answer["broken"])
        return self.view.with_real_paths(answer)

    def _enforce_limits(self, deadline: float, memory: int) -> None:
        if time.monotonic() > deadline:
            raise self._stop(Outcome("hung", error="it did not end within the time limit"))
        if memory and _resident_bytes(self.pid) > memory:
            raise self._stop(Outcome("exhausted", error=f"it used more than {memory >> 20} MiB of memory"))
        streams = (self.view.private / name for name in ("stdout", "stderr"))
        if memory and any(path.exists() and path.stat().st_size > MAX_OUTPUT for path in streams):
            raise self._stop(Outcome("exhausted", error=f"it printed more than {MAX_OUTPUT >> 20} MiB"))

    def _stop(self, outcome: Outcome) -> Died:
        stacks = self.view.private / "stacks"
        with contextlib.suppress(OSError):
            os.kill(self.pid, signal.SIGUSR2)  # Asks for its stack.
            for _ in range(20):
                time.sleep(0.01)
                if stacks.stat().st_size:
                    break
        if self.cleans_up:
            self.interrupt()
            self.wind_down(_CLEAN_UP_AFTER_LIMIT)
        self.end()
        return Died(Outcome(outcome.status, error=outcome.error, frames=self._last_stack()))

    def _crash(self) -> Died:
        # The socket closes a moment before the process has its status, and a kill now would replace that.
        for _ in range(100):
            if _has_ended(self.pid):
                break
            time.sleep(0.002)
        status = self.end()
        return Died(Outcome("crashed", error=_ending(status), exit_status=status, frames=self._last_stack()))

    def _last_stack(self) -> tuple[Place, ...]:
        stacks = self.view.private / "stacks"
        if not stacks.exists():
            return ()
        text = stacks.read_text(errors="replace").rpartition("Current thread")[2].partition("\n\n")[0]
        os.truncate(stacks, 0)
        frames = [(file.replace(self.view.root, ""), line, name) for file, line, name in _STACK_LINE.findall(text)]
        return tuple(
            Place(file, name, int(line), "raised", linecache.getline(file, int(line)).strip())
            for file, line, name in frames
            if not (file.startswith((str(_BOOT.parent), "<")) or _STANDARD_LIBRARY.search(file))
        )

    def has_threads(self) -> bool:
        """Native ones included, which Python does not know of. False on a system with no /proc."""
        return len(list(Path(f"/proc/{self.pid}/task").glob("*"))) > 1

    def interrupt(self) -> None:
        """Do to a fork and its children what Ctrl-C does in a terminal."""
        if not self.ended:
            with contextlib.suppress(OSError):
                os.killpg(self.pid, signal.SIGINT)

    def wind_down(self, seconds: float) -> None:
        """Tell a fork that no more requests will come, and give it this long to clean up and exit."""
        deadline = time.monotonic() + seconds
        with contextlib.suppress(OSError):
            self.channel.shutdown(socket.SHUT_WR)
            poll = select.poll()
            poll.register(self.channel, select.POLLIN)
            while time.monotonic() < deadline and not _has_ended(self.pid):
                if poll.poll(_POLL_SECONDS * 1000) and not self.channel.recv(1 << 16):
                    return

    def end(self) -> int:
        """End this process and all that it started, wait for them, and return its exit code."""
        if self.ended:
            return 0
        self.ended = True
        if self.popen is not None:
            self.channel.close()  # The first process takes that as the word to end every other.
            try:
                return self.popen.wait(_PATIENCE_SECONDS / 6)
            except subprocess.TimeoutExpired:
                self.popen.kill()
                return self.popen.wait()
        assert self.parent is not None
        with self.channel:
            return int(self.parent.ask({"do": "end", "pid": self.pid})["status"])
