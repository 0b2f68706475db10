"""`anyorder reduce`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import click

from anyorder.cli.campaigns import SECONDS, target_options
from anyorder.cli.output import FILE, finish, json_option
from anyorder.fuzz.campaign.single import reduce_file
from anyorder.fuzz.model import TargetSpec
from anyorder.harness.paths import write_atomically
from anyorder.harness.reports.diagnostic import printable

_SHOWN_LINES = 80


@click.command()
@click.argument("file", type=FILE)
@target_options
@click.option(
    "--time", "seconds", type=SECONDS, metavar="S", default=300, show_default=True, help="Seconds to spend on reducing."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Chooses the inputs and orders.")
@click.option("--out", type=Path, default="found", show_default=True, help="The folder for the reproducer.")
@click.option("--output", "-o", type=Path, help="Write the reduced program to this file.")
@json_option
def command(
    spec: TargetSpec, file: Path, seconds: float, seed: int, out: Path, output: Path | None, json_file: Path | None
) -> int:
    """Shrink a program on which a pass fails.

    FILE is whatever `fuzz --corpus` takes, or a reproducer, which names its own target, passes and plants.
    """
    spec = replace(spec, compile=spec.name != "builtin" and ":" not in spec.name)
    report, program = reduce_file(file, spec, out, seconds, seed)
    if program is not None and output is not None:
        write_atomically(output, program)
    elif program is not None and program.count("\n") <= _SHOWN_LINES:
        click.echo(printable(program))
    return finish(report, json_file, spec.python)
