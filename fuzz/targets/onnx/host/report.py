"""A finding as a report for the tool's own tracker."""

from __future__ import annotations

from collections.abc import Mapping

from anyorder.fuzz.model import Evidence
from anyorder.harness.reports.bug_report import Block, BugReport, CodeBlock

_EFFECTS = {
    "crash": "fails on a valid model",
    "hang": "does not end on a valid model",
    "invalid": "turns a valid model into an invalid one",
    "wrong": "changes what a model computes",
}
_MOST_SHOWN_LINES = 25


def report(evidence: Evidence, script: str, versions: Mapping[str, str]) -> str:
    finding, failure = evidence.reported, evidence.failure
    condition = ", depending on the order of its nodes" if finding.swap else ""
    expected = "The script exits with 0: the result is valid, takes the same inputs and computes the same outputs."
    actual: list[Block] = [f"With {evidence.case.steps[-1].name}:", CodeBlock(failure.message)]
    after = evidence.texts.get("after", "")
    if 0 < len(after.splitlines()) <= _MOST_SHOWN_LINES and not after.startswith("#"):
        actual += ["The output:", CodeBlock(after)]
    when: list[Block] = []
    if swap := finding.swap:
        when += [
            f"The result is correct if two {swap.kind} change places, which leaves the model's meaning as it is:",
            CodeBlock(f"fails:  {swap.first}  before  {swap.second}\npasses: {swap.second}  before  {swap.first}"),
        ]
    if evidence.rules:
        when.append(f"It needs only these rules: {', '.join(evidence.rules)}.")
    bug = BugReport(
        title=f"{failure.pass_name} {_EFFECTS[failure.kind]}{condition}",
        summary=["The model in this script runs in onnxruntime before it is optimised."],
        steps=[CodeBlock(script, "python")],
        expected=[expected],
        actual=actual,
        when=when,
        places=finding.blame,
        versions=versions,
    )
    return bug.to_markdown()
