"""What only DaCe can tell the host about a finding's script."""

from __future__ import annotations

import contextlib
import importlib.util
import inspect
import sys
from pathlib import Path
from typing import Any

from anyorder_guest import paused

from . import faults, hazards, steps, subjects
from .subjects import Data
from .transform import transform
from .translation import builder

_SEARCH_SECONDS = 5
"""A reduced SDFG takes a fraction of a second."""
_MAX_CARRIED_BYTES = 2**20
"""A larger package is one that a maintainer would install."""


def export(request: Data) -> Data:
    """The SDFG before the steps, as a file and, where it can be written so, as code."""
    sdfg = subjects.build(request)
    reply: Data = {"sdfg": subjects.saved(sdfg), "calls": []}
    with contextlib.suppress(Exception):  # The script then loads the file.
        reply["builder"] = builder.source(sdfg)
    for position, (name, match) in enumerate(request["steps"], 1):
        reply["calls"].append(steps.call_of(sdfg, name, match))
        if position < len(request["steps"]):
            sdfg = steps.apply(sdfg, name, match)
    roots = _roots([call["module"] for call in reply["calls"] if "module" in call])
    return {**reply, "folders": sorted(map(str, roots)), "modules": _sources(roots)}


def _roots(modules: list[str]) -> set[Path]:
    """The folders that the user's own modules are imported from."""
    roots = set()
    for name in modules:
        file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
        if name.partition(".")[0] != "dace" and file.suffix == ".py" and "site-packages" not in file.parts:
            roots.add(file.parents[name.count(".") + (file.stem == "__init__")])
    return roots


def _sources(roots: set[Path]) -> dict[str, str]:
    """Of all modules that were imported from there, by dotted path."""
    files = {}
    for name, module in list(sys.modules.items()):
        file = Path(getattr(module, "__file__", None) or "")
        parts = [*name.split("."), "__init__"] if file.stem == "__init__" else name.split(".")
        if parts[0] != "dace" and any(Path(f"{root.joinpath(*parts)}.py") == file for root in roots):
            files[".".join(parts)] = file
    if sum(file.stat().st_size for file in files.values()) > _MAX_CARRIED_BYTES:
        return {}
    return {name: importlib.util.decode_source(file.read_bytes()) for name, file in files.items()}


def new_races(request: Data) -> Data:
    """The containers on which the memlets show a race after the steps and none before, and the code that shows it."""
    after, reply = transform(request)
    with paused(), contextlib.suppress(Exception, faults.OutOfTime), faults.time_limit(_SEARCH_SECONDS):
        before = hazards.races(subjects.build(request), request["symbols"])
        found = {} if reply["failure"] else hazards.races(after, request["symbols"])
        functions: list[Any] = [hazards.races, hazards.accesses, hazards.iterations, hazards.ranges]
        source = "\n\n".join(map(inspect.getsource, functions)).replace(": Any", "").replace(" -> Any", "")
        return {"races": {data: text for data, text in found.items() if data not in before}, "source": source}
    return {"races": {}}
