"""Every way to get a program gives a valid one, and the same one each time."""

import os
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, find, given, settings
from hypothesis import strategies as st

from anyorder import ir
from anyorder.fuzz.generate import Feature, generate, mutate, programs, rebuild
from anyorder.fuzz.generate.headroom import INPUT_BOUND, VALUE_BOUND, Headroom
from anyorder.ir.inputs import LARGEST_ELEMENT, SYMBOL_VALUES
from anyorder.passes import Driver, Registry

QUICK = settings(
    max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


@pytest.fixture(scope="module")
def sample():
    return [generate(seed) for seed in range(300)]


def run_soundly(program, seed=0, symbol=None):
    ir.validate(program)
    symbols = None if symbol is None else dict.fromkeys(ir.free_symbols(program), symbol)
    result = ir.interpret(program, ir.make_inputs(program, seed, symbols), summaries=True)
    assert result.exact
    assert all(np.abs(array).max() <= VALUE_BOUND for array in result.arrays.values())
    return result


def test_seeded_programs_are_sound_at_both_ends_of_the_symbol_range(sample):
    for seed, made in enumerate(sample):
        for symbol in (SYMBOL_VALUES[0], SYMBOL_VALUES[-1]):
            run_soundly(made.program, seed, symbol)


@QUICK
@given(programs())
def test_drawn_programs_are_sound(program):
    run_soundly(program)


@QUICK
@given(st.lists(st.integers(-2, 12), min_size=40, max_size=400) | st.lists(st.integers()))
def test_any_choices_give_a_sound_program(choices):
    made = rebuild(choices)
    assert made.program.node_count()
    run_soundly(made.program)


def test_recorded_choices_give_the_same_program(sample):
    for made in sample[:60]:
        again = rebuild(made.choices)
        assert (ir.to_text(again.program), again.choices) == (ir.to_text(made.program), made.choices)


def test_mutants_are_sound_and_mostly_new_but_related(sample):
    changed = shared = 0
    for seed, made in enumerate(sample[:100]):
        mutant = mutate(made.choices, seed)
        run_soundly(mutant.program)
        assert mutant.features == made.features
        assert ir.to_text(rebuild(mutant.choices).program) == ir.to_text(mutant.program)
        changed += ir.to_text(mutant.program) != ir.to_text(made.program)
        shared += next(iter(mutant.program.containers.values())) == next(iter(made.program.containers.values()))
    assert changed >= 70
    assert shared >= 50


def test_hash_seed_changes_nothing():
    script = (
        "from anyorder.fuzz.generate import generate, mutate; from anyorder.ir import to_text\n"
        "for seed in range(25): print(to_text(mutate(generate(seed).choices, seed).program))"
    )
    texts = {
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in ("1", "2")
    }
    assert len(texts) == 1


def test_size_reaches_thousands_of_nodes():
    program = generate(3, size=2000).program
    assert 2000 <= program.node_count() + len(program.all_states()) <= 2200
    run_soundly(program)


def test_hypothesis_shrinks_to_a_small_program():
    def has_map(program):
        return any(isinstance(node, ir.MapEntry) for node in program.all_nodes())

    assert (
        find(
            programs([Feature.MAP, Feature.COPY], size=12),
            has_map,
            settings=settings(QUICK, phases=[Phase.generate, Phase.shrink]),
        ).node_count()
        <= 10
    )


def test_unknown_feature_is_refused():
    with pytest.raises(ValueError, match="teleport"):
        generate(0, ["map", "teleport"])


def test_a_changed_tasklet_mostly_shows_in_the_result(sample):
    noticed = tried = 0
    for made in sample[:150]:
        program = made.program.copy()
        writers = [node for node in program.all_nodes() if isinstance(node, ir.Tasklet) and node.outputs]
        node = writers[len(writers) // 2] if writers else None
        if node is None or not isinstance(node.code[-1], ir.Assign):
            continue
        inputs = ir.make_inputs(program)
        expected = ir.interpret(program, inputs)
        ir.Editor(program).update_node(
            node, code=(*node.code[:-1], replace(node.code[-1], value=node.code[-1].value + 1))
        )
        tried += 1
        noticed += ir.first_difference(expected, ir.interpret(program, inputs)) is not None
    assert noticed >= 0.5 * tried > 40


def test_every_pass_applies_to_one_program_in_twenty(sample):
    passes = Registry().passes
    applied = Counter(
        name for made in sample for name, step in passes.items() if Driver(made.program.copy()).run_once(step)
    )
    assert {name: applied[name] for name in passes if applied[name] < 0.05 * len(sample)} == {}


def test_headroom_refuses_before_values_could_round():
    assert LARGEST_ELEMENT <= INPUT_BOUND
    headroom, largest = Headroom(), INPUT_BOUND
    while headroom.add(1000):
        largest += 1000
    while headroom.multiply(2, times=1):
        largest *= 2
    assert VALUE_BOUND // 2 < largest <= VALUE_BOUND
    assert float(np.float32(largest + 0.5)) == largest + 0.5
    assert not Headroom().multiply(2, times=10**9)
