"""Applying verified patches to the user's files, for `--write`."""

from __future__ import annotations

import difflib
import io
import itertools
import os
from collections.abc import Mapping
from pathlib import Path

from anyorder.harness.paths import write_atomically

from .patched_code import Files, is_in_project

_Hunk = tuple[int, int, tuple[bytes, ...]]  # The lines from `start` up to `end`, and those that replace them.


class NotWritten(Exception):
    """A patch was left unapplied, as a whole. The message says why."""


class ProjectWriter:
    """Writes patches that were each made against the same, original files."""

    def __init__(self, originals: Mapping[Path, bytes]) -> None:
        self._originals = originals
        self._hunks: dict[Path, list[_Hunk]] = {}

    def write(self, files: Files, root: Path) -> None:
        for path in files:
            if not is_in_project(path.resolve(), root):
                raise NotWritten(f"{path} is outside the project; apply the diff to that package's own sources")
            if not os.access(path, os.W_OK):
                raise NotWritten(f"{path} is read-only")
            if path.read_bytes() != _patched(self._originals[path], self._hunks.get(path, [])):
                raise NotWritten(f"{path} was edited while the patch was verified; run `anyorder fix` again")
        hunks = {path: self._joined(path, content) for path, content in files.items()}
        for path, own in hunks.items():
            write_atomically(path.resolve(), _patched(self._originals[path], own))
            self._hunks[path] = own

    def _joined(self, path: Path, content: bytes) -> list[_Hunk]:
        old, new = io.BytesIO(self._originals[path]).readlines(), io.BytesIO(content).readlines()
        steps = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        own = [(start, end, tuple(new[first:last])) for tag, start, end, first, last in steps if tag != "equal"]
        hunks = sorted({*self._hunks.get(path, []), *own})
        for (start, end, _), (next_start, _, _) in itertools.pairwise(hunks):
            if next_start < end or next_start == start:
                raise NotWritten(f"another patch changed the same lines of {path}; run `anyorder fix` again")
        return hunks


def _patched(original: bytes, hunks: list[_Hunk]) -> bytes:
    lines = io.BytesIO(original).readlines()
    for start, end, new in reversed(hunks):
        lines[start:end] = new
    return b"".join(lines)
