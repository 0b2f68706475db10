"""`anyorder check`."""

from __future__ import annotations

from pathlib import Path

import click

from anyorder.cli.config import TABLE, Config
from anyorder.cli.defaults import check_spec, given_flags
from anyorder.cli.output import finish, json_option, progress_bar, python_option
from anyorder.harness.checking import CheckSpec, run_check
from anyorder.harness.explore import Progress
from anyorder.harness.findings import Report
from anyorder.harness.order import VARIABLE
from anyorder.harness.process import DEFAULT_MEMORY
from anyorder.harness.session import DEFAULT_TIMEOUT
from anyorder.harness.target import Target


def _run_configured(context: click.Context, seed: int, jobs: int, out: Path, progress: Progress | None) -> Report:
    config: Config = context.obj
    if not config.checks:
        raise click.UsageError(f"give a TARGET, or list some as `checks` in [{TABLE}]", context)
    total, untested = Report(), []
    for check in config.checks:
        spec, orders = check_spec(check, config, given_flags(context))
        with config.naming_keys(check, (f"--{name}" for name in given_flags(context))):
            part = run_check(spec, orders=orders, seed=seed, jobs=jobs, out=out, progress=progress)
        total.add(part.findings)
        total.notes += [f"{check.target}: {note}" for note in part.notes]
        total.variants += part.variants
        total.sites += part.sites
        untested += [f"{check.target}: {part.inconclusive}"] if part.inconclusive else []
    total.inconclusive = next(iter(untested), None)
    total.notes += untested[1:]
    return total


@click.command("check")
@click.argument("target", required=False)
@click.option("--package", "packages", multiple=True, metavar="NAME", help="Permute this package; repeatable.")
@python_option
@click.option("--orders", type=int, metavar="N", help="Orders to run.  [default: 32 to 256, by the target's size]")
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
@click.option(
    "--vary",
    type=click.Choice(VARIABLE),
    multiple=True,
    help="Also vary the order of input graphs, or what ran before in the process; repeatable.",
)
@click.option("--strict", is_flag=True, help="Report latent differences too.")
@click.option("--seed", default=0, show_default=True, help="Chooses the orders.")
@click.option("--jobs", default=1, show_default=True, help="Orders to run at once.")
@click.option("--out", type=click.Path(path_type=Path), default="found", show_default=True, help="For reproducers.")
@json_option
def command(
    target: str | None,
    packages: tuple[str, ...],
    python: str | None,
    orders: int | None,
    watch: tuple[str, ...],
    timeout: float,
    memory: int,
    vary: tuple[str, ...],
    strict: bool,
    seed: int,
    jobs: int,
    out: Path,
    json_file: Path | None,
) -> int:
    """Run TARGET under many orders, and blame the lines that change its outcome.

    TARGET is file.py::function, module:function or script.py. Its own file is always permuted; with no --package, so
    is every non-standard package that it imports. With no TARGET, the checks in [tool.anyorder] are run.
    """
    if target is None:
        with progress_bar() as progress:
            report = _run_configured(click.get_current_context(), seed, jobs, out, progress)
        return finish(report, json_file, python)
    folder = Path.cwd().resolve()
    spec = CheckSpec(Target.parse(target), folder, packages, python, watch, timeout, memory << 20, strict, vary=vary)
    with progress_bar() as progress:
        report = run_check(spec, orders=orders, seed=seed, jobs=jobs, out=out, progress=progress)
    return finish(report, json_file, python)
