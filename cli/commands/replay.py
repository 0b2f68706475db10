"""`anyorder replay`."""

from __future__ import annotations

from pathlib import Path

import click

from anyorder.cli.output import finish, json_option, python_option
from anyorder.cli.replaying import replay_file
from anyorder.harness.findings import Report
from anyorder.harness.reproducer import Reproducer, reproducer_files


def _merge(total: Report, part: Report, path: Path) -> None:
    total.add(part.findings)
    total.notes += [f"{path}: {note}" for note in part.notes]
    total.programs += part.programs
    total.variants += part.variants
    total.compiled += part.compiled
    total.sites += part.sites
    total.details["replayed"].append({"reproducer": str(path), "status": part.status})
    if part.status == "inconclusive":
        reason = f"{path}: {part.inconclusive}"
        total.notes += [reason] if total.inconclusive else []
        total.inconclusive = total.inconclusive or reason


@click.command("replay")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@python_option
@click.option("--no-plant", is_flag=True, help="Leave out the planted faults that a reproducer names.")
@json_option
def command(paths: tuple[Path, ...], python: str | None, no_plant: bool, json_file: Path | None) -> int:
    """Run reproducers, or folders of them. Exits 1 if one still fails with the same kind and cause.

    A reproducer names code to run, as a test does: replay only those that you trust.
    """
    files = reproducer_files(paths)
    for file in files:  # Refuse a bad file before spending minutes on the good ones.
        Reproducer.load(file)
    total = Report(details={"replayed": []})
    if not files:
        total.inconclusive = f"there is no reproducer in {', '.join(map(str, paths))}"
    for file in files:
        _merge(total, replay_file(file, python, plant=not no_plant), file)
    return finish(total, json_file, python)
