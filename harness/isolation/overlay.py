"""A view that is an overlay on the project's own path, in a mount namespace. Nothing is copied until it is written."""

from __future__ import annotations

import contextlib
import itertools
import marshal
import os
import stat
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .extent import is_within, listing
from .linux import checked, libc, mounts
from .mirror import Entry, remove, set_times, stamp_of
from .view import ProjectView, Snapshot, Unavailable, write_replacement

_KEEPER = Path(__file__).with_name("keeper.py")
_MAX_LINKED_BYTES = 256 << 20  # Single files outside the project are copied up to here, and read-only past it.
_MAX_UNDONE, _MAX_BYTES_UNDONE = 24, 1 << 20  # Past either, a new mount is the quicker way to undo a run.
_FIRST_LAYER = "first"


def _map_ids(pid: int) -> bool:
    """Give every id its own number in the new namespace, or if that takes privilege, ours alone. True for every id."""
    process = Path(f"/proc/{pid}")
    is_whole = True
    for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
        ranges = [line.split() for line in Path("/proc/self", name).read_text().splitlines()]
        try:
            (process / name).write_text("".join(f"{first} {first} {count}\n" for first, _, count in ranges))
        except PermissionError:
            is_whole = False
            (process / "setgroups").write_text("deny")
            (process / name).write_text(f"{own} {own} 1\n")
    return is_whole


