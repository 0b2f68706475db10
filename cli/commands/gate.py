"""`anyorder gate`."""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace
from pathlib import Path

import click
from click.core import ParameterSource

from anyorder.cli.gate.gating import GateOptions, run_gate
from anyorder.cli.output import FILE, INTERRUPTED_STATUS, json_option, progress_bar
from anyorder.harness.checks.checking import MAX_JOBS
from anyorder.harness.engine.process import find_python
from anyorder.harness.errors import OptionError
from anyorder.harness.paths import write_atomically
from anyorder.harness.reports import github
from anyorder.harness.reports.gitlab import to_code_quality
from anyorder.harness.reports.junit import to_junit
from anyorder.harness.reports.markdown import to_markdown
from anyorder.harness.reports.sarif import to_sarif
from anyorder.harness.reports.text import to_text
from anyorder.harness.reports.verdict import Verdict

_FORMATS = {"markdown": to_markdown, "junit": to_junit, "sarif": to_sarif, "code_quality": to_code_quality}


def _tell_github(verdict: Verdict) -> None:
    click.echo("\n".join([github.without_commands(to_text(verdict)), *github.to_annotations(verdict)]))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        github.append_summary(verdict, Path(summary))


def _executable(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    """As an absolute path, since the base runs in another folder."""
    try:
        return None if name is None else find_python(name)
    except OptionError:
        raise click.BadParameter(f"no such executable: {name}") from None


@click.command("gate")
@click.option("--base", required=True, metavar="REF", help="The branch or commit that this one will be merged into.")
@click.option(
    "--python",
    metavar="EXE",
    callback=_executable,
    help="The Python that has your packages, in place of the `python` setting.  [default: anyorder's own]",
)
@click.option("--markdown", type=FILE, help="Write a Markdown summary, with a patch for new findings that have one.")
@click.option("--junit", type=FILE, help="Write JUnit XML.")
@click.option("--sarif", type=FILE, help="Write SARIF 2.1.0.")
@click.option("--code-quality", type=FILE, help="Write GitLab's code quality report.")
@click.option(
    "--github/--no-github",
    "on_github",
    default=lambda: os.environ.get("GITHUB_ACTIONS") == "true",
    help="Print annotations and add to the job summary.  [default: in GitHub Actions]",
)
@click.option("--all-tests", is_flag=True, help="Run the whole suite, not only the tests that the diff can affect.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Chooses the orders and programs.")
@click.option("--jobs", type=click.IntRange(1, MAX_JOBS), default=1, show_default=True, help="Orders to run at once.")
@click.option(
    "--out", type=click.Path(path_type=Path), default="found", show_default=True, help="The folder for reproducers."
)
@json_option
@click.pass_context
def command(
    context: click.Context,
    /,
    base: str,
    python: str | None,
    on_github: bool,
    all_tests: bool,
    seed: int,
    jobs: int,
    out: Path,
    json_file: Path | None,
    **files: Path | None,
) -> int:
    """Run the checks, reproducers, suite and campaign in [tool.anyorder], here and on the merge base with REF.

    Findings are new, known or fixed, and only new ones fail. Uncommitted changes count as part of the branch.
    """
    saves_known = context.get_parameter_source("out") is not ParameterSource.DEFAULT
    config = replace(context.obj, options={**context.obj.options, "python": python}) if python else context.obj
    with progress_bar() as progress:
        verdict = run_gate(config, GateOptions(base, seed, jobs, out, saves_known, all_tests), progress)
        if (on_github or files["markdown"]) and verdict.in_state("new") and not verdict.is_interrupted:
            from anyorder.cli.gate.patches import add_patches  # Slow to import, and most gates pass.

            with contextlib.suppress(KeyboardInterrupt):  # The verdict stands, and must still be reported.
                add_patches(verdict, config, lambda stage: progress(stage, 0, 0))
    if on_github:
        _tell_github(verdict)
    else:
        click.echo(to_text(verdict))
    if json_file is not None:
        verdict.write_json(json_file)
    for name, file in files.items():
        if file is not None:
            write_atomically(file, _FORMATS[name](verdict))
    return INTERRUPTED_STATUS if verdict.is_interrupted else verdict.exit_code
