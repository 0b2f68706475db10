"""The commands, on the built-in passes and the saved reproducers."""

import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from fuzz_helpers import REPRODUCERS, anyorder

from anyorder import ir
from anyorder.cli.commands.fuzz import command
from anyorder.fuzz.campaign import Settings, run_campaign
from anyorder.fuzz.generate import generate
from anyorder.fuzz.replay import replay
from anyorder.fuzz.targets import TargetSpec
from anyorder.harness.stored.reproducer import Reproducer
from anyorder.passes import NAMED_PLANTS

ORDER_BUGS = ("fuse-states-first-match", "redundant-array-reshape")


@pytest.mark.parametrize("plant", NAMED_PLANTS)
def test_each_plant_has_a_reproducer_that_fails_with_it_and_passes_without(plant):
    path = REPRODUCERS / f"{plant}.toml"
    saved = Reproducer.load(path)
    assert saved.target["plants"] == [plant] and saved.finding.nodes <= 12
    report = replay(saved, path)
    [finding] = report.findings
    assert (finding.kind, finding.pass_name, report.notes) == (saved.finding.kind, saved.finding.pass_name, [])
    if plant in ORDER_BUGS:
        assert finding.order == "varies" and finding.failing_order != finding.passing_order
        assert Path(finding.blame[0].file).stem == plant.replace("-", "_")
    assert replay(saved, path, plant=False).status == "clean"


def test_a_clean_campaign_says_what_it_exercised(tmp_path):
    done = anyorder("fuzz", "--programs", 6, "--seed", 0, "--jobs", 1, "--json", "r.json", cwd=tmp_path)
    report = json.loads((tmp_path / "r.json").read_text())
    assert (done.returncode, report["status"], report["programs"]) == (0, "clean", 6)
    assert report["variants"] > report["compiled"] > 0
    row = report["passes"]["FuseStates"]
    assert row["applications"] and 0 < row["branches_taken"] <= row["branches"] and row["checks"]
    last_line = done.stdout.splitlines()[-1]
    assert "\x1b" not in done.stdout + done.stderr
    assert last_line.startswith("clean (compared ") and " 10 passes on " in last_line and " 6 programs; " in last_line


def test_the_example_target_runs(tmp_path):
    spec = TargetSpec("examples/text_target.py:TextTarget", path=(str(REPRODUCERS.parent),))
    report = run_campaign(Settings(spec, seed=0, programs=8, out=tmp_path))
    assert report.status == "clean" and report.details["passes"]["make_sequential"]["applications"]


def test_with_no_compiler_the_message_names_the_flag(tmp_path):
    done = anyorder("fuzz", "--programs", 1, "--jobs", 1, cwd=tmp_path, env={**os.environ, "CC": "no-such-compiler"})
    assert done.returncode == 2 and "--no-compile" in done.stderr and "Traceback" not in done.stderr


def test_reduce_finds_the_bug_among_many_nodes(tmp_path):
    saved = Reproducer.load(REPRODUCERS / "dead-dataflow-array-output.toml")
    program, padding = ir.parse(saved.program["text"]), generate(3, size=60).program
    editor = ir.Editor(padding)
    first = editor.add_state(padding)
    editor.add_transition(first, padding.start)
    editor.set_start(first)
    arguments = [each.name for each in program.arguments()]
    nested = editor.add_nested(first, program, arguments, arguments, dict.fromkeys(ir.free_symbols(program), 3))
    for each in program.arguments():
        outer = editor.set_container(padding, ir.container(f"outer_{each.name}", each.dtype, [64]))
        whole = ir.Memlet(outer.name, outer.whole, dynamic=True)
        editor.add_edge(editor.add_access(first, outer.name), None, nested, each.name, whole)
        editor.add_edge(nested, each.name, editor.add_access(first, outer.name), None, whole)
    (tmp_path / "big.air").write_text(ir.to_text(padding))
    plant = ["--plant", "dead-dataflow-array-output", "--passes", "simplify"]
    done = anyorder("reduce", "big.air", *plant, "-o", "small.air", cwd=tmp_path)
    assert done.returncode == 1 and "crash in DeadDataflowElimination" in done.stdout
    assert padding.node_count() > 40 and ir.load(tmp_path / "small.air").node_count() <= 4


@pytest.mark.parametrize("arguments", ["--shard 3/2", "--shard 0/0", "--shard x", "--time 0", "--time nan", "--jobs 0"])
def test_bad_options_are_refused(arguments):
    assert CliRunner().invoke(command, arguments).exit_code == 2
