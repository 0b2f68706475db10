"""Noticing that the target is about to start a program, so that a target which starts none pays for no watcher."""

from __future__ import annotations

import _posixsubprocess
import contextlib
import functools
import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any, NoReturn

from ..core import hooks, sites
from ..core.control import RunningOrder, state
from ..core.native import replace_builtin
from ..sources import workers
from ..tracing import reach
from . import ptrace
from .ticket import HOOK_FOLDERS, Lineage, Ticket

_RUN_WATCHER = """
import sys
sys.path.append(sys.argv[1])
from children import watcher
watcher.main(int(sys.argv[2]), sys.argv[3], sys.argv[4] == "worker")
"""
_NO_PTRACE = (
    "this system does not allow ptrace, so anyorder misses any Python that is started with a cleared environment"
)
_ENV_IN_EXECUTE_CHILD = 7  # The position of `env` among the arguments of `Popen._execute_child`.

# As they were before the target ran, since a test may have replaced any of them when it starts a child.
_posix_spawn, _execv, _execve, _open, _PYTHON = os.posix_spawn, os.execv, os.execve, open, sys.executable
_LOADER_VARIABLES = {name: value for name, value in os.environ.items() if name.startswith("LD_")}

Environment = Mapping[Any, Any]  # Of text or bytes.


def _tracer() -> int:
    """The process that watches this thread, or 0."""
    with contextlib.suppress(OSError), _open("/proc/thread-self/status", "rb") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(b"TracerPid:"))
    return 0


