"""On real DaCe, a failure that depends on a presentation gets its swap and its line."""

import shutil
from pathlib import Path

import pytest
from fuzz_helpers import ADD, REPRODUCERS, corpus

from anyorder.fuzz.campaign.single import reduce_file
from anyorder.fuzz.diagnosis import diagnose
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.judge.seek import reproduce_alone
from anyorder.fuzz.stored import from_reproducer
from anyorder.fuzz.targets import TargetSpec
from anyorder.harness.stored.reproducer import Reproducer


def test_a_users_transformation_that_takes_the_first_edge_for_the_left_operand(tmp_path, monkeypatch, dace_python):
    shutil.copy(Path(__file__).with_name("left_operand.py"), tmp_path)
    monkeypatch.chdir(tmp_path)
    [file] = corpus(tmp_path, ADD.replace("x0 + x1", "x0 - x1"))
    spec = TargetSpec("dace", ("left_operand:NegateAndAdd",), python=dace_python("2.0.0b2"))
    [finding] = reduce_file(file, spec, tmp_path, seconds=0)[0].findings
    assert (finding.kind, finding.order, finding.swap.kind) == ("wrong", "latent", "edges")
    assert finding.swap.first.endswith(".x1") and finding.swap.second.endswith(".x0")
    assert (finding.blame[0].role, finding.blame[0].source) == ("iterated", "left = state.in_edges(node)[0]")


@pytest.mark.parametrize(
    ("name", "kind", "line"),
    [
        ("state-fission-boundary-edge", "nodes", "scalar_to_symbol.py:780"),
        ("consolidate-edges-drops-dependency", "edges", "utils.py:836"),
        ("write-slice-equal-strides", "nodes", "analysis.py:538"),
        ("raising-else-branch-first", "edges", "control_flow_raising.py:157"),
    ],
)
def test_a_saved_defect(dace_target, name, kind, line):
    path, executor = REPRODUCERS / "dace" / "2.0.0b2" / f"{name}.toml", Executor(dace_target("2.0.0b2"))
    finding = diagnose(executor, reproduce_alone(executor, from_reproducer(Reproducer.load(path), path)[1])).finding
    place = finding.blame[0]
    assert (finding.swap.kind, place.role, f"{Path(place.file).name}:{place.line}") == (kind, "iterated", line)
