"""Checked variants per CPU second on real DaCe, against a fresh process and a DaCe compile for each variant."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import click
from meters import cpu_seconds

from anyorder import ir
from anyorder.fuzz.generate import generate
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.model import BASE, Case, Evidence, Failure, PassStep, Subject, TargetSpec
from anyorder.fuzz.targets.dace import DaceTarget
from anyorder.harness.findings import Finding

# Passes in which findings are rare, so that the time goes to checking and not to reducing.
PASSES = ("FuseStates", "DeadStateElimination", "RemoveUnusedSymbols", "ConsolidateEdges")

# What a maintainer does without anyorder, given the expected result: one process, one pass, one compile and one run.
FRESH = """import runpy, sys
script = runpy.run_path(sys.argv[1])
sdfg = script["build"]()
script["transform"](sdfg)
sdfg.validate()
script["run"](sdfg)
"""
UNOPTIMISED = {"DACE_compiler_build_type": "Debug", "DACE_compiler_cpu_args": "-fPIC -O0 -g0 -w"}


def write_scripts(python: str, folder: Path, count: int) -> tuple[str, list[Path]]:
    """The release, and standalone scripts for generated programs."""
    scripts: list[Path] = []
    with closing(DaceTarget(TargetSpec("dace", PASSES, python=python, compile=False))) as target:
        for seed in range(count):
            program = generate(seed, target.features() - target.costly_features).program
            case = Case(Subject(ir.to_text(program)), (PassStep("RemoveUnusedSymbols"),))
            result = Executor(target).observe(case, BASE).result
            evidence = Evidence(case, Failure("wrong", ""), BASE, None, result, Finding("", "wrong", "any"))
            (folder / str(seed)).mkdir()
            for name, text in target.export(evidence).items():
                (folder / str(seed) / name).write_text(text, encoding="utf-8")
            scripts.append(folder / str(seed) / "reproduce.py")
        return target.describe().versions["dace"], scripts


def fresh_seconds(python: str, scripts: list[Path], folder: Path) -> float:
    """The mean, without the first run, which fills DaCe's build cache."""
    environment = {**os.environ, **UNOPTIMISED, "DACE_BUILD_CACHE_DIR": str(folder / "headers")}
    costs = []
    for script in scripts:
        began = cpu_seconds()
        done = subprocess.run([python, "-c", FRESH, script], cwd=folder, env=environment, capture_output=True)
        costs += [cpu_seconds() - began] if done.returncode == 0 else []
    if len(costs) < 2:
        raise click.ClickException("DaCe compiled too few of the programs; raise --fresh")
    return sum(costs[1:]) / len(costs[1:])


@click.command(help=__doc__)
@click.option("--python", required=True, help="An interpreter that has DaCe.")
@click.option("--programs", default=32, show_default=True)
@click.option("--fresh", default=3, show_default=True, help="How many fresh processes to run.")
def main(python: str, programs: int, fresh: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, python = Path(scratch), os.path.abspath(python)
        release, scripts = write_scripts(python, folder, fresh)
        baseline = fresh_seconds(python, scripts, folder)
        campaign = ["fuzz", "--target", "dace", "--python", python, "--passes", ",".join(PASSES), "--seed", "1"]
        began = cpu_seconds()
        command = [sys.executable, "-m", "anyorder.cli", *campaign, "--programs", str(programs), "--json", "r.json"]
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=False)
        spent, report = cpu_seconds() - began, json.loads((folder / "r.json").read_text())
    ratio = baseline * report["tested"] / spent
    lifted, unlifted = (report["counters"].get(name, 0) for name in ("lifted", "not lifted"))
    print(f"DaCe {release}: a fresh process and a compile take {baseline:.2f} CPU s a variant")
    print(f"campaign: a pass applied in {report['tested']} of {report['variants']} variants, in {spent:.1f} CPU s")
    print(f"{len(report['findings'])} findings; {lifted} of {lifted + unlifted} outputs lifted")
    print(f"{ratio:.1f} times the variants per CPU second, counting those in which a pass applied")


if __name__ == "__main__":
    main()
