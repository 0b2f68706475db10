"""Every pass keeps the meaning of generated programs, in any presentation."""

import pytest
from pass_helpers import fault, run

from anyorder.fuzz.generate import generate
from anyorder.ir import present
from anyorder.passes import Registry


@pytest.fixture(scope="module")
def programs():
    return [present(generate(seed, size=14).program, seed % 4) for seed in range(120)]


@pytest.mark.parametrize("name", Registry().passes)
def test_a_pass_applies_and_keeps_the_result(programs, name):
    outputs = [(program, *run(program, name)[:2]) for program in programs]
    changed = [(program, result) for program, result, applied in outputs if applied]
    assert changed
    assert [problem for program, result in changed if (problem := fault(program, result))] == []


def test_pipelines_keep_the_result_and_reach_a_fixed_point(programs):
    for program in programs[:50]:
        result, _, _ = run(program, "simplify", "LoopToMap", "greedy_fuse")
        assert fault(program, result) is None
        assert run(result, "greedy_fuse")[1] == []
