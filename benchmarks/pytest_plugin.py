"""Real suites, plain and under the pytest plugin: what an order costs, and which tests notice it.

python benchmarks/pytest_plugin.py {networkx,sympy,graphs,property} [--orders N] [--out DIR] [MODULE ...]
"""

import argparse
import collections
import importlib.metadata
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from meters import cpu_seconds

from anyorder.harness.stored.reproducer import Reproducer

ALGORITHMS = ("bipartite", "coloring", "components", "operators", "shortest_paths", "traversal")
GRAPH_TESTS = ("boundary", "bridges", "chains", "chordal", "clique", "core", "dag", "dominance", "dominating", "euler")
SYMPY_TESTS = ("sets.tests.test_sets", "logic.tests.test_inference", "simplify.tests.test_cse")
SLICES = {
    "networkx": ["networkx.classes", *(f"networkx.algorithms.{name}" for name in ALGORITHMS)],
    "sympy": [f"sympy.{name}" for name in (*SYMPY_TESTS, "unify", "strategies", "multipledispatch")],
    "graphs": [f"networkx.algorithms.tests.test_{name}" for name in GRAPH_TESTS],
    "property": ["test_schedule"],
}
# These count the collector's objects. A fork hides most from it, which makes them far cheaper under the plugin.
LEFT_OUT = "not test_memory_leak"
PROPERTY = {
    "schedule.py": "def ready(edges):\n    return list({f'n{a}' for a, _ in edges} - {f'n{b}' for _, b in edges})\n",
    "test_schedule.py": """
from hypothesis import given, strategies as st
from schedule import ready

@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9))))
def test_ready_nodes_are_sorted(edges):
    assert ready(edges) == sorted(ready(edges))
""",
}


def run_pytest(folder: str, *arguments: str) -> tuple[float, list[str]]:
    """The CPU seconds of pytest and all that it started, and its output."""
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "-rN", "-k", LEFT_OUT, "--pyargs", *arguments]
    # Without bytecode caches, compiling would swell the plain run and hide the cost of an order.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    began = cpu_seconds()
    output = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False).stdout
    return cpu_seconds() - began, output.splitlines()


def print_causes(out: Path) -> None:
    causes = collections.defaultdict(list)
    for reproducer in map(Reproducer.load, sorted(out.glob("*.toml"))):
        place, finding = reproducer.finding.blame[0], reproducer.finding
        test = f"{Path(reproducer.target['file']).name}::{reproducer.target['test']}"
        told = f"{test}\n        {finding.failing_order[:100]}\n        {finding.summary[:200]}"
        causes[f"{place.file}:{place.line} ({finding.order}, {place.role}): {place.source}"].append(told)
    for cause, tests in sorted(causes.items()):
        print(cause, *sorted(tests), sep="\n    ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SLICES)
    parser.add_argument("modules", nargs="*", help="instead of the usual slice")
    parser.add_argument("--orders", type=int, default=4)
    parser.add_argument("--out", type=Path, help="keep the reproducers here")
    options = parser.parse_args()
    modules = options.modules or SLICES[options.suite]
    package = {"graphs": "networkx", "property": "schedule"}.get(options.suite, options.suite)
    with tempfile.TemporaryDirectory() as folder:
        for name, text in PROPERTY.items():
            Path(folder, name).write_text(text)
        out = (options.out or Path(folder, "found")).resolve()
        flags = [*modules, f"--anyorder={package}", *["--anyorder-vary=graphs"] * (options.suite == "graphs")]
        run_pytest(folder, *modules, "--collect-only")  # Fills the bytecode caches.
        plain, plain_output = run_pytest(folder, *modules)
        base, base_output = run_pytest(folder, *flags, "--anyorder-orders=1")
        varied, output = run_pytest(folder, *flags, f"--anyorder-orders={options.orders}", f"--anyorder-out={out}")
        library = package.replace("schedule", "hypothesis")
        print(f"Python {platform.python_version()}, {library} {importlib.metadata.version(library)}")
        print(f"plain: {plain:.1f} CPU s, {plain_output[-1]}")
        print(f"the base order alone: {(base - plain) / plain:.2f} times a plain run", *base_output[-2:], sep="\n    ")
        print(f"{options.orders} orders: {varied:.1f} CPU s, {output[-1]}")
        print(f"each order, blame included: {(varied - plain) / options.orders / plain:.2f} times a plain run")
        summary = next(number for number, line in enumerate(output) if " anyorder " in line)
        print(*(line for line in output[summary + 1 : -1] if " depends on " not in line), sep="\n")
        print_causes(out)


if __name__ == "__main__":
    main()
