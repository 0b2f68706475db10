"""`anyorder record`."""

from __future__ import annotations

from pathlib import Path

import click

from anyorder.cli.output import say
from anyorder.fuzz.model import Unusable
from anyorder.fuzz.targets.recording import Recording, record
from anyorder.harness.engine.plugins import find_plugin, plugin_names
from anyorder.harness.errors import UsageError

_SHOWN_ERRORS = 5
_INCONCLUSIVE = 3


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.option(
    "--target", required=True, metavar="NAME", help="The IR: dace, fx, onnx, xdsl, a plug-in, or MODULE:CLASS."
)
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="The folder to add the graphs to."
)
@click.argument("words", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
def command(target: str, out: Path, words: tuple[str, ...]) -> int:
    """Run COMMAND, and save each graph that it hands to a pass, for `anyorder fuzz --corpus`.

    The exit status is the command's own, or 3 if it succeeded and nothing was saved.
    """
    if (plugin := find_plugin(target)) is None:
        raise UsageError(f"--target {target}: expected {', '.join(plugin_names())} or MODULE:CLASS")
    try:
        recording = record(plugin, words, out)
    except Unusable as reason:
        raise UsageError(f"{out}: {reason}") from reason
    lines = [f"{count} not saved: {error}" for error, count in recording.errors.most_common(_SHOWN_ERRORS)]
    if recording.graphs:
        lines.append(f"recorded in {out}: graphs {len(recording.graphs)}, passes {len(recording.passes)}")
    for line in lines or [_why_nothing(target, recording)]:
        say(f"anyorder: {line}")  # The command's own output stays as it is.
    return recording.status or (0 if recording.graphs else _INCONCLUSIVE)


def _why_nothing(target: str, recording: Recording) -> str:
    if recording.unloadable:
        return f"nothing was saved, since the command's Python could not load {target}: {recording.unloadable}"
    return (
        f"the command handed no graph to a pass of {target}; passes that the library runs by itself do not count. "
        "Nothing is recorded if it starts Python with -I, -E or -S, or sets its own PYTHONPATH, as tox does."
    )
