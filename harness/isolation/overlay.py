"""A view that is an overlay on the project's own path, in a mount namespace. Nothing is copied until it is written."""

from __future__ import annotations

import contextlib
import itertools
import marshal
import os
import re
import stat
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .extent import is_within, listing
from .linux import checked, libc
from .mirror import Entry
from .view import Snapshot, Unavailable, View, write_replacement

_KEEPER = Path(__file__).with_name("keeper.py")
_MAX_LINKED_BYTES = 256 << 20  # Single files outside the project are copied up to here, and read-only past it.
_FIRST_LAYER = "first"


def _mount_points() -> list[str]:
    points = [line.split(b" ")[4] for line in Path("/proc/self/mountinfo").read_bytes().splitlines()]
    return [os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), point)) for point in points]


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


class OverlayView(View):
    """What runs write goes to the top layer. A reset mounts a new one, so it costs what was written."""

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
            points = _mount_points()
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

    def _in_layer(self, layer: str, real: str) -> Path | None:
        for number, folder in enumerate(self.extent.folders):
            if is_within(real, [folder]):
                return Path(f"{self._layers}/{layer}/{number}{real[len(folder) :]}")
        return None

    def _new_layer(self, name: str) -> str:
        for number in range(len(self.extent.folders)):
            (self._layers / name / str(number)).mkdir(parents=True)
        return name

    def _write_first_layer(self) -> None:
        self._new_layer(_FIRST_LAYER)
        parents: dict[Path, str] = {}
        for real, content in self.extent.replaced.items():
            path = self._in_layer(_FIRST_LAYER, real)
            assert path is not None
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
        self._clean = self._top_state()

    def _top_state(self) -> list[object]:
        tops = [f"{self._layers}/{self._top}/{number}" for number in range(len(self.extent.folders))]
        return [(os.stat(top).st_mode, bool(listing(top))) for top in tops]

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
        if self._top_state() != self._clean:
            layer = self._new_layer(f"kept-{next(self._serials)}")
            self._ask("move_top", layer)
            self._mount((layer, *self._shown))
        return super().snapshot()._replace(layers=self._shown)

    def reset(self, snapshot: Snapshot) -> None:
        super().reset(snapshot)
        if snapshot.layers != self._shown or self._top_state() != self._clean:
            self._mount(snapshot.layers)

    @property
    def is_changed(self) -> bool:
        return super().is_changed or self._top_state() != self._clean

    def written(self) -> dict[str, Path]:
        written = super().written()
        waiting = [(real, str(self._in_layer(self._top, real))) for real in self.extent.folders]
        for real, folder in waiting:
            for entry in listing(folder):
                if entry.is_dir(follow_symlinks=False):
                    waiting.append((f"{real}/{entry.name}", entry.path))
                elif entry.is_file(follow_symlinks=False):
                    written[f"{real}/{entry.name}"] = Path(entry.path)
        return written

    def written_earlier(self, real: str) -> Path | None:
        places = (self._in_layer(layer, real) for layer in self._shown)
        return next((path for path in places if path and path.is_file()), super().written_earlier(real))

    def close(self) -> None:
        if self._keeper is not None:
            self._keeper.communicate()
            self._keeper = None
        super().close()
