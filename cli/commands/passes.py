"""`anyorder passes`: what there is to run and to plant."""

from __future__ import annotations

import inspect
from typing import Any

import click

from anyorder.cli.steps import steps_named
from anyorder.harness.reports.diagnostic import printable
from anyorder.passes import NAMED_PLANTS, Pass, Pipeline, Registry


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
def command(names: tuple[str, ...]) -> int:
    """List the passes with their legality checks and plants, and the pipelines.

    Give names, or MODULE:ATTR for your own passes, to list only those. Every check can be dropped with
    `--plant Pass.check`.
    """
    for step in steps_named(names or Registry().names()):
        for line in _pipeline(step) if isinstance(step, Pipeline) else _pass(step):
            click.echo(printable(line.rstrip()))
        click.echo()
    return 0


def _pass(step: Pass[Any]) -> list[str]:
    rows = [(f"check {step.name}.{name}", _summary(getattr(step, name))) for name in step.checks]
    rows += [(f"plant {name}", _summary(fault)) for name, fault in NAMED_PLANTS.items() if fault.name == step.name]
    width = max((len(label) for label, _ in rows), default=0)
    return [f"{step.name}: {_summary(type(step))}", *(f"  {label:{width}}  {text}" for label, text in rows)]


def _pipeline(step: Pipeline) -> list[str]:
    return [f"{step.name}: {step.summary}", f"  repeats {', '.join(member.name for member in step.passes)}"]


def _summary(documented: object) -> str:
    return inspect.cleandoc(documented.__doc__ or "").partition("\n")[0]
