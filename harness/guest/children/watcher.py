"""A process that sees each program that a run and its descendants execute, and makes every Python join the run.

An environment variable alone would not do: `env -i`, lit and `PYTHONPATH=src python` all drop it on the way, and nobody
would know that a Python had run unseen. Other programs are left as they are, and never see a variable of ours.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import signal
import struct
import sys
import zlib
from collections.abc import Iterable

from . import lit, ptrace
from .python_options import PythonOptions
from .ticket import Lineage, Ticket

_PYTHON = re.compile(r"\.?(python|pypy|platform-python)[\d.]*[dmt]*(-dbg|-wrapped)?")
_SHELLS = ("sh", "ash", "bash", "dash", "ksh", "zsh", "busybox")
_STOPPING_SIGNALS = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
# A debugger, or a program built with a leak checker, uses ptrace itself. These are names in its dynamic symbols.
_USES_PTRACE = (b"\0ptrace\0", b"\0__asan_init\0", b"\0__lsan_init\0", b"\0liblsan.so")
_SYMBOLS_END = 4 << 20  # Bytes. The linker puts dynamic symbols at the start of a file.
_GUEST_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def _numbered(parent: int, ordinal: int) -> int:
    return zlib.crc32(f"{parent} {ordinal}".encode())


class _Thread:
    """A watched thread.

    With `starts_in_sequence`, it starts the same children in the same sequence in every run. With `forks_do_too`, so do
    its forks. That is true of a shell's subshells, but not of a pool's workers, which race for their tasks.
    """

    def __init__(self, lineage: Lineage, starts_in_sequence: bool = False, forks_do_too: bool = False) -> None:
        self.lineage, self.starts_in_sequence, self.forks_do_too = lineage, starts_in_sequence, forks_do_too
        self.started = self.started_in_sequence = 0

    def start(self, is_thread: bool) -> _Thread:
        """The thread or process that it has just started."""
        self.started += 1
        steady = self.lineage.steady
        if self.starts_in_sequence and not is_thread:
            self.started_in_sequence += 1
            steady = _numbered(steady, self.started_in_sequence)
        lineage = Lineage(steady, _numbered(self.lineage.unique, self.started))
        is_in_sequence = self.forks_do_too and not is_thread
        return _Thread(lineage, is_in_sequence, is_in_sequence)


def _program_of(pid: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/exe")
    except OSError:  # A program that may be run but not read is no Python installation.
        return ""


@functools.cache
def _uses_ptrace(program: str) -> bool:
    try:
        with open(program, "rb") as stream:
            start = stream.read(_SYMBOLS_END)
    except OSError:
        return False
    return any(symbol in start for symbol in _USES_PTRACE)


def _can_reach(pid: int, paths: Iterable[str]) -> bool:
    is_same_user = os.stat(f"/proc/{pid}").st_uid == os.geteuid()
    return is_same_user and all(os.path.exists(f"/proc/{pid}/root{path}") for path in paths)


def _environment_of(program: ptrace.NewProgram) -> dict[str, str]:
    pairs = (os.fsdecode(variable).partition("=") for variable in program.variables)
    return {name: value for name, _, value in pairs}


class ExecWatcher:
    """Watches the process `root` and all that it starts, until they have ended."""

    def __init__(self, root: int, ticket_path: str, is_worker: bool) -> None:
        self._root, self._ticket_path = root, ticket_path
        self._mailbox = ""  # That of the ticket under which `root` last started something.
        self._threads: dict[int, _Thread] = {}
        self._early: dict[int, int] = {}  # The status of each new thread that stopped before its parent told of it.
        self._attach(root, _Thread(Lineage(unique=root) if is_worker else Lineage(), starts_in_sequence=not is_worker))
        for number, name in enumerate(sorted(os.listdir(f"/proc/{root}/task"), key=int)):
            with contextlib.suppress(OSError):  # It has ended, or it is watched already.
                self._attach(int(name), _Thread(Lineage(unique=_numbered(self._threads[root].lineage.unique, -number))))

    def _attach(self, number: int, thread: _Thread) -> None:
        ptrace.attach(number)
        self._threads[number] = thread

    def watch(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while True:
                self._handle(*os.waitpid(-1, ptrace.ALL_CHILDREN))

    def _handle(self, thread: int, status: int) -> None:
        if not os.WIFSTOPPED(status):
            self._threads.pop(thread, None)
            return
        if thread not in self._threads:
            self._early[thread] = status
            return
        event, received = status >> 16, os.WSTOPSIG(status)
        with contextlib.suppress(ProcessLookupError):  # It may be killed at any moment.
            if event in (ptrace.FORK, ptrace.VFORK, ptrace.CLONE):
                self._on_start(thread, is_thread=event == ptrace.CLONE)
                ptrace.resume(thread)
            elif event == ptrace.EXEC:
                self._on_exec(thread)
            elif event == ptrace.STOP and received in _STOPPING_SIGNALS:
                ptrace.keep_stopped(thread)
            else:
                ptrace.resume(thread, 0 if event else received)

    def _on_start(self, parent: int, is_thread: bool) -> None:
        if parent == self._root and (mailbox := Ticket.read(self._ticket_path).mailbox) != self._mailbox:
            # A test's children get the same numbers whether or not other tests ran before it.
            self._mailbox, self._threads[parent].started_in_sequence = mailbox, 0
        child = ptrace.started_by(parent)
        self._threads[child] = self._threads[parent].start(is_thread)
        if child in self._early:
            self._handle(child, self._early.pop(child))

    def _on_exec(self, pid: int) -> None:
        thread, program = self._threads[pid], _program_of(pid)
        name = os.path.basename(program)
        thread.starts_in_sequence = thread.forks_do_too = name in _SHELLS
        if _PYTHON.fullmatch(name):
            ticket = Ticket.read(self._ticket_path)
            try:
                why_not = self._invite(ptrace.NewProgram(pid), ticket, thread)
            except (OSError, struct.error) as error:
                why_not = f"its environment could not be changed: {error}"
            if why_not:
                ptrace.check_stopped(pid)  # Reading a process that has just been killed fails in many ways.
                ticket.report_unfollowed(program, why_not, is_python=True)
        elif _uses_ptrace(program):
            why = (
                "it is a debugger or has a leak checker, so anyorder cannot vary the orders of a Python that it starts"
            )
            Ticket.read(self._ticket_path).report_unfollowed(program, why, is_python=False)
            del self._threads[pid]
            ptrace.detach(pid)
            return
        ptrace.resume(pid)

    def _invite(self, python: ptrace.NewProgram, ticket: Ticket, thread: _Thread) -> str | None:
        """Make a Python join the run, if it should. Returns why that cannot be done, if it cannot."""
        arguments, original = list(map(os.fsdecode, python.arguments)), _environment_of(python)
        if any(word.startswith(_GUEST_FOLDER) for word in arguments):
            return None  # The target runs anyorder, whose guests take their orders from that.
        thread.starts_in_sequence = "--multiprocessing-fork" not in arguments
        options = PythonOptions(arguments)
        if lit.is_tool(options.program) and not {"lit", "filecheck"} & set(ticket.settings["packages"]):
            thread.forks_do_too = lit.ONE_WORKER in (*arguments, *original.get("LIT_OPTS", "").split())
            return None  # They run much faster without the engine, and what they start is still seen.
        if options.skips_site:
            return "it was started with -S, which keeps anyorder out of it; start it without -S"
        if not _can_reach(python.pid, (self._ticket_path, _GUEST_FOLDER)):
            return "it runs in a sandbox or as another user, where it cannot read anyorder's files"
        arguments, env = options.heeding_environment(original)
        env = ticket.environment(self._ticket_path, env, original, lineage=thread.lineage, watcher=os.getpid())
        variables = [os.fsencode(f"{name}={value}") for name, value in env.items()]
        python.start_with(list(map(os.fsencode, arguments)), variables)
        return None


def main(root: int, ticket_path: str, is_worker: bool) -> None:
    """Print this process's id, wait for a line that says that it may attach, and print another line once it has."""
    if os.fork():  # The target must not find a child that it did not start.
        os._exit(0)
    os.setsid()
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))  # The target may be waiting for the last copy of a pipe to close.
    print(os.getpid(), flush=True)
    sys.stdin.readline()
    watcher = ExecWatcher(root, ticket_path, is_worker)
    print("watching", flush=True)
    watcher.watch()
