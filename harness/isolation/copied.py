"""A view that is a copy of the project, for where namespaces are forbidden. Landlock guards the real one."""

from __future__ import annotations

import contextlib
import heapq
import itertools
import json
import os
import re
import shutil
import stat
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from anyorder.harness.guest.files import relocation

from . import landlock
from .extent import Extent, is_within, listing, matches
from .mirror import FOLDER, Entry, link_to
from .supervisor import Supervisor
from .view import ProjectView, Unavailable, write_replacement

MAX_COPIED_BYTES, MAX_COPIED_ENTRIES = 1 << 30, 60_000
"""Past these, the largest files and the furthest folders are linked. Python code gets a copy when it writes to one."""

_ALWAYS_COPIED_BYTES = 4096  # A link to a smaller file would take as much room.
_LEVELS_ABOVE, _MAX_NEIGHBOURS = 3, 300
# A name in angle brackets tells the engine that these frames are nobody's to blame.
_STARTER = """\
import _imp, importlib.machinery
_loader = importlib.machinery.SourceFileLoader("anyorder_relocation", {file!a})
_loader.set_data = lambda *_, **__: None
_code, _scope = _loader.get_code(_loader.name), {{"__name__": _loader.name}}
_imp._fix_co_filename(_code, "<anyorder view>")
exec(_code, _scope)
_scope["Relocation"](**{settings!a}).install({folder!a})
"""


