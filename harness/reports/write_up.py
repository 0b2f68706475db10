"""The files that `check` and `anyorder pytest` save for a finding: its reproducer, and a bug report beside it."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from anyorder.harness.findings import Finding
from anyorder.harness.stored.reproducer import Reproducer
from anyorder.harness.stored.saving import saved

from .bug_report import Block, BugReport, CodeBlock
from .diagnostic import ORDER_CLASSES, contrast, hints_for


def write_up(reproducer: Reproducer, steps: Sequence[Block], expected: str, actual: str = "") -> BugReport:
    """`steps` show the bug without anyorder. `actual` is what goes wrong, by default the first difference."""
    finding = reproducer.finding
    function = finding.blame[0].function if finding.blame else ""
    orders = [f"{label}: {text}" for label, text in contrast(replace(finding, difference="")).items() if text]
    return BugReport(
        title=f"{function}: {finding.summary}" if function else finding.summary,
        summary=[f"With the same input, {finding.summary} ({ORDER_CLASSES[finding.order]})."],
        steps=steps,
        expected=[expected],
        actual=[CodeBlock(actual or finding.difference or finding.summary)],
        when=[CodeBlock("\n".join(orders))] if orders else [],
        places=finding.blame,
        hints=hints_for(finding),
        versions=reproducer.versions,
    )


def save_with_report(reproducer: Reproducer, report: BugReport, wanted: Path, root: Path) -> Finding:
    """Returns the finding with its reproducer's path, or with a hint that says why it could not be saved."""

    def files_for(path: Path) -> dict[Path, str]:
        replay = CodeBlock(shlex.join(["anyorder", "replay", path.name]), "sh")
        steps = [*report.steps, "With anyorder and the attached file, it reproduces every time:", replay]
        return {path: reproducer.to_text(root), path.with_suffix(".md"): replace(report, steps=steps).to_markdown(root)}

    return saved(reproducer.finding, wanted, files_for)
