"""`anyorder check`."""

from __future__ import annotations

from pathlib import Path

import click

from anyorder.cli.output import finish, json_option, progress_bar, python_option
from anyorder.harness.checking import CheckSpec, run_check
from anyorder.harness.process import DEFAULT_MEMORY
from anyorder.harness.session import DEFAULT_TIMEOUT
from anyorder.harness.target import Target


@click.command("check")
@click.argument("target")
@click.option("--package", "packages", multiple=True, metavar="NAME", help="Permute this package; repeatable.")
@python_option
@click.option("--orders", type=int, metavar="N", help="Orders to run.  [default: 24 to 256, by the target's size]")
@click.option("--watch", multiple=True, metavar="GLOB", help="Also compare the files that match; repeatable.")
@click.option("--timeout", default=DEFAULT_TIMEOUT, show_default=True, metavar="S", help="Seconds for one run.")
@click.option(
    "--memory",
    type=click.IntRange(min=1),
    default=DEFAULT_MEMORY >> 20,
    show_default=True,
    metavar="MIB",
    help="Memory for one run.",
)
@click.option("--strict", is_flag=True, help="Report latent differences too.")
@click.option("--seed", default=0, show_default=True, help="Chooses the orders.")
@click.option("--jobs", default=1, show_default=True, help="Orders to run at once.")
@click.option("--out", type=click.Path(path_type=Path), default="found", show_default=True, help="For reproducers.")
@json_option
def command(
    target: str,
    packages: tuple[str, ...],
    python: str | None,
    orders: int | None,
    watch: tuple[str, ...],
    timeout: float,
    memory: int,
    strict: bool,
    seed: int,
    jobs: int,
    out: Path,
    json_file: Path | None,
) -> int:
    """Run TARGET under many orders, and blame the lines that change its outcome.

    TARGET is file.py::function, module:function or script.py. Its own file is always permuted; with no --package, so
    is every non-standard package that it imports.
    """
    spec = CheckSpec(Target.parse(target), Path.cwd().resolve(), packages, python, watch, timeout, memory << 20, strict)
    with progress_bar() as progress:
        report = run_check(spec, orders=orders, seed=seed, jobs=jobs, out=out, progress=progress)
    return finish(report, json_file, python)
