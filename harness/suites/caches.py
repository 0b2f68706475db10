"""Which of the files that tests read are caches: those that the tests make again when they are gone."""

from __future__ import annotations

import itertools
import posixpath
from collections import defaultdict
from typing import NamedTuple

from .collected import Collected

_MAX_TRIED = 16  # Each costs a run of one test, and most of what a suite reads is its own data.


class Caches(NamedTuple):
    """Paths from the project's root."""

    confirmed: tuple[str, ...]
    suspected: tuple[str, ...]  # They are named like caches, but could not be tried.


def find_caches(collected: Collected) -> Caches:
    """Among the files that the runs so far have read."""
    readers = collected.files_read()
    files = [file for file in sorted(readers) if (collected.suite.root / file).is_file()]
    named_so = [file for file in files if "cache" in file.lower()]
    # A test that reads many files reads data, so each reader has one file tried before any has a second.
    turns: defaultdict[object, itertools.count[int]] = defaultdict(itertools.count)
    tried = sorted(files, key=lambda file: ("cache" not in file.lower(), next(turns[readers[file]])))[:_MAX_TRIED]
    # Those that collecting reads come last, since each takes a new session.
    tried.sort(key=lambda file: readers[file] is None)
    tried = [file for file in tried if collected.can_set_aside(file)]
    made = [file for file in tried if collected.makes_again(file, readers[file])]
    # A file that was not tried is taken to be what those beside it are.
    cache_folders, known_folders = ({posixpath.dirname(file) for file in each} for each in (made, tried))
    untried = [file for file in named_so if file not in tried]
    made += [file for file in untried if posixpath.dirname(file) in cache_folders]
    return Caches(tuple(made), tuple(file for file in untried if posixpath.dirname(file) not in known_folders))
