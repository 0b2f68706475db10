"""Slices of real suites, plain and under `anyorder pytest`: what a search and a replay cost, and what they find.

python benchmarks/pytest_plugin.py SLICE [--vary graphs|history] [--orders N] [--work DIR] [--replays N] [--fixed]

With --vary history, each finding that names earlier tests is confirmed in plain pytest.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from meters import cpu_seconds

from anyorder.harness.stored.reproducer import Reproducer
from anyorder.harness.suites.stored import read_target
from anyorder.harness.suites.suite import Test


@dataclass(frozen=True)
class Slice:
    """Some tests of one package. They are installed with it, unless `sdist` names the release to download."""

    package: str
    tests: tuple[str, ...]
    sdist: str = ""
    left_out: str = ""  # For pytest's -k.


ALGORITHMS = ("bipartite", "coloring", "components", "operators", "shortest_paths", "traversal")
GRAPH_TESTS = ("boundary", "bridges", "chains", "chordal", "clique", "core", "dag", "dominance", "dominating", "euler")
SYMPY_TESTS = ("sets.tests.test_sets", "logic.tests.test_inference", "simplify.tests.test_cse")
SQLGLOT = "sqlglot==25.3.3"
SQLGLOT_TESTS = ("diff", "executor", "expressions", "lineage", "parser", "schema", "transforms")
SLICES = {
    # Its tests for leaks count the collector's objects. A fork hides most from it, which would flatter the ratio.
    "networkx": Slice(
        "networkx",
        ("networkx.classes", *(f"networkx.algorithms.{name}" for name in ALGORITHMS)),
        left_out="test_memory_leak",
    ),
    "networkx-algorithms": Slice("networkx", tuple(f"networkx.algorithms.tests.test_{name}" for name in GRAPH_TESTS)),
    "sympy": Slice(
        "sympy", tuple(f"sympy.{name}" for name in (*SYMPY_TESTS, "unify", "strategies", "multipledispatch"))
    ),
    "dask": Slice("dask", tuple(f"dask.tests.test_{name}" for name in ("core", "optimization", "order", "rewrite"))),
    # These also need duckdb and pandas. The TPC queries are too slow for a slice.
    "sqlglot": Slice("sqlglot", tuple(f"tests/test_{name}.py" for name in SQLGLOT_TESTS), SQLGLOT, left_out="tpc"),
    "sqlglot-core": Slice("sqlglot", ("tests", "--ignore=tests/dialects"), SQLGLOT, left_out="tpc"),
    "sqlglot-executor": Slice("sqlglot", ("tests/test_executor.py", "tests/test_diff.py"), SQLGLOT, left_out="tpc"),
    "greenery": Slice("greenery", ("greenery",), "greenery==4.2.2"),
    # This also needs scipy, pandas, matplotlib and seaborn. Tests that download data are left out.
    "xgi": Slice("xgi", ("tests/core", "tests/stats", "tests/convert"), "xgi==0.9.4", left_out="(webtest or slow)"),
}


class Bench:
    """Runs commands on one slice, with no pytest plugins, whose imports would lengthen the plain run."""

    def __init__(self, chosen: Slice, work: Path) -> None:
        self.slice = chosen
        self.folder = _unpacked(chosen, work) if chosen.sdist else work / chosen.package
        self.folder.mkdir(parents=True, exist_ok=True)
        self.arguments = [*([] if chosen.sdist else ["--pyargs"]), *chosen.tests]
        if chosen.left_out:
            self.arguments += ["-k", f"not {chosen.left_out}"]

    def run(self, *words: str) -> tuple[float, subprocess.CompletedProcess[str]]:
        """`python -m` with these words, and the CPU seconds of all its processes."""
        env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": ""}
        env.pop("PYTHONHASHSEED", None)
        began = cpu_seconds()
        done = subprocess.run([sys.executable, "-m", *words], cwd=self.folder, env=env, capture_output=True, text=True)
        return cpu_seconds() - began, done

    def plain(self, tests: list[Test]) -> tuple[float, subprocess.CompletedProcess[str]]:
        if self.slice.sdist:
            return self.run("pytest", "-q", "-rf", "--tb=no", *map(str, tests))
        modules = (f"{test.file.removesuffix('.py').replace('/', '.')}::{test.name}" for test in tests)
        return self.run("pytest", "-q", "-rf", "--tb=no", "--pyargs", *modules)

    def saved_tests(self, finding: Any) -> Any:
        path = self.folder / finding["reproducer"]
        return read_target(Reproducer.load(path), path, None)[1]


def _unpacked(chosen: Slice, work: Path) -> Path:
    folder = work / chosen.sdist.replace("==", "-")
    if not folder.exists():
        subprocess.run(
            ["pip", "download", "--no-deps", "--no-binary", chosen.package, "-d", work, chosen.sdist], check=True
        )
        with tarfile.open(f"{folder}.tar.gz") as archive:
            archive.extractall(work, filter="data")
    return folder


def measure_replay(bench: Bench, finding: Any) -> None:
    tests = list(dict.fromkeys(test for saved in bench.saved_tests(finding) for test in saved.tests))
    plain, _ = bench.plain(tests)
    seconds, done = bench.run("anyorder.cli", "replay", finding["reproducer"])
    print(f"    replay: exit {done.returncode}, {seconds:.1f} s, {seconds / plain:.1f} plain runs of {plain:.1f} s")


def measure_replay_once_fixed(bench: Bench, finding: Any, report: Path) -> None:
    """Such a replay costs more, since it goes on to new orders. The patch is taken back afterwards."""
    bench.run("anyorder.cli", "fix", finding["reproducer"], "--json", str(report))
    diff = json.loads(report.read_text())["findings"][0]["patch"]
    if diff is None:
        print("    `fix` has no patch for it")
        return
    subprocess.run(["patch", "-s", "-p1"], input=diff, text=True, cwd=bench.folder, check=True)
    try:
        measure_replay(bench, finding)
    finally:
        subprocess.run(["patch", "-s", "-p1", "--reverse"], input=diff, text=True, cwd=bench.folder, check=True)


def confirm_in_plain_pytest(bench: Bench, finding: Any) -> None:
    for saved in bench.saved_tests(finding):
        if saved.is_about_history:
            outputs = (bench.plain(tests)[1].stdout for tests in (list(saved.tests), [saved.test]))
            after, alone = (f"::{saved.test.name}" in output for output in outputs)
            print(f"    {saved.test.name}: {'confirmed' if after != alone else 'NOT CONFIRMED'} in plain pytest")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slice", choices=SLICES)
    parser.add_argument("--vary", choices=["graphs", "history"])
    parser.add_argument("--orders", type=int, default=10)
    parser.add_argument("--work", type=Path, help="keep downloads and reproducers here")
    parser.add_argument("--replays", type=int, default=99, help="replay at most this many findings")
    parser.add_argument("--fixed", action="store_true", help="replay again with the patch of `fix`; for an sdist")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(SLICES[options.slice], (options.work or Path(scratch)).resolve())
        bench.run("pytest", "--collect-only", *bench.arguments)  # Fills the bytecode caches.
        plain_run = functools.partial(bench.run, "pytest", "-q", "--tb=no", *bench.arguments)
        plain_runs = [plain_run(), plain_run()]
        flags = ["--package", bench.slice.package, "--orders", str(options.orders), "--json", f"{scratch}/report.json"]
        flags += ["--vary", options.vary] if options.vary else []
        seconds, done = bench.run("anyorder.cli", "pytest", *flags, "--", *bench.arguments)
        plain_runs.append(plain_run())  # A shared machine's speed drifts, so one comes after the search.
        plain = statistics.median(each for each, _ in plain_runs)
        print(f"plain: {plain:.1f} CPU s; {plain_runs[0][1].stdout.splitlines()[-1]}")
        print(f"{options.orders} orders and all blame: {seconds:.1f} CPU s, {seconds / plain:.1f} plain runs")
        print(*(line for line in done.stdout.splitlines()[-12:] if not line.startswith(" ")), sep="\n", flush=True)
        report = json.loads(Path(scratch, "report.json").read_text())
        for number, finding in enumerate(report["findings"]):
            place = "{file}:{line}".format(**finding["blame"][0]) if finding["blame"] else "no line"
            print(f"{finding['kind']} ({finding['order']}) at {place}: {finding['summary'][:200]}")
            print(*(f"    {test}" for test in report["dependent_tests"][finding["id"]]), sep="\n")
            confirm_in_plain_pytest(bench, finding)
            if number < options.replays:
                measure_replay(bench, finding)
                if options.fixed and bench.slice.sdist:
                    measure_replay_once_fixed(bench, finding, Path(scratch, "fix.json"))


if __name__ == "__main__":
    main()
