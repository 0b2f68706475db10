"""`anyorder opt`: apply passes to a program."""

from __future__ import annotations

import traceback
from collections import Counter
from functools import cache
from itertools import islice
from pathlib import Path

import click

from anyorder import ir
from anyorder.cli.program_files import FILE, read_program, say, write_or_print
from anyorder.cli.steps import first_option, plant_option, steps_named
from anyorder.harness.errors import UsageError
from anyorder.passes import Driver, NeverSettles, Refusal

_FAILED = 1


@click.command()
@click.argument("file", type=FILE)
@click.option("--passes", multiple=True, default=["simplify"], show_default=True, metavar="A,B", help="What to run.")
@plant_option
@first_option
@click.option("--explain", is_flag=True, help="List each application, and the check behind each refusal.")
@click.option("-o", "--output", type=FILE, help="Write the result to this file instead of printing it.")
def command(
    file: Path, passes: tuple[str, ...], plants: tuple[str, ...], first: int | None, explain: bool, output: Path | None
) -> int:
    """Apply passes to the program in FILE, a text file or a reproducer, and print the result.

    Each pass or pipeline runs until it no longer applies. Name your own as MODULE:ATTR.

    Exits with 1, and writes nothing, if a pass crashes, never settles or leaves an invalid program.
    """
    steps = steps_named(passes, plants)
    if not steps:
        raise UsageError("--passes names no pass; `anyorder passes` lists them")
    program = read_program(file).program
    # A pipeline asks about the same match in every round, and the cache tells of it only once.
    driver = Driver(program, cache(_explain_refusal) if explain else None)
    counts: Counter[str] = Counter()
    try:
        for application in islice((each for step in steps for each in driver.run(step)), first):
            counts[application.pass_name] += 1
            if explain:
                say(f"{application.pass_name} applied at {application.where}")
    except NeverSettles as error:
        return _failed(f"{file}: {error}")
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return _failed(f"{file}: {driver.running} raised {error!r} at {place.filename}:{place.lineno}")
    summary = ", ".join(f"{name} x{count}" for name, count in counts.items())
    try:
        ir.validate(program)
    except ir.ValidationError as error:
        return _failed(f"{file}: invalid after {summary}: {error}")
    write_or_print(output, ir.to_text(program))
    say(f"applied {summary}" if counts else "no pass applied")
    return 0


def _explain_refusal(refusal: Refusal) -> None:
    say(f"{refusal.pass_name} refused {refusal.where}: {refusal.check} does not hold")


def _failed(message: str) -> int:
    say(message)
    return _FAILED
