"""xDSL's lit tests for its transforms: what six orders cost, and whether planted sets get their line.

python benchmarks/lit_suite.py setup  WORK [--sdist FOLDER]
python benchmarks/lit_suite.py cost   WORK [--part N/M]
python benchmarks/lit_suite.py plants WORK [--only-plain] [NAME ...]
python benchmarks/lit_suite.py start  WORK

`setup` installs xDSL's sdist, editable, in a git repository under WORK. It needs `uv`, and pip to fetch the sdist.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any, NamedTuple

from anyorder.harness.engine.order import Order
from anyorder.harness.engine.session import Session
from anyorder.harness.engine.target import Target

RELEASE = "xdsl==0.75.0"
TOOLS = ("lit==23.1.8", "filecheck==1.0.6")
TESTS = "tests/filecheck/transforms"
ORDERS = 6
PLAIN_RUNS = 6


class Plant(NamedTuple):
    """`old` becomes `new` on one line of a pass. `tests` is a pattern for the lit files of that pass."""

    line: int
    old: str
    new: str
    tests: str


def loop_over_set(line: int, walked: str, tests: str) -> Plant:
    return Plant(line, f" in {walked}:", f" in set({walked}):", tests)


# By the pass's module in xdsl/transforms.
PLANTS = {
    "eqsat_create_egraphs": Plant(46, "= OrderedSet(())", "= set()", "eqsat-create-egraphs"),
    "scf_parallel_loop_tiling": Plant(
        43,
        "sorted(tile_sizes.keys())",
        "[int(d) for d in {str(d) for d in tile_sizes}]",
        "scf-parallel-loop-tiling.mlir",
    ),
    "convert_memref_to_ptr": loop_over_set(358, "op.arguments", "convert_memref_args_to_ptr"),
    "eqsat_create_eclasses": loop_over_set(38, "block.args", "eqsat-create-eclasses"),
    "jax_use_donated_arguments": loop_over_set(31, "donatable_inputs", "jax-use-donated"),
    "lower_affine": loop_over_set(77, "map.data.results", "lower.affine"),
    "lower_csl_wrapper": loop_over_set(55, "op.params", "lower-csl-wrapper"),
    "stencil_unroll": loop_over_set(113, "block.ops", "stencil-unroll"),
    "varith_transformations": loop_over_set(140, "op.operands", "convert-arith-to-varith"),
    "vector_split_load_extract": loop_over_set(43, "op.res.uses", "vector.split.load"),
    "csl_stencil_to_csl_wrapper": loop_over_set(219, "args", "csl-stencil-to-csl-wrapper"),
    "memref_stream_interleave": loop_over_set(167, "old_block.ops", "memref_stream_interleave"),
    "scf_for_loop_unroll": loop_over_set(46, "op.body.block.ops", "scf.for.loop.unroll"),
    "riscv_lower_parallel_mov": loop_over_set(85, "op.free_registers", "riscv_lower_parallel_mov"),
    "loop_hoist_memref": loop_over_set(112, "loads", "loop.hoist.memref"),
    "csl_stencil_set_global_coeffs": Plant(88, "cmap.items()", "set(cmap.items())", "set-global-coeffs"),
    "convert_stencil_to_csl_stencil": loop_over_set(506, "chunk_region_ops", "convert-stencil-to-csl-stencil"),
    "stencil_inlining": loop_over_set(233, "consumer.operands", "stencil-inlining"),
    "eqsat_serialize_egraph": loop_over_set(51, "op.operands", "eqsat-serialize-egraph.mlir"),
    "convert_pdl_to_pdl_interp/conversion": loop_over_set(1985, "node.children.items()", "pdl-interp-matcher"),
    "common_subexpression_elimination": loop_over_set(207, "block.ops", "/cse"),
}
START = """
import resource, subprocess, sys

def cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime

def quickest():
    times = []
    for _ in range(12):
        before = cpu()
        subprocess.run([sys.executable, *sys.argv[1:]], capture_output=True, check=True)
        times.append(cpu() - before)
    return min(times)

if __name__ == "__main__":
    print(quickest())
