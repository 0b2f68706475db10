"""What each part of a campaign's feedback is worth: the same search, with one part left out."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import click
from feedback import FAULTY, breaks, cpu_seconds

from anyorder.fuzz.campaign.planner import Planner
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.settings import Settings
from anyorder.fuzz.campaign.state import Identity, State
from anyorder.fuzz.campaign.tasks import Searched
from anyorder.fuzz.judge.prober import Observation, Prober
from anyorder.fuzz.targets import TargetSpec
from anyorder.fuzz.targets.registry import open_target


def _blind_to_branches(planner: Planner, searched: Searched) -> None:
    searched.reached = [
        replace(each, coverage=frozenset(thing for thing in each.coverage if " branch " not in thing))
        for each in searched.reached
    ]
    Planner.take_search(planner, searched)


WITHOUT: dict[str, dict[str, Callable[..., Any]]] = {
    "nothing": {},
    "near misses": {"_wanted_specimens": lambda *_: ()},
    "children": {"_parents": lambda *_: []},
    "branches": {"take_search": _blind_to_branches},
    "need": {"_need": lambda *_: 1.0},
    "scarcity": {"_scarcity": lambda *_: 1.0},
    "all": {},
}
"""For each part, the methods of the planner to replace."""


class Recorder(Prober):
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


def times(part: str, seed: int, limit: float) -> list[float]:
    """For each check, the CPU seconds until a campaign on the sound passes ran a program that needs it, or `limit`."""
    with closing(open_target(TargetSpec())) as target:
        state = State(Identity("builtin", (), (), seed, (0, 1), ()), target.describe())
        planner = type("Lacking", (Planner,), WITHOUT[part])(state, Settings(feedback=part != "all"), (), target.batch)
        prober, spent, first = Recorder(target), 0.0, dict.fromkeys(FAULTY, limit)
        target.require_compiler()
        while spent < limit:
            prober.seen, began = [], cpu_seconds()
            planner.take_search(Searcher(prober, planner.next_search()).run())
            spent += cpu_seconds() - began
            open_plants = [plant for plant, seconds in first.items() if seconds == limit]
            first |= dict.fromkeys(exposed(prober.seen, open_plants), min(spent, limit))
    return list(first.values())


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(WITHOUT)))
@click.option("--seeds", default=8)
@click.option("--first-seed", default=0)
@click.option("--limit", default=30.0, help="CPU seconds for a campaign.")
def main(parts: tuple[str, ...], seeds: int, first_seed: int, limit: float) -> None:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    runs: dict[str, list[list[float]]] = {part: [] for part in parts or WITHOUT}
    for seed in range(first_seed, first_seed + seeds):
        for part, done in runs.items():
            done.append(times(part, seed, limit))
            print(f"seed {seed}, without {part}: {statistics.mean(done[-1]):.1f} s, {done[-1].count(limit)} missed")
    for part, done in runs.items():
        means = [statistics.mean(run) for run in done]
        error = statistics.stdev(means) / len(means) ** 0.5 if len(means) > 1 else 0
        missed = statistics.mean(run.count(limit) for run in done)
        print(f"without {part}: {statistics.mean(means):.1f} ± {error:.1f} s, {missed:.1f} of {len(FAULTY)} missed")


if __name__ == "__main__":
    main()
