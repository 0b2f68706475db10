"""The verdict as SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import importlib.metadata
import json
import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from anyorder.harness.findings import WORST_FIRST, Finding, Kind

from .diagnostic import printable
from .verdict import MEANINGS, Line, Verdict, one_line, summary_of, why_unjudged

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_HELP = (
    "Run `anyorder replay` on the finding's reproducer to see it again. "
    "Sorting fixes it only if every order gives a correct result."
)
_LONGEST_MESSAGE = 20_000  # Keeps hundreds of results within the 10 MB that an upload may have.
# In a message, braces are placeholders and brackets make links.
_ESCAPES = str.maketrans({"{": "{{", "}": "}}", "[": "\\[", "]": "\\]", "\\": "\\\\"})


def _message(text: str) -> dict[str, str]:
    return {"text": printable(text[:_LONGEST_MESSAGE]).translate(_ESCAPES)}


def _rule(kind: Kind) -> dict[str, Any]:
    return {
        "id": f"anyorder/{kind}",
        "shortDescription": {"text": MEANINGS[kind]},
        "fullDescription": {"text": f"{MEANINGS[kind]}, in at least one of the orders that anyorder tried."},
        "help": {"text": _HELP},
        "defaultConfiguration": {"level": "error"},
    }


def _location(line: Line) -> dict[str, Any]:
    region = {"startLine": line.number, "endLine": line.number, "startColumn": 1}
    return {"physicalLocation": {"artifactLocation": {"uri": quote(os.fsencode(line.file))}, "region": region}}


def _result(verdict: Verdict, finding: Finding) -> dict[str, Any]:
    others = dict(enumerate(verdict.own_places(finding)[1:], 1))
    message = _message(f"{summary_of(finding)}\n\n{verdict.diagnosis(finding)}")
    message["text"] += "".join(f"\n[related line {number}]({number})" for number in others)
    return {
        "ruleId": f"anyorder/{finding.kind}",
        "level": "error" if finding.state == "new" else "warning",
        "baselineState": "new" if finding.state == "new" else "unchanged",
        "message": message,
        "locations": [_location(verdict.line_of(finding))],
        "relatedLocations": [
            {"id": number, **_location(verdict.line_at(place.file, place.line)), "message": _message(place.role)}
            for number, place in others.items()
        ],
        "partialFingerprints": {"anyorderFinding/v1": finding.id},
    }


def _notifications(verdict: Verdict) -> Iterator[dict[str, Any]]:
    if verdict.inconclusive:
        yield {"level": "error", "message": _message(one_line(verdict.inconclusive))}
    for row, line in verdict.unjudged():
        level = "error" if row.need == "required" else "warning"
        message = _message(f"not compared: {why_unjudged(row)}")
        yield {"level": level, "message": message, "locations": [_location(line)]}
    for note in (*verdict.coverage(), *verdict.all_notes()):
        yield {"level": "note", "message": _message(note)}


def to_sarif(verdict: Verdict) -> str:
    """Code scanning closes an alert only when it is absent, and reads no suppression: so accepted ones are left out."""
    invocation = {
        "executionSuccessful": verdict.inconclusive is None,
        "toolExecutionNotifications": list(_notifications(verdict)),
    }
    version = importlib.metadata.version("anyorder")
    run = {
        "tool": {"driver": {"name": "anyorder", "version": version, "rules": list(map(_rule, WORST_FIRST))}},
        "invocations": [invocation],
        "results": [_result(verdict, finding) for finding in verdict.unaccepted()],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"