class _Plan:
    """The entries of a copy, in which each file lies at its own absolute path below `root`."""

    def __init__(self, extent: Extent, root: str, store: Path) -> None:
        self._extent, self._root, self._store = extent, root, store
        self._entries: dict[str, Entry] = {}  # By real path.
        self._sizes: dict[str, int] = {}
        self._linked = {*extent.real, *extent.environments}
        needed = (extent.start, *extent.folders, *extent.replaced)
        self._on_the_way = {str(step) for path in map(Path, needed) for step in (path, *path.parents)}
        self._listed = 0
        waiting = sorted((self._distance(path), path) for path in (*extent.folders, *extent.files))
        while waiting:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                for path in self._add(heapq.heappop(waiting)[1]):
                    heapq.heappush(waiting, (self._distance(path), path))
        self._link_largest(min(MAX_COPIED_BYTES, shutil.disk_usage(root).free // 4))
        for path, content in extent.replaced.items():
            if content is not None:
                self._replace(path, content)
        self._add_surroundings()

    @property
    def entries(self) -> dict[str, Entry]:
        return {self._root + path: entry for path, entry in self._entries.items()}

    def _distance(self, path: str) -> tuple[bool, int]:
        """What is copied first: the way to the working folder and to replaced files, then what is near or git's."""
        if path in self._on_the_way:
            return False, 0
        return not (is_within(path, [self._extent.start]) or "/.git/" in f"{path}/"), path.count("/")

    def _add(self, path: str) -> list[str]:
        """Returns what lies directly below it."""
        if path in self._extent.replaced:
            return []
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            self._entries[path] = link_to(self._link_text(path))
        elif path in self._linked or stat.S_IFMT(status.st_mode) not in (stat.S_IFDIR, stat.S_IFREG):
            self._entries[path] = link_to(path)
        elif stat.S_ISDIR(status.st_mode):
            children = listing(path) if self._listed < MAX_COPIED_ENTRIES or path in self._on_the_way else None
            self._entries[path] = link_to(path) if children is None else Entry(status.st_mode | 0o500)
            self._listed += len(children or ())
            return [entry.path for entry in children or ()]
        elif path.endswith("/.git"):  # A worktree's or submodule's pointer to its history.
            self._replace(path, Path(path).read_bytes().replace(b"gitdir: /", os.fsencode(f"gitdir: {self._root}/")))
        else:
            self._entries[path], self._sizes[path] = Entry(status.st_mode, path), status.st_size
        return []

    def _link_text(self, link: str) -> str:
        text = os.readlink(link)
        next_step = os.path.normpath(os.path.join(os.path.dirname(link), text))
        if self._extent.protects(next_step):
            return self._root + next_step if os.path.isabs(text) else text
        target = os.path.realpath(link)
        return self._root + target if self._extent.protects(target) else target

    def _replace(self, path: str, content: bytes) -> None:
        file = self._store / f"replacement-{len(self._entries)}"
        write_replacement(file, content, path)
        self._entries[path] = Entry(file.stat().st_mode, str(file))
        for parent in map(str, Path(path).parents[:-1]):
            self._entries.setdefault(parent, FOLDER)

    def _link_largest(self, room: int) -> None:
        # Code comes first, since Python takes a script's folder from where its file really is.
        for path in sorted(self._sizes, key=lambda path: (not path.endswith(".py"), self._sizes[path], path)):
            room -= self._sizes[path]
            if room < 0 and self._sizes[path] > _ALWAYS_COPIED_BYTES:
                self._entries[path] = link_to(path)

    def _add_surroundings(self) -> None:
        """The folders above the project, with links to what else they hold, so that `../data` can be read."""
        for path in (*self._extent.folders, *self._extent.files):
            for parent in map(str, Path(path).parents[:-1]):
                self._entries.setdefault(parent, FOLDER)
        for folder in self._extent.folders:
            for above in Path(folder).parents[:-1][:_LEVELS_ABOVE]:
                with contextlib.suppress(OSError), os.scandir(above) as neighbours:
                    for entry in itertools.islice(neighbours, _MAX_NEIGHBOURS):
                        if not is_within(self._root, [entry.path]):
                            self._entries.setdefault(entry.path, link_to(entry.path))


class CopiedView(ProjectView):
    """Runs start in the copy, and Python processes take every path of the real project to mean the copy's.

    Any other program that is led to the real project can read it, and gets `EACCES` if it tries to change it.
    """

    _supervisor: Supervisor | None = None

    def _open(self) -> None:
        landlock.require_landlock()
        extent, address = self.extent, self.private / "supervisor"
        self._supervisor = Supervisor(extent, address)
        settings: dict[str, Any] = {
            "root": self.root,
            "copied": [*extent.folders, *extent.files],
            "left": [*extent.real, *extent.environments],
            "supervisor": str(address),
        }
        self._relocation = relocation.Relocation(**settings)
        self._startup = self.private / "startup"
        self._startup.mkdir()
        starter = _STARTER.format(file=relocation.__file__, settings=settings, folder=str(self._startup))
        (self._startup / "sitecustomize.py").write_text(starter, encoding="utf-8")
        try:
            self.start(["/bin/sh", "-c", ""], self.private).wait()
        except subprocess.SubprocessError:
            raise Unavailable("the system does not let a seccomp filter report to this process") from None
        self._make_mirror(_Plan(extent, self.root, self.private).entries)

    @contextlib.contextmanager
    def _entrance(self) -> Iterator[Callable[[], None]]:
        supervisor = self._supervisor
        assert supervisor is not None
        with landlock.ruleset(self.extent, self.root) as rules:

            def enter() -> None:
                landlock.restrict(rules)
                supervisor.enrol()

            yield enter

    def path(self, real: Path) -> Path:
        return Path(self._relocation.moved(str(real)))

    def with_real_paths(self, data: Any) -> Any:
        root, own = (re.escape(json.dumps(text)[1:-1]) for text in (self.root, f"/{self.private.name}"))
        return json.loads(re.sub(f"{root}(?!{own})", "", json.dumps(data)))

    def words(self, command: Sequence[str]) -> list[str]:
        return [self._relocation.moved_text(word) for word in command]

    def _environment(self, env: Mapping[str, str]) -> dict[str, str]:
        moved = {name: self._relocation.moved_text(value) for name, value in env.items()}
        for name in ("PYTHONPATH", "ANYORDER_CHILD_PATH"):  # The second is for children that drop their environment.
            moved[name] = os.pathsep.join(filter(None, [str(self._startup), moved.get(name)]))
        return moved

    def matches(self, pattern: str, folder: Path) -> dict[str, str]:
        found = matches(self._relocation.moved(pattern), str(self.path(folder)))
        return {name.removeprefix(self.root): path.removeprefix(self.root) for name, path in found.items()}

    def close(self) -> None:
        if self._supervisor is not None:
            self._supervisor.close()
            self._supervisor = None
        super().close()
