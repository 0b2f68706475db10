"""Finds graphs among the arguments of a call, also inside small containers and plain records."""

from __future__ import annotations

import itertools
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..core import sites
from ..core.native import real_id
from .libraries import GraphLibrary

# Containers may be large, and are searched at every call that crosses into a package.
_MAX_ITEMS, _MAX_DEPTH = 64, 3


class FoundGraph(NamedTuple):
    library: GraphLibrary
    graph: Any


def arguments_of(frame: types.FrameType) -> list[object]:
    variables = frame.f_locals
    return [variables.get(name) for name in sites.parameters_of(frame.f_code)]


def graphs_among(
    values: Iterable[object], libraries: Sequence[GraphLibrary], is_users_class: Callable[[type], bool]
) -> list[FoundGraph]:
    """Each graph once. A record is opened only if `is_users_class`: a package may rely on its own graphs' order."""

    def search(values: Iterable[object], depth: int) -> Iterator[FoundGraph]:
        for value in itertools.islice(values, _MAX_ITEMS):
            asked = libraries if type(value).__module__ != "builtins" else ()
            found = [FoundGraph(each, graph) for each in asked if (graph := each.graph_of(value)) is not None]
            yield from found
            if not found and depth > 1:
                yield from search(_contents(value, is_users_class), depth - 1)

    return list({real_id(each.graph): each for each in search(values, _MAX_DEPTH)}.values())


def _contents(value: Any, is_users_class: Callable[[type], bool]) -> Iterable[object]:
    """Goes by the type alone, and runs none of the value's own code: a mock or a proxy may answer anything."""
    kind = type(value)
    if kind is dict:
        return list(itertools.islice(value.values(), _MAX_ITEMS))
    if kind is list:
        return list(value[:_MAX_ITEMS])
    if issubclass(kind, tuple):
        return tuple.__iter__(value)
    if kind is types.SimpleNamespace:
        return list(vars(value).values())
    names = [*getattr(kind, "__dataclass_fields__", ()), *(each.name for each in getattr(kind, "__attrs_attrs__", ()))]
    return [_field(value, name) for name in names] if names and is_users_class(kind) else ()


def _field(record: object, name: str) -> object:
    try:
        return object.__getattribute__(record, name)
    except AttributeError:  # Its constructor has not set it yet.
        return None
