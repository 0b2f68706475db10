"""The properties and constructor arguments of a step: the user's, and ours where the default would test nothing.

Values are Python literals throughout, and become DaCe's own types only when they are set.
"""

from __future__ import annotations

import ast
import enum
import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import dace
from dace.frontend.operations import detect_reduction_type

from . import catalog, releases
from .entries import constructor_parameters

Options = dict[str, Any]

_PREFERRED: dict[str, Any] = {
    # The defaults are 64, 128 and 4, under which a small array is a single tile or vector.
    "tile_sizes": (2,),
    "tile_size": 2,
    "vector_len": 2,
    # With no overlap given the transformation does nothing. Any other than 0 is a claim about the program.
    "lower_overlap": (0,),
    "upper_overlap": (0,),
}
_PREFERRED_BY_PASS: dict[str, Options] = {"AssignLoopCursors": {"scope": "all"}}  # Its default is GPU loops only.

_CLAIMS = re.compile(
    r"\.(permissive|divides_evenly|assume_\w+|ignore_\w+|no_init|\w+amble|\w+_overlap|count|identity|symbols"
    r"|strict_dataflow|disjoint_subsets)$"
)
"""With these, a caller vouches for one match at its own sizes. A campaign tries others, so it does not follow them."""

_given: dict[str, Options] = {}


def take(recorded: Mapping[str, str]) -> None:
    """Puts in force those recorded with a graph, and over them the user's. Both map "PASS.NAME" to a literal's text."""
    _given.clear()
    sound = {key: text for key, text in recorded.items() if ":" in key or not _CLAIMS.search(key)}
    for key, text in {**sound, **json.loads(os.environ.get("ANYORDER_DACE_OPTIONS", "{}"))}.items():
        step, _, name = key.rpartition(".")
        _given.setdefault(step, {})[name] = ast.literal_eval(text)


def passes_given() -> list[str]:
    return list(_given)


def _spellings(step: str) -> list[str]:
    """A user's `module:Class` may be called `Class` for short."""
    return [step, step.rpartition(":")[2]]


def unused(steps: Iterable[str]) -> list[str]:
    known = {spelling for step in steps for spelling in _spellings(step)}
    return [name for name in _given if name not in known]


def of(step: str) -> Options:
    chosen = {name: value for name, value in _PREFERRED.items() if name in _daces_properties(step)}
    chosen.update(_PREFERRED_BY_PASS.get(step, {}))
    for spelling in _spellings(step):
        chosen.update(_given.get(spelling, {}))
    return chosen


def _daces_properties(step: str) -> Mapping[str, Any]:
    """None for a user's class, in which the same names may mean anything."""
    return getattr(catalog.installed().get(step), "__properties__", {})


def _enumeration(cls: Any, name: str) -> Any:
    dtype = getattr(getattr(cls, "__properties__", {}).get(name), "dtype", None)
    return dtype if isinstance(dtype, type) and issubclass(dtype, enum.Enum) else None


def converted(cls: Any, options: Options) -> Options:
    """A member of an enumeration is given by its name."""
    return {
        name: kind[value] if (kind := _enumeration(cls, name)) and isinstance(value, str) else value
        for name, value in options.items()
    }


def source(cls: Any, options: Options) -> dict[str, str]:
    """Each value in Python, for a script that has imported `dace`."""

    def written(value: Any) -> str:
        kind = type(value)
        return f"{kind.__module__}.{kind.__name__}.{value.name}" if isinstance(value, enum.Enum) else repr(value)

    return {name: written(value) for name, value in converted(cls, options).items()}


def constructor_arguments(cls: Any, options: Options) -> list[str]:
    return [name for name in options if name in constructor_parameters(cls)]


def construct(step: str, chosen: Options | None = None) -> Any:
    cls = catalog.lookup(step)
    options = converted(cls, of(step) if chosen is None else chosen)
    instance = cls(**{name: options.pop(name) for name in constructor_arguments(cls, options)})
    for name, value in options.items():
        if not hasattr(instance, name):
            raise TypeError(f"it has no property or constructor argument {name}")
        setattr(instance, name, value)
    return instance


def candidates(step: str, sdfg: Any) -> list[Options]:
    """The sets of options to look for matches with. A new order of a map's parameters suits only that map."""
    chosen = of(step)
    if "parameters" not in _daces_properties(step) or "parameters" in chosen:
        return [chosen]
    entries = [n for state in releases.all_states(sdfg) for n in state.nodes() if isinstance(n, dace.nodes.MapEntry)]
    lists = {frozenset(names): names for names in sorted(entry.map.params for entry in entries) if len(names) > 1}
    return [{**chosen, "parameters": [*names[1:], names[0]]} for names in lists.values()]


def fit(transformation: Any, graph: Any, nodes: list[Any], chosen: Options) -> Options | None:
    """Sets what only a match can tell, and gives all its options. None if no value is known to be right there."""
    step = type(transformation).__name__
    if type(transformation) is not catalog.installed().get(step):
        return chosen
    fitted: Options = {}
    if "identity" in _daces_properties(step) and "identity" not in chosen:
        identities = _identities(graph, nodes[0] if isinstance(nodes[0], dace.nodes.MapExit) else None)
        if len(identities) > 1 or None in identities:
            return None
        fitted = {"identity": identities.pop()} if identities else {}
    elif step == "LoopPeeling" and "count" not in chosen:
        if not _surely_runs(nodes[0]):  # It does not check that the loop has the iterations to peel.
            return None
        fitted = {"count": 1}  # The default is 0.
    for name, value in fitted.items():
        setattr(transformation, name, value)
    return {**chosen, **fitted}


def _identities(state: Any, map_exit: Any) -> set[Any]:
    """The neutral value of each reduction that leaves a map. None stands for one that has none, or an infinite one."""
    found = set()
    for memlet in [edge.data for edge in (state.out_edges(map_exit) if map_exit else []) if edge.data.wcr]:
        value = dace.dtypes.reduction_identity(
            state.parent.arrays[memlet.data].dtype, detect_reduction_type(memlet.wcr)
        )
        found.add(int(value) if value in (0, 1) else None)
    return found


def _surely_runs(loop: Any) -> bool:
    analysis = getattr(dace.transformation.passes.analysis, "loop_analysis", None)
    if analysis is None or not releases.is_a(loop, "LoopRegion"):
        return False
    bounds = analysis.get_init_assignment(loop), analysis.get_loop_end(loop), analysis.get_loop_stride(loop)
    if any(each is None or dace.symbolic.issymbolic(each) for each in bounds):
        return False
    start, end, stride = bounds
    return bool((end - start) * stride >= 0)
