"""`anyorder replay`."""

from __future__ import annotations

import os
from pathlib import Path

import click

from anyorder.cli.output import finish, json_option, python_option, say
from anyorder.cli.replaying import replay_file
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Report
from anyorder.harness.replaying import cannot_replay
from anyorder.harness.stored.reproducer import Reproducer, reproducer_files

_CANNOT_TELL, _STOP_BISECTING = 125, 128  # As `git bisect run` reads them. It takes 2 and 3 for a bad commit.


def _replay_commit(file: Path, python: str | None, plant: bool) -> Report:
    """Whatever an old commit cannot run says nothing of it."""
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"  # Two commits checked out within a second could share their bytecode.
    try:
        report = replay_file(file, python, plant)
    except UsageError as error:
        return cannot_replay(file, str(error))
    blamed = [place.file for finding in report.findings for place in finding.blame[:1]]
    if report.details.get("copy") in [Path(name).name for name in blamed]:
        return cannot_replay(file, "the blamed file is not in this commit; only the reproducer's copy of it fails")
    for finding in report.findings:
        old = Reproducer.load(file).finding
        if finding.order == "any" and old.order != "any" and finding.error != old.error:
            return cannot_replay(
                file,
                f"this commit fails in every order, with a different error from the recorded one: {finding.summary}",
            )
    return report


@click.command("replay")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@python_option
@click.option("--no-plant", is_flag=True, help="Leave out the planted faults that a reproducer names.")
@click.option("--bisect", is_flag=True, help="For `git bisect run`: exit 125 to skip a commit with no verdict.")
@json_option
def command(paths: tuple[Path, ...], python: str | None, no_plant: bool, bisect: bool, json_file: Path | None) -> int:
    """Run reproducers, or folders of them. Exits 1 if one still fails with the same kind and cause.

    A reproducer names code to run, as a test does: replay only those that you trust.
    """
    try:
        files = reproducer_files(paths)
        for file in files:  # Refuse a bad file before spending minutes on the good ones.
            Reproducer.load(file)
    except UsageError as error:
        if not bisect:
            raise
        say(f"anyorder: {error}")
        return _STOP_BISECTING
    total = Report(details={"replayed": []})
    for file in files:
        total.account.ask("reproducer", str(file))
    for folder in (path for path in paths if not reproducer_files([path])):
        total.account.ask("folder", str(folder), "optional")
        total.account.leave_unjudged("folder", str(folder), "there is no reproducer in it")
    try:
        for file in files:
            part = (_replay_commit if bisect else replay_file)(file, python, not no_plant)
            total.add(part.findings)
            total.add_effort(part, str(file))
            if part.status == "inconclusive":
                total.account.leave_unjudged("reproducer", str(file), str(part.why_unjudged))
            else:
                total.account.judge("reproducer", str(file))
            total.details["replayed"].append({"reproducer": str(file), "status": part.status})
    except KeyboardInterrupt:
        finish(total, json_file, python)
        raise
    status = finish(total, json_file, python)
    return _CANNOT_TELL if bisect and total.status == "inconclusive" else status
