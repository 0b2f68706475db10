"""What the private view adds to a check, against another installation. See docs/benchmarks/isolation.md."""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from anyorder.harness.isolation.opening import WAY_VARIABLE, WAYS

_TARGETS = """
NEEDS = {"link": {"compile", "assemble"}, "compile": {"parse"}, "assemble": set(), "parse": set()}

def schedule(goal, walk):
    return [step for need in walk(NEEDS[goal]) for step in schedule(need, walk)] + [goal]

def faulty():
    return list({"compile", "assemble"})

def faulty_constant():
    return schedule("link", list)

def clean():
    return sorted(set("abcdefgh")), schedule("link", sorted)

def writing():
    with open("plan.txt", "w") as plan:
        plan.write(str(clean()))
    return clean()
"""


def _make_project(folder: Path, files: int, size: int) -> None:
    (folder / "pyproject.toml").touch()
    (folder / "plan.py").write_text(_TARGETS)
    content = os.urandom(size)
    for number in range(files):
        file = folder / "data" / str(number // 100) / f"{number}.bin"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)


def _measure(python: str, way: str, function: str, folder: Path, out: Path) -> tuple[float, float]:
    """CPU seconds and wall seconds."""
    command = [python, "-m", "anyorder", "check", f"plan.py::{function}", "--orders", "64", "--out", str(out)]
    before, began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
    done = subprocess.run(command, cwd=folder, env={**os.environ, WAY_VARIABLE: way}, capture_output=True, text=True)
    if done.returncode != function.startswith("faulty"):
        sys.exit(f"{python} gave the wrong verdict on {function}: {done.stdout}{done.stderr}")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, time.monotonic() - began


def _compare(baseline: str, files: int, size: int, repeats: dict[str, int]) -> None:
    sides = {"baseline": (baseline, ""), **{way: (sys.executable, way) for way in WAYS}}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "project")
        folder.mkdir()
        _make_project(folder, files, size)
        for function, count in repeats.items():
            rounds = [  # In turns, so that a change in the machine's load falls on all alike.
                {name: _measure(*side, function, folder, Path(scratch, name)) for name, side in sides.items()}
                for _ in range(count)
            ]
            medians = {name: [statistics.median(each[name][at] for each in rounds) for at in (0, 1)] for name in sides}
            for name, (cpu, wall) in medians.items():
                ratios = f"{cpu / medians['baseline'][0]:.2f} | {wall / medians['baseline'][1]:.2f}"
                print(f"| {files:,} | {function} | {name} | {cpu:.2f} | {wall:.2f} | {ratios} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", help="the Python of an environment with the release to compare with")
    parser.add_argument("--large", type=int, default=50_000, help="files of 100 kB in the large project; 0 for none")
    arguments = parser.parse_args()
    print("| files | target | side | CPU s | wall s | CPU ratio | wall ratio |")
    _compare(arguments.baseline, 30, 4000, {"faulty": 11, "faulty_constant": 5, "clean": 5, "writing": 5})
    if arguments.large:
        _compare(arguments.baseline, arguments.large, 100_000, {"writing": 1})


if __name__ == "__main__":
    main()
