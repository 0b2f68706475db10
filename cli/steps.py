"""The passes that a command line names: finding them, and applying them with a trace of what they did."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import click

from anyorder import ir
from anyorder.cli.output import option_group
from anyorder.cli.program_files import split_names
from anyorder.fuzz.targets.native.host.user import load_passes
from anyorder.harness.errors import UsageError
from anyorder.passes import Application, Driver, Pass, Pipeline, Registry


def steps_named(passes: Iterable[str], plants: Iterable[str] = ()) -> list[Pass[Any] | Pipeline]:
    """A user's own passes are named as `module:attr`."""
    given = split_names(passes)
    own = {name: load_passes(name, ["."]) for name in given if ":" in name}
    registry = Registry(plants, [each for classes in own.values() for each in classes])
    names = [each for name in given for each in ([step.name for step in own[name]] if name in own else [name])]
    return [registry[name] for name in names]


class Steps:
    """What --passes, --plant and --first ask for."""

    def __init__(self, passes: tuple[str, ...], plants: tuple[str, ...], first: int | None) -> None:
        if (plants or first) and not passes:
            raise UsageError("--plant and --first need --passes")
        self.passes, self.first = passes, first
        self.found = steps_named(passes, plants)

    def applications(self, driver: Driver) -> Iterator[Application]:
        return islice((each for step in self.found for each in driver.run(step)), self.first)

    def traced(self, program: ir.Graph) -> tuple[ir.Graph, ir.Trace]:
        """A transformed copy of the program."""
        result, trace = program.copy(), ir.Trace()
        driver = Driver(result)
        try:
            for application in self.applications(driver):
                trace.record(application.pass_name, application.changes)
        except Exception as error:  # A faulty pass may raise anything, and leaves no program that is worth showing.
            advice = f"; --first {len(trace.steps)} stops before the rewrite that raised" if trace.steps else ""
            raise UsageError(f"{driver.running} raised {type(error).__name__}: {error}{advice}") from None
        return result, trace


def step_options(**of_passes: Any) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """`of_passes` are the help and any default of --passes, which each command uses in its own way."""
    return option_group(
        "steps",
        Steps,
        click.option("--passes", multiple=True, metavar="A,B", **of_passes),
        click.option("--plant", "plants", multiple=True, metavar="FAULT", help="Plant a fault in a pass."),
        click.option("--first", type=click.IntRange(1), metavar="N", help="Stop after N rewrites."),
    )