"""


class Checkout:
    """xDSL's source under `work`, and the environment that it is installed in."""

    def __init__(self, work: Path) -> None:
        self.work, self.top, self.python = work, work / "xdsl", work / "env/bin/python"
        self.env = {**os.environ, "PATH": f"{self.python.parent}{os.pathsep}{os.environ['PATH']}"}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)

    def run(self, *command: object, check: bool = False) -> float:
        """Returns the CPU seconds of the command and all that it started."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(list(map(str, command)), cwd=self.top, env=self.env, capture_output=True, check=check)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def git(self, *words: str) -> None:
        self.run("git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid", *words, check=True)

    def _with_report(self, before: list[object], option: str, after: list[object]) -> tuple[Any, float]:
        report = self.work / f"report-{os.getpid()}.json"
        seconds = self.run(*before, option, report, *after)
        data = json.loads(report.read_text())
        report.unlink()
        return data, seconds

    def lit(self, *options: str) -> tuple[Any, float]:
        return self._with_report(["lit", TESTS, "-j1", *options], "-o", [])

    def anyorder(self, command: str, *words: str) -> tuple[Any, float]:
        start = [sys.executable, "-P", "-m", "anyorder", command, "--out", self.work / "found"]
        return self._with_report(start, "--json", list(words))

    def check(self, *options: str) -> tuple[Any, float]:
        flags = ["--package", "xdsl", "--python", str(self.python), "--orders", str(ORDERS)]
        return self.anyorder("check", *flags, "--exec", "--", "lit", TESTS, *options)


def setup(checkout: Checkout, sdist: Path | None) -> None:
    checkout.work.mkdir(parents=True)
    if sdist is None:
        fetch = ["pip", "download", "--no-deps", "--no-binary", "xdsl", "--dest", str(checkout.work), RELEASE]
        subprocess.run(fetch, check=True)
        with tarfile.open(next(checkout.work.glob("*.tar.gz"))) as archive:
            archive.extractall(checkout.work, filter="data")
        sdist = next(checkout.work.glob("xdsl-*/"))
    shutil.copytree(sdist, checkout.top)
    checkout.run("uv", "venv", "--python", sys.executable, checkout.work / "env", check=True)
    install = ["uv", "pip", "install", "--compile-bytecode", "--python", checkout.python]
    checkout.run(*install, "--editable", ".", *TOOLS, check=True)
    checkout.run(checkout.python, "-m", "compileall", "-q", "xdsl", check=True)
    checkout.git("init", "--initial-branch=main")
    (checkout.top / ".git/info/exclude").write_text("__pycache__/\nOutput/\n.lit_test_times.txt\n")
    checkout.git("add", "--all")
    checkout.git("commit", "--message=release")


def cost(checkout: Checkout, part: str) -> None:
    number, count = part.split("/")
    options = ["--order=lexical", f"--num-shards={count}", f"--run-shard={number}"]
    plain, plain_seconds = checkout.lit(*options)
    report, seconds = checkout.check(*options)
    passed = sum(test["code"] == "PASS" for test in plain["tests"])
    print(f"part {part}: {len(plain['tests'])} files, of which {passed} pass plainly; {report['runs']} runs")
    print(f"plain {plain_seconds:.1f} CPU s, checked {seconds:.1f} CPU s, ratio {seconds / plain_seconds:.1f}")
    print(json.dumps({key: report[key] for key in ("status", "findings", "unjudged", "notes")}, indent=1))


def has_line(report: Any, file: str, line: int) -> bool:
    """Whether a new finding takes its order on the planted line, or names it as where the set was made."""
    places = (place for each in report["findings"] if each.get("state", "new") == "new" for place in each["blame"])
    return any((at["file"], at["line"]) == (file, line) and at["role"] in ("iterated", "created") for at in places)


def try_plant(checkout: Checkout, name: str, only_plain: bool) -> str:
    plant, file = PLANTS[name], f"xdsl/transforms/{name}.py"
    lines = (checkout.top / file).read_text().split("\n")
    assert plant.old in lines[plant.line - 1], f"{file} is not that of {RELEASE}"
    lines[plant.line - 1] = lines[plant.line - 1].replace(plant.old, plant.new)
    (checkout.top / file).write_text("\n".join(lines))
    options = ["--filter", plant.tests]
    runs = [checkout.lit(*options)[0]["tests"] for _ in range(PLAIN_RUNS)]
    passes = sum(all(test["code"] == "PASS" for test in tests) for tests in runs)
    logs = {tuple(sorted(test["output"] for test in tests if test["code"] != "PASS")) for tests in runs}
    row = f"| {name} | {passes} of {PLAIN_RUNS} | {len(logs)} |"
    if only_plain or len(logs) == 1:
        return row
    command = json.dumps(["lit", TESTS, *options])
    with (checkout.top / "pyproject.toml").open("a") as config:
        config.write(f'\n[tool.anyorder]\npackages = ["xdsl"]\npython = "{checkout.python}"\norders = {ORDERS}\n')
        config.write(f"checks = [{{ exec = {command} }}]\n")
    for report, seconds in (checkout.check(*options), checkout.anyorder("gate", "--base", "main")):
        row += f" {'line' if has_line(report, file, plant.line) else 'missed: ' + report['status']}, {seconds:.0f} s |"
    return row


def plants(checkout: Checkout, names: list[str], only_plain: bool) -> None:
    print("| pass | plain runs that pass | distinct plain outcomes | check | gate |")
    for name in names or PLANTS:
        try:
            print(try_plant(checkout, name, only_plain), flush=True)
        finally:
            checkout.git("reset", "--hard")


def start(checkout: Checkout) -> None:
    """The CPU time of one child, plain and under the engine."""
    script = checkout.work / "start" / "start.py"
    script.parent.mkdir(exist_ok=True)
    script.write_text(START)
    optimiser = [str(checkout.python.with_name("xdsl-opt")), str(checkout.top / TESTS / "cse.mlir"), "-p", "cse"]
    optimiser += ["--allow-unregistered-dialect"]
    for title, arguments in (("python -c pass", ["-c", "pass"]), ("xdsl-opt -p cse", optimiser)):
        plain = float(subprocess.check_output([checkout.python, script, *arguments]))
        settings: dict[str, Any] = {"python": checkout.python, "packages": ["xdsl"], "arguments": arguments}
        with Session(Target.parse(f"{script}::quickest"), folder=script.parent, **settings) as session:
            followed = session.run(Order(start="cold")).outcome.value
        print(f"| {title} | {plain * 1000:.0f} ms | {followed * 1000:.0f} ms |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=("setup", "cost", "plants", "start"))
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument("names", nargs="*")
    parser.add_argument("--sdist", type=Path, help="an unpacked sdist, in place of fetching it")
    parser.add_argument("--part", default="1/1", help="run only every Mth file, from the Nth")
    parser.add_argument("--only-plain", action="store_true", help="only see whether plain runs vary")
    arguments = parser.parse_intermixed_args()
    checkout = Checkout(arguments.work)
    steps = {
        "setup": lambda: setup(checkout, arguments.sdist),
        "cost": lambda: cost(checkout, arguments.part),
        "plants": lambda: plants(checkout, arguments.names, arguments.only_plain),
        "start": lambda: start(checkout),
    }
    steps[arguments.step]()


if __name__ == "__main__":
    main()
