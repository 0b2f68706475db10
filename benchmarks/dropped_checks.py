"""Drops each legality check in turn, and counts those whose absence a plain campaign notices in time."""

from __future__ import annotations

import argparse
import contextlib
import sys
import tempfile
from typing import Any

from campaigns import anyorder, fuzz
from feedback import FAULTY, SOUND, breaks

from anyorder.fuzz.generate import generate
from anyorder.fuzz.targets import Subject
from anyorder.ir import to_text
from anyorder.passes import Driver

TARGET = 0.95
BUSY_SLOWDOWN = 4


def campaign(plant: str, seconds: float, seed: int, busy: bool) -> tuple[dict[str, Any], bool]:
    """The report, and whether there is a finding that goes away without the plant."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        clock = seconds * BUSY_SLOWDOWN if busy else seconds
        report = fuzz("--plant", plant, "--time", clock, "--max-findings", 1, "--seed", seed)
        replays = (anyorder("replay", finding["reproducer"], "--no-plant") for finding in report["findings"])
        return report, any(each["status"] == "clean" for each in replays) and (report["cpu"] <= seconds or not busy)


def screen(plants: list[str], limit: int) -> dict[str, int]:
    """For each check, how many programs it takes until one breaks without it. No campaign, orders or feedback."""
    first: dict[str, int] = {}
    for seed in range(limit):
        program = generate(seed).program
        subject = Subject(to_text(program))
        for name in dict.fromkeys(plant.partition(".")[0] for plant in plants if plant not in first):
            driver = Driver(program.copy())
            list(driver.run(SOUND[name]))
            # Dropping a check that refused nothing changes nothing.
            for plant in [f"{name}.{check}" for _, check, verdict in driver.verdicts if not verdict]:
                is_wanted = plant in plants and plant not in first
                if is_wanted and breaks(FAULTY[plant], subject) and not breaks(SOUND[name], subject):
                    first[plant] = seed + 1
        if len(first) == len(plants):
            break
    return first


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", nargs="*", default=list(FAULTY), help="default: every Pass.check")
    parser.add_argument("--time", type=float, default=60, help="seconds for each campaign")
    parser.add_argument("--busy", action="store_true", help="for a shared machine: count CPU seconds, not the clock's")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--screen", type=int, metavar="PROGRAMS", help="only try this many programs, in one process")
    options = parser.parse_args()
    if options.screen:
        first = screen(options.plants, options.screen)
        print("| dropped | first program that breaks |\n| --- | --- |")
        print(*(f"| `{plant}` | {first.get(plant, 'none')} |" for plant in options.plants), sep="\n")
        return 0 if len(first) >= TARGET * len(options.plants) else 1
    print("| dropped | caught as | nodes | programs | CPU seconds |\n| --- | --- | --- | --- | --- |")
    survivors = []
    for plant in options.plants:
        report, caught = campaign(plant, options.time, options.seed, options.busy)
        kind, nodes = (report["findings"][0][key] for key in ("kind", "nodes")) if caught else ("survived", "")
        survivors += [] if caught else [plant]
        print(f"| `{plant}` | {kind} | {nodes} | {report['programs']} | {report['cpu']:.0f} |", flush=True)
    total = len(options.plants)
    print(f"\n{total - len(survivors)} of {total} caught; survivors: {', '.join(survivors) or 'none'}")
    return 0 if total - len(survivors) >= TARGET * total else 1


if __name__ == "__main__":
    sys.exit(main())
