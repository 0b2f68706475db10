"""`anyorder fix`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from anyorder.cli.fix.fixing import Fixer, Repair, VerifiedPatch
from anyorder.cli.fix.subject import Saved
from anyorder.cli.fix.writing import NotWritten, ProjectWriter
from anyorder.cli.output import json_option, progress_bar, python_option, say
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Report
from anyorder.harness.paths import project_root
from anyorder.harness.reports.diagnostic import labelled, place_heading, plural
from anyorder.harness.stored.reproducer import Reproducer, reproducer_files

_BOTH_MUST_BE_RIGHT = (
    "the patch only makes the result repeatable; if either result is wrong, assert the right one and check again"
)


@click.command("fix")
@click.argument("paths", metavar="REPRODUCER...", nargs=-1, required=True, type=click.Path(path_type=Path))
@python_option
@click.option("--write", is_flag=True, help="Apply the verified patches to the project's files.")
@json_option
def command(paths: tuple[Path, ...], python: str | None, write: bool, json_file: Path | None) -> int:
    """Make a verified patch and a regression test for each reproducer, or for a folder of them.

    Only a `divergent` finding gets a patch. The diffs go to standard output, and all else to standard error. Exits 0
    if every finding got a patch, and 1 if not.
    """
    saved = [Saved(file, Reproducer.load(file)) for file in reproducer_files(paths)]
    if not saved:
        raise UsageError(f"there is no reproducer in {', '.join(map(str, paths))}")
    with progress_bar() as progress:
        fixer = Fixer(saved, python, lambda stage: progress(stage, 0, 0))
        repairs = list(fixer.repairs())
    patches = {repair.patch.diff: repair.patch for repair in repairs if repair.patch}
    for repair in repairs:
        say("\n".join([*_described(repair), ""]))
    writer, notes, is_all_written = ProjectWriter(fixer.originals), [], True
    for patch in patches.values():
        click.echo(patch.diff.encode(errors="surrogateescape"), nl=False)
        try:
            notes.append(_write(patch, writer) if write else f"to apply the diff, use `patch -p1` in {_folder(patch)}")
        except NotWritten as why:
            notes.append(f"not written: {why}")
            is_all_written = False
    patched = sum(repair.patch is not None for repair in repairs)
    say("\n".join([*dict.fromkeys(notes), f"{patched} of {plural(len(repairs), 'finding')} got a verified patch"]))
    if json_file is not None:
        _report(repairs).write_json(json_file)
    return 0 if patched == len(repairs) and is_all_written else 1


def _write(patch: VerifiedPatch, writer: ProjectWriter) -> str:
    writer.write(patch.files, patch.root)
    return f"wrote {', '.join(str(path.relative_to(patch.root)) for path in patch.files)}"


def _folder(patch: VerifiedPatch) -> str:
    return "this folder, or add --write" if patch.folder == Path.cwd().resolve() else str(patch.folder)


def _described(repair: Repair) -> Iterator[str]:
    finding = repair.finding
    yield f"{finding.kind} [{finding.id}]: {finding.summary}"
    yield from (f"  {place_heading(place, project_root())}" for place in finding.blame[:1])
    if repair.patch:
        yield from labelled("patch", "\n".join(repair.patch.edits))
        yield from labelled("first difference", finding.difference)
        yield from labelled("oracle", repair.oracle)
        yield from labelled("note", _BOTH_MUST_BE_RIGHT)
    yield from labelled("no patch", "\n".join(repair.why_no_patch))
    yield from labelled("branch", repair.first_branch)
    yield from labelled("test", str(repair.test or ""))
    yield from labelled("no test", repair.why_no_test)


def _report(repairs: list[Repair]) -> Report:
    report = Report()
    for repair in repairs:
        hints = [f"no patch: {why}" for why in repair.why_no_patch]
        hints += [f"oracle: {repair.oracle}"] if repair.patch and repair.oracle else []
        hints += [repair.first_branch] if repair.first_branch else []
        hints += [f"no test: {repair.why_no_test}"] if repair.why_no_test else []
        patch, test = repair.patch.diff if repair.patch else None, str(repair.test) if repair.test else None
        report.findings.append(replace(repair.finding, patch=patch, test=test, hints=tuple(hints)))
        if repair.why_unjudged:
            report.account.leave_unjudged("reproducer", str(repair.saved.path), repair.why_unjudged)
        else:
            report.account.judge("reproducer", str(repair.saved.path))
    return report
