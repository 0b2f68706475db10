"""The order engine against fresh processes; and its memory. CASES holds score.py and one folder for each case."""

import contextlib
import re
import runpy
import shutil
import statistics
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import click
from meters import cpu_seconds, megabytes

from anyorder.harness.checks.checking import CheckSpec, run_check
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.search import sampled_orders
from anyorder.harness.engine.session import Session
from anyorder.harness.engine.target import Target

ANYORDER = (sys.executable, "-m", "anyorder.cli")
FLAGS = {"package": "packages", "vary": "vary"}  # With their keys in a case's file.
VARIANTS = 16
PAIRS = 5
TIMED = """
import statistics, sys, time, case

def run():
    times = []
    while len(times) < 2 or sum(times) < 0.15:
        began = time.process_time()
        case.run()
        times.append(time.process_time() - began)
    return statistics.median_low(times)

if __name__ == "__main__":
    case.run()
    for _ in sys.stdin:
        print("seconds", run(), flush=True)
"""
SET_HEAVY = """
def run():
    names = {f"name{number}" for number in range(12)}
    return sorted(name for name in names for other in set(names) if name < other)
"""
LOOPS = {  # The set that each of a million iterations walks.
    "one set": "names",
    "new sets of text": "{a, b, c}",
    "new sets of numbers": "{number, number + 1, number + 2}",
    "new sets of objects": "{p, q, r}",
}
LOOP = """
class Node:
    pass

def run():
    a, b, c = names = {{"load", "add", "store"}}
    p, q, r, total = Node(), Node(), Node(), 0
    for number in range(1_000_000):
        for item in {walked}:
            total += 1
    return total

if __name__ == "__main__":
    run()
"""


cases_argument = click.argument("cases", type=click.Path(exists=True, resolve_path=True, path_type=Path))


@click.group(help=__doc__)
def main() -> None:
    sys.stdout.reconfigure(line_buffering=True)  # A row may take minutes.


def python_for(cases: Path, spec: dict[str, Any]) -> Path:
    return runpy.run_path(str(cases / "score.py"))["environment"](spec["python"], spec["requires"])


def cost_of(*command: object) -> tuple[float, int]:
    """The CPU time of a command with all that it starts, and its exit status."""
    began = cpu_seconds()
    status = subprocess.run(list(map(str, command)), capture_output=True, check=False).returncode
    return cpu_seconds() - began, status


@main.command()
@cases_argument
@click.argument("names", nargs=-1)
def cost(cases: Path, names: list[str]) -> None:
    """A whole `anyorder check`, in plain reruns. One rerun comes before it and one after."""
    ratios = []
    for file in sorted(cases.glob("*/case.toml")):
        if names and file.parent.name not in names:
            continue
        spec = tomllib.loads(file.read_text())
        python = python_for(cases, spec)
        flags = [f"--{flag}={name}" for flag, key in FLAGS.items() for name in spec.get(key, ())]
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            shutil.copy(file.with_name("case.py"), ".")
            before, _ = cost_of(python, "case.py")
            checked, status = cost_of(*ANYORDER, "check", "case.py::run", "--python", python, "--seed=1", *flags)
            plain = (before + cost_of(python, "case.py")[0]) / 2
        ratios.append(checked / plain)
        found = "" if status == 1 else "  (nothing found)"
        print(f"{file.parent.name:36} plain {plain:5.2f} s, check {checked:5.1f} s: {ratios[-1]:5.1f}{found}")
    print(f"median {statistics.median(ratios):.1f} reruns")


@main.command()
def loops() -> None:
    for name, walked in LOOPS.items():
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path("loop.py").write_text(LOOP.format(walked=walked))
            before = [cost_of(sys.executable, "loop.py")[0] for _ in range(2)]
            checked, status = cost_of(*ANYORDER, "check", "loop.py::run", "--orders=2")
            plain = statistics.mean([*before, *(cost_of(sys.executable, "loop.py")[0] for _ in range(2))])
        assert status == 0
        print(f"{name:20} plain {plain:.2f} s, 2 orders {checked:.1f} s: {checked / plain / 2:.1f} for each")


def variant_cost(python: Path) -> float:
    with Session(Target.parse("case.py::run"), python=python, packages=["dace"]) as session:
        base = session.run(Order())
        assert session.server("warm") is not None
        began = cpu_seconds()
        for _, order in zip(range(VARIANTS), sampled_orders(base.order, base.sites, 1), strict=False):
            session.run(order)
        return (cpu_seconds() - began) / VARIANTS


def slowdown(python: Path) -> float:
    """The two sides take turns, since a shared machine's speed drifts by more than the difference between them."""
    Path("timed.py").write_text(TIMED)
    ratios = []
    with (
        subprocess.Popen([python, "timed.py"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as plain,
        Session(Target.parse("timed.py::run"), python=python, packages=["dace"], timeout=300) as session,
    ):
        assert plain.stdin is not None and plain.stdout is not None
        for _, order in zip(range(PAIRS), sampled_orders(Order(), {}, 1), strict=False):
            permuted = session.run(order).outcome.value
            print(file=plain.stdin, flush=True)
            answer = next(line for line in plain.stdout if line.startswith("seconds"))
            ratios.append(permuted / float(answer.split()[1]))
    return float(statistics.median(ratios))


@main.command()
@cases_argument
@click.option("--reruns", default=5)
def speed(cases: Path, reruns: int) -> None:
    rows = []
    print(f"{'case':36} {'fresh s':>8} {'variant s':>10} {'speed-up':>9} {'slowdown':>9}")
    for file in sorted(cases.glob("*/case.toml")):
        spec = tomllib.loads(file.read_text())
        if spec["packages"] != ["dace"]:
            continue
        python = python_for(cases, spec)
        said = subprocess.check_output(
            [sys.executable, cases / "score.py", "--reruns", str(reruns), file.parent], text=True
        )
        fresh = float(re.findall(r"([\d.]+) CPU s a run", said)[0])
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            shutil.copy(file.with_name("case.py"), ".")
            variant = variant_cost(python)
            row = fresh / variant, slowdown(python)
        rows.append(row)
        print(f"{file.parent.name:36} {fresh:8.2f} {variant:10.3f} {row[0]:9.1f} {row[1]:9.2f}")
    medians = [statistics.median(column) for column in zip(*rows, strict=True)]
    print(f"{'median':56} {medians[0]:9.1f} {medians[1]:9.2f}")


@main.command()
def memory(variants: int = 10_000) -> None:
    sizes: dict[int, float] = {}

    def sample(stage: str, done: int, total: int) -> None:
        if stage == "trying orders" and (done == variants // 10 or done == total):
            sizes[done] = megabytes()

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("sets.py").write_text(SET_HEAVY)
        report = run_check(CheckSpec(Target.parse("sets.py::run"), Path.cwd()), orders=variants + 1, progress=sample)
    assert report.status == "clean"
    (early, first), (late, last) = sizes.items()
    print(f"host and guests: {first:.1f} MiB after {early} variants, {last:.1f} after {late}; ratio {last / first:.3f}")


if __name__ == "__main__":
    main()
