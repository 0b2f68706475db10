"""`anyorder check`."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

import click

from anyorder.cli.config import TABLE, Check, Config
from anyorder.cli.defaults import check_spec, given_flags
from anyorder.cli.output import finish, json_option, progress_bar, python_option
from anyorder.harness.checks.checking import Interrupted, run_check
from anyorder.harness.engine.process import DEFAULT_MEMORY
from anyorder.harness.engine.session import DEFAULT_TIMEOUT
from anyorder.harness.engine.target import EXEC, Target
from anyorder.harness.findings import Report

_ARGUMENTS = "anyorder.arguments"


class _Command(click.Command):
    """Leaves what follows `--` in the context, where click would mix it with TARGET."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta[_ARGUMENTS] = tuple(args[end + 1 :])
        return super().parse_args(ctx, args[:end])


def _distinct_titles(titles: list[str]) -> list[str]:
    """One target may be listed twice, with other settings. Each gets a row of its own in the account."""
    return [f"{title} (check {at})" if titles.count(title) > 1 else title for at, title in enumerate(titles, 1)]


def _add_check(total: Report, part: Report, title: str) -> None:
    total.add(part.findings)
    total.add_effort(part, title)
    for row in part.account:  # A lit command has a row for each test, which is listed but has been weighed already.
        if row.kind != "check" and row.why_unjudged:
            total.account.ask(row.kind, row.name, "optional")
            total.account.leave_unjudged(row.kind, row.name, row.why_unjudged)
    own = next((row.why_unjudged for row in part.account if row.kind == "check"), part.inconclusive)
    if own:
        total.account.leave_unjudged("check", title, own)
    else:
        total.account.judge("check", title)


def _run_configured(context: click.Context, seconds: float | None, **options: Any) -> Report:
    """Each check gets an equal share of the time that is left."""
    config: Config = context.obj
    if not config.checks:
        raise click.UsageError(f"give a TARGET, or list some as `checks` in [{TABLE}]", context)
    total, began = Report(), time.monotonic()
    planned = [check_spec(check, config, given_flags(context)) for check in config.checks]
    titles = _distinct_titles([spec.title for spec, _ in planned])
    for title in titles:
        total.account.ask("check", title)
    for done, (check, title, (spec, orders)) in enumerate(zip(config.checks, titles, planned, strict=True)):
        share = seconds and max(seconds - (time.monotonic() - began), 1e-3) / (len(config.checks) - done)
        try:
            with config.naming_keys(check, (f"--{name}" for name in given_flags(context))):
                _add_check(total, run_check(spec, orders=orders, time=share, **options), title)
        except Interrupted as stop:
            _add_check(total, stop.report, title)
            raise Interrupted(total) from None
    return total


@click.command("check", cls=_Command)
@click.argument("target", required=False, metavar="[TARGET] [-- ARG...]")
@click.option("-m", "module", metavar="MODULE", help="Check what `python -m MODULE` runs.")
@click.option("--exec", "is_command", is_flag=True, help="Check the command after --, such as make or lit.")
@click.option("--package", "packages", multiple=True, metavar="NAME", help="Vary orders in this package; repeatable.")
@python_option
@click.option("--orders", type=int, metavar="N", help="Orders to run.  [default: 12 to 256, by the target's size]")
@click.option("--watch", multiple=True, metavar="GLOB", help="Also compare the files that match; repeatable.")
@click.option(
    "--timeout", default=DEFAULT_TIMEOUT, show_default=True, metavar="S", help="Time limit for one run, in seconds."
)
@click.option(
    "--time",
    "seconds",
    type=click.FloatRange(0, min_open=True),
    metavar="S",
    help="Time limit for the whole check, in seconds.",
)
@click.option(
    "--memory",
    type=click.IntRange(min=1),
    default=DEFAULT_MEMORY >> 20,
    show_default=True,
    metavar="MIB",
    help="Memory limit for one run.",
)
@click.option(
    "--vary",
    metavar="[graphs|history|MODULE:CLASS]",
    multiple=True,
    help="Also vary the order of input graphs (graphs), or compare repeated calls (history); repeatable.",
)
@click.option("--strict", is_flag=True, help="Also report differences from sets whose order is stable today.")
@click.option("--seed", default=0, show_default=True, help="Chooses the orders.")
@click.option("--jobs", default=1, show_default=True, help="Orders to run at once.")
@click.option(
    "--out", type=click.Path(path_type=Path), default="found", show_default=True, help="The folder for reproducers."
)
@json_option
def command(
    target: str | None,
    module: str | None,
    is_command: bool,
    seconds: float | None,
    json_file: Path | None,
    **flags: Any,
) -> int:
    """Run TARGET under many orders, and blame the lines that change its outcome.

    TARGET is file.py::function, module:function or script.py. What follows `--` is its command line. Orders are varied
    in the target's own file and in each --package. With no --package, they are varied in every package outside the
    standard library.

    With --exec, what follows `--` is any command, and every Python that it starts is checked. With no TARGET and no
    --exec, the checks in [tool.anyorder] are run.
    """
    context = click.get_current_context()
    arguments = context.meta[_ARGUMENTS]
    if module is not None and target is not None:
        raise click.UsageError(f"give TARGET or -m, not both; arguments for {module} go after --", context)
    if is_command and (module or target):
        raise click.UsageError("with --exec, the whole command goes after --, as in `--exec -- make test`", context)
    if is_command:
        target, arguments = EXEC + "".join(arguments[:1]), arguments[1:]
        if "python" not in given_flags(context):
            flags["python"] = Target.parse(target).own_python() or flags["python"]
    elif module is not None:
        target = f"-m {module}"
    elif target is None and arguments:
        target, arguments = arguments[0], arguments[1:]
    try:
        with progress_bar() as progress:
            options: dict[str, Any] = {"progress": progress, **{name: flags[name] for name in ("seed", "jobs", "out")}}
            if target is None:
                report = _run_configured(context, seconds, **options)
            else:
                spec, orders = check_spec(Check(target, {"arguments": arguments}), Config(Path.cwd().resolve()), flags)
                report = run_check(spec, orders=orders, time=seconds, **options)
    except Interrupted as stop:
        finish(stop.report, json_file, flags["python"])
        raise
    return finish(report, json_file, flags["python"])
