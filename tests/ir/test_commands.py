import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from ir_helpers import TOUR, source

from anyorder import ir
from anyorder.cli.main import main

MANUAL = (TOUR.parents[2] / "docs/reference/ir.md").read_text()


@pytest.fixture
def anyorder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("signal.signal", lambda *args: None)
    Path("tour.air").write_text(TOUR.read_text())

    def run(line):
        monkeypatch.setattr(sys, "argv", ["anyorder", *shlex.split(line)])
        with pytest.raises(SystemExit) as caught:
            main()
        captured = capsys.readouterr()
        return caught.value.code, captured.out + captured.err

    return run


def test_run_takes_sizes_from_the_given_arrays(anyorder):
    Path("in.json").write_text('\ufeff{"arrays": {"A": [[1, 2, 3, 4]], "total": 10}}')
    status, output = anyorder("run tour.air --inputs in.json --json out.json")
    assert status == 0 and "with N = 1" in output and "total = [15.]" in output
    assert json.loads(Path("out.json").read_text())["arrays"]["total"]["values"] == [15]


def test_run_fails_on_a_race_and_is_inconclusive_without_an_end(anyorder):
    Path("race.air").write_text(
        source("state s { | a = tasklet () -> () effects {} | b = tasklet () -> () effects {} | }")
    )
    status, output = anyorder("run race.air")
    assert status == 1 and "[race]" in output
    assert anyorder("run tour.air --budget 5")[0] == 3


@pytest.mark.parametrize("command", ["run", "show", "cutout --nodes n1"])
@pytest.mark.parametrize(
    "text", ["format 1\ngraph {", source("state s { | g = graph g () -> () { | " * 99), source("#" * 30000), source("")]
)
def test_bad_text_exits_with_its_place(anyorder, command, text):
    Path("bad.air").write_text(text)
    status, output = anyorder(f"{command} bad.air")
    assert status == 2 and re.fullmatch(r"anyorder: bad.air: line \d+, column \d+: .*\n", output)


@pytest.mark.parametrize(
    ("line", "inputs", "message"),
    [
        ("run missing.air", "", "No such file"),
        ("run tour.air --set M=1", "", "no symbol M"),
        ("run tour.air --set N", "", "SYMBOL=NUMBER"),
        ("run tour.air --set N=0", "", "would have the shape [0, 4]"),
        ("run tour.air --inputs in.json", "{", "in.json: Expecting"),
        ("run tour.air --inputs in.json", '{"arrays": {"bins": [1.5]}}', "int32 cannot hold"),
        ("run tour.air --inputs in.json", '{"arrays": {"counts": [1]}}', "must be float64[3]"),
        ("run tour.air --inputs in.json", '{"format": 2}', "format 2"),
        ("show tour.air --passes FuseState", "", "did you mean FuseStates"),
        ("cutout tour.air", "", "--nodes or --passes"),
        ("cutout tour.air --nodes n99", "", "no node or state called n99"),
    ],
)
def test_bad_usage(anyorder, line, inputs, message):
    Path("in.json").write_text(inputs)
    status, output = anyorder(line)
    assert status == 2 and message in output and output.count("\n") == 1


def test_a_cutout_of_a_loop_body_runs_without_help(anyorder):
    assert anyorder("cutout tour.air --nodes n21 -o cut.air") == (0, "")
    assert ir.load("cut.air").defaults["k"] == 0
    assert anyorder("run cut.air")[0] == 0


def test_a_pass_that_does_not_apply_gives_no_cutout(anyorder):
    assert anyorder("cutout tour.air --passes DeadStateElimination")[0] == 3


def test_show_follows_a_node_through_a_pass(anyorder):
    status, output = anyorder("show tour.air --passes FuseStates --first 1 --follow n4")
    assert status == 0
    assert "n4 = access T  # followed, replaced by n2" in output and "now following n2" in output


def test_a_pass_that_crashes_is_named(anyorder):
    Path("faulty.py").write_text(
        "from anyorder.passes import Pass\n"
        "class Faulty(Pass):\n"
        "    def match(self, graph): return graph.states()\n"
        "    def apply(self, editor, match): raise KeyError('x')\n"
    )
    assert anyorder("show tour.air --passes faulty.py:Faulty") == (2, "anyorder: Faulty raised KeyError: 'x'\n")


def test_the_manual_runs(anyorder):
    blocks = re.findall(r"```(\w+)\n(.*?)```", MANUAL, re.DOTALL)
    programs = [text for kind, text in blocks if kind == "text" and text.startswith("format 1")]
    Path("double.air").write_text(programs[0])
    namespace = {}
    for kind, text in blocks:
        if kind == "python":
            exec(text, namespace)
        for session in text.split("$ anyorder ")[1:] if kind == "console" else []:
            line, _, expected = session.partition("\n")
            status, output = anyorder(line)
            assert status == 0, output
            assert output == expected or not expected
    assert "cut" in namespace and Path("change.svg").exists()
