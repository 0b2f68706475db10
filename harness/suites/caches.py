"""Which of the files that tests read are caches: those that the tests make again when they are gone."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import replace

from .suite import CannotCollect, Collected, Suite, Test

_MAX_TRIED = 16  # Each costs a run of one test, and most of what a suite reads is its own data.


def caches_among(
    read: Mapping[str, Test | None], suite: Suite, test_files: Iterable[str], since: float
) -> tuple[tuple[str, ...], list[str]]:
    """The caches, and the files that only seem to be: by their names, or since a run wrote them after `since`."""
    stamps = {file: path.stat().st_mtime for file in sorted(read) if (path := suite.root / file).is_file()}
    likely = [file for file, stamp in stamps.items() if stamp >= since or "cache" in file.lower()]
    # A test that reads many files reads data, so each reader gets its first turn before any gets a second.
    turns = {reader: iter(range(len(read))) for reader in read.values()}
    tried = sorted(stamps, key=lambda file: (file not in likely, next(turns[read[file]])))[:_MAX_TRIED]
    made: list[str] = []
    if tried:
        readers = [reader.file for file in tried if (reader := read[file])]
        files = readers if len(readers) == len(tried) else test_files
        with contextlib.suppress(CannotCollect), Collected(replace(suite, caches=()), files) as copy:
            made = [file for file in tried if copy.makes_again(file, read[file])]
    folders = {file.rpartition("/")[0] for file in made}
    made += [file for file in likely if file not in tried and file.rpartition("/")[0] in folders]
    return tuple(made), [file for file in likely if file not in made]
