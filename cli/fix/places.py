"""Finding the lines that a reproducer blames in the files as they are now."""

from __future__ import annotations

import linecache
from dataclasses import replace
from pathlib import Path

from anyorder.harness.findings import Finding, Place

from .patched_code import import_folder


def with_current_places(finding: Finding, root: Path) -> Finding:
    """A replay tells where the lines that it met are. The others, such as a set's origin, are still as saved.

    Those are looked up by their text, and are dropped if they are gone.
    """
    met = [Path(place.file) for place in finding.blame if Path(place.file).is_absolute()]
    folders = [root, *(import_folder(file, root) for file in met)]
    places = (_current(place, folders) for place in finding.blame)
    return replace(finding, blame=tuple(filter(None, places)))


def _current(place: Place, folders: list[Path]) -> Place | None:
    if Path(place.file).is_absolute():
        return place
    for file in (folder / place.file for folder in folders):
        lines = enumerate(linecache.getlines(str(file)) if file.is_file() else (), 1)
        if numbers := [number for number, text in lines if text.strip() == place.source]:
            return replace(place, file=str(file), line=min(numbers, key=lambda number: abs(number - place.line)))
    return None
