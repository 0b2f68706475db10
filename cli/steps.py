"""The passes that a command line names: finding them, and applying them with a trace of what they did."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import Any

import click

from anyorder import ir
from anyorder.cli.program_files import split_names
from anyorder.fuzz.targets.native.user import load_passes
from anyorder.harness.errors import UsageError
from anyorder.passes import Driver, Pass, Pipeline, Registry

plant_option = click.option("--plant", "plants", multiple=True, metavar="FAULT", help="Plant a fault in a pass.")
first_option = click.option("--first", type=click.IntRange(1), metavar="N", help="Stop after N applications.")


def steps_named(passes: Iterable[str], plants: Iterable[str] = ()) -> list[Pass[Any] | Pipeline]:
    """A user's own passes are named as `module:attr`."""
    given = split_names(passes)
    own = {name: load_passes(name, ["."]) for name in given if ":" in name}
    registry = Registry(plants, [each for classes in own.values() for each in classes])
    names = [each for name in given for each in ([step.name for step in own[name]] if name in own else [name])]
    return [registry[name] for name in names]


def traced(
    program: ir.Graph, passes: Iterable[str], plants: Iterable[str], first: int | None
) -> tuple[ir.Graph, ir.Trace]:
    """A transformed copy of the program."""
    steps = steps_named(passes, plants)
    result, trace = program.copy(), ir.Trace()
    driver = Driver(result)
    try:
        for application in islice((each for step in steps for each in driver.run(step)), first):
            trace.record(application.pass_name, application.changes)
    except Exception as error:  # A faulty pass may raise anything, and leaves no program that is worth showing.
        advice = f"; --first {len(trace.steps)} stops before that" if trace.steps else ""
        raise UsageError(f"{driver.running} raised {type(error).__name__}: {error}{advice}") from None
    return result, trace
