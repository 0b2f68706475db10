"""`anyorder record`."""

from __future__ import annotations

from pathlib import Path

import click

from anyorder.cli.output import say
from anyorder.fuzz.model import Unusable
from anyorder.fuzz.targets.dace.host.recording import record
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Report

_SHOWN_ERRORS = 5
_NOTHING = (
    "the command handed no SDFG to a pass; those that DaCe runs by itself do not count. If it does call one, does it "
    "run Python with -I, -E or -S, or with a PYTHONPATH of its own, as tox does?"
)


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.option("--target", type=click.Choice(["dace"]), required=True, help="Whose graphs to save.")
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="The folder to add them to."
)
@click.argument("words", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
def command(target: str, out: Path, words: tuple[str, ...]) -> int:
    """Run COMMAND, and save each graph that it hands to a pass, for `anyorder fuzz --corpus`.

    The exit status is the command's own, or 3 if it succeeded and nothing was saved.
    """
    try:
        recording = record(words, out)
    except Unusable as reason:
        raise UsageError(f"{out}: {reason}") from reason
    lines = [f"{count} not saved: {error}" for error, count in recording.errors.most_common(_SHOWN_ERRORS)]
    if recording.graphs:
        lines.append(f"recorded in {out}: graphs {len(recording.graphs)}, passes {len(recording.passes)}")
    for line in lines or [_NOTHING]:
        say(f"anyorder: {line}")  # The command's own output stays as it is.
    return recording.status or Report(inconclusive=None if recording.graphs else _NOTHING).exit_code
