"""The timings that test runners and build tools print, which are no part of a command's outcome."""

from __future__ import annotations

import re

MASK = "\N{HORIZONTAL ELLIPSIS}"

_NUMBER = r"(?<![\w.])\d{1,20}(?:[.,]\d{1,20})?"
_DURATION = rf"(?:\d{{1,5}}m ?)?{_NUMBER} ?(?:seconds?|secs?|s|ms|us|\N{{MICRO SIGN}}s)\b|\b\d{{1,5}}m\d+[.,]\d+s\b"
_CLOCK = r"\b\d{1,2}:\d\d:\d\d(?:[.,]\d{1,9})?|(?<=T)\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_TIMING = re.compile(f"{_DURATION}|{_CLOCK}")
# A program's own output may hold a duration that matters, such as `delay 20ms`, so a line must also speak of its run.
_ABOUT_THE_RUN = re.compile(
    r"\b(?:ran|passed|failed|skipped|ok|took|elapsed|finished|completed|done|built|time|real|user|sys)\b", re.IGNORECASE
)


def without_timings(text: str) -> str:
    """With every duration and time of day masked."""
    return _TIMING.sub(MASK, text)


def without_reported_timings(text: str) -> str:
    """With timings masked in the lines that report on the run, such as `Ran 3 tests in 0.002s`.

    Waiting to see them differ would not do: a short timing can be the same in several runs, and then seem to follow
    an order.
    """
    if not _TIMING.search(text):
        return text
    return "\n".join(without_timings(line) if _ABOUT_THE_RUN.search(line) else line for line in text.split("\n"))
