"""Tells when two texts list one program in different orders, without the cost of parsing them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache


@lru_cache(maxsize=256)
def unlisted(text: str) -> str:
    """A key for text that `to_text` wrote. Texts with equal keys differ only in how they list things."""
    return _block(iter(text.splitlines()), keeps_order=False)


def _block(lines: Iterator[str], keeps_order: bool) -> str:
    entries = []
    for line in lines:
        if line.strip() == "}":
            break
        entries.append(f"{line}{_block(lines, ' = tasklet' in line)}}}" if line.endswith("{") else line)
    states = [entry for entry in entries if entry.lstrip().startswith("state s")]
    if states and not any(entry.lstrip().startswith("start s") for entry in entries):
        indent, _, rest = states[0].partition("state ")
        entries.append(f"{indent}start {rest.partition(' ')[0]}")
    return "\n".join(entries if keeps_order else sorted(entries))