def _make_like(path: Path, original: str) -> None:
    """An overlay shows a folder with the owner, mode and times that it has in the topmost layer."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        status = os.stat(original)
        with contextlib.suppress(OSError):
            os.chown(path, status.st_uid, status.st_gid)
        os.chmod(path, stat.S_IMODE(status.st_mode) if stat.S_ISDIR(status.st_mode) else 0o755)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def _is_replaced(path: str) -> bool:
    """Whether this is a folder of a layer that hides what the layers below have in it."""
    try:
        return "user.overlay.opaque" in os.listxattr(path)
    except PermissionError:
        return True


class OverlayView(ProjectView):
    """What runs write goes to the top layer. A reset looks at that alone, so it costs what was written."""

    _keeper: subprocess.Popen[bytes] | None = None

    def _open(self) -> None:
        self._layers = self.private / "layers"
        self._layers.mkdir()
        self._serials = itertools.count()
        self._require_plain_folders()
        command = [sys.executable, "-I", "-S", str(_KEEPER), self.root]
        pipe = subprocess.PIPE
        self._keeper = subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=self._layers, start_new_session=True)
        try:
            self._namespaces = ["user", "mnt"] if self._ask("unshare") else ["mnt"]
            if "user" in self._namespaces and not _map_ids(self._keeper.pid):
                self._require_own_files()
            self._protect()
            self._write_first_layer()
            self._mount(())
        except OSError as error:
            raise Unavailable(str(error)) from None

    def _require_plain_folders(self) -> None:
        try:
            points = [mount.point for mount in mounts()]
            os.setxattr(self._layers, "user.anyorder", b"")  # That is how a layer marks a folder as replaced.
        except OSError as error:
            raise Unavailable(f"{error.filename}: {error.strerror}") from None
        for point in points:
            if point not in self.extent.folders and self.extent.protects(point):
                raise Unavailable(f"an overlay would hide what is mounted on {point}")

    def _require_own_files(self) -> None:
        """The kernel cannot move a file to the top layer if its owner or group has no number in the namespace."""
        own, folders = (os.geteuid(), os.getegid()), list(self.extent.folders)
        skipped = {*self.extent.real, *self.extent.environments}
        for folder in folders:
            entries = [entry for entry in listing(folder) if entry.path not in skipped]
            folders += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
            for path in (folder, *(entry.path for entry in entries if entry.is_file(follow_symlinks=False))):
                with contextlib.suppress(FileNotFoundError, PermissionError):
                    status = os.lstat(path)
                    if (status.st_uid, status.st_gid) != own and os.access(path, os.W_OK):
                        raise Unavailable(f"{path} belongs to another user or group")

    def _protect(self) -> None:
        copies, read_only, room = {}, [], _MAX_LINKED_BYTES
        for file in sorted(self.extent.files, key=os.path.getsize):
            room -= os.path.getsize(file)
            if room >= 0 and os.access(file, os.R_OK | os.W_OK):
                copies[file] = self.root + file
            else:
                read_only.append(file)
        self._make_mirror({copy: Entry(os.stat(file).st_mode, file) for file, copy in copies.items()})
        self._ask("protect", list(self.extent.folders), list(self.extent.real), copies, read_only)

    def _number_of(self, real: str) -> int:
        return next(number for number, folder in enumerate(self.extent.folders) if is_within(real, [folder]))

    def _in_layer(self, layer: str, real: str) -> str:
        number = self._number_of(real)
        return f"{self._layers}/{layer}/{number}{real.removeprefix(self.extent.folders[number])}"

    def _new_layer(self, name: str) -> str:
        for number in range(len(self.extent.folders)):
            (self._layers / name / str(number)).mkdir(parents=True)
        return name

    def _write_first_layer(self) -> None:
        self._new_layer(_FIRST_LAYER)
        parents: dict[Path, str] = {}
        for real, content in self.extent.replaced.items():
            path = Path(self._in_layer(_FIRST_LAYER, real))
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                os.mknod(path, stat.S_IFCHR, 0)  # An overlay's mark for a deleted file.
            else:
                write_replacement(path, content, real)
            for above, original in zip(path.parents, map(str, Path(real).parents), strict=False):
                if is_within(original, self.extent.folders):
                    parents[above] = original
        for above, original in sorted(parents.items(), reverse=True):
            _make_like(above, original)

    def _ask(self, *request: Any) -> Any:
        assert self._keeper and self._keeper.stdin and self._keeper.stdout
        try:
            self._keeper.stdin.write(marshal.dumps(request))
            self._keeper.stdin.flush()
            failure, answer = marshal.load(self._keeper.stdout)
        except (EOFError, BrokenPipeError):
            failure = "the process that holds the private view of the project has been killed"
        if failure:
            raise OSError(failure)
        return answer

    def _mount(self, layers: tuple[str, ...]) -> None:
        self._shown, self._top = layers, self._new_layer(f"top-{next(self._serials)}")
        for number, folder in enumerate(self.extent.folders):
            (self._layers / self._top / f"work-{number}").mkdir()
            _make_like(self._layers / self._top / str(number), folder)
        self._ask("mount", self._top, [*layers, _FIRST_LAYER])
        self._unchanged = {path: stamp_of(status) for path, status in self._top_entries().items()}

    def _top_entries(self) -> dict[str, os.stat_result]:
        """All that the top layer holds, by real path, parents first."""
        entries = {}
        waiting = [(folder, self._in_layer(self._top, folder)) for folder in self.extent.folders]
        for real, path in waiting:
            with contextlib.suppress(PermissionError, FileNotFoundError):  # Its folder is locked, or a run goes on.
                entries[real] = status = os.lstat(path)
                if stat.S_ISDIR(status.st_mode):
                    waiting += [(f"{real}/{entry.name}", entry.path) for entry in listing(path)]
        return entries

    def _changes(self) -> dict[str, os.stat_result | None]:
        entries = self._top_entries()
        changed = {path: status for path, status in entries.items() if not self._is_unchanged(path, status)}
        return {**changed, **{path: None for path in self._unchanged if path not in entries}}

    def _is_unchanged(self, path: str, status: os.stat_result) -> bool:
        if stamp_of(status) != self._unchanged.get(path):
            return False
        return path in self.extent.folders or not _is_replaced(self._in_layer(self._top, path))

    def _undo_in_place(self, path: str, status: os.stat_result | None) -> bool:
        """Undo one change through the overlay, if it is a simple one. That is several times as quick as a new mount."""
        assert self._keeper is not None
        shown, in_top = f"/proc/{self._keeper.pid}/root{path}", self._in_layer(self._top, path)
        if status is None or self._is_shadowed(path):
            return False
        if not os.path.lexists(path):
            remove(shown)
            return True
        original = os.lstat(path)
        if (status.st_mode, status.st_uid, status.st_gid) != (original.st_mode, original.st_uid, original.st_gid):
            return False
        if stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and original.st_size <= _MAX_BYTES_UNDONE:
            with open(shown, "r+b") as file:
                file.truncate(file.write(Path(path).read_bytes()))
            set_times(shown, original)
        elif not stat.S_ISDIR(status.st_mode) or _is_replaced(in_top):
            return False
        self._unchanged[path] = stamp_of(os.lstat(in_top))
        return True

    def _is_shadowed(self, path: str) -> bool:
        """Whether a layer has something on the way to this path, so that the real file may not be the one to show."""
        folder = self.extent.folders[self._number_of(path)]
        branch = os.path.join(folder, path[len(folder) + 1 :].partition("/")[0])
        return any(os.path.lexists(self._in_layer(layer, branch)) for layer in (*self._shown, _FIRST_LAYER))

    @contextlib.contextmanager
    def _entrance(self) -> Iterator[Callable[[], None]]:
        assert self._keeper is not None
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(open(f"/proc/{self._keeper.pid}/ns/{kind}")) for kind in self._namespaces]
            descriptors, setns = [file.fileno() for file in files], libc.setns

            def enter() -> None:
                for descriptor in descriptors:
                    checked(setns(descriptor, 0))

            yield enter

    def matches(self, pattern: str, folder: Path) -> dict[str, str]:
        return dict(self._ask("matches", pattern, str(folder)))

    def to_data(self) -> dict[str, Any]:
        return {**super().to_data(), "is_overlay": True}

    def snapshot(self) -> Snapshot:
        if changes := self._changes():
            for path in self._unchanged.keys() - changes.keys():  # What was put back must not pass for a run's work.
                with contextlib.suppress(IsADirectoryError, PermissionError):
                    os.unlink(self._in_layer(self._top, path))
            layer = self._new_layer(f"kept-{next(self._serials)}")
            self._ask("move_top", layer)
            self._mount((layer, *self._shown))
        return super().snapshot()._replace(layers=self._shown)

    def reset(self, snapshot: Snapshot) -> None:
        super().reset(snapshot)
        if snapshot.layers == self._shown:
            changes = self._changes()
            with contextlib.suppress(OSError):
                is_small = len(changes) + len(self._unchanged) <= _MAX_UNDONE + len(self.extent.folders)
                if is_small and all(self._undo_in_place(*change) for change in changes.items()):
                    return
        self._mount(snapshot.layers)

    @property
    def is_changed(self) -> bool:
        return super().is_changed or bool(self._changes())

    def written(self) -> dict[str, Path]:
        files = (path for path, status in self._changes().items() if status and stat.S_ISREG(status.st_mode))
        return super().written() | {path: Path(self._in_layer(self._top, path)) for path in files}

    def written_earlier(self, real: str) -> Path | None:
        if real in self.extent.files:
            return super().written_earlier(real)
        return next(filter(Path.is_file, (Path(self._in_layer(layer, real)) for layer in self._shown)), None)

    def close(self) -> None:
        if self._keeper is not None:
            self._keeper.communicate()
            self._keeper = None
        super().close()
