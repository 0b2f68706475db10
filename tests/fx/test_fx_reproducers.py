"""The saved defects of torch."""

import re
import subprocess
from pathlib import Path

import pytest

from anyorder.fuzz.replay import replay
from anyorder.harness.stored.reproducer import Reproducer

ROOT = Path(__file__).parents[2]
SAVED = ROOT / "reproducers" / "fx"


def test_the_manual_says_of_each_one_what_its_file_does_and_each_is_small():
    page = (ROOT / "docs" / "defects" / "fx.md").read_text()
    rows = re.findall(r"reproducers/fx/([\w-]+)\.toml\) \|.*?\|.*?\| (yes|no) \| (yes|no) \|", page)
    assert sorted(name for name, _, _ in rows) == sorted(path.stem for path in SAVED.glob("*.toml"))
    for name, by_order, by_write in rows:
        finding = Reproducer.load(SAVED / f"{name}.toml").finding
        assert finding.nodes <= 8
        assert (finding.swap is not None) == (by_order == "yes"), name
        assert any("needs an in-place operator" in hint for hint in finding.hints) == (by_write == "yes"), name
        assert (SAVED / name / "reproduce.py").read_text() in (SAVED / name / "report.md").read_text()


def test_each_has_an_id_of_its_own():
    ids = [Reproducer.load(path).finding.id for path in SAVED.glob("*.toml")]
    assert len(set(ids)) == len(ids)


@pytest.mark.slow
def test_it_replays_with_its_swap_and_the_line_that_moved_the_node(torch_python):
    saved = Reproducer.load(path := SAVED / "partition-moves-past-write.toml")
    [found] = replay(saved, path, torch_python).findings
    assert (found.kind, found.swap) == ("wrong", saved.finding.swap)
    assert found.blame[0].function == "insert_subgm"


@pytest.mark.slow
def test_its_script_shows_it(torch_python):
    script = SAVED / "replacement-before-operand" / "reproduce.py"
    done = subprocess.run([torch_python, script], capture_output=True, text=True)
    assert done.returncode == 1 and "was used before it has been defined" in done.stderr
