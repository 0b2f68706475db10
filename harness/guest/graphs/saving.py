"""Saving a graph as it is handed over, for a regression test that loads it with no anyorder."""

from __future__ import annotations

import json
import os
import pickle
import sys
from collections.abc import Sequence

from ..core import sites
from .libraries import GraphLibrary

_MAX_BYTES = 1 << 20


class GraphSaver:
    """Saves the first graph that is rebuilt at one of `sites` as `path`.pickle, and where that was as `path`.json."""

    def __init__(self, sites: Sequence[str], path: str) -> None:
        self._sites, self._path = sites, path

    def wants(self, met: Sequence[str]) -> bool:
        return any(site in self._sites for site in met) and not os.path.exists(f"{self._path}.json")

    def save(self, library: GraphLibrary, graph: object, handed: object, spot: sites.Spot) -> None:
        """`handed` is the graph itself, or the bytes that stand for it."""
        frame = next(each for each in sites.stack(sys._getframe()) if each.f_code is spot.code)
        variables = {**frame.f_globals, **frame.f_locals}
        variable = next((name for name, value in variables.items() if value is handed and name in spot.source), None)
        note: dict[str, object] = {"file": spot.code.co_filename, "line": spot.line, "variable": variable}
        try:
            content = _pickled(library, graph, handed)
        except Exception as error:  # Pickling runs the library's own code.
            note["refused"] = str(error)
        else:
            with open(f"{self._path}.pickle", "wb") as stream:
                stream.write(content)
        with open(f"{self._path}.json", "w", encoding="utf-8") as text:
            json.dump(note, text)


def _pickled(library: GraphLibrary, graph: object, handed: object) -> bytes:
    if isinstance(handed, (str, os.PathLike)):
        raise ValueError("it is passed as a file's path, not as an object")
    if hasattr(library.dialect, "holds_private_data") and library.dialect.holds_private_data(graph):
        raise ValueError("it holds weights or other private data, which anyorder never saves")
    content = pickle.dumps(handed, protocol=4)
    if len(content) > _MAX_BYTES:
        raise ValueError(f"it is larger than {_MAX_BYTES >> 20} MiB")
    return content
