"""`anyorder merge`."""

from __future__ import annotations

from pathlib import Path

import click

from anyorder.cli.campaigns import finish
from anyorder.cli.output import json_option
from anyorder.fuzz.campaign import merge


@click.command()
@click.argument("folders", nargs=-1, required=True, type=Path)
@click.option("--out", type=Path, default="found", show_default=True, help="The folder for the joined campaign.")
@json_option
def command(folders: tuple[Path, ...], out: Path, json_file: Path | None) -> int:
    """Join the FOLDERS of a sharded campaign into one, with one finding for each cause."""
    return finish(merge(folders, out), json_file)
