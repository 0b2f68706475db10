"""Applies passes that were named on the command line, and keeps a trace of what they did."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

import click

from anyorder import ir
from anyorder.cli.steps import steps_named
from anyorder.harness.errors import UsageError
from anyorder.passes import Driver

plant_option = click.option("--plant", "plants", multiple=True, metavar="FAULT", help="Plant a fault in a pass.")
first_option = click.option("--first", type=click.IntRange(1), metavar="N", help="Stop after N applications.")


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
