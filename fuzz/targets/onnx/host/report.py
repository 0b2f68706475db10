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


def report(evidence: Evidence, listings: Mapping[str, str], script: str, versions: Mapping[str, str]) -> str:
    finding, failure = evidence.reported, evidence.failure
    condition = ", depending on how it is listed" if finding.swap else ""
    expected = ["A valid model that computes the same values."]
    if failure.kind == "wrong":
        expected.append("onnx.reference and onnxruntime with no optimisation agree about the expected values.")
    actual: list[Block] = [f"With {evidence.case.steps[-1].name}:", CodeBlock(failure.message)]
    if after := evidence.texts.get("after"):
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
        summary=[
            "This model passes onnx.checker with full shape inference, and runs in onnxruntime:",
            CodeBlock(listings["failing"]),
        ],
        steps=[CodeBlock(script, "python")],
        expected=expected,
        actual=actual,
        when=when,
        places=finding.blame,
        versions=versions,
    )
    return bug.to_markdown()
