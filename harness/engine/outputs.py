"""What a run printed and wrote: the part that is compared, and checksums of the rest."""

from __future__ import annotations

import glob
import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from .outcome import STDERR, STDOUT
from .workspace import Workspace

_KEPT_OUTPUT = 1 << 20  # Bytes kept as text, to show a difference in. A search holds some hundred outcomes.
_MAX_UNWATCHED = 200  # Files read after each run, though nobody asked for them.


def _excerpt(path: Path, root: str) -> str:
    """A file as text to compare: its start in full, and the rest as a digest."""
    with path.open("rb") as stream:
        text = stream.read(_KEPT_OUTPUT).replace(os.fsencode(root), b"").decode(errors="backslashreplace")
        rest = hashlib.sha256()
        while lines := stream.readlines(_KEPT_OUTPUT):
            rest.update(b"".join(lines).replace(os.fsencode(root), b""))
        return text if stream.tell() <= _KEPT_OUTPUT else f"{text}\n[the rest has SHA-256 {rest.hexdigest()}]"


def printed(workspace: Workspace) -> dict[str, str]:
    streams = {STDOUT: "stdout", STDERR: "stderr"}
    return {name: _excerpt(workspace.private / file, workspace.root) for name, file in streams.items()}


class Files:
    """The files that the runs of one session write. Those that match `watch` are part of the outcome."""

    def __init__(self, folder: Path, watch: Iterable[str]) -> None:
        self.folder, self.watch = folder, tuple(watch)
        self._stamps = self._real_stamps()

    def _matches(self, folder: Path) -> Iterator[tuple[str, Path]]:
        for pattern in self.watch:
            names = sorted(glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True))
            yield from ((name, folder / name) for name in names if (folder / name).is_file())

    def _real_stamps(self) -> dict[str, int]:
        return {name: path.stat().st_mtime_ns for name, path in self._matches(self.folder)}

    def watched(self, workspace: Workspace) -> dict[str, str]:
        """Those written by the last run: in its private copy or, by an absolute path, in the real folder."""
        before, self._stamps = self._stamps, self._real_stamps()
        written = {name: self.folder / name for name, stamp in self._stamps.items() if stamp != before.get(name)}
        written |= {name: path for name, path in self._matches(workspace.folder) if workspace.was_written(path)}
        return {f"file {name}": _excerpt(path, workspace.root) for name, path in sorted(written.items())}

    def _name(self, path: Path, workspace: Workspace) -> str:
        if path.is_relative_to(workspace.private):  # The name of a temporary folder is random.
            return f"temporary file {path.name}"
        real = Path(str(path).removeprefix(workspace.root))
        return f"file {real.relative_to(self.folder) if real.is_relative_to(self.folder) else real}"

    def checksums(self, workspace: Workspace, opened: Iterable[str]) -> dict[str, int]:
        """Of all that the last run left in its folder, and of the files elsewhere that it `opened` to write."""
        paths = [Path(path) for path in dict.fromkeys([*workspace.written(), *opened]) if "__pycache__" not in path]
        readable = (path for path in paths[:_MAX_UNWATCHED] if os.access(path, os.R_OK) and path.is_file())
        return {self._name(path, workspace): hash(_excerpt(path, workspace.root)) for path in readable}
