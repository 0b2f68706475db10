"""Holds whole campaigns to their promises. Each part prints its figures, and exits 1 if it misses its mark."""

from __future__ import annotations

import contextlib
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import click
import psutil
from feedback import breaks
from meters import cpu_seconds, megabytes

from anyorder import ir
from anyorder.fuzz.campaign.storage.folder import load_state
from anyorder.fuzz.generate import generate
from anyorder.fuzz.targets import Subject
from anyorder.harness.stored.reproducer import Reproducer
from anyorder.passes import NAMED_PLANTS, Registry

ANYORDER = [sys.executable, "-m", "anyorder.cli"]
ALL_PLANTS = [word for plant in NAMED_PLANTS for word in ("--plant", plant)]
ORDER_PLANTS = ("fuse-states-first-match", "redundant-array-reshape")
MOST_NODES = 12

plant_option = click.option("--plant", "plants", multiple=True, default=list(NAMED_PLANTS))


def anyorder(*arguments: object) -> dict[str, Any]:
    """A command's JSON report, with the CPU seconds of all its processes under "cpu"."""
    began = cpu_seconds()
    done = subprocess.run([*ANYORDER, *map(str, arguments), "--json", "report.json"], capture_output=True, text=True)
    if done.returncode not in (0, 1, 3):
        raise click.ClickException(done.stderr)
    return {**json.loads(Path("report.json").read_text()), "cpu": cpu_seconds() - began}


def fuzz(*arguments: object, jobs: int = 1) -> dict[str, Any]:
    return anyorder("fuzz", *arguments, "--jobs", jobs, "--out", tempfile.mkdtemp(dir="."))


def listed(report: dict[str, Any]) -> str:
    return "; ".join(f"{f['kind']} in {f['pass']} ({f['order']}, {f['nodes']} nodes)" for f in report["findings"])


def conclude(is_met: bool) -> None:
    print("met" if is_met else "MISSED")
    sys.exit(not is_met)


@click.group()
@click.pass_context
def main(context: click.Context) -> None:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    context.with_resource(contextlib.chdir(context.with_resource(tempfile.TemporaryDirectory())))


@main.command("plants")
@plant_option
@click.option("--seeds", default=10)
@click.option("--time", "seconds", default=60, help="Raise it on a busy machine: the mark is in CPU seconds.")
def find_plants(plants: list[str], seeds: int, seconds: int) -> None:
    """Each plant is found on every seed within 60 or 120 CPU seconds, small, and gone without the plant."""
    is_met = True
    for plant in plants:
        costs, sizes = [], []
        for seed in range(seeds):
            report = fuzz("--plant", plant, "--time", seconds, "--max-findings", 1, "--seed", seed)
            files = [finding["reproducer"] for finding in report["findings"]]
            is_plants = bool(files) and anyorder("replay", *files, "--no-plant")["status"] == "clean"
            print(f"{plant} seed {seed}: {report['cpu']:.1f} s, {report['programs']} programs, {listed(report)}")
            if is_plants:
                costs.append(report["cpu"])
                sizes.append(report["findings"][0]["nodes"])
        is_met &= (
            len(costs) == seeds and max(costs) <= (60 if plant in ORDER_PLANTS else 120) and max(sizes) <= MOST_NODES
        )
        if costs:
            spread = f"median {statistics.median(costs):.0f} s, worst {max(costs):.0f} s"
            print(f"== {plant}: {len(costs)} of {seeds}, {spread}, {min(sizes)} to {max(sizes)} nodes")
    conclude(is_met)


@main.command()
def replays() -> None:
    """Each plant's saved reproducer fails 20 replays of 20."""
    files = [Path(__file__).parents[1] / "reproducers" / f"{plant}.toml" for plant in NAMED_PLANTS]
    counts = [sum(anyorder("replay", file)["status"] == "findings" for _ in range(20)) for file in files]
    print(dict(zip(NAMED_PLANTS, counts, strict=True)))
    conclude(min(counts) == 20)


@main.command()
@plant_option
@click.option("--time", "seconds", default=120)
def causes(plants: list[str], seconds: int) -> None:
    """One plant gives one finding, or two at most; and all planted at once are all reported."""
    is_met = True
    for plant in plants:
        report = fuzz("--plant", plant, "--time", seconds, "--seed", 0)
        print(f"{plant}: {report['cpu']:.0f} s, {report['programs']} programs, {listed(report)}")
        is_met &= 1 <= len(report["findings"]) <= 2 and all(f["nodes"] <= MOST_NODES for f in report["findings"])
    report = fuzz(*ALL_PLANTS, "--time", seconds, "--seed", 0)
    print(f"all at once: {report['cpu']:.0f} s, {report['programs']} programs, {listed(report)}")
    conclude(is_met and {f["pass"] for f in report["findings"]} == {each.name for each in NAMED_PLANTS.values()})


def _large_failing_programs(plant: str) -> Iterator[ir.Graph]:
    faulty = Registry([plant])[NAMED_PLANTS[plant].name]
    for seed in range(1000):
        program = generate(seed, size=650).program
        if program.node_count() >= 500 and breaks(faulty, Subject(ir.to_text(program))):
            yield program
    raise click.ClickException(f"too few large programs fail with {plant}")


