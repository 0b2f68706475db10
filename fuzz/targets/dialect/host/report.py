"""A finding on a plug-in's IR, as a report for the tracker of its library."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePath

from anyorder.fuzz.model import Evidence
from anyorder.harness.reports.bug_report import Block, BugReport, CodeBlock

_LONGEST_QUOTE = 30_000
"""In characters. GitHub refuses an issue of more than 65,536."""


def bug_report(evidence: Evidence, program: str, files: Mapping[str, str], versions: Mapping[str, str]) -> str:
    """`program` is the failing listing. Of the class's exported `files`, those named `reproduce.*` are quoted."""
    finding = evidence.reported
    steps = [_step(name, text) for name, text in files.items() if PurePath(name).stem == "reproduce"]
    when: list[Block] = []
    if swap := finding.swap:
        when = [
            f"The failure goes away if two {swap.kind} change places, which leaves the program's meaning as it is:",
            CodeBlock(f"fails:  {swap.first}  before  {swap.second}\npasses: {swap.second}  before  {swap.first}"),
        ]
    report = BugReport(
        title=finding.summary,
        summary=["The program:", CodeBlock(program)],
        steps=steps,
        expected=["A valid program that computes the same values."],
        actual=[CodeBlock(evidence.failure.message)],
        when=when,
        places=finding.blame,
        versions=versions,
    )
    return report.to_markdown()


def _step(name: str, text: str) -> Block:
    if len(text) > _LONGEST_QUOTE:
        return f"Run the attached {name}, which is too long to quote."
    return CodeBlock(text, "python" if name.endswith(".py") else "text")
