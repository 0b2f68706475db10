"""A finding on a plug-in's IR, as a report for the tracker of its library."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePath

from anyorder.fuzz.model import Evidence
from anyorder.harness.reports.bug_report import Block, BugReport, CodeBlock


def bug_report(evidence: Evidence, program: str, files: Mapping[str, str], versions: Mapping[str, str]) -> str:
    """`program` is the failing listing. Of the class's exported `files`, those named `reproduce.*` are quoted."""
    finding = evidence.reported
    steps: list[Block] = [
        CodeBlock(text, "python" if name.endswith(".py") else "text")
        for name, text in files.items()
        if PurePath(name).stem == "reproduce"
    ]
    when: list[Block] = []
    if swap := finding.swap:
        when = [
            f"It does not happen if two {swap.kind} change places, which leaves the program's meaning as it is:",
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
