"""`anyorder fuzz`."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from anyorder.cli.campaigns import SECONDS, FiniteRange, finish, target_options
from anyorder.cli.output import INTERRUPTED_STATUS, json_option
from anyorder.fuzz.campaign import Settings, run_campaign
from anyorder.fuzz.campaign.view import TerminalView
from anyorder.fuzz.model import TargetSpec
from anyorder.harness.interrupts import stopping_gently

_MOST_DEFAULT_JOBS = 8


_SHARE = FiniteRange(0, 1, max_open=True)


def _cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _MOST_DEFAULT_JOBS)


def _shard(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text or "0/1")
    if match is None or not 0 <= int(match[1]) <= int(match[2]) > 0:
        raise click.BadParameter("expected I/N, with I from 1 to N (or from 0 to N-1)")
    return int(match[1]) % int(match[2]), int(match[2])


def _sizes(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, int]:
    sizes = {}
    for text in texts:
        if (match := re.fullmatch(r"\s*(\S.*?)\s*=\s*([0-9]{1,9})\s*", text)) is None:
            raise click.BadParameter(f"{text!r} is not NAME=N, with N a whole number")
        sizes[match[1]] = int(match[2])
    return sizes


@click.command()
@target_options
@click.option("--corpus", multiple=True, type=Path, help="Use these programs (files or folders), not generated ones.")
@click.option(
    "--dim", "sizes", multiple=True, metavar="NAME=N", callback=_sizes, help="Fix a symbolic dimension (ONNX)."
)
@click.option("--tolerance", metavar="RELATIVE", type=_SHARE, help="The relative tolerance for floats (ONNX).")
@click.option("--favour", multiple=True, metavar="PASS", help="Spend most time on this pass; repeatable.")
@click.option(
    "--time", "seconds", type=SECONDS, metavar="S", help="Seconds to search.  [default: 60, or more for large models]"
)
@click.option(
    "--programs",
    type=click.IntRange(1),
    metavar="N",
    help="Stop after N programs. Without --time, a seed then always gives the same findings.",
)
@click.option("--max-findings", type=click.IntRange(1), metavar="N", help="Stop at N findings.")
@click.option(
    "--seed", type=click.IntRange(0), metavar="N", help="Chooses the programs and orders.  [default: a new one]"
)
@click.option(
    "--jobs",
    type=click.IntRange(1, 1024),
    default=_cores,
    metavar="N",
    help="Worker processes.  [default: one a core, up to 8]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--shard", metavar="I/N", callback=_shard, help="Run one of N disjoint parts; see `anyorder merge`.")
@click.option("--resume", is_flag=True, help="Continue the campaign in --out.")
@click.option(
    "--strict",
    is_flag=True,
    help="Also fail when two correct outputs differ because of the graph's order, "
    "or of a set whose order is stable today.",
)
@click.option(
    "--no-compile", is_flag=True, help="Only interpret the outputs; do not compile them (built-in IR and DaCe)."
)
@click.option("--out", type=Path, default="found", show_default=True, help="The campaign's folder.")
@json_option
def command(
    spec: TargetSpec,
    sizes: dict[str, int],
    tolerance: float | None,
    no_compile: bool,
    json_file: Path | None,
    **rest: Any,
) -> int:
    """Test compiler passes or model optimisers on many programs, each in many orders.

    The programs are generated, or come from --corpus. Each output is checked against its input. A failure is reduced
    and saved as a reproducer in --out, beside an HTML report.
    """
    options = [(f"dim.{name}", str(size)) for name, size in sizes.items()]
    if tolerance is not None:
        options.append(("tolerance.relative", repr(tolerance)))
    if options and spec.name != "onnx":
        raise click.UsageError("--dim and --tolerance are for --target onnx")
    settings = Settings(replace(spec, compile=not no_compile, options=(*spec.options, *options)), **rest)
    with TerminalView() as view:

        def end_campaign() -> None:
            view.is_interrupted = True

        with stopping_gently(end_campaign):
            report = run_campaign(settings, view)
    finish(report, json_file, spec.python, view.shown)
    return INTERRUPTED_STATUS if view.is_interrupted else report.exit_code
