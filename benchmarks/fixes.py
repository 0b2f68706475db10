"""`anyorder fix` on real bugs: its patches, its regression tests, and its cost against `check`.

CASES holds score.py and one folder for each case. Each result is appended to RESULTS as a line of JSON, and a case that
is there already is skipped, so a run can be resumed.
"""

import json
import os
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
from meters import cpu_seconds

ANYORDER = (sys.executable, "-m", "anyorder.cli")
PLAIN_RUNS = 20
TEST_RUNS = 10
# The cases' environments have no pytest, and a generated test uses nothing of it.
RUN_TEST = "import runpy, sys; [f() for name, f in runpy.run_path(sys.argv[1]).items() if name.startswith('test_')]"


def anyorder(folder: Path, *words: str | Path) -> tuple[list[dict[str, Any]], float]:
    """The findings, and the processor time that they took."""
    began = cpu_seconds()
    subprocess.run([*ANYORDER, *words, "--json", "report.json"], cwd=folder, capture_output=True)
    return json.loads((folder / "report.json").read_text())["findings"], cpu_seconds() - began


def plain_runs_agree(folder: Path, python: Path, diff: str) -> bool:
    """With the diff applied by `patch` to a copy of the installed packages that it names."""
    installed = next(python.parent.parent.glob("lib/*/site-packages"))
    copy = folder / "patched"
    for name in {line.split("/")[1] for line in diff.splitlines() if line.startswith("--- a/")}:
        shutil.copytree(installed / name, copy / name)
    subprocess.run(["patch", "-s", "-p1"], input=diff, text=True, cwd=copy, check=True)
    env = {**os.environ, "PYTHONPATH": str(copy), "PYTHONHASHSEED": "random"}
    runs = (subprocess.run([python, "case.py"], cwd=folder, env=env, capture_output=True) for _ in range(PLAIN_RUNS))
    first = next(runs)
    return first.returncode == 0 and all(run.stdout == first.stdout for run in runs)


def passes(folder: Path, python: Path, test: str) -> bool:
    return subprocess.run([python, "-c", RUN_TEST, test], cwd=folder, capture_output=True).returncode == 0


def measure(case: Path, environment: Any, folder: Path, is_quick: bool) -> dict[str, Any]:
    spec = tomllib.loads((case / "case.toml").read_text())
    python = environment(spec["python"], spec["requires"])
    shutil.copy(case / "case.py", folder)
    flags = [f"--package={name}" for name in spec["packages"]] + [f"--vary={name}" for name in spec.get("vary", [])]
    findings, checking = anyorder(folder, "check", "case.py::run", *flags, "--python", python, "--seed", "1")
    result = {"case": case.name, "effect": spec["effect"], "kinds": [finding["kind"] for finding in findings]}
    if not findings:
        return result
    findings, fixing = anyorder(folder, "fix", *(finding["reproducer"] for finding in findings), "--python", python)
    diff, test = (next(filter(None, (finding[key] for finding in findings)), None) for key in ("patch", "test"))
    result |= {"check": checking, "fix": fixing, "patch": diff, "hints": [each["hints"] for each in findings]}
    if diff and not is_quick:
        result["steady"] = plain_runs_agree(folder, python, diff)
    if "fixed" in spec and not is_quick:
        fails = test is not None and not any(passes(folder, python, test) for _ in range(TEST_RUNS))
        result["test"] = fails and passes(folder, environment(spec["python"], spec["fixed"]), str(test))
    return result


def summary(results: list[dict[str, Any]]) -> str:
    ratios = sorted(result["fix"] / result["check"] for result in results if "fix" in result)
    counts = {key: [result[key] for result in results if key in result] for key in ("steady", "test")}
    harmful = [bool(result.get("patch")) for result in results if result["effect"] != "divergent"]
    return (
        f"{sum(harmful)} of {len(harmful)} cases with a wrong result, an invalid graph or a crash get a patch; "
        f"{sum(counts['steady'])} of {len(counts['steady'])} patches make {PLAIN_RUNS} plain runs agree; "
        f"{sum(counts['test'])} of {len(counts['test'])} tests fail {TEST_RUNS} times and pass on the fixed release; "
        f"fix costs a median of {statistics.median(ratios):.1f} checks, and at most {ratios[-1]:.1f}"
    )


@click.command(help=__doc__)
@click.argument("cases", type=click.Path(exists=True, path_type=Path))
@click.argument("results", type=click.Path(path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--quick", is_flag=True, help="Only make the patches and tests, and do not try them.")
def main(cases: Path, results: Path, names: tuple[str, ...], quick: bool) -> None:
    environment = runpy.run_path(str(cases / "score.py"))["environment"]
    done = [json.loads(line) for line in results.read_text().splitlines()] if results.exists() else []
    for name in names or sorted(file.parent.name for file in cases.glob("*/case.toml")):
        if all(result["case"] != name for result in done):
            with tempfile.TemporaryDirectory() as folder:
                done.append(measure(cases / name, environment, Path(folder), quick))
            with results.open("a") as stream:
                print(json.dumps(done[-1]), file=stream)
            shown = {key: value for key, value in done[-1].items() if key not in ("patch", "hints")}
            print(shown, "patched" if done[-1].get("patch") else "no patch", flush=True)
    print(summary(done))


if __name__ == "__main__":
    main()
