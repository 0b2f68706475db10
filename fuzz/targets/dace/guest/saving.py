"""An SDFG as text that names no path of this machine. The recorder uses it too, so it needs only DaCe."""

from __future__ import annotations

import json
from typing import Any

import dace

# Made afresh for every object, or a record of where it came from.
_INCIDENTAL = frozenset({"guid", "hash", "transformation_hist", "orig_sdfg", "source_files", "build_folder"})


def saved(sdfg: Any) -> str:
    """The text of an .sdfg file that is the same for equal graphs."""
    return json.dumps(_without_incidentals(json.loads(dace.serialize.dumps(sdfg.to_json()))), separators=(",", ":"))


def _without_incidentals(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_incidentals(each) for each in value]
    if not isinstance(value, dict):
        return value
    if value.get("type") == "DebugInfo":  # It holds the paths of this machine.
        return dace.DebugInfo(0).to_json()
    names_things = "type" not in value and "attributes" not in value and any(map(_is_descriptor, value.values()))
    return {key: _without_incidentals(each) for key, each in value.items() if names_things or key not in _INCIDENTAL}


def _is_descriptor(value: Any) -> bool:
    """A container may well be called `hash`."""
    return isinstance(value, dict) and "shape" in value.get("attributes", ())
