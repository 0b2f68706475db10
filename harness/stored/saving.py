"""Saving a finding's files without ever replacing one that the user has edited.

Each output folder has a ledger with a checksum of every file that anyorder wrote there. A file that is not in the
ledger as it stands is the user's.
"""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from anyorder.harness.findings import Finding
from anyorder.harness.paths import write_atomically

LEDGER = ".anyorder-checksums"

FilesFor = Callable[[Path], Mapping[Path, str | bytes]]
"""Given the path of a reproducer, the contents of that file and of those that go with it."""


class _Ledger:
    """Lines are only ever appended, so several processes can save into one folder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / LEDGER
        self._lines = set(self._file.read_bytes().splitlines()) if self._file.exists() else set()

    def _line(self, path: Path, content: bytes) -> bytes:
        return hashlib.sha256(bytes(path.relative_to(self._folder)) + b"\0" + content).hexdigest().encode()

    def is_unedited(self, path: Path) -> bool:
        return path.is_file() and not path.is_symlink() and self._line(path, path.read_bytes()) in self._lines

    def may_write(self, path: Path, content: bytes) -> bool:
        is_free = not path.exists() and not path.is_symlink()
        return is_free or _holds(path, content) or self.is_unedited(path)

    def write(self, path: Path, content: bytes) -> None:
        if (line := self._line(path, content)) not in self._lines:
            self._folder.mkdir(parents=True, exist_ok=True)
            with self._file.open("ab") as stream:
                stream.write(line + b"\n")
        if not _holds(path, content):
            write_atomically(path, content)


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def _encoded(content: str | bytes) -> bytes:
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def save_files(wanted: Path, files_for: FilesFor) -> Path:
    """Saves a reproducer with the files that go with it, and returns its path.

    That is `wanted`, unless one of the files there has been edited. Then all go under a numbered name, so that an
    edited script keeps the input that it was written for. Unedited files that an earlier save left in the folder of
    the same name are removed.
    """
    ledger = _Ledger(wanted.parent)
    for number in itertools.count(1):
        path = wanted if number == 1 else wanted.with_stem(f"{wanted.stem}-{number}")
        files = {file: _encoded(content) for file, content in files_for(path).items()}
        if all(ledger.may_write(file, content) for file, content in files.items()):
            break
    for file in sorted(files, key=lambda file: file == path):  # Whoever sees the reproducer finds the rest too.
        ledger.write(file, files[file])
    for file in path.with_suffix("").glob("*"):
        if file not in files and ledger.is_unedited(file):
            file.unlink()
    return path


def unsaved(finding: Finding, folder: Path, error: OSError) -> Finding:
    """The finding as it is printed when its files could not be written."""
    hint = f"its reproducer could not be saved in {folder}: {error.strerror}; give --out a folder that can be written"
    return replace(finding, reproducer=None, hints=(*finding.hints, hint))


def saved(finding: Finding, wanted: Path, files_for: FilesFor) -> Finding:
    """The finding with the path at which `save_files` saved it, or with a hint that says why it could not."""
    try:
        return replace(finding, reproducer=str(save_files(wanted, files_for)))
    except OSError as error:
        return unsaved(finding, wanted.parent, error)


def copy_of(reproducer: Path) -> FilesFor:
    """The files of a saved finding, to be saved again in another folder."""

    def files_for(path: Path) -> dict[Path, str | bytes]:
        files: dict[Path, str | bytes] = {path: reproducer.read_bytes()}
        if (report := reproducer.with_suffix(".md")).is_file():
            files[path.with_suffix(".md")] = report.read_text(encoding="utf-8").replace(reproducer.name, path.name)
        extras = filter(Path.is_file, reproducer.with_suffix("").glob("*"))
        return files | {path.with_suffix("") / file.name: file.read_bytes() for file in extras}

    return files_for
