"""Drops legality checks, alone and in pairs, and counts the findings that a campaign makes of them."""

from __future__ import annotations

import argparse
import contextlib
import json
import re
import statistics
import sys
import tempfile
from collections.abc import Sequence
from itertools import combinations, permutations
from pathlib import Path
from random import Random
from typing import NamedTuple

from campaigns import anyorder, fuzz
from feedback import FAULTY

CAUGHT_SHARE, SEPARATED_SHARE = 0.95, 0.8


class Cured(NamedTuple):
    cures: list[list[str]]
    """For each finding, the dropped checks that make its reproducer pass when put back."""
    programs: int
    cpu_seconds: float


def campaign(plants: Sequence[str], options: argparse.Namespace) -> Cured:
    arguments = ["--seed", options.seed, "--no-compile", *(f"--plant={plant}" for plant in plants)]
    arguments += ["--time", options.time] if options.time else ["--programs", options.programs]
    arguments += [] if options.all_passes else ["--passes", pass_of(plants[0])]
    arguments += ["--max-findings", 1] if options.first else []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        report = fuzz(*arguments)
        files = [Path(finding["reproducer"]) for finding in report["findings"]]
        cures = [[plant for plant in plants if passes_with(file, {*plants} - {plant})] for file in files]
    return Cured(cures, report["programs"], report["cpu"])


def passes_with(reproducer: Path, plants: set[str]) -> bool:
    text, count = re.subn(
        r"(?m)^plants = \[[^]]*\]", f"plants = {json.dumps([*plants])}", reproducer.read_text("utf-8")
    )
    assert count == 1
    copy = reproducer.with_name("put-back.toml")
    copy.write_text(text, "utf-8")
    return anyorder("replay", copy)["status"] == "clean"


def pass_of(plant: str) -> str:
    return plant.partition(".")[0]


def singles(plants: Sequence[str], options: argparse.Namespace) -> bool:
    print("| dropped | findings | programs | CPU seconds |\n| --- | --- | --- | --- |")
    counts = {}
    for plant in plants:
        outcome = campaign([plant], options)
        counts[plant] = len(outcome.cures) if any(outcome.cures) else 0
        print(f"| `{plant}` | {counts[plant]} | {outcome.programs} | {outcome.cpu_seconds:.0f} |", flush=True)
    caught = [count for count in counts.values() if count]
    median = statistics.median(caught or [0])
    print(f"\n{len(caught)} of {len(plants)} caught; {caught.count(1)} gave one finding, and the median is {median:g}")
    return len(caught) >= CAUGHT_SHARE * len(plants) and median == 1


def pairs(drawn: Sequence[tuple[str, str]], options: argparse.Namespace) -> bool:
    print("| dropped | and | findings | one for each | CPU seconds |\n| --- | --- | --- | --- | --- |")
    separated = 0
    for one, other in drawn:
        cures, _, spent = campaign([one, other], options)
        is_separated = any(one in ours and other in theirs for ours, theirs in permutations(cures, 2))
        separated += is_separated
        missed = ", ".join(plant for plant in (one, other) if not any(plant in each for each in cures))
        verdict = "yes" if is_separated else f"none for `{missed}`" if missed else "one for both"
        print(f"| `{one}` | `{other.partition('.')[2]}` | {len(cures)} | {verdict} | {spent:.0f} |", flush=True)
    print(f"\n{separated} of {len(drawn)} pairs gave a finding for each check")
    return separated >= SEPARATED_SHARE * len(drawn)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", nargs="*", default=list(FAULTY), help="default: every Pass.check")
    parser.add_argument("--pairs", type=int, help="draw this many pairs of checks within one pass")
    parser.add_argument("--part", default="1/1", metavar="I/N", help="only every Nth campaign, from the Ith")
    parser.add_argument("--programs", type=int, default=500, help="for each campaign")
    parser.add_argument("--time", type=float, help="seconds for each campaign, in place of --programs")
    parser.add_argument("--all-passes", action="store_true", help="do not tell the campaign which pass to run")
    parser.add_argument("--first", action="store_true", help="stop each campaign at its first finding")
    parser.add_argument("--seed", type=int, default=1, help="of the campaigns and of the draw")
    options = parser.parse_args()
    number, parts = map(int, options.part.split("/"))
    if not options.pairs:
        return 0 if singles(options.plants[number - 1 :: parts], options) else 1
    possible = [(one, other) for one, other in combinations(options.plants, 2) if pass_of(one) == pass_of(other)]
    drawn = Random(options.seed).sample(possible, min(options.pairs, len(possible)))
    return 0 if pairs(drawn[number - 1 :: parts], options) else 1


if __name__ == "__main__":
    sys.exit(main())
