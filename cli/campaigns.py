"""What `fuzz`, `reduce` and `merge` share."""

from __future__ import annotations

import ast
import math
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from anyorder.cli.output import option_group, python_option
from anyorder.fuzz.campaign.view import model_lines, pass_table
from anyorder.fuzz.model import TargetSpec
from anyorder.harness.findings import Report
from anyorder.harness.reports.diagnostic import format_finding, format_summary


class FiniteRange(click.FloatRange):
    """A range of floats that also refuses `inf` and `nan`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is not a finite number", param, ctx)


def parse_options(texts: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Raises `ValueError` for the first that is not PASS.NAME=VALUE."""
    options = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not all(name.rpartition(".")) or not value:
            raise ValueError(f"{text!r} is not PASS.NAME=VALUE")
        try:
            ast.literal_eval(value)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise ValueError(f"{name}: {value} is not a Python literal; a string needs quotes of its own") from None
        options[name] = value
    return tuple(options.items())


def _options(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    try:
        return parse_options(texts)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


SECONDS = FiniteRange(0, min_open=True)
_PIPED_WIDTH = 160


def target_spec(
    target: str,
    passes: Iterable[str],
    plants: tuple[str, ...],
    options: tuple[tuple[str, str], ...],
    python: str | None,
) -> TargetSpec:
    names = tuple(name.strip() for listed in passes for name in listed.split(",") if name.strip())
    file, suffix, attribute = target.partition(".py:")
    # A reproducer keeps the target's name, and must hold no absolute path.
    name = os.path.relpath(file) + suffix + attribute if suffix and os.path.isabs(file) else target
    return TargetSpec(name, names, plants, python, options=options)


target_options = option_group(
    "spec",
    target_spec,
    click.option(
        "--target",
        default="builtin",
        show_default=True,
        help="What to test: builtin, dace, fx, onnx, xdsl, a plug-in's name, or MODULE:ATTR for your own pass or IR.",
    ),
    click.option(
        "--passes", multiple=True, metavar="A,B", help="Test only these passes. Name your own function as MODULE:NAME."
    ),
    click.option(
        "--plant",
        "plants",
        multiple=True,
        metavar="FAULT",
        help="Plant a fault in a pass on the built-in IR; repeatable.",
    ),
    click.option(
        "--option",
        "options",
        multiple=True,
        metavar="PASS.NAME=VALUE",
        callback=_options,
        help="Set a pass's option to a Python literal; repeatable.",
    ),
    python_option,
)


def finish(report: Report, json_file: Path | None, python: str | None = None, shown: Collection[str] = ()) -> int:
    console = Console(highlight=False)
    try:
        if json_file is not None:
            report.write_json(json_file)
    finally:  # The findings are shown even if that file cannot be written.
        for finding in report.findings:
            if finding.id not in shown:
                console.out(format_finding(finding, python), end="\n\n")
    if report.variants and report.details.get("passes"):
        console.width = console.width if console.is_terminal else _PIPED_WIDTH
        console.print(pass_table(report.details["passes"]))
    if rows := report.details.get("models"):
        console.out("\n".join(["", *model_lines(rows), ""]))
    counters = {name: count for name, count in report.details.get("counters", {}).items() if name != "compiled"}
    if listings := report.details.get("listings"):
        counters = {"distinct listings": listings, **counters}
    if counters:
        console.out("counted: " + ", ".join(f"{name} {count:,}" for name, count in counters.items()))
    if page := report.details.get("html"):
        console.out(f"report: {page}")
    console.out(format_summary(report))
    return report.exit_code
