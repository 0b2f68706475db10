"""`anyorder opt`, `anyorder passes`, the example pass and the manual's page."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from pass_helpers import Sketch, fault

from anyorder.ir import load, parse, to_text
from anyorder.passes import Registry

ROOT = Path(__file__).parents[2]
EXAMPLE = "examples/scale_and_add.air"
PAGE = (ROOT / "docs/reference/passes.md").read_text(encoding="utf-8")


def anyorder(*arguments, cwd=ROOT):
    command = [sys.executable, "-m", "anyorder.cli", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def saved(folder, sketch):
    path = folder / "my program.air"
    path.write_text(to_text(sketch.program))
    return path


def test_opt_writes_a_program_that_computes_the_same(tmp_path):
    done = anyorder("opt", EXAMPLE, "--passes", "LoopToMap,greedy_fuse", "-o", tmp_path / "out.air")
    assert (done.returncode, done.stdout) == (0, "")
    result = load(tmp_path / "out.air")
    assert len(result.states()) == 1
    assert fault(load(ROOT / EXAMPLE), result) is None


def test_opt_explains_a_refusal(tmp_path):
    done = anyorder("opt", saved(tmp_path, Sketch().chain("B[0] = A[0]", "A[0] = C[0]")), "--explain")
    assert "FuseStates refused s0 -> s4: writes_follow_reads does not hold" in done.stderr
    assert done.stderr.endswith("no pass applied\n")
    assert len(parse(done.stdout).states()) == 2


@pytest.mark.parametrize(
    ("last", "check", "message"),
    [
        ("B[0:2] <- T[0:2]", "is_copied_whole", "invalid after RedundantArray x1"),
        ("C[0:2, 0:2] <- T[0:4]", "subsets_compose", "RedundantArray raised AssertionError"),
    ],
)
def test_opt_leaves_the_file_alone_when_a_pass_fails(tmp_path, last, check, message):
    path = saved(tmp_path, Sketch(B={"shape": [2]}, C={"shape": [2, 2]}).chain(f"T[0:4] <- A[0:4]; {last}"))
    before = path.read_text()
    done = anyorder("opt", path, "--passes", "RedundantArray", "--plant", f"RedundantArray.{check}", "-o", path)
    assert (done.returncode, path.read_text()) == (1, before)
    assert message in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["opt", EXAMPLE, "--passes", "simplfy"], "did you mean simplify?"),
        (["opt", EXAMPLE, "--passes", ","], "names no pass"),
        (["opt", "missing.air"], "missing.air"),
        (["passes", "MapFusio"], "did you mean MapFusion?"),
    ],
)
def test_bad_usage_gets_one_line(arguments, message):
    done = anyorder(*arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr


def test_the_listing_and_the_manual_name_every_pass_check_and_plant():
    registry, listing = Registry(), anyorder("passes").stdout
    names = [*registry.names(), *registry.plants()]
    assert [name for name in names if name not in listing] == []
    assert [name for name in names if f"`{name.rpartition('.')[2]}`" not in PAGE] == []


def test_the_example_pass_is_short_and_merges_reads(tmp_path):
    source = (ROOT / "examples/merge_reads.py").read_text()
    assert source.count("\n") < 40
    assert source.partition("\n\n")[2] in PAGE
    sketch = Sketch().chain("B[0] = A[0]")
    sketch.latest.clear()
    sketch.do(sketch.program.start, "C[0] = A[1]")
    done = anyorder("opt", saved(tmp_path, sketch), "--passes", "examples.merge_reads:MergeReads")
    result = parse(done.stdout)
    assert result.access_count("A") == 1
    assert fault(sketch.program, result) is None


def test_the_commands_in_the_manual_print_what_it_says():
    sessions = re.findall(r"^\$ anyorder (.*)\n((?:(?!\$|```).*\n)*)", PAGE, re.MULTILINE)
    assert sessions
    for command, shown in sessions:
        done = anyorder(*shlex.split(command))
        assert done.returncode == 0
        assert set(shown.splitlines()) - {"..."} <= set((done.stdout + done.stderr).splitlines())


def test_the_python_in_the_manual_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[-1], {})
    assert "FuseStates s0 -> s6" in capsys.readouterr().out