class Follower:
    """Keeps the ticket of the run in force up to date, and this process watched."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = settings
        self._hook_folders = [folder for folder in os.environ.get(HOOK_FOLDERS, "").split(os.pathsep) if folder]
        self._ticket_path = ""
        self._ticket_for: RunningOrder | None = None
        self._watcher = 0
        self._may_watch = ptrace.is_supported()
        self._unwatched = Lineage()  # Without a watcher, this process numbers its children itself.
        self._lock = threading.RLock()
        os.register_at_fork(before=self._before_fork, after_in_child=self._after_fork)

    def inherit(self, ticket_path: str, watcher: int, lineage: Lineage, hook_folders: list[str]) -> None:
        """In a child: its own children use the same ticket and watcher."""
        self._ticket_path, self._ticket_for, self._watcher = ticket_path, state.variant, watcher
        self._may_watch, self._unwatched, self._hook_folders = bool(watcher), lineage, hook_folders

    def _write_ticket(self, variant: RunningOrder) -> None:
        tracemalloc = sys.modules.get("tracemalloc")
        frames = tracemalloc.get_traceback_limit() if tracemalloc and tracemalloc.is_tracing() else 0
        lines, mailbox = reach.running.aim if reach.running else {}, workers.mailbox_of(variant)
        ticket = Ticket(self._settings, variant.order, variant.detail, frames, lines, mailbox, self._hook_folders)
        self._ticket_path = self._ticket_path or os.path.join(self._settings["private"], f"ticket-{os.getpid()}")
        ticket.write(self._ticket_path)
        self._ticket_for = variant
        workers.post("started", workers.cpu_of_children())

    def _start_watcher(self) -> int:
        """Returns its process id, or 0 if it could not attach."""
        role = "run" if state.variant.post is None else "worker"
        options = ["-I", "-S", "-X", f"pycache_prefix={self._settings['bytecode']}", "-c", _RUN_WATCHER]
        command = [_PYTHON, *options, sites.ENGINE_FOLDER, str(os.getpid()), self._ticket_path, role]
        (its_input, to_watcher), (from_watcher, its_output) = os.pipe(), os.pipe()
        streams = [(os.POSIX_SPAWN_DUP2, end, number) for number, end in enumerate((its_input, its_output, its_output))]
        with _open(to_watcher, "wb", buffering=0) as requests, _open(from_watcher, "rb") as answers:
            try:
                launcher = _posix_spawn(_PYTHON, command, _LOADER_VARIABLES, file_actions=streams)
            finally:
                os.close(its_input)
                os.close(its_output)
            with contextlib.suppress(ChildProcessError):  # The target may ignore SIGCHLD.
                os.waitpid(launcher, 0)
            watcher = answers.readline().strip()
            if not watcher.isdigit():
                return 0
            ptrace.permit(int(watcher))
            requests.write(b"\n")
            return int(watcher) if answers.readline() == b"watching\n" else 0

    def _is_watched(self) -> bool:
        if self._may_watch and not (self._watcher and _tracer() == self._watcher):
            self._watcher = self._start_watcher()
            self._may_watch = bool(self._watcher)
        return self._may_watch

    def before_start(self, env: Environment | None) -> Environment | None:
        """Get ready for a program that is about to start with `env`, and return the environment to give it instead."""
        variant = state.variant
        if variant.native:
            return env
        with self._lock:
            if self._ticket_for is not variant:
                self._write_ticket(variant)
            return env if self._is_watched() else self._inviting(os.environ if env is None else env)

    def _inviting(self, env: Environment) -> Environment:
        """Without a watcher, the environment has to carry the request through whatever programs lie between."""
        ticket = Ticket.read(self._ticket_path)
        ticket.report_unfollowed("programs that start Python", _NO_PTRACE, is_python=False)
        self._unwatched = self._unwatched._replace(unique=self._unwatched.unique + os.getpid())
        given = {os.fsdecode(name): os.fsdecode(value) for name, value in env.items()}
        return ticket.environment(self._ticket_path, given, given, lineage=self._unwatched, watcher=0)

    def _before_fork(self) -> None:
        """Between runs, only a fork server forks. Each run then starts a watcher of its own, if it needs one."""
        if state.variant.native:
            if self._watcher and _tracer() == self._watcher:
                os.kill(self._watcher, signal.SIGKILL)
            self._watcher, self._ticket_path = 0, ""

    def _after_fork(self) -> None:
        self._lock = threading.RLock()  # A thread that is gone in this process may hold the old one.


follower: Follower | None = None


def _before_start(env: Environment | None) -> Any:
    return env if follower is None else follower.before_start(env)


def _follow_subprocess(subprocess: ModuleType) -> None:
    execute = subprocess.Popen._execute_child

    @functools.wraps(execute)
    def execute_child(*arguments: Any) -> None:
        changed = list(arguments)
        changed[_ENV_IN_EXECUTE_CHILD] = _before_start(arguments[_ENV_IN_EXECUTE_CHILD])
        execute(*changed)

    subprocess.Popen._execute_child = execute_child


def _following_fork_exec(fork_exec: Callable[..., int]) -> Callable[..., int]:
    """For libraries that go round `subprocess`, as joblib does. `workers` looks after those of `multiprocessing`."""

    def start(*arguments: Any) -> int:
        caller = next(frame for frame in sites.stack(sys._getframe()) if sites.kind_of(frame) != sites.ENGINE)
        if caller.f_globals.get("__name__") not in ("subprocess", "multiprocessing.util"):
            _before_start(None)
        return fork_exec(*arguments)

    return start


def _following_spawn(spawn: Callable[..., int]) -> Callable[..., int]:
    return lambda path, argv, env, /, **options: spawn(path, argv, _before_start(env), **options)


def _following_system(system: Callable[[Any], int]) -> Callable[[Any], int]:
    def run(command: Any) -> int:
        env = _before_start(None)
        if env is None:
            return system(command)
        return os.waitpid(_posix_spawn("/bin/sh", ["sh", "-c", command], env), 0)[1]

    return run


def execve(path: Any, argv: Sequence[Any], env: Environment | None) -> NoReturn:
    env = _before_start(env)
    if state.variant.post is None and not state.variant.native:
        # The run's own process has yet to answer the host, so it waits for the program and then ends as that did.
        pid = _posix_spawn(path, list(argv), os.environ if env is None else env)
        raise SystemExit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    if env is None:
        _execv(path, argv)  # type: ignore[arg-type]
    _execve(path, argv, env)  # type: ignore[arg-type]


def install(settings: Mapping[str, Any]) -> None:
    global follower
    follower = Follower(settings)
    hooks.after_import("subprocess", _follow_subprocess)
    for name in ("posix_spawn", "posix_spawnp"):
        replace_builtin(os, name, _following_spawn(getattr(os, name)))
    vars(_posixsubprocess)["fork_exec"] = _following_fork_exec(_posixsubprocess.fork_exec)
    replace_builtin(os, "system", _following_system(os.system))
    # The rest of `os.exec*` and `os.spawn*` is built on these two.
    replace_builtin(os, "execv", lambda path, argv, /: execve(path, argv, None))
    replace_builtin(os, "execve", execve)
    os.supports_fd.add(os.execve)
