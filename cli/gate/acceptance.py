"""Findings that the project has chosen to live with, each for a stated reason."""

from __future__ import annotations

import os
import re
import tokenize
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from anyorder.cli.config import Config
from anyorder.cli.gate.results import Sighting, Standing
from anyorder.harness.compare.sameness import is_worse
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding
from anyorder.harness.reports.verdict import Remark, Verdict

_MARK = re.compile(r"#\s*anyorder:\s*accept\b[\s:=-]*(.*)")
_FORM = "anyorder: accept REASON"
_OUTGROWN = "its acceptance was written for something else or milder; to accept this too, give it a new reason"


@dataclass(frozen=True)
class Acceptance:
    """Of the finding with this `id`; without one, of whatever is blamed on this line."""

    reason: str
    file: Path
    line: int
    id: str | None = None


def _comments(file: Path) -> Iterator[tokenize.TokenInfo]:
    if b"anyorder:" not in file.read_bytes():
        return
    try:
        with tokenize.open(file) as stream:
            yield from (token for token in tokenize.generate_tokens(stream.readline) if token.type == tokenize.COMMENT)
    except (SyntaxError, UnicodeDecodeError, tokenize.TokenError):  # What Python cannot read is never blamed.
        return


def _in_comments(file: Path) -> Iterator[Acceptance]:
    for comment in _comments(file):
        if match := _MARK.search(comment.string):
            reason, line = match[1].strip(), comment.start[0]
            if not re.search(r"\w", reason):
                raise UsageError(f"{os.path.relpath(file)}:{line}: an acceptance needs a reason: # {_FORM}")
            yield Acceptance(reason, file.resolve(), line)


def _in_config(config: Config) -> Iterator[Acceptance]:
    lines = config.file.read_text(encoding="utf-8-sig").split("\n") if config.accepted else []
    for finding_id, reason in config.accepted.items():
        number = next((number for number, line in enumerate(lines, 1) if finding_id in line), 1)
        yield Acceptance(reason, config.file, number, finding_id)


def read_acceptances(config: Config, files: Iterable[Path]) -> list[Acceptance]:
    sources = (file for file in files if file.suffix == ".py")
    return [*_in_config(config), *(acceptance for file in sources for acceptance in _in_comments(file))]


def _covers(acceptance: Acceptance, finding: Finding, verdict: Verdict) -> bool:
    if acceptance.id is not None:
        return acceptance.id in (finding.id, *finding.aliases)
    # Not any caller: a comment there would also accept whatever is added below it later.
    own = verdict.own_places(finding)
    places = [*own[:1], *(place for place in own if place.role == "iterated")]
    return any((Path(place.file).resolve(), place.line) == (acceptance.file, acceptance.line) for place in places)


def _has_outgrown(acceptance: Acceptance, sighting: Sighting, sightings: Sequence[Sighting]) -> bool:
    """For an acceptance that the base has too: whether this is more than its author can have seen."""
    finding = sighting.finding
    if sighting.standing is Standing.BROUGHT:
        return acceptance.id is not None or finding.kind != "divergent"
    older = [each.finding for each in sightings if not each.is_new and acceptance.id is None]
    meant = [each for each in older if any(acceptance.reason in place.source for place in each.blame)]
    is_worst = bool(meant) and all(is_worse(finding, each) for each in meant)
    return sighting.standing is Standing.WORSE or (sighting.standing is Standing.NEW and is_worst)


def apply_acceptances(
    acceptances: Iterable[Acceptance],
    earlier: Collection[Acceptance],
    sightings: Sequence[Sighting],
    verdict: Verdict,
    root: Path,
) -> None:
    """Give the verdict its findings, with the accepted ones as known. `earlier` are the base's acceptances.

    An acceptance within `root` that matches nothing gets a remark.
    """
    old, outgrown = {(each.id, each.reason) for each in earlier}, set[str]()
    present = [each for each in sightings if each.standing is not Standing.FIXED]
    saw_all = verdict.inconclusive is None and not any(each.is_partial for each in verdict.tested)
    for acceptance in acceptances:
        covered = [each for each in present if _covers(acceptance, each.finding, verdict)]
        for each in covered:
            if (acceptance.id, acceptance.reason) in old and _has_outgrown(acceptance, each, sightings):
                outgrown.add(each.finding.id)
            else:
                verdict.accepted[each.finding.id] = acceptance.reason
        if not covered and acceptance.file.is_relative_to(root) and saw_all:
            what = f"the acceptance of {acceptance.id}" if acceptance.id else "this acceptance"
            text = f"{what} is stale: it no longer matches any finding (its reason: {acceptance.reason})"
            verdict.remarks.append(Remark(text, acceptance.file, acceptance.line))
    for each in sightings:
        if each.finding.id in verdict.accepted:
            verdict.findings.append(replace(each.finding, state="known"))
        else:
            verdict.findings.append(each.hinted(_OUTGROWN * (each.finding.id in outgrown)).stated())
