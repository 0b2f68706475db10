"""What each part of a campaign's feedback is worth: the same search, with one part left out."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import click
from feedback import FAULTY, breaks, cpu_seconds

from anyorder.fuzz.campaign.planner import Planner
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.settings import Settings
from anyorder.fuzz.campaign.state import Identity, State
from anyorder.fuzz.judge.prober import Observation, Prober
from anyorder.fuzz.targets import TargetSpec
from anyorder.fuzz.targets.registry import open_target

PARTS = {
    "near misses": {"_wanted_specimens": lambda *_: ()},
    "children": {"_parents": lambda *_: []},
    "need": {"_need": lambda *_: 1.0},
    "scarcity": {"_scarcity": lambda *_: 1.0},
}
"""For each, the methods of the planner to replace."""
SIGNALS = {"branches": " branch ", "checks": " check "}
"""For each, the word by which the planner would see it among what a program reached."""
ARMS = ("nothing", *PARTS, "branches", "+".join(PARTS))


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


def times(left_out: list[str], seed: int, limit: float) -> list[float]:
    """For each check, the CPU seconds until a campaign on the sound passes ran a program that needs it, or `limit`."""
    replaced = {name: method for part in left_out for name, method in PARTS.get(part, {}).items()}
    hidden = [SIGNALS[part] for part in left_out if part in SIGNALS]
    with closing(open_target(TargetSpec())) as target:
        state = State(Identity("builtin", (), (), seed, (0, 1), ()), target.describe())
        planner = type("Lacking", (Planner,), replaced)(state, Settings(), (), target.batch)
        prober, spent, first = Recorder(target), 0.0, dict.fromkeys(FAULTY, limit)
        target.require_compiler()
        while spent < limit:
            prober.seen, began = [], cpu_seconds()
            searched = Searcher(prober, planner.next_search()).run()
            for number, each in enumerate(searched.reached):
                shown = frozenset(thing for thing in each.coverage if not any(word in thing for word in hidden))
                searched.reached[number] = replace(each, coverage=shown)
            planner.take_search(searched)
            spent += cpu_seconds() - began
            open_plants = [plant for plant, seconds in first.items() if seconds == limit]
            first |= dict.fromkeys(exposed(prober.seen, open_plants), min(spent, limit))
    return list(first.values())


@click.command()
@click.argument("parts", nargs=-1)
@click.option("--seeds", default=8)
@click.option("--first-seed", default=0)
@click.option("--limit", default=30.0, help="CPU seconds for a campaign.")
def main(parts: tuple[str, ...], seeds: int, first_seed: int, limit: float) -> None:
    """Each of PARTS is what one arm leaves out, such as `need` or `checks+branches`."""
    if unknown := {name for part in parts for name in part.split("+")} - {"nothing", *PARTS, *SIGNALS}:
        raise click.UsageError(f"there is no part {min(unknown)!r}")
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    runs: dict[str, list[list[float]]] = {part: [] for part in parts or ARMS}
    for seed in range(first_seed, first_seed + seeds):
        for part, done in runs.items():
            done.append(times(part.split("+"), seed, limit))
            print(f"seed {seed}, without {part}: {statistics.mean(done[-1]):.1f} s, {done[-1].count(limit)} missed")
    for part, done in runs.items():
        means = [statistics.mean(run) for run in done]
        error = statistics.stdev(means) / len(means) ** 0.5 if len(means) > 1 else 0
        missed = statistics.mean(run.count(limit) for run in done)
        print(f"without {part}: {statistics.mean(means):.1f} ± {error:.1f} s, {missed:.1f} of {len(FAULTY)} missed")


if __name__ == "__main__":
    main()
