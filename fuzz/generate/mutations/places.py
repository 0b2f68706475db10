"""Where a kind of mutation could be made."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

from anyorder.ir import Editor


class Place(NamedTuple):
    make: Callable[[], object]
    about: str = ""
    """The container that it concerns, if there is one."""


Kind = Callable[[Editor, Random], Iterator[Place]]
