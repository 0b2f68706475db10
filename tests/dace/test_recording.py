"""`anyorder record`, on a small pytest suite, and the records that it leaves."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from dace_environments import PINS, python_having

from anyorder.fuzz.model import Subject, TargetSpec, Unusable
from anyorder.fuzz.records import RecordedPass, add_record, with_record, with_recorded_passes

SUITE = """
import dace
from dace.transformation.dataflow import MapExpansion, MapTiling
from dace.transformation.pass_pipeline import Pipeline
from dace.transformation.passes import DeadStateElimination
from users_passes import Scale

def graph(size):
    sdfg = dace.SDFG("given")
    sdfg.add_array("A", [size, 2], dace.float64)
    sdfg.add_array("B", [size, 2], dace.float64)
    read, write = {"x": dace.Memlet("A[i, j]")}, {"y": dace.Memlet("B[i, j]")}
    ranges = {"i": f"0:{size}", "j": "0:2"}
    sdfg.add_state().add_mapped_tasklet("t", ranges, read, "y = x", write, external_edges=True)
    return sdfg

def test_options():
    assert graph(3).apply_transformations(MapTiling, options={"tile_sizes": (3, 2)}) == 1

def test_the_same_graph_for_a_pipeline():
    assert Pipeline([DeadStateElimination()]).apply_pass(graph(3), {}) is None

def test_at_a_node():
    sdfg = graph(4)
    [entry] = [node for node, _ in sdfg.all_nodes_recursive() if isinstance(node, dace.nodes.MapEntry)]
    MapExpansion.apply_to(sdfg, {"inner_schedule": dace.ScheduleType.Default}, map_entry=entry)

def test_own_pass():
    assert graph(5).apply_transformations(Scale(7)) == 1

def test_that_fails():
    graph(6).simplify()
    assert False

def test_code_generation_runs_passes_of_its_own():
    graph(7).generate_code()
"""


def record(folder, *command, **environment):
    words = [sys.executable, "-m", "anyorder.cli", "record", "--target", "dace", "--out", *map(str, command)]
    env = {**os.environ, **environment}
    return subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True, check=False)


def test_a_suite_gives_the_same_graphs_with_xdist_and_keeps_its_result(tmp_path):
    python = python_having("dace-2.0.0b2", (*PINS["2.0.0b2"], "pytest", "pytest-xdist"))
    (tmp_path / "my tests").mkdir()
    (tmp_path / "my tests" / "test_it.py").write_text(SUITE)
    shutil.copy(Path(__file__).with_name("users_passes.py"), tmp_path / "my tests")

    for out, words in ("plain", []), ("spread", ["-n", "2"]):
        done = record(tmp_path, out, "--", python, "-m", "pytest", "-q", *words, PYTHONHASHSEED=str(len(out)))
        assert done.returncode == 1, done.stderr
        assert "1 failed, 5 passed" in done.stdout

    plain, spread = ({f.name: f.read_text() for f in (tmp_path / out).iterdir()} for out in ("plain", "spread"))
    assert plain == spread
    assert not any(str(tmp_path) in text or "site-packages" in text for text in plain.values())
    records = [json.loads(text)["passes"] for name, text in plain.items() if name.endswith(".passes.json")]
    assert len(plain) == 2 * len(records)
    assert sorted(records, key=lambda passes: passes[0]["name"]) == [
        [{"name": "DeadStateElimination"}, {"name": "MapTiling", "options": {"tile_sizes": "(3, 2,)"}}],
        [{"name": "MapExpansion", "options": {"inner_schedule": "'Default'"}}],
        [{"name": "simplify"}],
        [{"name": "users_passes:Scale", "options": {"factor": "7"}, "folder": "my tests"}],
    ]


def test_a_command_keeps_its_output_status_and_sitecustomize(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("mark = 'theirs'")
    code = "import sitecustomize, sys; print(sitecustomize.mark); sys.exit(5)"
    done = record(tmp_path, "out", "--", sys.executable, "-c", code, PYTHONPATH="site")
    assert (done.returncode, done.stdout) == (5, "theirs\n")


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [([sys.executable, "-c", "pass"], 3, "handed no graph"), (["no such program"], 2, "cannot be run")],
)
def test_recording_nothing_is_no_success(tmp_path, command, status, said):
    done = record(tmp_path, "out", "--", *command)
    assert done.returncode == status
    assert said in done.stderr


def test_each_set_of_options_of_one_pass_makes_a_subject(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "a.sdfg"
    add_record(file, [RecordedPass("Tile", {"size": "2"}), RecordedPass("own:Pass", folder="tests")])
    add_record(file, [RecordedPass("Tile", {"size": "3"}), RecordedPass("Tile", {"size": "2"})])
    assert [each.options for each in with_record(Subject(""), file)] == [
        {"passes": ["Tile", "own:Pass"], "options": {"Tile.size": "2"}},
        {"passes": ["Tile"], "options": {"Tile.size": "3"}},
    ]
    spec = with_recorded_passes(TargetSpec("dace"), [tmp_path])
    assert (spec.recorded, spec.path) == (("own:Pass",), (str(tmp_path / "tests"),))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"format": 2, "passes": []}',
        '{"format": 1, "passes": [{"name": 3}]}',
        '{"format": 1, "passes": [{"name": "A", "options": {"b": "open(1)"}}]}',
    ],
)
def test_a_damaged_record_is_named(tmp_path, text):
    (tmp_path / "a.passes.json").write_text(text)
    with pytest.raises(Unusable, match=r"a\.passes\.json is not a valid file"):
        with_record(Subject(""), tmp_path / "a.sdfg")


def test_a_record_may_have_a_bom_and_crlf(tmp_path):
    (tmp_path / "a.passes.json").write_bytes(b'\xef\xbb\xbf{"format": 1,\r\n"passes": [{"name": "A"}]}\r\n')
    assert with_record(Subject(""), tmp_path / "a.sdfg")[0].options == {"passes": ["A"]}
