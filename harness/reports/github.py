"""The verdict as GitHub Actions workflow commands and a job summary."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from pathlib import Path

from .diagnostic import printable
from .markdown import MAX_BYTES, to_markdown
from .verdict import Line, Verdict, summary_of, title_of, why_unjudged

MAX_OF_A_LEVEL = 10  # GitHub drops the rest.

_LONGEST_MESSAGE = 4000  # An annotation is a small box in the diff; the summary has the rest.
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = {**_IN_MESSAGE, **str.maketrans({":": "%3A", ",": "%2C"})}


def _annotation(level: str, line: Line, title: str, message: str) -> str:
    properties = {"file": line.file, "line": str(line.number), "title": f"anyorder: {title}"}
    listed = ",".join(f"{name}={printable(value).translate(_IN_PROPERTY)}" for name, value in properties.items())
    return f"::{level} {listed}::{printable(message[:_LONGEST_MESSAGE]).translate(_IN_MESSAGE)}"


def _errors(verdict: Verdict) -> Iterator[str]:
    for finding in verdict.in_state("new"):
        yield _annotation("error", verdict.line_of(finding), title_of(finding), verdict.diagnosis(finding))
    for row, line in verdict.unjudged():
        if row.need == "required":
            yield _annotation("error", line, "not compared", why_unjudged(row))
    if verdict.inconclusive and not any(row.need == "required" for row in verdict.account.unjudged):
        yield _annotation("error", verdict.line_at(verdict.config_file), "inconclusive", verdict.inconclusive)


def _warnings(verdict: Verdict) -> Iterator[str]:
    for remark in verdict.remarks:
        yield _annotation("warning", verdict.line_at(remark.file, remark.line), "out of date", remark.text)
    for row, line in verdict.unjudged():
        if row.need != "required":
            yield _annotation("warning", line, "not compared", why_unjudged(row))


def _notices(verdict: Verdict) -> Iterator[str]:
    for finding in verdict.in_state("known"):
        if finding.id not in verdict.accepted:
            yield _annotation("notice", verdict.line_of(finding), title_of(finding), summary_of(finding))
    unreached = set(verdict.unreached)
    for line in verdict.unreached:
        if (line.file, line.number - 1) not in unreached:
            yield _annotation("notice", line, "not reached", "No run reached the changed code that starts here.")


def to_annotations(verdict: Verdict) -> list[str]:
    """Worst first within each level."""
    return [line for level in (_errors, _warnings, _notices) for line in list(level(verdict))[:MAX_OF_A_LEVEL]]


def without_commands(text: str) -> str:
    """`text`, bracketed so that the runner obeys no workflow command in it."""
    token = secrets.token_hex(16)
    return f"::stop-commands::{token}\n{text}\n::{token}::"


def append_summary(verdict: Verdict, file: Path) -> None:
    with file.open("ab") as stream:
        if stream.tell():
            stream.write(b"\n")
        stream.write(to_markdown(verdict, MAX_BYTES - stream.tell()).encode())
