"""Shows a campaign as it goes: a live table on a terminal, and plain lines anywhere else."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any, Self

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from anyorder.fuzz.campaign.loop import Observer
from anyorder.fuzz.campaign.model_rows import WORST_VERDICT_FIRST
from anyorder.fuzz.campaign.state import CampaignState
from anyorder.fuzz.campaign.summary import per_pass
from anyorder.fuzz.pass_columns import pass_columns
from anyorder.harness.findings import Finding
from anyorder.harness.reports.diagnostic import format_finding, plural, printable
from anyorder.harness.reports.verdict import one_line

_LIVE_SECONDS, _PLAIN_SECONDS = 0.5, 5.0
_LIVE_ROWS, _MODEL_ROWS = 15, 30


def pass_table(passes: Mapping[str, Mapping[str, Any]]) -> Table:
    columns = pass_columns(passes)
    table = Table("pass", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, safe_box=True)
    for column in columns:
        table.add_column(column.heading, justify="right")
    for name, row in passes.items():
        table.add_row(Text(printable(name)), *(column.cell(row) for column in columns))
    return table


def model_lines(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """Of many rows, the worst. What a row has to add follows it on lines of its own, since that may be long."""
    shown = rows
    if len(rows) > _MODEL_ROWS:
        shown = sorted(rows, key=lambda row: WORST_VERDICT_FIRST.index(row["verdict"]))[:_MODEL_ROWS]
    heading = {"model": "program", "pass": "pass", "listings": "listings", "verdict": "verdict"}
    width = {key: max(len(str(row[key])) for row in (heading, *shown)) for key in heading}
    lines = []
    for row in (heading, *shown):
        cells = (
            f"{row['model']:{width['model']}}  {row['pass']:{width['pass']}}  {row['listings']:>8}  {row['verdict']}"
        )
        lines.append(f"{cells} ({one_line(row['note'])})" if row.get("note") else cells)
        lines += [f"    {each}" for each in row.get("differences", ())]
    if len(shown) < len(rows):
        lines.append(f"and {plural(len(rows) - len(shown), 'more row')}, which the HTML and JSON reports have")
    return [printable(line) for line in lines]


def _status(state: CampaignState) -> str:
    if not state.description.passes:
        return f"[{state.seconds:5.0f} s] starting the target"
    tally = state.tally
    parts = [plural(tally.programs, "program"), plural(tally.variants, "variant")]
    if compiled := tally.counters["compiled"]:
        parts.append(f"{compiled:,} compiled")
    parts.append(plural(len(state.findings), "finding"))
    if reducing := sum(each.triage is not None for each in state.pending.values()):
        parts.append(f"reducing {reducing}")
    if state.seconds_left == 0:  # The clock stays there while a large program has yet to meet a pass.
        recipes = (recipe for each in state.pending.values() if each.search for recipe in each.search.recipes)
        running = [f"{each.rounds[0][0]} on {each.subject.origin}" for each in recipes if each.subject and each.rounds]
        if running:
            parts.append(printable(f"waiting for {running[0]}"))
    return f"[{state.seconds:5.0f} s] {', '.join(parts)}"


def _share_done(state: CampaignState) -> float:
    by_time = (
        0.0 if state.seconds_left is None else state.seconds / max(state.seconds + max(state.seconds_left, 0), 1e-9)
    )
    by_programs = state.tally.programs * state.identity.shard[1] / state.program_limit if state.program_limit else 0.0
    return max(by_time, by_programs)


class TerminalView(Observer):
    """Findings go to standard output as they come, and progress to standard error."""

    def __init__(self) -> None:
        self.shown: set[str] = set()
        self.is_interrupted = False
        self._out, self._errors = Console(highlight=False), Console(stderr=True, highlight=False)
        self._live = Live(console=self._errors, auto_refresh=False, transient=True, redirect_stdout=False)
        self._python: str | None = None
        self._updated: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def wants_stop(self) -> bool:
        return self.is_interrupted

    def progress(self, state: CampaignState) -> None:
        now, is_live = time.monotonic(), self._errors.is_interactive
        if self._updated is None:
            self._python, self._updated = state.python, now
            self._errors.out(printable(f"fuzzing {state.identity.target} with seed {state.identity.seed}"))
        # A log gets a line soon, and then ever fewer.
        if now - self._updated < (_LIVE_SECONDS if is_live else min(_PLAIN_SECONDS + state.seconds / 10, 60)):
            return
        self._updated = now
        if not is_live:
            self._errors.out(_status(state))
            return
        busiest = sorted(per_pass(state).items(), key=lambda item: -item[1]["programs"])[:_LIVE_ROWS]
        bar = ProgressBar(total=1.0, completed=_share_done(state), width=40)
        self._live.start()
        self._live.update(Group(pass_table(dict(sorted(busiest))), Text(_status(state)), bar), refresh=True)

    def found(self, finding: Finding, is_new: bool) -> None:
        self._live.stop()
        self.shown.add(finding.id)
        if not is_new:
            better = "more detailed" if finding.is_as_found else "reduced"
            self._out.out(f"a {better} reproducer for {finding.id} has replaced the earlier one:")
        self._out.out(format_finding(finding, self._python), end="\n\n")
