"""`anyorder pytest`."""

from __future__ import annotations

from pathlib import Path

import click

from anyorder.cli.config import Config
from anyorder.cli.output import finish, json_option, progress_bar, python_option, say
from anyorder.cli.suites import acceptance_in, suite_in
from anyorder.harness.checks.checking import Interrupted
from anyorder.harness.errors import UsageError
from anyorder.harness.suites.arguments import order_count, timeout_of
from anyorder.harness.suites.checking import check_suite
from anyorder.harness.suites.suite import DEFAULT_TIMEOUT


@click.command("pytest")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[-- PYTEST_ARG...]")
@click.option("--package", "packages", multiple=True, metavar="NAME", help="Vary orders in this package; repeatable.")
@python_option
@click.option(
    "--vary",
    multiple=True,
    metavar="[graphs|history]",
    help="Also vary the order of input graphs (graphs), or of the tests (history); repeatable.",
)
@click.option("--orders", type=int, metavar="N", help="Orders for each test.  [default: 10; 32 for a marked one]")
@click.option(
    "--timeout", default=DEFAULT_TIMEOUT, show_default=True, metavar="S", help="Time limit for one test, in seconds."
)
@click.option("--seed", default=0, show_default=True, help="Chooses the orders.")
@click.option(
    "--out", type=click.Path(path_type=Path), default="found", show_default=True, help="The folder for reproducers."
)
@json_option
@click.pass_obj
def command(
    config: Config,
    arguments: tuple[str, ...],
    packages: tuple[str, ...],
    python: str | None,
    vary: tuple[str, ...],
    orders: int | None,
    timeout: float,
    seed: int,
    out: Path,
    json_file: Path | None,
) -> int:
    """Run a pytest suite under many orders, and blame the lines that make a test pass in only some.

    The interpreter needs pytest 6.2 or later and your packages, but not anyorder. Orders are varied in the test files
    and in each --package. With no --package, they are varied in every package outside the standard library.
    """
    if out.exists() and not out.is_dir():
        raise UsageError(f"--out {out}: not a folder")
    suite = suite_in(
        config,
        packages=packages,
        vary=vary,
        folder=Path.cwd().resolve(),
        arguments=arguments,
        folder_on_path=True,
        seed=seed,
        timeout=timeout_of(timeout),
        python=python,
    )
    try:
        with progress_bar() as bar:
            report = check_suite(
                suite,
                orders=None if orders is None else order_count(orders, 1),
                out=out,
                acceptance=acceptance_in(config),
                progress=lambda stage: bar(stage, 0, 0),
                announce=lambda news: say(f"anyorder: {news}"),
            )
    except Interrupted as stop:
        finish(stop.report, json_file, python)
        raise
    return finish(report, json_file, python)
