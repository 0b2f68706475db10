"""The first branch at which a failing and a passing run part, after the blamed line."""

from __future__ import annotations

import itertools
import json
import linecache
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from anyorder.harness.findings import Finding
from anyorder.harness.guest.tracing.line_log import MAX_LINES
from anyorder.harness.isolation.settings import exchange_folder
from anyorder.harness.paths import portable

from .subject import FixSubject, Saved


class _Step(NamedTuple):
    """From one line to the next within one frame. `previous` is 0 where the frame is entered."""

    file: str
    function: str
    previous: int
    line: int


def describe_first_branch(subject: FixSubject, saved: Saved, finding: Finding, is_swapped: bool = False) -> str:
    """`is_swapped` says that the order which was saved as passing is the one at fault."""
    blamed = next((place for place in finding.blame if place.role == "iterated"), None)
    if blamed is None or saved.reproducer.passing is None:
        return (
            "cannot show where the runs diverge, "
            "since the finding has no blamed line with a passing and a failing order"
        )
    with tempfile.TemporaryDirectory(dir=exchange_folder()) as scratch:
        logs = Path(scratch, "failing"), Path(scratch, "passing")
        for log in logs:
            log.touch()
        start = {"file": blamed.file, "line": blamed.line}
        subject.run_both_orders(saved, *({"line_log": {**start, "log": str(log)}} for log in logs))
        if not all(log.stat().st_size for log in logs):
            return "cannot show where the runs diverge, since the blamed line runs in a child process or only on import"
        failing, passing = reversed(logs) if is_swapped else logs
        return _describe(_steps(failing), _steps(passing), subject.root)


def _steps(log: Path) -> Iterator[_Step]:
    known: list[_Step] = []
    for entry in map(json.loads, log.read_bytes().splitlines()):
        if isinstance(entry, int):
            yield known[entry]
        else:
            known.append(_Step(*entry))
            yield known[-1]


def _describe(failing: Iterator[_Step], passing: Iterator[_Step], root: Path) -> str:
    shared, count = None, 0
    for ours, theirs in itertools.zip_longest(failing, passing):
        if ours != theirs:
            assert shared is not None  # Both start at the blamed line.
            return _describe_parting(shared, ours, theirs, root)
        shared, count = ours, count + 1
    if count >= MAX_LINES:
        return f"the two runs execute the same {MAX_LINES:,} lines after the blamed one, and were followed no further"
    return "after the blamed line the two runs execute the very same lines, so only their values differ"


def _describe_parting(shared: _Step, failing: _Step | None, passing: _Step | None, root: Path) -> str:
    # The last shared step may lie in a function that the branch called, so the branch is read from the next step.
    within_frame = [step for step in (failing, passing) if step and step.previous]
    same_frame = [step for step in within_frame if (step.function, step.previous) == (shared.function, shared.line)]
    branch = next((step._replace(line=step.previous) for step in (*same_frame, *within_frame)), shared)
    lines = [f"the two runs first diverge at {_heading(branch, root)}", _source(branch)]
    for label, step in (("failing", failing), ("passing", passing)):
        lines += (
            [f"the {label} run goes on at {_heading(step, root)}", _source(step)] if step else [f"the {label} run ends"]
        )
    return "\n".join(lines)


def _heading(step: _Step, root: Path) -> str:
    return f"{portable(_real_file(step.file), root)}:{step.line}, in {step.function}"


def _source(step: _Step) -> str:
    return f"{step.line:>7} | {linecache.getline(_real_file(step.file), step.line).strip()}"


def _real_file(file: str) -> str:
    """A private copy of the project, which is gone by now, has the real path at the end of its own."""
    parts = Path(file).parts
    endings = (os.path.join("/", *parts[start:]) for start in range(1, len(parts)))
    return next(filter(os.path.isfile, endings), file)
