"""Changed files as a unified diff."""

from __future__ import annotations

import difflib
import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

_NO_NEWLINE = b"\n\\ No newline at end of file\n"


def unified_diff(before: Mapping[Path, bytes], after: Mapping[Path, bytes], folder: Path) -> str:
    """For `patch -p1` in `folder`. Bytes that are not UTF-8 are kept as surrogates, as `os.fsdecode` keeps them."""
    lines = (line for path in sorted(after) for line in _diff_of(before[path], after[path], path.relative_to(folder)))
    return b"".join(lines).decode(errors="surrogateescape")


def _diff_of(old: bytes, new: bytes, path: Path) -> Iterator[bytes]:
    # `patch` reads a name up to a tab if there is one, and else up to the first space.
    name = os.fsencode(path.as_posix()) + (b"\t" if " " in str(path) else b"")
    old_lines, new_lines = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    for line in difflib.diff_bytes(difflib.unified_diff, old_lines, new_lines, b"a/" + name, b"b/" + name):
        yield line if line.endswith(b"\n") else line + _NO_NEWLINE
