"""What all commands share: common options, progress, and the report on the terminal, in a file and as a status."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from anyorder.harness.findings import Report
from anyorder.harness.reports.diagnostic import format_report, printable

INTERRUPTED_STATUS = 130
FILE = click.Path(dir_okay=False, path_type=Path)

_QUIET_SECONDS = 10.0  # Between lines of progress in a log. A short command writes none.

_Command = Callable[..., int]

json_option = click.option("--json", "json_file", type=FILE, help="Also write the report to this file.")
python_option = click.option(
    "--python", metavar="EXE", help="The Python that has your packages.  [default: anyorder's own]"
)


def option_group(name: str, make: Callable[..., object], *options: Any) -> Callable[[_Command], _Command]:
    """Adds `options` to a command, which gets one argument for them all: what `make` builds from their values."""

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def grouped(**flags: Any) -> int:
            flags[name] = make(*(flags.pop(parameter) for parameter in inspect.signature(make).parameters))
            return command(**flags)

        for option in reversed(options):
            option(grouped)
        return grouped

    return decorate


def say(message: str) -> None:
    """On standard error, so that the command's own output can be piped."""
    click.echo(printable(message), err=True)


def finish(report: Report, json_file: Path | None, python: str | None = None) -> int:
    """Prints the report before it writes `json_file`, so that a file which cannot be written loses no finding."""
    click.echo(format_report(report, python))
    if json_file is not None:
        report.write_json(json_file)
    return report.exit_code


def _progress_lines() -> Callable[[str, int, int], None]:
    began = last = time.monotonic()

    def note(stage: str, done: int, total: int) -> None:
        nonlocal last
        if (now := time.monotonic()) - last >= _QUIET_SECONDS:
            last, count = now, f", {done:,} of {total:,}" if total else ""
            say(f"anyorder: {now - began:.0f} s: {stage}{count}")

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
