"""Turns the pass names on a command line into passes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from anyorder.cli.program_files import split_names
from anyorder.fuzz.targets.native.user import load_passes
from anyorder.passes import Pass, Pipeline, Registry


def steps_named(passes: Iterable[str], plants: Iterable[str] = ()) -> list[Pass[Any] | Pipeline]:
    """A user's own passes are named as `module:attr`."""
    given = split_names(passes)
    own = {name: load_passes(name, ["."]) for name in given if ":" in name}
    registry = Registry(plants, [each for classes in own.values() for each in classes])
    names = [each for name in given for each in ([step.name for step in own[name]] if name in own else [name])]
    return [registry[name] for name in names]
