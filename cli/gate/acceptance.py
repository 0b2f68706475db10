"""Findings that the project has chosen to live with, each for a stated reason."""

from __future__ import annotations

import os
import re
import tokenize
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from anyorder.cli.config import Config
from anyorder.cli.gate.tasks import BaseRelation, ComparedFinding
from anyorder.harness.compare.sameness import is_worse
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding
from anyorder.harness.reports.verdict import Remark, Verdict

_MARK = re.compile(r"#\s*anyorder:\s*accept\b[\s:=-]*(.*)")
_FORM = "anyorder: accept REASON"
_NOT_COVERED = (
    "the existing acceptance was written for a different or milder finding; to accept this one too, update its reason"
)


@dataclass(frozen=True)
class Acceptance:
    """Accepts the finding with this `id` or, without one, whatever is blamed on this line."""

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
    except (SyntaxError, UnicodeDecodeError, tokenize.TokenError):  # No line of such a file can be blamed.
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
    # A comment on a caller does not count: it would also accept any bug that is later added to what that calls.
    own = verdict.own_places(finding)
    places = [*own[:1], *(place for place in own if place.role == "iterated")]
    return any((Path(place.file).resolve(), place.line) == (acceptance.file, acceptance.line) for place in places)


def _is_unforeseen(acceptance: Acceptance, now: ComparedFinding, all_compared: Sequence[ComparedFinding]) -> bool:
    """For an acceptance that the base has too: whether the branch has brought more than its author can have seen."""
    finding = now.finding
    if now.is_beside_old_set:
        return True
    if now.relation is BaseRelation.BREAKS_PROGRAM:
        return acceptance.id is not None or finding.kind != "divergent"
    if now.relation is not BaseRelation.NEW:
        return now.relation is BaseRelation.WORSE
    older = [each.finding for each in all_compared if not each.is_new and acceptance.id is None]
    meant = [each for each in older if any(acceptance.reason in place.source for place in each.blame)]
    return bool(meant) and all(is_worse(finding, each) for each in meant)


def _stale_remark(acceptance: Acceptance) -> Remark:
    what = f"the acceptance of {acceptance.id}" if acceptance.id else "this acceptance"
    text = f"{what} is stale: it no longer matches any finding, so you can remove it (its reason: {acceptance.reason})"
    return Remark(text, acceptance.file, acceptance.line)


def apply_acceptances(
    acceptances: Iterable[Acceptance],
    earlier: Collection[Acceptance],
    all_compared: Sequence[ComparedFinding],
    verdict: Verdict,
    root: Path,
) -> None:
    """Give the verdict its findings, with the accepted ones as known. `earlier` are the base's acceptances.

    An acceptance within `root` that matches nothing gets a remark, if everything was run.
    """
    old, not_covered, newly_accepted = {(each.id, each.reason) for each in earlier}, set[str](), set[str]()
    present = [each for each in all_compared if each.relation is not BaseRelation.FIXED]
    has_run_all = not any(each.why_untested or each.is_partial for each in verdict.tested)
    unreached = set(verdict.unreached)
    for acceptance in acceptances:
        covered = [each for each in present if _covers(acceptance, each.finding, verdict)]
        is_old = (acceptance.id, acceptance.reason) in old
        for each in covered:
            if is_old and _is_unforeseen(acceptance, each, all_compared):
                not_covered.add(each.finding.id)
                continue
            verdict.accepted[each.finding.id] = acceptance.reason
            if not is_old:
                newly_accepted.add(each.finding.id)
        is_on_unreached_line = verdict.line_at(acceptance.file, acceptance.line) in unreached
        if has_run_all and acceptance.file.is_relative_to(root) and not (covered or is_on_unreached_line):
            verdict.remarks.append(_stale_remark(acceptance))
    for each in all_compared:
        name = each.finding.id
        if name in verdict.accepted:
            verdict.findings.append(replace(each.finding, state="known"))
        else:
            verdict.findings.append(each.with_hint(_NOT_COVERED if name in not_covered else "").to_finding())
        if each.doubt:
            verdict.doubts[name] = each.doubt
        if each.may_hide and name not in newly_accepted:
            verdict.account.leave_unjudged("finding", f"new faults that {name} may hide", each.may_hide)
