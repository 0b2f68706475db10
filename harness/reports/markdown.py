"""The verdict as GitHub- and GitLab-flavoured Markdown. Users' text appears only as code, where nothing is markup."""

from __future__ import annotations

import re
from collections.abc import Iterator

from anyorder.harness.findings import Finding

from .diagnostic import fenced, printable
from .verdict import Verdict, one_line, summary_of, why_unjudged

MAX_BYTES = 1_000_000  # GitHub drops a job summary of more than 1 MiB.

_LONGEST_BLOCK = 20_000  # So that one finding cannot crowd out the others.
_CUT = "\n\nThe rest is cut off here; the JSON report has all of it.\n"


def _code(text: str) -> str:
    """A code span cannot hold a table's bar, so such text is spelled with character references."""
    line = one_line(text, 300)
    if line and not re.search("[`|]", line):
        return f"`{line}`"
    return "<code>" + re.sub(r"[^\w ]|_", lambda match: f"&#{ord(match[0])};", line) + "</code>"


def _block(text: str) -> str:
    shown = text if len(text) <= _LONGEST_BLOCK else f"{text[:_LONGEST_BLOCK]}..."
    return f"\n{fenced(printable(shown))}\n"


def _row(verdict: Verdict, finding: Finding) -> str:
    file, number = verdict.line_of(finding)
    reason = verdict.accepted.get(finding.id)
    state = {"new": "**new**"}.get(finding.state or "", finding.state) if reason is None else "known, accepted"
    cells = (state, finding.kind, _code(f"{file}:{number}"), _code(reason or summary_of(finding)), _code(finding.id))
    return f"| {' | '.join(map(str, cells))} |\n"


def _parts(verdict: Verdict) -> Iterator[str]:
    yield f"## anyorder {verdict.headline()}\n\nIt {verdict.effort()}.\n"
    if verdict.inconclusive:
        yield "\n### Not tested\n" + _block(one_line(verdict.inconclusive, _LONGEST_BLOCK))
    if verdict.findings:
        yield "\n| State | Kind | Where | What | Id |\n| --- | --- | --- | --- | --- |\n"
        yield from (_row(verdict, finding) for finding in verdict.ranked())
    for finding in verdict.in_state("new"):
        yield f"\n### New: {finding.kind} {_code(finding.id)}\n" + _block(verdict.diagnosis(finding))
        if finding.patch and len(finding.patch) <= _LONGEST_BLOCK:
            diff = printable(finding.patch.replace("\r\n", "\n"))
            yield f"\nThis patch was verified to mend it:\n\n{fenced(diff, 'diff')}\n"
    if unjudged := verdict.unjudged():
        yield "\n### Not compared\n" + _block("\n".join(why_unjudged(row) for row, _ in unjudged))
    if coverage := verdict.coverage():
        yield "\n### What was tested\n" + _block("\n".join(coverage))
    if notes := verdict.all_notes():
        yield "\n### Notes\n" + _block("\n".join(map(one_line, notes)))


def to_markdown(verdict: Verdict, limit: int = MAX_BYTES) -> str:
    """At most `limit` bytes, cut between blocks so that none is left open."""
    kept, room = [], limit - len(_CUT)
    for part in _parts(verdict):
        room -= len(part.encode())
        if room < 0:
            kept.append(_CUT)
            break
        kept.append(part)
    return "".join(kept)
