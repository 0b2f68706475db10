"""A finding as a bug report in Markdown, for the maintainers of the code that it blames."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from anyorder.harness.findings import Finding
from anyorder.harness.paths import write_atomically
from anyorder.harness.stored.reproducer import Reproducer

from .diagnostic import ORDER_CLASSES, contrast, fenced, hints_for, place_heading, printable

_MARKUP = re.compile(r"[\\`*_\[\]<>&#@|~!$]")
_WITH_ANYORDER = "With anyorder and the attached file, it shows every time:"
_LONGEST_TITLE = 120  # Characters. Trackers cut a longer one.


def _prose(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _where(finding: Finding, root: Path) -> Iterator[str]:
    for place in finding.blame:
        yield place_heading(place, root)
        yield from [f"    {place.source}"] * bool(place.source)


def _sections(finding: Finding, root: Path) -> Iterator[str]:
    within = "".join(f"{place.function}: " for place in finding.blame[:1] if place.function)
    yield f"# {_prose((within + finding.summary)[:_LONGEST_TITLE])}"
    yield f"With the same input, {_prose(finding.summary)} ({ORDER_CLASSES[finding.order]})."
    yield "## What happens"
    yield fenced("\n".join(f"{label}: {text}" for label, text in contrast(finding).items() if text) or finding.summary)
    yield "Expected: the same outcome every time."
    if finding.blame:
        yield from ("## Where", fenced("\n".join(_where(finding, root))))
    if hints := hints_for(finding):
        yield "\n".join(f"- {_prose(hint)}" for hint in hints)


def write_up(
    reproducer: Reproducer, path: Path, root: Path, commands: Mapping[str, str], sources: Mapping[str, str] = {}
) -> None:
    """Write the report beside the reproducer, which is at `path`.

    `commands` are shell commands under the sentence that introduces each; `sources` are Python files by name.
    """
    parts = [*_sections(reproducer.finding, root), "## To reproduce"]
    for name, source in sources.items():
        parts += [f"{_prose(name)}:", fenced(source, "python")]
    for sentence, command in {**commands, _WITH_ANYORDER: shlex.join(["anyorder", "replay", path.name])}.items():
        parts += [_prose(sentence), fenced(command, "sh")]
    if versions := reproducer.versions:
        parts += ["## Versions", _prose(", ".join(f"{name} {version}" for name, version in versions.items()))]
    write_atomically(path.with_suffix(".md"), printable("\n\n".join(parts).replace(f"{root}/", "")) + "\n")
