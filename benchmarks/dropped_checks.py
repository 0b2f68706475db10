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

from anyorder.passes import NAMED_PLANTS, Registry

TARGET = 0.95
# More than a campaign checks in a CPU second, so this bound ends only campaigns that are over their time anyway.
PROGRAMS_PER_SECOND = 10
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
        limits = (
            ("--time", seconds * 10, "--programs", int(seconds * PROGRAMS_PER_SECOND)) if busy else ("--time", seconds)
        )
        options = (*limits, "--max-findings", 1, "--seed", seed, "--jobs", 1, "--json", "report.json")
        anyorder("fuzz", "--plant", plant, *options, folder=folder)
        spent = sum(os.times()[2:4]) - start
        report = json.loads(Path(folder, "report.json").read_text(encoding="utf-8"))
        reproducers = [finding["reproducer"] for finding in report["findings"]]
        caught = any(anyorder("replay", path, "--no-plant", folder=folder) == 0 for path in reproducers)
    return report, spent, caught and (spent <= seconds or not busy)


def main() -> int:
    checks = [plant for plant in Registry().plants() if plant not in NAMED_PLANTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", nargs="*", default=checks, help="default: every Pass.check")
    parser.add_argument("--time", type=float, default=60, help="seconds for each campaign")
    parser.add_argument("--busy", action="store_true", help="for a shared machine: count CPU seconds, not the clock's")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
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
