"""The source files of the package in which a line is blamed, as they are with the patch so far."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from .source import CannotEdit, SourceFile


def top_of(file: Path) -> Path:
    """The outermost package that holds a file, or the file itself if it is in none."""
    top = file
    while (top.parent / "__init__.py").is_file() and top.parent != top:
        top = top.parent
    return top


class Sources:
    """Parses each file once, so that all edits of it refer to the same nodes."""

    def __init__(self, patched: Mapping[Path, bytes]) -> None:
        self._patched = patched
        self._parsed: dict[Path, SourceFile] = {}

    def content(self, path: Path) -> bytes:
        try:
            return self._patched[path] if path in self._patched else path.read_bytes()
        except OSError as error:
            raise CannotEdit(f"{path.name} cannot be read: {error.strerror}") from None

    def parsed(self, path: Path) -> SourceFile:
        if path not in self._parsed:
            self._parsed[path] = SourceFile(path, self.content(path))
        return self._parsed[path]

    def search(self, near: Path, pattern: str) -> Iterator[tuple[Path, re.Match[bytes]]]:
        """The files of the package of `near` that match, itself first. For a lone module, those of its folder."""
        top = top_of(near)
        files = top.rglob("*.py") if top.is_dir() else top.parent.glob("*.py")
        for path in dict.fromkeys([near, *sorted(files)]):
            if path.is_file() and (match := re.search(pattern.encode(), self.content(path), re.MULTILINE)):
                yield path, match
