"""The verdict as GitLab's code quality report."""

from __future__ import annotations

import json
from typing import Any

from anyorder.harness.findings import Finding

from .diagnostic import printable
from .verdict import Verdict, summary_of, title_of


def _item(verdict: Verdict, finding: Finding) -> dict[str, Any]:
    file, number = verdict.line_of(finding)
    new_severity = "major" if finding.kind == "divergent" else "critical"
    return {
        "description": f"{title_of(finding)}: {summary_of(finding)}",
        "check_name": f"anyorder/{finding.kind}",
        "fingerprint": finding.id,
        "severity": new_severity if finding.state == "new" else "minor",
        "location": {"path": printable(file), "lines": {"begin": number}},
    }


def to_code_quality(verdict: Verdict) -> str:
    """GitLab calls a finding fixed when it is absent, so fixed and accepted ones are left out."""
    items = [_item(verdict, finding) for finding in verdict.unaccepted()]
    return json.dumps(items, indent=2) + "\n"
