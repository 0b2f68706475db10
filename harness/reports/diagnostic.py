"""Findings and reports as text that reads like a compiler's diagnostics."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from anyorder.harness.findings import Finding, Place, Report
from anyorder.harness.paths import portable, project_root

ROLES = {
    "iterated": "order taken at",
    "caller": "called from",
    "created": "set made at",
    "raised": "raised at",
    "rule": "rule defined at",
    "changed": "changed at",
}
ORDER_CLASSES = {
    "varies": "varies from run to run",
    "latent": "latent: steady in today's runs, but nothing guarantees that order",
    "any": "in every order",
    "uncontrolled": "uncontrolled: one order gives two outcomes",
}
# Relayed text must not be able to move the cursor, recolour the terminal or turn the rest of a line round.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def fenced(text: str, language: str = "text") -> str:
    """A Markdown code block that nothing in `text` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def place_heading(place: Place, root: Path) -> str:
    within = f", in {place.function}" if place.function else ""
    return f"{ROLES.get(place.role, place.role)} {portable(place.file, root)}:{place.line}{within}"


def contrast(finding: Finding) -> dict[str, str]:
    """What tells the failing run from the passing one, by label. What is not known is empty."""
    swap = finding.swap
    return {
        "swap": f"the {swap.kind} {swap.first} and {swap.second}" if swap else "",
        "failing order": finding.failing_order,
        "passing order": finding.passing_order,
        "first difference": finding.difference,
    }


def _labelled(label: str, text: str) -> Iterator[str]:
    if text:
        first, *rest = text.splitlines()
        yield f"  {label}: {first}"
        yield from (f"  | {line}" for line in rest)


def hints_for(finding: Finding) -> list[str]:
    if finding.order in ("varies", "latent") and finding.kind in ("wrong", "race", "invalid"):
        return [*finding.hints, "one order gives a wrong result, so sorting here would only hide the bug"]
    return list(finding.hints)


def replay_command(finding: Finding, python: str | Path | None) -> str:
    return shlex.join(["anyorder", "replay", finding.reproducer or "", *(["--python", str(python)] if python else [])])


def format_finding(finding: Finding, python: str | Path | None = None) -> str:
    """`python` is the interpreter that the replay command must name, if it is not anyorder's own."""
    root = project_root()
    state = f"{finding.state} " if finding.state else ""
    within = f" in {finding.pass_name}" if finding.pass_name else ""
    lines = [f"{state}{finding.kind}{within} [{finding.id}] ({ORDER_CLASSES.get(finding.order, finding.order)})"]
    lines += _labelled("what", finding.summary)
    for place in finding.blame:
        best = finding.blame[0]
        if place is best or (place.file, place.line) != (best.file, best.line):
            lines.append(f"  {place_heading(place, root)}")
            if place.source:
                lines.append(f"    {place.line:>5} | {place.source}")
    for label, text in contrast(finding).items():
        lines += _labelled(label, text)
    if finding.nodes is not None:
        lines += _labelled("reduced to", plural(finding.nodes, "node"))
    for hint in hints_for(finding):
        lines += _labelled("hint", hint)
    if finding.reproducer:
        lines += _labelled("replay", replay_command(finding, python))
    return printable("\n".join(lines))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_summary(report: Report) -> str:
    """The notes, and one closing line that says what was exercised."""
    counts = [plural(report.programs, "program")] if report.programs else []
    counts.append(plural(report.variants, "variant"))
    if report.compiled:
        counts.append(f"{report.compiled:,} compiled")
    counts.append(plural(report.sites, "order site"))
    verdicts = {
        "clean": "clean",
        "findings": plural(len(report.findings), "finding"),
        "inconclusive": f"inconclusive: {report.inconclusive}",
    }
    lines = [line[2:] for note in report.notes for line in _labelled("note", note)]
    verdict = verdicts[report.status].replace("\n", "\n| ")
    return printable("\n".join([*lines, f"{verdict} ({', '.join(counts)})"]))


def format_report(report: Report, python: str | Path | None = None) -> str:
    return "\n\n".join([*(format_finding(finding, python) for finding in report.findings), format_summary(report)])
