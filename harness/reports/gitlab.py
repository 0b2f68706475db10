"""The verdict as GitLab's code quality report."""

from __future__ import annotations

import json
from typing import Any

from anyorder.harness.account import Row
from anyorder.harness.findings import Finding, finding_id

from .diagnostic import printable
from .verdict import Line, Verdict, summary_of, title_of, why_unjudged


def _location(line: Line) -> dict[str, Any]:
    return {"path": printable(line.file), "lines": {"begin": line.number}}


def _unjudged_item(row: Row, line: Line) -> dict[str, Any]:
    return {
        "description": f"not compared: {why_unjudged(row)}",
        "check_name": "anyorder/unjudged",
        "fingerprint": finding_id("unjudged", row.kind, row.name),
        "severity": "major" if row.need == "required" else "info",
        "location": _location(line),
    }


def _item(verdict: Verdict, finding: Finding) -> dict[str, Any]:
    new_severity = "major" if finding.kind == "divergent" else "critical"
    return {
        "description": f"{title_of(finding)}: {summary_of(finding)}",
        "check_name": f"anyorder/{finding.kind}",
        "fingerprint": finding.id,
        "severity": new_severity if finding.state == "new" else "minor",
        "location": _location(verdict.line_of(finding)),
    }


def to_code_quality(verdict: Verdict) -> str:
    """GitLab calls a finding fixed when it is absent, so fixed and accepted ones are left out."""
    items = [_item(verdict, finding) for finding in verdict.unaccepted()]
    items += [_unjudged_item(row, line) for row, line in verdict.unjudged()]
    return json.dumps(items, indent=2) + "\n"
