"""`anyorder opt`: apply passes to a program."""

from __future__ import annotations

import traceback
from collections import Counter
from functools import cache
from pathlib import Path

import click

from anyorder import ir
from anyorder.cli.output import FILE, say
from anyorder.cli.program_files import read_program, write_or_print
from anyorder.cli.steps import Steps, step_options
from anyorder.harness.errors import UsageError
from anyorder.passes import Driver, NeverSettles, Refusal

_FAILED = 1


@click.command()
@click.argument("file", type=FILE)
@step_options(default=["simplify"], show_default=True, help="What to run.")
@click.option(
    "--explain",
    is_flag=True,
    help="List each rewrite made, and for each match refused, the legality check that failed.",
)
@click.option("-o", "--output", type=FILE, help="Write the result to this file instead of printing it.")
def command(file: Path, steps: Steps, explain: bool, output: Path | None) -> int:
    """Apply passes to the program in FILE, a text file or a reproducer, and print the result.

    Each pass or pipeline runs until it no longer applies. Name your own as MODULE:ATTR.

    Exits with 1, and writes nothing, if a pass crashes, never settles or leaves an invalid program.
    """
    if not steps.found:
        raise UsageError("--passes names no pass; `anyorder passes` lists them")
    program = read_program(file).program
    # A pipeline asks about the same match in every round, and the cache tells of it only once.
    driver = Driver(program, cache(_explain_refusal) if explain else None)
    counts: Counter[str] = Counter()
    try:
        for application in steps.applications(driver):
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
