"""What all generated regression tests share: their heading, and users' text as Python literals."""

from __future__ import annotations

import functools
import json
import os
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2

from anyorder.harness.findings import Finding
from anyorder.harness.privacy import hide
from anyorder.harness.reports.diagnostic import place_heading, printable

_COMMENT_WIDTH = 110

TestFiles = dict[str, str | bytes]
"""By name: the test first, and then the files that it reads from the folder that has its own name."""


class NoTest(Exception):
    """No regression test can be made. The message says why."""


def test_name(finding: Finding) -> str:
    return f"test_{finding.kind}_{finding.id}.py"


def literal(value: object) -> str:
    """As `repr`, with the double quotes that most projects use."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    is_simple_text = isinstance(value, str) and value.isprintable()
    return json.dumps(value, ensure_ascii=False) if is_simple_text else ascii(value)


@functools.cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    options: dict[str, Any] = {"trim_blocks": True, "keep_trailing_newline": True, "undefined": jinja2.StrictUndefined}
    environment = jinja2.Environment(loader=loader, **options)
    environment.filters["literal"] = literal
    return environment


def rendered(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values)


def about(finding: Finding, root: Path) -> list[str]:
    """Lines for a comment at the top. It starts below the second line, where Python looks for an encoding."""
    sentences = [f"Finding {finding.id} ({finding.kind}): {finding.summary}"]
    sentences += [f"{place_heading(place, root)}: {place.source}" for place in finding.blame[:1]]
    texts = (printable(" ".join(hide(sentence).replace(f"{root}/", "").split())) for sentence in sentences)
    return [line for text in texts for line in textwrap.wrap(text, _COMMENT_WIDTH, max_lines=4)]


def command_code(words: Sequence[str], is_whole: bool) -> Iterator[str]:
    """An expression for each word. A value that came from the environment is read from there again."""
    for position, word in enumerate(words):
        if is_whole and position == 0 and re.fullmatch(r"python[\d.]*", os.path.basename(word)):
            yield "sys.executable"
        elif hide(word) != word:
            yield f"os.path.expandvars({literal(hide(word))})"
        else:
            yield literal(word)
