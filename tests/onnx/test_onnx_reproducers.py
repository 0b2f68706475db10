"""The saved defects of ONNX optimisers."""

import re
from pathlib import Path

import pytest

from anyorder.fuzz.replay import replay
from anyorder.harness.stored.reproducer import Reproducer

ROOT = Path(__file__).parents[2]
SAVED = ROOT / "reproducers" / "onnx"
REPLAYED = ["concat-empty-tensor", "equal-ifs-read-in-a-branch", "clip-below-later-minimum"]


def test_the_manual_lists_each_one_and_each_is_small():
    listed = re.findall(r"\]\(\.\./\.\./reproducers/onnx/([\w-]+)\.toml\)", (ROOT / "docs/defects/onnx.md").read_text())
    assert sorted(listed) == sorted(path.stem for path in SAVED.glob("*.toml"))
    for name in listed:
        assert Reproducer.load(SAVED / f"{name}.toml").finding.nodes <= 8
        report = (SAVED / name / "report.md").read_text()
        assert (SAVED / name / "reproduce.py").read_text() in report and "## Expected" in report
        assert len(report.splitlines()) < 130 and "anyorder" not in report


@pytest.mark.parametrize("name", REPLAYED)
def test_it_replays_as_it_was_found(onnx_python, name):
    saved = Reproducer.load(path := SAVED / f"{name}.toml")
    [found] = replay(saved, path, onnx_python).findings
    assert (found.pass_name, found.kind, found.swap) == (
        saved.finding.pass_name,
        saved.finding.kind,
        saved.finding.swap,
    )
