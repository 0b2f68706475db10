"""Drops each legality check in turn, and counts those whose absence a plain campaign notices in time."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from anyorder.fuzz.generate import generate
from anyorder.ir import Graph, first_difference, interpret, make_inputs, validate
from anyorder.passes import NAMED_PLANTS, Driver, Pass, Registry, transform

TARGET = 0.95
BUSY_SLOWDOWN = 4
ANYORDER = Path(sys.executable).with_name("anyorder")


def anyorder(*arguments: object, folder: str) -> int:
    command = [str(ANYORDER), *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(f"{' '.join(command)} ended with status {done.returncode}:\n{done.stderr}{done.stdout}")
    return done.returncode


def campaign(plant: str, seconds: float, seed: int, busy: bool) -> tuple[dict[str, Any], float, bool]:
    """The report, the CPU seconds taken, and whether there is a finding that goes away without the plant."""
    with tempfile.TemporaryDirectory() as folder:
        start = sum(os.times()[2:4])
        clock = seconds * BUSY_SLOWDOWN if busy else seconds
        options = ("--time", clock, "--max-findings", 1, "--seed", seed, "--jobs", 1, "--json", "report.json")
        anyorder("fuzz", "--plant", plant, *options, folder=folder)
        spent = sum(os.times()[2:4]) - start
        report = json.loads(Path(folder, "report.json").read_text(encoding="utf-8"))
        reproducers = [finding["reproducer"] for finding in report["findings"]]
        caught = any(anyorder("replay", path, "--no-plant", folder=folder) == 0 for path in reproducers)
    return report, spent, caught and (spent <= seconds or not busy)


def breaks(program: Graph, step: Pass[Any]) -> bool:
    inputs, output = make_inputs(program), program.copy()
    try:
        transform(output, step)
        validate(output)
        return first_difference(interpret(program, inputs), interpret(output, inputs, budget=50_000)) is not None
    except Exception:  # A pass that crashes without its check has been caught too.
        return True


def screen(plants: list[str], limit: int) -> dict[str, int]:
    """For each check, how many programs it takes until one breaks without it. No campaign, orders or feedback."""
    real, first = Registry(), {}
    for seed in range(limit):
        program = generate(seed).program
        for name in dict.fromkeys(plant.partition(".")[0] for plant in plants if plant not in first):
            driver = Driver(program.copy())
            list(driver.run(real[name]))
            # Dropping a check that refused nothing changes nothing.
            for plant in [f"{name}.{check}" for _, check, verdict in driver.verdicts if not verdict]:
                is_wanted = plant in plants and plant not in first
                if is_wanted and breaks(program, Registry([plant])[name]) and not breaks(program, real[name]):
                    first[plant] = seed + 1
        if len(first) == len(plants):
            break
    return first


def main() -> int:
    checks = [plant for plant in Registry().plants() if plant not in NAMED_PLANTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", nargs="*", default=checks, help="default: every Pass.check")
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
        report, spent, caught = campaign(plant, options.time, options.seed, options.busy)
        kind, nodes = (report["findings"][0][key] for key in ("kind", "nodes")) if caught else ("survived", "")
        survivors += [] if caught else [plant]
        print(f"| `{plant}` | {kind} | {nodes} | {report['programs']} | {spent:.0f} |", flush=True)
    total = len(options.plants)
    print(f"\n{total - len(survivors)} of {total} caught; survivors: {', '.join(survivors) or 'none'}")
    return 0 if total - len(survivors) >= TARGET * total else 1


if __name__ == "__main__":
    sys.exit(main())
