"""Passes and pipelines by name, with any faults planted in them."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from anyorder.ir import IRError
from anyorder.passes.base import Pass, Pipeline
from anyorder.passes.dead_dataflow import DeadDataflowElimination
from anyorder.passes.dead_states import DeadStateElimination
from anyorder.passes.fuse_states import FuseStates
from anyorder.passes.inline_nested import InlineNested
from anyorder.passes.loop_to_map import LoopToMap
from anyorder.passes.map_fusion import MapFusion
from anyorder.passes.plants import NAMED_PLANTS, planted, without_check
from anyorder.passes.propagate_memlets import PropagateMemlets
from anyorder.passes.redundant_array import RedundantArray

_SIMPLIFY: tuple[type[Pass[Any]], ...] = (
    DeadStateElimination,
    FuseStates,
    InlineNested,
    DeadDataflowElimination,
    RedundantArray,
    PropagateMemlets,
)
_BUILTIN: tuple[type[Pass[Any]], ...] = (*_SIMPLIFY, MapFusion, LoopToMap)
_PIPELINES: dict[str, tuple[tuple[type[Pass[Any]], ...], str]] = {
    "simplify": (_SIMPLIFY, "Removes what is dead or redundant, merges states and graphs, and tightens summaries."),
    "greedy_fuse": ((*_SIMPLIFY, MapFusion), "Simplifies, and fuses maps wherever that is legal."),
}


class UnknownName(IRError):
    """No pass, pipeline or plant has the name that was asked for."""


def _unknown(kind: str, name: str, known: Iterable[str]) -> UnknownName:
    by_lowercase = {each.lower(): each for each in known}
    nearest = get_close_matches(name.lower(), by_lowercase, n=1)
    hint = f"did you mean {by_lowercase[nearest[0]]}?" if nearest else "`anyorder passes` lists them"
    return UnknownName(f"there is no {kind} {name!r}; {hint}")


class Registry:
    """The built-in passes and pipelines, and any `extra` passes, with the given plants in place.

    A plant is one of `NAMED_PLANTS`, or `Pass.check`, which drops that check. It also acts inside pipelines.
    """

    def __init__(self, plants: Iterable[str] = (), extra: Iterable[type[Pass[Any]]] = ()) -> None:
        self._classes = {each.name: each for each in (*_BUILTIN, *extra)}
        faults = [self._fault(name) for name in dict.fromkeys(plants)]
        self.passes = {name: planted(real, faults)() for name, real in self._classes.items()}
        self.pipelines = {
            name: Pipeline(name, tuple(self.passes[member.name] for member in members), summary)
            for name, (members, summary) in _PIPELINES.items()
        }

    def __getitem__(self, name: str) -> Pass[Any] | Pipeline:
        step = self.passes.get(name) or self.pipelines.get(name)
        if step is None:
            raise _unknown("pass", name, self.names())
        return step

    def names(self) -> list[str]:
        return [*self.passes, *self.pipelines]

    def plants(self) -> dict[str, str]:
        """Every plant that there is, with the name of its pass."""
        named = {name: fault.name for name, fault in NAMED_PLANTS.items()}
        return named | {f"{name}.{check}": name for name, real in self._classes.items() for check in real.checks}

    def _fault(self, name: str) -> type[Pass[Any]]:
        if name not in self.plants():
            raise _unknown("plant", name, self.plants())
        if name in NAMED_PLANTS:
            return NAMED_PLANTS[name]
        pass_name, _, check = name.rpartition(".")
        return without_check(self._classes[pass_name], check)
