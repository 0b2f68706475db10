"""What must hold of every program, over generated ones."""

import json
import random
from collections import Counter

import pytest
from hypothesis import given, settings

from anyorder import ir
from anyorder.fuzz.generate import generate, programs
from anyorder.ir.cutouts.sampling import Sampler
from anyorder.ir.interpreter.machine import DEFAULT_BUDGET, execute
from anyorder.ir.interpreter.memory import RunState

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)


@quick
@given(programs())
def test_text_and_data_round_trip(program):
    shuffled = ir.present(program, 2)
    assert ir.to_data(ir.parse(ir.to_text(shuffled))) | {"next_id": 0} == ir.to_data(shuffled) | {"next_id": 0}
    assert ir.to_text(ir.from_data(json.loads(json.dumps(ir.to_data(shuffled))))) == ir.to_text(shuffled)


@quick
@given(programs())
def test_every_presentation_computes_the_same(program):
    inputs = ir.make_inputs(program)
    expected = ir.interpret(program, inputs)
    for seed in (1, 2, 3):
        other = ir.present(program, seed)
        ir.validate(other)
        assert other.by_id().keys() == program.by_id().keys()
        assert ir.first_difference(expected, ir.interpret(other, ir.make_inputs(other), summaries=True)) is None


def test_presentations_differ():
    program = generate(0, size=20).program
    assert ir.to_text(ir.present(program, 0)) == ir.to_text(program)
    assert len({ir.to_text(ir.present(program, seed)) for seed in range(8)}) == 8


def choices(program, rng):
    """Anywhere, within a state, and inside a map."""
    in_maps = [node for node in program.all_nodes() if node.state.scope_of(node)]
    in_state = rng.choice(program.all_states()).nodes()
    for pool, most in ((list(program.by_id().values()), 3), (in_state, 3), (in_maps, 1), (in_maps, 2)):
        if pool:
            yield [each.id for each in rng.sample(pool, min(len(pool), rng.randint(1, most)))]


@pytest.fixture(scope="module")
def samples():
    found = []
    for seed in range(120):
        program = generate(seed).program
        inputs = ir.make_inputs(program, seed)
        for ids in choices(program, random.Random(seed)):
            cut = ir.cutout(program, ids)
            ir.validate(cut.program)
            if sample := cut.sample(inputs):
                found.append((program, inputs, cut, sample))
    return found


def test_a_cutout_computes_what_its_region_did(samples):
    kinds = Counter()
    for _, _, cut, (inputs, expected) in samples:
        assert ir.first_difference(expected, ir.interpret(cut.program, inputs)) is None, ir.to_text(cut.program)
        kinds["states" if cut.program.transitions() else "map" if "alibi" in str(cut.outputs) else "nodes"] += 1
    assert len(kinds) == 3 and min(kinds.values()) > 20


def test_a_cutout_needs_only_its_inputs(samples):
    for _, _, cut, (inputs, expected) in samples:
        others = {name: array + (name not in cut.inputs) for name, array in inputs.arrays.items()}
        actual = ir.interpret(cut.program, ir.Inputs(inputs.symbols, others))
        for name in cut.outputs:
            # A sample has 0 for an element that nothing ever wrote.
            assert ((actual.arrays[name] == expected.arrays[name]) | (expected.arrays[name] == 0)).all()


class Eraser(Sampler):
    """Each time a region of nodes has run, wipes the transients that it wrote and that are not among its outputs."""

    def __init__(self, cut):
        super().__init__(cut._region, cut.program, {}, cut._entry_values)
        nodes = [node for node in cut.program.start.accesses() if cut.program.start.in_degree(node)]
        written = {node.data for node in nodes if any(not edge.memlet.is_empty for edge in node.state.in_edges(node))}
        self.doomed = written - {*cut.outputs, *cut.inputs}

    def _begin(self, frame, env):
        self._frame = None

    def _end(self, frame, env):
        for name in self.doomed & frame.windows.keys():
            cells = frame.windows[name].memory.cells
            cells[:] = [None] * len(cells)


def test_only_the_outputs_of_a_cutout_are_read_after_it(samples):
    erased = 0
    for program, inputs, cut, _ in samples:
        if hasattr(cut._region, "core") and (eraser := Eraser(cut)).doomed:
            actual = execute(program, inputs, RunState(DEFAULT_BUDGET, False, False), eraser.instrument)
            assert ir.first_difference(ir.interpret(program, inputs), actual) is None
            erased += 1
    assert erased > 10
