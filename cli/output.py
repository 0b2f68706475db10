"""How every command ends: the report on the terminal, in a file if asked, and as an exit status."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import click

from anyorder.harness.diagnostic import format_report, printable
from anyorder.harness.findings import Report

_QUIET_SECONDS = 10.0  # Between lines of progress in a log. A short command writes none.

json_option = click.option(
    "--json", "json_file", type=click.Path(dir_okay=False, path_type=Path), help="Also write the report to this file."
)
python_option = click.option("--python", metavar="EXE", help="The interpreter to run the target in.")


def finish(report: Report, json_file: Path | None, python: str | None = None) -> int:
    # With findings, the closing line has no room for what could not be tested.
    untested = [f"not tested: {report.inconclusive}"] if report.findings and report.inconclusive else []
    click.echo(format_report(replace(report, notes=[*untested, *report.notes]), python))
    if json_file is not None:
        report.write_json(json_file)
    return report.exit_code


def _progress_lines() -> Callable[[str, int, int], None]:
    began = last = time.monotonic()

    def note(stage: str, done: int, total: int) -> None:
        nonlocal last
        if (now := time.monotonic()) - last >= _QUIET_SECONDS:
            last, count = now, f", {done:,} of {total:,}" if total else ""
            click.echo(printable(f"anyorder: {now - began:.0f} s: {stage}{count}"), err=True)

    return note


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """A callback that takes a stage, what is done and the total (0 if unknown). Off a terminal it writes lines."""
    if not sys.stderr.isatty():
        yield _progress_lines()
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total or None)
