"""What every private view of the project offers, whichever way it is made."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, Self

from . import settings
from .extent import Extent, is_within, matches
from .mirror import FOLDER, Edits, Entry, Mirror, remove

_OTHER_TEMPORARY_FOLDERS = ("/var/tmp", "/tmp", "/dev/shm")


class Unavailable(Exception):
    """This way of making a view cannot be had here. The message says why."""


class Snapshot(NamedTuple):
    """A state of a view's files. The default is the project as it is."""

    edits: Edits = MappingProxyType({})
    layers: tuple[str, ...] = ()  # For an overlay, newest first.


def _new_root(extent: Extent) -> str:
    for parent in (tempfile.gettempdir(), *_OTHER_TEMPORARY_FOLDERS):
        if not is_within(os.path.realpath(parent), extent.folders):
            with contextlib.suppress(OSError):
                return os.path.realpath(tempfile.mkdtemp(prefix="anyorder-", dir=parent))
    raise Unavailable("there is no temporary folder outside the project; set TMPDIR to one")


def write_replacement(file: Path, content: bytes, original: str) -> None:
    """Write what runs see in place of `original`, with a later time, so that the original's bytecode is not used."""
    file.write_bytes(content)
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        status = os.stat(original)
        file.chmod(status.st_mode & 0o777 | 0o400)
        os.utime(file, (status.st_atime, status.st_mtime + 1))


class ProjectView:
    """The project as the code under test sees it. What that writes stays in the view, until `reset` undoes it.

    All that the view keeps on disk is below `root`. Cutting `root` off a path that a run has seen gives the real path,
    or for the view's own folders one that is the same in every view.

    This class alone gives only private temporary folders, which is all that is needed where nothing is to be guarded.
    """

    _mirror: Mirror

    def __init__(self, extent: Extent) -> None:
        self.extent, self.root = extent, _new_root(extent)
        self._opened = time.time()
        self.private = Path(self.root, ".anyorder")  # For the engine's own files. `reset` leaves those alone.
        self.temporary, self.cache, self.empty = (self.private / name for name in ("tmp", "cache", "work"))
        try:
            self.private.mkdir()
            self._open()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> None:
        """Make the view, calling `_make_mirror` on the way, or raise `Unavailable`."""
        self._make_mirror({})

    def _make_mirror(self, entries: Mapping[str, Entry]) -> None:
        own = dict.fromkeys(map(str, (self.temporary, self.cache, self.empty)), FOLDER)
        self._mirror = Mirror({**entries, **own}, str(self.private))

    def _entrance(self) -> contextlib.AbstractContextManager[Callable[[], None]]:
        """Gives what a new process must call to be in the view. Other threads may hold locks, so it takes none."""
        return contextlib.nullcontext(lambda: None)

    def matches(self, pattern: str, folder: Path) -> dict[str, str]:
        """The files that a glob names in the view, each with its real path."""
        return matches(pattern, str(folder))

    def path(self, real: Path) -> Path:
        """The path by which runs know this file or folder."""
        return real

    def with_real_paths(self, data: Any) -> Any:
        """JSON data from a run, with the project's files under the paths that they really have."""
        return data

    def covers(self, path: str) -> bool:
        """Whether this is the path of a file that `written` would list, real or as runs know it."""
        is_in_copy = is_within(path, [self.root]) and not is_within(path, [str(self.private)])
        return is_in_copy or self.extent.protects(path)

    def words(self, command: Sequence[str]) -> list[str]:
        """The words of a command, with any path in them as runs know it."""
        return list(command)

    def _environment(self, env: Mapping[str, str]) -> dict[str, str]:
        return dict(env)

    def start(
        self, command: Sequence[str], folder: Path, env: Mapping[str, str] = {}, **options: Any
    ) -> subprocess.Popen[bytes]:
        """Start a process in the view, in a session of its own. `env` adds to ours; `options` are for `Popen`."""
        start = self.path(folder)
        own = {"TMPDIR": str(self.temporary), "XDG_CACHE_HOME": str(self.cache), "PWD": str(start)}
        inherited = {name: value for name, value in os.environ.items() if name != settings.VARIABLE}
        with self._entrance() as enter:

            def prepare() -> None:
                enter()
                os.chdir(start)

            words, environment = self.words(command), self._environment({**inherited, **own, **env})
            return subprocess.Popen(words, env=environment, preexec_fn=prepare, start_new_session=True, **options)

    def run(
        self, command: Sequence[str], folder: Path, env: Mapping[str, str] = {}, timeout: float | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        """Run a command on the project as it is, with no engine, and capture its output. May raise `TimeoutExpired`."""
        self.reset(Snapshot())
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            process = self.start(command, folder, env, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
            try:
                process.wait(timeout)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            stdout.seek(0)
            stderr.seek(0)
            return subprocess.CompletedProcess(command, process.returncode, stdout.read(), stderr.read())

    def to_data(self) -> dict[str, Any]:
        """What a guest must know of the view. See `guest.files`."""
        project = [str(self.path(Path(path))) for path in (*self.extent.folders, *self.extent.files)]
        own = [str(folder) for folder in (self.temporary, self.cache, self.empty)]
        return {"root": self.root, "opened": self._opened, "project": project, "own": own, "is_overlay": False}

    def snapshot(self) -> Snapshot:
        """The files as they are now, to `reset` to."""
        return Snapshot(self._mirror.snapshot())

    def reset(self, snapshot: Snapshot) -> None:
        self._mirror.reset(snapshot.edits)

    @property
    def is_changed(self) -> bool:
        """Since the last `snapshot` or `reset`."""
        return self._mirror.is_changed

    def written(self) -> dict[str, Path]:
        """The project's files that were written since the last `snapshot` or `reset`: where to read each, by path."""
        paths = (path for path in self._mirror.written() if not is_within(path, [str(self.private)]))
        return {path.removeprefix(self.root): Path(path) for path in paths}

    def written_earlier(self, real: str) -> Path | None:
        """Where to read this file of the project, if the current snapshot has it from a run."""
        return Path(self.root + real) if self._mirror.was_edited(self.root + real) else None

    def close(self) -> None:
        if hasattr(self, "_mirror"):
            self._mirror.close()
        with contextlib.suppress(OSError):
            remove(self.root)
