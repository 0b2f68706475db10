"""The saved DaCe findings still fail where they were found, and pass where they were fixed."""

import re
import subprocess
from pathlib import Path

import pytest
from engine_helpers import anyorder

from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.judge.seek import again, matching, widened
from anyorder.fuzz.stored import from_reproducer
from anyorder.harness.reproducer import Reproducer

ROOT = Path(__file__).parents[2]
SAVED = ROOT / "reproducers" / "dace"
FILES = sorted(SAVED.glob("*/*.toml"))
OPEN = sorted(SAVED.glob("2.0.0b2/*.toml"))
FIXED_IN = {
    "0.16.1/array-elimination-reshape": "1.0.0",
    "1.0.1/fuse-states-hazard": "1.0.2",
    "1.0.2/dead-dataflow-array-output": "2.0.0b2",
    "1.0.2/greedy-fuse-scatter-add": "2.0.0b2",
}

# Runs each script in a fork, so that DaCe is imported once, and prints the last line of how it ended.
EACH_SCRIPT = """import os, runpy, sys
import dace, dace.transformation.dataflow, dace.transformation.interstate
for script in sys.argv[1:]:
    if os.fork() == 0:
        try:
            runpy.run_path(script, run_name="__main__")
        except Exception as error:
            print("ended", script, type(error).__name__, flush=True)
        os._exit(0)
    os.wait()
"""


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


def recorded(path):
    return from_reproducer(Reproducer.load(path), path)[1]


@pytest.mark.parametrize("path", FILES, ids=name_of)
def test_it_fails_on_its_release(dace_target, path):
    assert again(Executor(dace_target(path.parent.name)), recorded(path)) is not None


@pytest.mark.parametrize(("name", "release"), FIXED_IN.items())
def test_it_passes_on_the_release_that_fixed_it(dace_target, name, release):
    executor, known = Executor(dace_target(release)), recorded(SAVED / f"{name}.toml")
    seen = widened(executor, known.case, [], 1)
    assert seen[0].is_correct
    assert matching(executor, seen, known) is None


def test_the_replay_command_tells_the_broken_release_from_the_fixed_one(dace_python):
    path = SAVED / "1.0.1" / "fuse-states-hazard.toml"
    assert anyorder("replay", path, "--python", dace_python("1.0.1")).returncode == 1
    assert anyorder("replay", path, "--python", dace_python("1.0.2")).returncode == 0


def test_the_standalone_scripts_fail_as_their_findings_say(tmp_path, dace_python):
    # Those that compile, or start many processes, are left to `benchmarks/dace_scripts.py`.
    findings = {path.with_suffix("") / "reproduce.py": Reproducer.load(path).finding for path in OPEN}
    quick = {path: each for path, each in findings.items() if not re.search("def run|--once", path.read_text())}
    command = [dace_python("2.0.0b2"), "-c", EACH_SCRIPT, *quick]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert len(quick) >= 5
    for path, finding in quick.items():
        error = "AssertionError" if finding.kind in ("race", "wrong") else finding.difference.partition(":")[0]
        assert f"ended {path} {error}" in output


def test_the_manual_lists_every_saved_finding_with_its_size():
    manual = (ROOT / "docs" / "dace.md").read_text(encoding="utf-8")
    for path in FILES:
        (row,) = [line for line in manual.splitlines() if f"reproducers/dace/{name_of(path)}/" in line]
        assert f"| {Reproducer.load(path).finding.nodes} |" in row
