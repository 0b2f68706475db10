"""Runs the standalone script of each saved DaCe finding on its release, with DaCe alone. Each must exit with 1."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache
from pathlib import Path

import click

from anyorder.fuzz.diagnosis import diagnose
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.judge.seek import reproduce_alone
from anyorder.fuzz.model import Dependence, TargetSpec
from anyorder.fuzz.stored import from_reproducer
from anyorder.fuzz.targets.dace import DaceTarget
from anyorder.harness.stored.reproducer import Reproducer

ROOT = Path(__file__).parents[1]


@cache
def python_with(release: str) -> str:
    finder = [sys.executable, ROOT / "tests" / "dace_environments.py", release]
    return subprocess.check_output(finder, text=True).strip()


def write_again(files: list[Path]) -> None:
    """The reproducers stay as they are."""
    with ExitStack() as stack:
        targets: dict[TargetSpec, DaceTarget] = {}
        for file in files:
            reproducer = Reproducer.load(file)
            stored, known = from_reproducer(reproducer, file)
            spec = TargetSpec("dace", python=python_with(file.parent.name))
            spec = replace(stored, python=spec.python) if stored.options else spec
            if spec not in targets:
                targets[spec] = stack.enter_context(closing(DaceTarget(spec)))
            executor = Executor(targets[spec])
            executor.audits = known.audited
            if (evidence := reproduce_alone(executor, known)) is None:
                raise click.ClickException(f"{file} no longer fails")
            finding = reproducer.finding
            if evidence.dependence is Dependence.PRESENTATION and finding.swap is None:
                evidence = diagnose(executor, evidence)
                finding = replace(finding, swap=evidence.reported.swap, blame=evidence.reported.blame)
            for name, text in targets[spec].export(replace(evidence, finding=finding)).items():
                (file.with_suffix("") / name).write_text(text, encoding="utf-8")


@click.command(help=__doc__)
@click.argument("pattern", default="*/*")
@click.option("--write", is_flag=True, help="Write the scripts, reports and SDFGs again instead.")
def main(pattern: str, write: bool) -> None:
    files = sorted((ROOT / "reproducers" / "dace").glob(f"{pattern}.toml"))
    if write:
        write_again(files)
        return
    statuses = set()
    for file in files:
        command = [python_with(file.parent.name), file.with_suffix("") / "reproduce.py"]
        with tempfile.TemporaryDirectory() as scratch:
            done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
        errors = [line for line in done.stderr.splitlines() if "Error" in line or "PYTHONHASHSEED" in line]
        print(f"{file.parent.name}/{file.stem}: exit {done.returncode} {''.join(errors[-1:])[:120]}", flush=True)
        statuses.add(done.returncode)
    sys.exit(statuses != {1})


if __name__ == "__main__":
    main()
