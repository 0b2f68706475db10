"""What earlier releases stored still opens, and the same bugs still get the same ids."""

import json
import shutil
from pathlib import Path

import pytest
from dace_environments import python_with
from fuzz_helpers import anyorder
from onnx_environment import python_with_onnx

from anyorder.harness.stored.reproducer import Reproducer

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).with_name("project")
CAMPAIGN = Path("3ca671f/campaign")
INTERPRETERS = {"dace": lambda: python_with("2.0.0b2"), "onnx": python_with_onnx}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(PROJECT, tmp_path / "project"))
    Path("pyproject.toml").write_text('[tool.pytest.ini_options]\npythonpath = ["."]\n')


def report_of(command, *words):
    done = anyorder(command, "--json", "report.json", *words, cwd=".")
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return json.loads(Path("report.json").read_text())


def ids(report):
    return [finding["id"] for finding in report["findings"]]


@pytest.mark.parametrize("path", [str(file.relative_to(PROJECT)) for file in sorted(PROJECT.glob("*/**/*.toml"))])
def test_a_reproducer_replays_as_the_finding_that_it_holds(path):
    saved, find_python = Reproducer.load(Path(path)).finding, INTERPRETERS.get(Path(path).name.partition("-")[0])
    [found] = report_of("replay", *(["--python", find_python()] if find_python else []), path)["findings"]
    assert (found["id"], found["kind"]) == (saved.id, saved.kind)


@pytest.mark.parametrize(
    ("command", "saved"),
    [
        ("check schedule.py::plan --jobs 1", "9289853/divergent-2ac109539e92.toml"),
        ("check operands.py::run --vary graphs --jobs 1", "3ca671f/divergent-9eb61cbe8f38.toml"),
        ("pytest --package schedule -- schedule_suite.py", "3ca671f/wrong-2ac109539e92-42abc2.toml"),
        (
            "fuzz --target expressions.py:Expressions --programs 600 --max-findings 1 --seed 1 --jobs 1",
            "3ca671f/campaign/share_equal_nodes-ca2f9d278cf9.toml",
        ),
    ],
)
def test_the_same_bug_gets_the_same_id_today(command, saved):
    assert ids(report_of(*command.split())) == [Reproducer.load(Path(saved)).finding.id]


def test_a_campaign_merges_and_resumes():
    assert ids(report_of("merge", CAMPAIGN, "--out", "merged")) == ["ca2f9d278cf9"]
    resumed = report_of("fuzz", "--resume", "--out", CAMPAIGN, "--programs", 300, "--jobs", 1)
    assert (ids(resumed), resumed["programs"], resumed["seed"]) == (["ca2f9d278cf9"], 300, 1)


def test_a_recorded_folder_is_fuzzed_and_recording_again_adds_nothing():
    folder, python = Path("3ca671f/recorded"), python_with("2.0.0b2")
    before = {file.name: file.read_bytes() for file in folder.iterdir()}
    done = anyorder("record", "--target", "dace", "--out", folder, "--", python, "tiling.py", cwd=".")
    assert done.returncode == 0 and {file.name: file.read_bytes() for file in folder.iterdir()} == before
    words = ["--python", python, "--corpus", folder, "--passes", "MapTiling", "--no-compile", "--programs", 1]
    assert report_of("fuzz", "--target", "dace", "--jobs", 1, *words)["passes"]["MapTiling"]["applications"]
