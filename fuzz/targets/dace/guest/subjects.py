"""The SDFG that a request is about, and what the host is told of an SDFG."""

from __future__ import annotations

import contextlib
import gc
import hashlib
import json
import os
import pickle
from pathlib import Path
from typing import Any, NamedTuple

import dace

from anyorder_guest import Arranger

from . import faults, order, releases, steps
from .programs.completion import completed
from .saving import saved as saved
from .translation.arithmetic import Unliftable
from .translation.lift import lift
from .translation.lower import lower

Data = dict[str, Any]

_SLOTS = 128
_SETUP_SECONDS = 120


class Prepared(NamedTuple):
    """An SDFG that no tested pass has touched yet."""

    sdfg: Any
    """Valid, presented, and past its set-up steps."""
    form: Data
    """As `lifted` gives it."""
    fingerprint: str
    arranger: Any
    """It is pickled with the graph, so the pair that its view swaps stays part of that graph."""


def build(request: Data) -> Any:
    return prepare(request).sdfg


def prepare(request: Data) -> Prepared:
    """Building costs ten times what a pass does, and thirty times what unpickling does, so runs share it on disk.

    A run gets an unpickled graph whether or not it was the one to build it, unless it asks for a `fresh` one.
    """
    if request.get("fresh"):
        return _built(request)
    parts = ("ir", "sdfg", "setup", "presentation", "lists", "options")
    key = digest(json.dumps([request.get(part) or None for part in parts]))
    slot = Path(os.environ["ANYORDER_DACE_GRAPHS"], f"{int(key, 16) % _SLOTS}.pickle")
    with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError), slot.open("rb") as stream:
        if stream.read(len(key)) == key.encode():
            return _unpickled(stream.read())
    prepared = _built(request)
    try:
        pickled = pickle.dumps(tuple(prepared))
        copy = _unpickled(pickled)
    except Exception:  # A user's library node or callback may hold anything.
        return prepared
    with contextlib.suppress(OSError):
        slot.write_bytes(key.encode() + pickled)
    return copy


def _unpickled(pickled: bytes) -> Prepared:
    """All that this makes stays alive, so collecting garbage meanwhile would only take time."""
    gc.disable()
    try:
        return Prepared(*pickle.loads(pickled))
    finally:
        gc.enable()


def _built(request: Data) -> Prepared:
    presentation = request.get("presentation", 0)
    arranger = Arranger(presentation)
    is_own_seed = isinstance(presentation, int) and presentation > 0  # The host has applied such a one to IR.
    if presentation and not (is_own_seed and "ir" in request):
        sdfg = build({**request, "presentation": 0, "lists": False})
        if not is_own_seed:
            steps.remember_places(sdfg)
        order.present(sdfg, arranger, connectors=not is_own_seed)
    elif request.get("lists"):
        sdfg = build({**request, "lists": False})
        order.present(sdfg, arranger)
    elif request.get("setup"):
        sdfg = build({**request, "setup": request["setup"][:-1]})
        with faults.time_limit(_SETUP_SECONDS):
            steps.apply_whole(sdfg, request["setup"][-1])
    else:
        sdfg = lower(request["ir"]) if "ir" in request else loaded(request["sdfg"])
    releases.refresh(sdfg)
    sdfg.validate()
    form = lifted(sdfg)
    return Prepared(sdfg, form, fingerprint(sdfg, form), arranger)


def loaded(text: str) -> Any:
    return completed(dace.SDFG.from_json(json.loads(text)))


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
