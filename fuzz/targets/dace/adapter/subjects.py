"""The SDFG that a request is about, and what the host is told of an SDFG."""

from __future__ import annotations

import hashlib
import json
from typing import Any

import dace

from . import faults, releases, steps
from .expressions import Unliftable
from .lift import lift
from .lower import lower
from .present import present

Data = dict[str, Any]

# Made afresh for every object, or a record of where it came from.
_INCIDENTAL = frozenset({"guid", "hash", "debuginfo", "transformation_hist", "orig_sdfg", "source_files"})


def build(request: Data) -> Any:
    """Valid, presented, and past its set-up steps."""
    sdfg = lower(request["ir"]) if "ir" in request else dace.SDFG.from_json(json.loads(request["sdfg"]))
    releases.refresh(sdfg)
    for name in request.get("setup", ()):
        steps.apply_whole(sdfg, name)
        releases.refresh(sdfg)
    present(sdfg, request.get("presentation", 0))
    sdfg.validate()
    return sdfg


def saved(sdfg: Any) -> str:
    """The text of an .sdfg file that is the same for equal graphs."""
    return json.dumps(_without_incidentals(json.loads(dace.serialize.dumps(sdfg.to_json()))), separators=(",", ":"))


def _without_incidentals(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_incidentals(each) for each in value]
    if not isinstance(value, dict):
        return value
    names_things = "type" not in value and "attributes" not in value and any(map(_is_descriptor, value.values()))
    return {key: _without_incidentals(each) for key, each in value.items() if names_things or key not in _INCIDENTAL}


def _is_descriptor(value: Any) -> bool:
    """A container may well be called `hash`."""
    return isinstance(value, dict) and "shape" in value.get("attributes", ())


def lifted(sdfg: Any) -> Data:
    """`program` if the SDFG can be lifted, else why not under `unliftable`."""
    try:
        return {"program": lift(sdfg)}
    except Unliftable as reason:
        return {"unliftable": str(reason)}
    except Exception as error:  # DaCe's own queries fail on some graphs that it calls valid.
        return {"unliftable": faults.summary(error).partition(":")[0] + " while reading the graph"}


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def fingerprint(sdfg: Any, form: Data) -> str:
    return digest(json.dumps(form["program"]) if "program" in form else saved(sdfg))
