"""What each part of a campaign's feedback is worth: the same search, with one part left out."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple

import click
from feedback import FAULTY, breaks, cpu_seconds

from anyorder.fuzz.campaign.planner import Planner
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.settings import Settings
from anyorder.fuzz.campaign.state import Identity, State
from anyorder.fuzz.judge.executor import Executor, Observation
from anyorder.fuzz.registry import open_target
from anyorder.fuzz.targets import TargetSpec

PARTS = {
    "near misses": {"_wanted_specimens": lambda *_: ()},
    "need": {"_need": lambda *_: 1.0},
    "scarcity": {"_scarcity": lambda *_: 1.0},
}
"""For each, the methods of the planner to replace."""
ARMS = ("nothing", *PARTS, "+".join(PARTS))


class Figures(NamedTuple):
    seconds: float
    """For the mean check, until the campaign ran a program that needs it, or else the limit."""
    missed: float
    branches: float


class Recorder(Executor):
    seen: list[Observation]

    def observe_all(self, *arguments: Any, **options: Any) -> list[Observation]:
        observed = super().observe_all(*arguments, **options)
        self.seen += observed
        return observed


def exposed(seen: Sequence[Observation], plants: Sequence[str]) -> set[str]:
    """The checks without which one of these runs would have failed."""
    found: set[str] = set()
    for each in seen:
        for plant in plants:
            name, _, check = plant.partition(".")
            is_refused = f"{name} check {check} False" in each.result.coverage
            is_alone = [step.name for step in each.case.steps] == [name] and not each.variant.presentation
            if is_refused and is_alone and plant not in found and breaks(plant, each.case.subject):
                found.add(plant)
    return found


def measure(left_out: list[str], seed: int, limit: float) -> Figures:
    replaced = {name: method for part in left_out for name, method in PARTS.get(part, {}).items()}
    with closing(open_target(TargetSpec())) as target:
        state = State(Identity("builtin", (), (), seed, (0, 1), ()), target.describe())
        planner = type("Lacking", (Planner,), replaced)(state, Settings(), (), target.batch)
        executor, spent, first = Recorder(target), 0.0, dict.fromkeys(FAULTY, limit)
        target.require_compiler()
        while spent < limit:
            executor.seen, began = [], cpu_seconds()
            planner.take_search(Searcher(executor, planner.next_search()).run())
            spent += cpu_seconds() - began
            open_plants = [plant for plant, seconds in first.items() if seconds == limit]
            first |= dict.fromkeys(exposed(executor.seen, open_plants), min(spent, limit))
    times, branches = list(first.values()), sum(" branch " in each for each in state.feedback.hits)
    return Figures(statistics.mean(times), times.count(limit), branches)


@click.command()
@click.argument("arms", nargs=-1)
@click.option("--seeds", default=6, type=click.IntRange(2))
@click.option("--limit", default=24.0, help="CPU seconds for a campaign.")
def main(arms: tuple[str, ...], seeds: int, limit: float) -> None:
    """An arm names the parts to leave out, such as `need+scarcity`. It prints means and their standard errors."""
    if unknown := {name for arm in arms for name in arm.split("+")} - {"nothing", *PARTS}:
        raise click.UsageError(f"there is no part {min(unknown)!r}")
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    runs: dict[str, list[Figures]] = {arm: [] for arm in arms or ARMS}
    for seed in range(seeds):
        for arm, done in runs.items():
            done.append(measure(arm.split("+"), seed, limit))
            print(f"seed {seed}, without {arm}: {done[-1]}")
    for arm, done in runs.items():
        columns = zip(Figures._fields, zip(*done, strict=True), strict=True)
        means = (
            f"{name} {statistics.mean(each):.1f} ± {statistics.stdev(each) / seeds**0.5:.1f}" for name, each in columns
        )
        print(f"without {arm}: {', '.join(means)}")


if __name__ == "__main__":
    main()
