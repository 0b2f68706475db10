"""The verdict on a terminal."""

from __future__ import annotations

from anyorder.harness.privacy import hide

from .diagnostic import printable, unjudged_lines
from .verdict import Verdict, one_line, summary_of, title_of


def to_text(verdict: Verdict) -> str:
    """New findings in full; the rest in one line each, since they ask nothing of this branch."""
    lines = [verdict.diagnosis(finding) + "\n" for finding in verdict.in_state("new")]
    for finding in (*verdict.in_state("known"), *verdict.in_state("fixed")):
        file, number = verdict.line_of(finding)
        reason = verdict.accepted.get(finding.id)
        said = summary_of(finding) if reason is None else f"accepted: {reason}"
        lines.append(one_line(f"{title_of(finding)} {file}:{number}: {said}"))
        if doubt := verdict.doubts.get(finding.id):
            lines.append(f"  {one_line(doubt)}")
    lines += [one_line(sentence, 4000) for sentence in verdict.coverage()]
    lines += [f"note: {one_line(note, 4000)}" for note in verdict.all_notes()]
    lines += [hide(line) for line in unjudged_lines(verdict.account)]
    if verdict.inconclusive and not any(row.need == "required" for row in verdict.account.unjudged):
        lines.append(f"inconclusive: {one_line(verdict.inconclusive, 4000)}")
    return printable("\n".join([*lines, f"{verdict.headline()} ({verdict.effort()})"]))
