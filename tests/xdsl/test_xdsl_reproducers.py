"""The saved defects of xDSL."""

import re
import subprocess
from pathlib import Path

import pytest

from anyorder.fuzz.replay import replay
from anyorder.harness.stored.reproducer import Reproducer

ROOT = Path(__file__).parents[2]
SAVED = ROOT / "reproducers" / "xdsl"


def test_the_manual_lists_each_one_and_each_is_small():
    listed = re.findall(r"reproducers/xdsl/([\w-]+)\.toml\)", (ROOT / "docs" / "defects" / "xdsl.md").read_text())
    assert sorted(listed) == sorted(path.stem for path in SAVED.glob("*.toml"))
    for name in listed:
        finding = Reproducer.load(SAVED / f"{name}.toml").finding
        assert finding.nodes <= 8
        assert re.match(rf"// RUN: xdsl-opt %s -p '?{finding.pass_name}\b", (SAVED / name / "test.mlir").read_text())
        script, report = ((SAVED / name / file).read_text() for file in ("reproduce.py", "report.md"))
        assert ("Run the attached reproduce" if finding.kind == "wrong" else script) in report


@pytest.mark.slow
def test_it_replays_with_its_swap_and_the_first_faulty_rewrite(xdsl_python):
    saved = Reproducer.load(path := SAVED / "store-before-consumer.toml")
    [found] = replay(saved, path, xdsl_python).findings
    assert (found.kind, found.swap) == ("invalid", saved.finding.swap)
    assert found.blame[0].function == "StencilReroutingPattern.redirect_store"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dsd-length-defined-between", "min-negates-in-set-order", "combine-stored-too-early"])
def test_its_script_shows_it(xdsl_python, name):
    assert subprocess.run([xdsl_python, SAVED / name / "reproduce.py"], capture_output=True).returncode == 1
