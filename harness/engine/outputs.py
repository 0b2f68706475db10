"""What a run printed and wrote: the part that is compared, and checksums of the rest."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from anyorder.harness.isolation.extent import matches
from anyorder.harness.isolation.view import ProjectView

from .outcome import STDERR, STDOUT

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


def printed(view: ProjectView) -> dict[str, str]:
    streams = {STDOUT: "stdout", STDERR: "stderr"}
    return {name: _excerpt(view.private / file, view.root) for name, file in streams.items()}


def _is_readable_file(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file()


class Files:
    """The files that the runs of one session write. Those that match `watch` are part of the outcome.

    `written` is always what `ProjectView.written` gave after the last run.
    """

    def __init__(self, folder: Path, watch: Iterable[str]) -> None:
        self.folder, self.watch = folder, tuple(watch)
        existing = (path for pattern in self.watch for path in matches(pattern, str(folder)).values())
        self._stamps = {path: os.stat(path).st_mtime_ns for path in existing}

    def _if_written_otherwise(self, view: ProjectView, path: str) -> Path | None:
        """By the import, or outside the view, where only the file's time tells."""
        if view.covers(path):
            return view.written_earlier(path)
        if not os.path.isfile(path):
            return None
        before, self._stamps[path] = self._stamps.get(path), os.stat(path).st_mtime_ns
        return Path(path) if self._stamps[path] != before else None

    def watched(self, view: ProjectView, written: Mapping[str, Path]) -> dict[str, str]:
        """Those written by the last run, or by the import before it."""
        named = {name: path for pattern in self.watch for name, path in view.matches(pattern, self.folder).items()}
        places = {path: written.get(path) or self._if_written_otherwise(view, path) for path in named.values()}
        files = {name: file for name, path in sorted(named.items()) if (file := places[path])}
        return {f"file {name}": _excerpt(file, view.root) for name, file in files.items() if _is_readable_file(file)}

    def _name(self, path: Path, view: ProjectView) -> str:
        if path.is_relative_to(view.private):  # The name of a temporary folder is random.
            return f"temporary file {path.name}"
        return f"file {path.relative_to(self.folder) if path.is_relative_to(self.folder) else path}"

    def checksums(self, view: ProjectView, written: Mapping[str, Path], opened: Iterable[str]) -> dict[str, int]:
        """Of all that the last run left in the project, and of the files elsewhere that it `opened` to write."""
        elsewhere = {path: Path(path) for path in opened if not view.covers(os.path.realpath(path))}
        files = [*sorted(written.items()), *elsewhere.items()]
        shown = [(path, file) for path, file in files if "/__pycache__/" not in path and "/.git/" not in path]
        return {
            self._name(Path(path), view): hash(_excerpt(file, view.root))
            for path, file in shown[:_MAX_UNWATCHED]
            if _is_readable_file(file)
        }
