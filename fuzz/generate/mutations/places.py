"""What all kinds of mutation share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

from anyorder.ir import Container, Editor, Graph


class Mutation(NamedTuple):
    """One change that could be made at one place."""

    make: Callable[[], object]
    about: str = ""
    """The container that it concerns, if there is one."""


Kind = Callable[[Editor, Random], Iterator[Mutation]]


def containers(editor: Editor) -> Iterator[tuple[Graph, Container]]:
    return ((graph, each) for graph in editor.program.all_graphs() for each in graph.containers.values())
