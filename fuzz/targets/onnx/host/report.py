"""A finding as a report for the tool's own tracker."""

from __future__ import annotations

from collections.abc import Mapping

from anyorder.fuzz.model import Evidence
from anyorder.harness.reports.diagnostic import fenced

_EFFECTS = {
    "crash": "fails on a valid model",
    "hang": "does not end on a valid model",
    "invalid": "turns a valid model into an invalid one",
    "wrong": "changes what a model computes",
}


def report(evidence: Evidence, listings: Mapping[str, str], script: str, versions: Mapping[str, str]) -> str:
    finding, failure = evidence.reported, evidence.failure
    tool, step = failure.pass_name, evidence.case.steps[-1].name
    parts = [f"# `{tool}` {_EFFECTS[failure.kind]}" + ", depending on how it is listed" * bool(finding.swap)]
    parts += ["This model passes `onnx.checker` with full shape inference, and runs in onnxruntime:"]
    parts += [fenced(listings["failing"]), f"With `{step}`:", fenced(failure.message)]
    if failure.kind == "wrong":
        parts += ["`onnx.reference` and onnxruntime with no optimisation agree about the expected values."]
    if swap := finding.swap:
        parts += [
            f"The result is correct if two {swap.kind} change places, which leaves the model's meaning as it is:",
            fenced(f"fails:  {swap.first}  before  {swap.second}\npasses: {swap.second}  before  {swap.first}"),
        ]
    if evidence.rules:
        parts += [f"It needs only these rules: {', '.join(f'`{rule}`' for rule in evidence.rules)}."]
    if places := finding.portable().blame:
        lines = [f"{each.file.rpartition('-packages/')[2]}:{each.line}: {each.source}" for each in places]
        parts += ["Where to look:", fenced("\n".join(lines))]
    if after := evidence.texts.get("after"):
        parts += ["The output:", fenced(after)]
    parts += ["## To reproduce", fenced(script, "python"), "## Versions"]
    return "\n\n".join([*parts, ", ".join(f"{name} {version}" for name, version in versions.items())]) + "\n"