@main.command()
@plant_option
@click.option("--count", default=2, help="Programs for each plant.")
def large(plants: list[str], count: int) -> None:
    """A program of 500 nodes or more, on which `simplify` fails, reduces to at most 12."""
    sizes = []
    for plant, program in [(name, each) for name in plants for each in islice(_large_failing_programs(name), count)]:
        Path("large.air").write_text(ir.to_text(program))
        report = anyorder("reduce", "large.air", "--plant", plant, "--passes", f"simplify,{NAMED_PLANTS[plant].name}")
        print(f"{plant}: {program.node_count()} nodes, {report['cpu']:.0f} s, {listed(report)}")
        sizes.append(min((finding["nodes"] for finding in report["findings"]), default=program.node_count()))
    conclude(max(sizes) <= MOST_NODES)


@main.command()
@click.option("--kills", default=20)
@click.option("--longest", default=9.0, help="The most CPU seconds that the campaign may run before a kill.")
def kills(kills: int, longest: float) -> None:
    """`kill -9` at random moments loses no reported finding, and leaves no file half written and no process."""
    command = [*ANYORDER, "fuzz", *ALL_PLANTS, "--seed", "0", "--jobs", "1", "--time", "3600"]
    rng = random.Random(0)
    reported: set[str] = set()
    children: list[psutil.Process] = []
    for kill in range(kills):
        resume = ["--resume"] * Path("found/campaign.json").exists()
        with subprocess.Popen(
            command + resume, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as running:
            allowed = rng.uniform(0.05, 1) * longest
            while cpu_seconds(running.pid) < allowed and running.poll() is None:
                time.sleep(0.25)
            children += psutil.Process(running.pid).children(recursive=True)
            running.kill()
            reported.update(re.findall(r"anyorder replay (\S+)", running.communicate()[0]))
        for file in Path("found").glob("*.toml"):
            Reproducer.load(file)
        for file in Path("found").glob("*/before.air"):
            ir.load(file)
        if Path("found/campaign.json").exists():
            state = load_state(Path("found"))
            assert reported <= {f"found/{found.finding.reproducer}" for found in state.findings.values()}
            print(f"kill {kill + 1}: {state.tally.programs} programs, {len(reported)} findings reported")
    final = anyorder("fuzz", "--resume", "--time", 1, "--jobs", 1)
    kept = reported <= {finding["reproducer"] for finding in final["findings"]}
    failing = [anyorder("replay", file)["status"] == "findings" for file in reported]
    left = [child for child in psutil.wait_procs(children, timeout=30)[1] if child.status() != psutil.STATUS_ZOMBIE]
    print(f"{len(reported)} reported, all kept: {kept}; {sum(failing)} replay; {len(left)} processes left")
    conclude(bool(reported) and kept and all(failing) and not left and not list(Path("found").rglob(".partial-*")))


@main.command()
@click.option("--time", "seconds", default=60)
def jobs(seconds: int) -> None:
    """Two jobs check at least 1.6 times the variants of one. It needs two idle cores."""
    one, two = (fuzz("--time", seconds, "--seed", 0, jobs=count) for count in (1, 2))
    rates = [report["variants"] / report["seconds"] for report in (one, two)]
    print(f"one job {rates[0]:.1f} variants/s, two {rates[1]:.1f}: {rates[1] / rates[0]:.2f} times")
    print(f"programs: {one['programs']} and {two['programs']}; load before the end: {os.getloadavg()[0]:.1f}")
    conclude(rates[1] >= 1.6 * rates[0])


def _megabytes_until(pid: int, end: float) -> float:
    """The median of samples, since forks, compilers and workers come and go."""
    samples = []
    while time.monotonic() < end:
        samples.append(megabytes(pid))
        time.sleep(1)
    return statistics.median(samples)


@main.command()
@click.option("--minutes", default=30)
@click.option("--seed", default=0)
@click.option("--out", type=click.Path(resolve_path=True), help="Keep the campaign here.")
def clean(minutes: int, seed: int, out: str | None) -> None:
    """With no plant: no finding, every pass applied in 5% of programs, and flat memory."""
    options = ["--time", str(60 * minutes), "--seed", str(seed), "--jobs", "1", "--out", out or "found"]
    memory = {}
    with subprocess.Popen([*ANYORDER, "fuzz", *options, "--json", "report.json"], stderr=subprocess.DEVNULL) as running:
        began = time.monotonic()
        for minute in range(1, minutes + 1):
            memory[minute] = _megabytes_until(running.pid, began + 60 * minute)
    report = json.loads(Path("report.json").read_text())
    shares = {name: row["programs"] / report["programs"] for name, row in report["passes"].items()}
    print({key: report[key] for key in ("status", "programs", "variants", "compiled", "notes")})
    print({name: f"{share:.1%}" for name, share in shares.items()})
    growth = memory[minutes] / memory[3]
    print(f"{cpu_seconds():.0f} CPU s; {memory[3]:.0f} MB after 3 minutes, {memory[minutes]:.0f} MB at the end")
    print(f"{growth:.2f} times; by minute: {[round(each) for each in memory.values()]}")
    conclude(report["status"] == "clean" and min(shares.values()) >= 0.05 and growth <= 1.2)


if __name__ == "__main__":
    main()
