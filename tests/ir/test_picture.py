import itertools
import random
from xml.etree import ElementTree

import pytest
from ir_helpers import TOUR, program

from anyorder import ir
from anyorder.fuzz.generate import generate
from anyorder.ir.picture.layout import Arc, Box, lay_out
from anyorder.ir.picture.programs import MARKS


def words(svg):
    return " ".join(ElementTree.fromstring(svg).itertext()).split()


def test_boxes_do_not_overlap_and_arcs_join_their_ends():
    rng = random.Random(0)
    for _ in range(60):
        boxes = [Box(rng.randint(30, 200), rng.randint(20, 90)) for _ in range(rng.randint(1, 12))]
        arcs = [Arc(rng.choice(boxes), rng.choice(boxes), (rng.randint(0, 80), 15)) for _ in range(len(boxes) + 3)]
        width, height = lay_out(boxes, arcs)
        for box in boxes:
            assert abs(box.x - width / 2) <= (width - box.width) / 2 + 1e-6
            assert 0 <= box.y <= height - box.height + 1e-6
        for a, b in itertools.combinations(boxes, 2):
            assert abs(a.x - b.x) > (a.width + b.width) / 2 or a.y > b.y + b.height or b.y > a.y + a.height
        for arc in arcs:
            for box, (x, y) in ((arc.src, arc.route[0]), (arc.dst, arc.route[-1])):
                assert abs(x - box.x) <= box.width / 2 and y in (box.y, box.y + box.height)


@pytest.mark.parametrize("seed", range(25))
def test_every_node_is_drawn_even_in_a_broken_program(seed):
    graph, rng = generate(seed).program, random.Random(seed)
    editor = ir.Editor(graph)
    for _ in range(4):
        assert {f"n{node.id}" for node in graph.all_nodes()} <= set(words(ir.to_svg(graph)))
        if nodes := graph.all_nodes():
            node = rng.choice(nodes)
            editor.add_ordering(node, rng.choice(node.state.nodes()))
            editor.remove_node(rng.choice(nodes))


def test_labels_stay_text():
    svg = ir.to_svg(program('state s "</text><script>&\\u0000" {}'))
    assert "</text><script>&\ufffd" in words(svg)
    assert "<script" not in svg


def test_a_comparison_marks_each_side():
    before = ir.load(TOUR)
    after = before.copy()
    editor = ir.Editor(after)
    editor.remove_node(after.by_id()[22])
    svg = ir.comparison_svg(before, after, ir.Step.of("Drop", editor.changes))
    # One of each is in the legend. The tasklet that lost an edge is on both sides.
    assert [svg.count(MARKS[mark][1]) for mark in ("removed", "modified", "added")] == [2, 3, 0]


def test_too_large_a_program_is_refused():
    builder = ir.Builder()
    for _ in range(3001):
        builder.state()
    with pytest.raises(ir.IRError, match="cutout"):
        ir.to_svg(builder.program)
