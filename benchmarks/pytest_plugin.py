"""networkx's own tests, plain and under the pytest plugin: what an order costs, and which tests notice it.

python benchmarks/pytest_plugin.py [--orders N] [--out DIR] [PACKAGE ...]
"""

import argparse
import collections
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import networkx

from anyorder.harness.order import Order
from anyorder.harness.reproducer import Reproducer

ALGORITHMS = ("bipartite", "coloring", "components", "operators", "shortest_paths", "traversal")
SLICE = ["networkx.classes", *(f"networkx.algorithms.{name}" for name in ALGORITHMS)]
# These count the collector's objects. A fork hides most from it, which makes them far cheaper under the plugin.
LEFT_OUT = "not test_memory_leak"


def run_pytest(folder: str, *arguments: str) -> tuple[float, list[str]]:
    """The CPU seconds of pytest and all that it started, and its output."""
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "-rN", "-k", LEFT_OUT, "--pyargs", *arguments]
    # Without bytecode caches, compiling would swell the plain run and hide the cost of an order.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    before = os.times()
    output = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False).stdout
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return seconds, output.splitlines()


def print_causes(out: Path) -> None:
    causes = collections.defaultdict(list)
    for reproducer in map(Reproducer.load, sorted(out.glob("*.toml"))):
        place, finding = reproducer.finding.blame[0], reproducer.finding
        in_base = " (fails in the base order)" * (reproducer.failing == Order(start=reproducer.failing.start))
        test = f"{Path(reproducer.target['file']).name}::{reproducer.target['test']}{in_base}"
        causes[f"{place.file}:{place.line} ({finding.order}): {place.source}"].append(test)
    for cause, tests in sorted(causes.items()):
        print(cause, *sorted(tests), sep="\n    ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", default=SLICE)
    parser.add_argument("--orders", type=int, default=10)
    parser.add_argument("--out", type=Path, help="keep the reproducers here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        out = (options.out or Path(folder, "found")).resolve()
        run_pytest(folder, *options.packages, "--collect-only")  # Fills the bytecode caches.
        plain, plain_output = run_pytest(folder, *options.packages)
        base, base_output = run_pytest(folder, *options.packages, "--anyorder=networkx", "--anyorder-orders=1")
        flags = ["--anyorder=networkx", f"--anyorder-orders={options.orders}", f"--anyorder-out={out}"]
        varied, output = run_pytest(folder, *options.packages, *flags)
        print(f"Python {platform.python_version()}, networkx {networkx.__version__}")
        print(f"plain: {plain:.1f} CPU s, {plain_output[-1]}")
        print(f"the base order alone: {(base - plain) / plain:.2f} times a plain run", *base_output[-2:], sep="\n    ")
        print(f"{options.orders} orders: {varied:.1f} CPU s, {output[-1]}")
        print(f"each order, blame included: {(varied - plain) / options.orders / plain:.2f} times a plain run")
        summary = next(number for number, line in enumerate(output) if " anyorder " in line)
        print(*(line for line in output[summary + 1 : -1] if " depends on " not in line), sep="\n")
        print_causes(out)


if __name__ == "__main__":
    main()
