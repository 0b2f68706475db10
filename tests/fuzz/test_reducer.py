"""Reductions that must keep what the first element, or a nested graph by itself, does not show."""

import pytest

from anyorder import ir
from anyorder.fuzz.campaign.single import reduce_file
from anyorder.fuzz.targets import TargetSpec
from anyorder.fuzz.targets.air.replacements import copies_for, tasklet_for

FILL = """
    n1 = access A
    n2 = map [i] in [0:5]
    n3 = end n2
    n4 = map [j] in [0:5]
    n5 = end n4
    n6 = tasklet () -> (y) { y = 100 + i + j }
    n2 -> n4
    n4 -> n6
    n6.y -> n5.IN_A: A[i, j]
    n5.OUT_A -> n3.IN_A: A[i, 0:5]
    n3.OUT_A -> n1: A[0:5, 0:5]
"""


def program(*states):
    listed = "".join(f"  state s{10 * number} {{{body}  }}\n" for number, body in enumerate(states))
    links = "  s0 -> s10\n" * (len(states) > 1)
    return f"format 1\ngraph main {{\n  argument A: float64[5, 5]\n{listed}{links}}}\n"


@pytest.mark.parametrize(
    ("replacement", "written"),
    [
        (lambda editor, node: tasklet_for(editor, node, at_last=False), [0]),
        (lambda editor, node: tasklet_for(editor, node, at_last=True), [24]),
        (copies_for, list(range(25))),
    ],
)
def test_a_replacement_writes_the_elements_that_it_promises(replacement, written):
    graph = ir.parse(program(FILL))
    replacement(ir.Editor(graph), graph.by_id()[2])
    ir.validate(graph)
    inputs = ir.make_inputs(graph)
    inputs.arrays["A"][...] = 7
    assert (ir.interpret(graph, inputs).arrays["A"].ravel() != 7).nonzero()[0].tolist() == written
    assert graph.node_count() == 2


@pytest.mark.parametrize("element", ["0, 0", "4, 4", "2, 3"])
def test_a_race_needs_no_map_whichever_element_it_is_on(tmp_path, element):
    overwrite = f"\n    n11 = access A\n    n12 = tasklet () -> (y) {{ y = 1 }}\n    n12.y -> n11: A[{element}]\n"
    (tmp_path / "race.air").write_text(program(FILL, overwrite))
    spec = TargetSpec(passes=("FuseStates",), plants=("FuseStates.writes_follow_writes",), compile=False)
    report, _ = reduce_file(tmp_path / "race.air", spec, tmp_path, seconds=120)
    assert [(finding.kind, finding.nodes) for finding in report.findings] == [("race", 4)]
