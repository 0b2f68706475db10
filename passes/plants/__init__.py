"""Faults for the fuzzer to find. Each is a subclass that overrides a check or a step of a real pass."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from anyorder.passes.base import Pass
from anyorder.passes.plants.dead_dataflow_array_output import ArrayOutputMadeLocal
from anyorder.passes.plants.fuse_states_first_match import FirstMatchOnly
from anyorder.passes.plants.redundant_array_reshape import ReshapeOverlooked
from anyorder.passes.plants.wcr_not_propagated import WcrLost

NAMED_PLANTS: dict[str, type[Pass[Any]]] = {
    "fuse-states-first-match": FirstMatchOnly,
    "redundant-array-reshape": ReshapeOverlooked,
    "wcr-not-propagated": WcrLost,
    "dead-dataflow-array-output": ArrayOutputMadeLocal,
}


def _always(self: object, match: object) -> bool:
    return True


def without_check(real: type[Pass[Any]], check: str) -> type[Pass[Any]]:
    return type(f"Without_{check}", (real,), {"name": real.name, check: _always})


def planted(real: type[Pass[Any]], faults: Iterable[type[Pass[Any]]]) -> type[Pass[Any]]:
    """The pass with all those of the faults that belong to it."""
    own = tuple(fault for fault in faults if fault.name == real.name)
    if not own:
        return real
    faulty: type[Pass[Any]] = type(real.__name__, own, {"name": real.name, "__doc__": real.__doc__})
    # As if it had never been written: a campaign must not be drawn to a check that never refuses anything.
    faulty.checks = tuple(name for name in faulty.checks if getattr(faulty, name) is not _always)
    return faulty
