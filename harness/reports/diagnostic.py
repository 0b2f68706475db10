"""Findings and reports as text that reads like a compiler's diagnostics."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from anyorder.harness.account import Account
from anyorder.harness.findings import Finding, Place, Report
from anyorder.harness.paths import portable, project_root
from anyorder.harness.privacy import hide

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
    "latent": "latent: it depends on an order that a plain rerun does not change",
    "any": "in every order",
    "uncontrolled": "uncontrolled: differs even between runs in the same order",
}
_MAX_NAMES, _MAX_REASONS = 5, 10  # Of what is listed on the terminal.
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


def labelled(label: str, text: str) -> Iterator[str]:
    if text:
        first, *rest = text.splitlines()
        yield f"  {label}: {first}"
        yield from (f"  | {line}" for line in rest)


def hints_for(finding: Finding) -> list[str]:
    is_about_an_order = finding.order in ("varies", "latent") and "history" not in finding.sources
    if not is_about_an_order or finding.kind not in ("wrong", "race", "invalid"):
        return list(finding.hints)
    if finding.pass_name:
        return [*finding.hints, "one order gives a wrong result, so sorting here would only hide the bug"]
    # The user's own assertion gave the verdict, and it may accept only one of several correct results.
    return [
        *finding.hints,
        "if the failing result is wrong, sorting here only hides the bug; if it is correct too, sort or relax the test",
    ]


def _command(name: str, finding: Finding, python: str | Path | None) -> str:
    return shlex.join(["anyorder", name, finding.reproducer or "", *(["--python", str(python)] if python else [])])


def replay_command(finding: Finding, python: str | Path | None) -> str:
    return _command("replay", finding, python)


def may_be_patched(finding: Finding) -> bool:
    """Whether `anyorder fix` has edits for this kind of finding."""
    is_sortable = any(source in ("set", "steady set", "listing") for source in finding.sources)
    return finding.kind == "divergent" and is_sortable


def _files_beside(reproducer: Path) -> str:
    """A campaign saves programs, and for some targets a script and a bug report, in a folder of the same name."""
    folder = reproducer.with_suffix("")
    names = sorted(file.name for file in folder.iterdir()) if folder.is_dir() else []
    return f"{folder}/ holds {', '.join(names)}" if names else ""


def format_finding(finding: Finding, python: str | Path | None = None) -> str:
    """`python` is the interpreter that the replay command must name, if it is not anyorder's own."""
    root = project_root()
    state = f"{finding.state} " if finding.state else ""
    within = f" in {finding.pass_name}" if finding.pass_name else ""
    lines = [f"{state}{finding.kind}{within} [{finding.id}] ({ORDER_CLASSES.get(finding.order, finding.order)})"]
    lines += labelled("what", finding.summary)
    for place in finding.blame:
        best = finding.blame[0]
        if place is best or (place.file, place.line) != (best.file, best.line):
            lines.append(f"  {place_heading(place, root)}")
            if place.source:
                lines.append(f"    {place.line:>5} | {place.source}")
    for label, text in contrast(finding).items():
        lines += labelled(label, text)
    if finding.nodes is not None:
        lines += labelled("size" if finding.is_as_found else "reduced to", plural(finding.nodes, "node"))
    for hint in hints_for(finding):
        lines += labelled("hint", hint)
    if finding.reproducer:
        lines += labelled("replay", replay_command(finding, python))
        if may_be_patched(finding):
            lines += labelled("patch", _command("fix", finding, python))
        lines += labelled("files", _files_beside(Path(finding.reproducer)))
    return printable("\n".join(lines))


def plural(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}es" if noun.endswith("s") else f"{count:,} {noun}s"


def what_was_compared(account: Account) -> str:
    """As in "compared 2 passes and 3 of 5 programs". Empty if nothing was asked for."""
    asked, judged = Counter(row.kind for row in account), Counter(row.kind for row in account.judged)
    counts = [
        plural(count, kind) if judged[kind] == count else f"{judged[kind]:,} of {plural(count, kind)}"
        for kind, count in asked.items()
    ]
    if len(counts) > 2:
        counts = [", ".join(counts[:-1]), counts[-1]]
    return f"compared {' and '.join(counts)}" if counts else ""


def unjudged_lines(account: Account) -> list[str]:
    """What got no verdict: a line for each reason, with the first few names. The JSON report lists them all."""
    names: dict[str | None, list[str]] = {}
    for row in sorted(account.unjudged, key=lambda row: row.need != "required"):
        names.setdefault(row.why_unjudged, []).append(row.name)
    shown = list(names.items())[:_MAX_REASONS]
    lines = [line[2:] for why, each in shown for line in labelled("not compared", f"{first_few(each)}: {why}")]
    if rest := len(account.unjudged) - sum(len(each) for _, each in shown):
        lines.append(f"not compared: {rest:,} more, which --json lists")
    return lines


def first_few(names: Iterable[str], separator: str = ", ") -> str:
    every = list(names)
    listed = separator.join(every[:_MAX_NAMES])
    return f"{listed}{separator}and {len(every) - _MAX_NAMES:,} more" if len(every) > _MAX_NAMES else listed


def _effort(report: Report) -> str:
    has_rows_for_programs = any(row.kind == "program" for row in report.account)
    counts = [plural(report.programs, "program")] if report.programs and not has_rows_for_programs else []
    counts.append(plural(report.variants, "variant"))
    if report.compiled:
        counts.append(f"{report.compiled:,} compiled")
    if report.sites or not report.findings:  # A graph's own order has no site, so a finding may need none.
        counts.append(plural(report.sites, "order site"))
    return ", ".join(counts)


def format_summary(report: Report) -> str:
    """The notes, what got no verdict, and a last line with the verdict and what was compared."""
    lines = [line[2:] for note in report.notes for line in labelled("note", note)]
    unjudged = report.account.unjudged
    is_in_last_line = report.status == "inconclusive" and len(unjudged) == 1 and unjudged[0].need == "required"
    if not is_in_last_line:
        lines += unjudged_lines(report.account)
    verdicts = {
        "clean": "clean",
        "findings": plural(len(report.findings), "finding"),
        "inconclusive": f"inconclusive: {report.inconclusive}",
    }
    verdict = verdicts[report.status].replace("\n", "\n| ")
    scope = "; ".join(filter(None, [report.compared or what_was_compared(report.account), _effort(report)]))
    return printable(hide("\n".join([*lines, f"{verdict} ({scope})"])))


def format_report(report: Report, python: str | Path | None = None) -> str:
    return "\n\n".join([*(format_finding(finding, python) for finding in report.findings), format_summary(report)])
