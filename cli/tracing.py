"""Applies passes that were named on the command line, and keeps a trace of what they did."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

import click

from anyorder import ir
from anyorder.cli.program_files import split_names
from anyorder.fuzz.targets.native.user import load_passes
from anyorder.passes import Driver, Registry

plant_option = click.option("--plant", "plants", multiple=True, metavar="FAULT", help="Plant a fault in a pass.")
first_option = click.option("--first", type=click.IntRange(1), metavar="N", help="Stop after N applications.")


def traced(
    program: ir.Graph, passes: Iterable[str], plants: Iterable[str], first: int | None
) -> tuple[ir.Graph, ir.Trace]:
    """A transformed copy of the program. A user's own passes are named as `module:attr`."""
    given = split_names(passes)
    own = {name: load_passes(name, ["."]) for name in given if ":" in name}
    registry = Registry(plants, [each for classes in own.values() for each in classes])
    names = [each for name in given for each in ([step.name for step in own[name]] if name in own else [name])]
    steps = [registry[name] for name in names]
    result, trace = program.copy(), ir.Trace()
    driver = Driver(result)
    for application in islice((each for step in steps for each in driver.run(step)), first):
        trace.record(application.pass_name, application.changes)
    return result, trace
