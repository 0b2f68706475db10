"""The saved DaCe findings still fail where they were found, and pass where they were fixed."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from engine_helpers import anyorder

from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.judge.seek import reproduce_alone, same_failure_in, with_more_variants
from anyorder.fuzz.stored import from_reproducer
from anyorder.harness.stored.reproducer import Reproducer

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
        except BaseException as error:
            print("ended", script, type(error).__name__, getattr(error, "code", ""), flush=True)
        else:
            print("ended", script, "well", flush=True)
        os._exit(0)
    os.wait()
"""


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


def recorded(path):
    return from_reproducer(Reproducer.load(path), path)[1]


@pytest.mark.parametrize("path", FILES, ids=name_of)
def test_it_fails_on_its_release(dace_target, path):
    assert reproduce_alone(Executor(dace_target(path.parent.name)), recorded(path)) is not None


@pytest.mark.parametrize(("name", "release"), FIXED_IN.items())
def test_it_passes_on_the_release_that_fixed_it(dace_target, name, release):
    executor, known = Executor(dace_target(release)), recorded(SAVED / f"{name}.toml")
    seen = with_more_variants(executor, known.case, [], 1)
    assert seen[0].is_correct
    assert same_failure_in(executor, seen, known) is None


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


def test_a_script_tells_a_fix_from_the_bug_and_from_being_unable_to_run(tmp_path, dace_python):
    def edited(name, old, new):
        text = (SAVED / "2.0.0b2" / name / "reproduce.py").read_text()
        assert old in text
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.py"
        path.write_text(text.replace(old, new))
        return path

    race, crash, step = "wcr-to-aug-assign-parallel-map", "wcr-to-aug-assign-min", "match.apply_pattern(append=False)"
    endings = {
        edited(race, step, "pass"): "well",
        edited(race, step, "sdfg.add_state_after(sdfg.start_block)"): "well",  # Another graph, but with no race.
        edited(crash, step, "pass"): "well",
        edited(crash, step, "match.no_such_method()"): "SystemExit 2",
        edited(crash, "sdfg.add_state(", "sdfg.no_such_method("): "SystemExit 2",
        edited(crash, "import WCRToAugAssign", "import NoSuchPass"): "SystemExit 2",
        edited("write-slice-equal-strides", "check(swapped=False)", "pass"): "well",
    }
    command = [dace_python("2.0.0b2"), "-c", EACH_SCRIPT, *endings]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    for path, ending in endings.items():
        assert f"ended {path} {ending}" in output


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("nest-sdfg-stale-cfg-list", "NestSDFG leaves an SDFG on which pattern matching raises ValueError"),
        ("write-slice-equal-strides", "RedundantWriteSlice (in ArrayElimination) raises ValueError"),
        ("wcr-to-aug-assign-parallel-map", "WCRToAugAssign introduces a data race"),
    ],
)
def test_a_report_names_the_pass_at_fault(dace_target, name, title):
    path = SAVED / "2.0.0b2" / f"{name}.toml"
    target = dace_target("2.0.0b2")
    evidence = replace(reproduce_alone(Executor(target), recorded(path)), finding=Reproducer.load(path).finding)
    files = target.export(evidence)
    assert files["report.md"].startswith(f"# {title}")
    assert "cannot show" not in files["reproduce.py"]


def test_the_manual_lists_every_saved_finding_with_its_size():
    manual = (ROOT / "docs/defects/dace.md").read_text(encoding="utf-8")
    for path in FILES:
        (row,) = [line for line in manual.splitlines() if f"reproducers/dace/{name_of(path)}/" in line]
        assert f"| {Reproducer.load(path).finding.nodes} |" in row
