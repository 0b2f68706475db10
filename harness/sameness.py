"""When two findings, from two versions of the code, have one cause. Replays and the gate both ask here."""

from __future__ import annotations

import re
from pathlib import Path

from .findings import Finding
from .stale import similarity

_SIMILAR_TEXT = 0.6  # difflib's own threshold for a close match.


def _defines(file: Path, function: str) -> bool:
    name = re.escape(function.rpartition(".")[2]).encode()
    return file.is_file() and re.search(rb"\bdef\s+" + name + rb"\b", file.read_bytes()) is not None


def is_same_cause(one: Finding, other: Finding, behave_alike: bool, excuses: bool = False) -> bool:
    """The same id, the same behaviour, or the same place in the code.

    Doubt counts against the code. So a replay takes any line of the function, but a finding that `excuses` another
    must be on the same line reworded, in a function that was at most renamed or moved.
    """
    if behave_alike or not {one.id, *one.aliases}.isdisjoint((other.id, *other.aliases)):
        return True
    if not (one.blame and other.blame):
        return False
    here, there = one.blame[0], other.blame[0]
    if not excuses:
        return here.function == there.function or bool(here.source and here.source == there.source)
    is_same_function = here.function == there.function or not _defines(Path(here.file), there.function)
    return is_same_function and similarity(here.source, there.source) >= _SIMILAR_TEXT
