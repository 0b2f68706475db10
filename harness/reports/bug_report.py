"""A bug report in Markdown, ready to file with the maintainers of the blamed code. Every command renders it here."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from anyorder.harness.findings import Place
from anyorder.harness.paths import project_root
from anyorder.harness.privacy import hide

from .diagnostic import fenced, place_heading, printable

# An underscore within a word is no markup, and names read better without a backslash there.
_MARKUP = re.compile(r"[\\`*\[\]<>&#@|~!$]|(?<![^\W_])_|_(?![^\W_])")
_LONGEST_TITLE = 200  # GitHub takes 256 characters.


@dataclass(frozen=True)
class CodeBlock:
    """Text that is shown exactly as it is. Give a `language` only for a program or a command."""

    text: str
    language: str = "text"


Block = str | CodeBlock
"""A string is one paragraph of plain text. It is escaped, so it may quote anything of the user's."""


@dataclass(frozen=True)
class BugReport:
    """The parts of a report, in the order in which they are shown. A section with nothing in it is left out."""

    title: str
    summary: Sequence[Block] = ()
    steps: Sequence[Block] = ()  # How to reproduce it.
    expected: Sequence[Block] = ()
    actual: Sequence[Block] = ()
    when: Sequence[Block] = ()  # In which orders.
    places: Sequence[Place] = ()
    hints: Sequence[str] = ()
    versions: Mapping[str, str] = field(default_factory=dict)

    def to_markdown(self, root: Path | None = None) -> str:
        """Paths start from `root`, by default the project's. Values from the environment are left out."""
        root = root or project_root()
        where = "\n".join(f"{place_heading(place, root)}\n    {place.source}".rstrip() for place in self.places)
        sections = {
            "Steps to reproduce": [_rendered(block, root) for block in self.steps],
            "Expected": [_rendered(block, root) for block in self.expected],
            "Actual": [_rendered(block, root) for block in self.actual],
            "When": [_rendered(block, root) for block in self.when],
            "Where": [fenced(where) if where else ""],
            "Hints": ["\n".join(f"- {_rendered(hint, root)}" for hint in self.hints)],
            "Versions": [_escaped(", ".join(f"{name} {version}" for name, version in self.versions.items()))],
        }
        title = _escaped(_publishable(self.title, root)[:_LONGEST_TITLE])
        parts = [f"# {title}", *(_rendered(block, root) for block in self.summary)]
        for heading, blocks in sections.items():
            if any(blocks):
                parts += [f"## {heading}", *blocks]
        return printable("\n\n".join(filter(None, parts))) + "\n"


def _publishable(text: str, root: Path) -> str:
    return hide(text.replace(f"{root}/", ""))


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _rendered(block: Block, root: Path) -> str:
    if isinstance(block, str):
        return _escaped(_publishable(block, root))
    is_source_code = block.language == "python"  # It came from a file, and must still run.
    return fenced(block.text if is_source_code else _publishable(block.text, root), block.language)
