"""The `anyorder` command."""

from __future__ import annotations

import gc
import importlib
import sys
from typing import NoReturn

import click

from anyorder.cli.output import INTERRUPTED_STATUS, say
from anyorder.harness.errors import UsageError
from anyorder.harness.interrupts import stopping_gently

# Loaded on demand: `check` must not pay for importing the IR, nor `--help` for importing anything.
COMMAND_GROUPS = {
    "Find bugs": {
        "check": "Run a function, script, command or lit suite in many orders.",
        "pytest": "Run a pytest suite in many orders.",
        "fuzz": "Test compiler passes or model optimisers in many orders.",
    },
    "Fix them and keep them out": {
        "replay": "Run saved reproducers again.",
        "fix": "Make a verified patch and a regression test for a finding.",
        "gate": "Fail only for the findings that a branch adds.",
    },
    "Prepare and finish a fuzzing campaign": {
        "record": "Run a command, and save the graphs that it gives to passes.",
        "reduce": "Shrink a program on which a pass fails.",
        "merge": "Join the folders of a sharded campaign.",
    },
    "Work with anyorder's built-in IR": {
        "opt": "Apply passes to a program.",
        "run": "Run a program.",
        "show": "Print or draw a program.",
        "cutout": "Cut a region out of a program.",
        "passes": "List the passes, their checks and the faults to plant.",
    },
}
COMMANDS = [name for group in COMMAND_GROUPS.values() for name in group]
USAGE_STATUS = 2


class _LazyGroup(click.Group):
    """Imports a command's module only when that command is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"anyorder.cli.commands.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        words = list(ctx.args)
        try:
            return super().invoke(ctx)
        except UsageError:
            if ctx.obj is None:
                raise
            with ctx.obj.naming_keys(flags=words):
                raise

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, summaries in COMMAND_GROUPS.items():
            with formatter.section(title):
                formatter.write_dl(list(summaries.items()))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="anyorder")
@click.option("--isolated", is_flag=True, help="Ignore [tool.anyorder] in pyproject.toml.")
@click.pass_context
def cli(context: click.Context, isolated: bool) -> None:
    """Find, explain and keep out order-dependent bugs.

    To start, try `anyorder check FILE.py::FUNCTION` on a function whose result varies from run to run.

    Exit status: 0 clean, 1 findings, 2 bad usage or input, 3 inconclusive (too little could be compared).
    """
    from anyorder.cli.defaults import configure

    configure(context, isolated)


def _is_bad_input(error: Exception) -> bool:
    ir = sys.modules.get("anyorder.ir")
    return isinstance(error, (UsageError, OSError)) or (ir is not None and isinstance(error, ir.IRError))


def _leave(message: str, status: int) -> NoReturn:
    say(f"anyorder: {message}")
    sys.exit(status)


def main() -> NoReturn:
    try:
        with stopping_gently():
            status = cli.main(prog_name="anyorder", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(USAGE_STATUS)
    except click.Abort:
        _leave("interrupted", INTERRUPTED_STATUS)
    except Exception as error:
        if not _is_bad_input(error):
            # Python's own status for this, 1, would read as a finding.
            sys.excepthook(type(error), error, error.__traceback__)
            _leave("internal error; please report it with the traceback above", USAGE_STATUS)
        is_about_file = isinstance(error, OSError) and error.filename
        _leave(f"{error.filename}: {error.strerror}" if is_about_file else str(error), USAGE_STATUS)  # type: ignore[attr-defined]
    gc.freeze()  # Spares the collections at exit, which take a twentieth of the time of a small check.
    sys.exit(status if isinstance(status, int) else 0)
