"""Lowering, lifting and presenting keep what a program means, on each line of DaCe."""

import json
from pathlib import Path

import numpy as np
import pytest

from anyorder import ir
from anyorder.fuzz.generate import generate
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.model import BASE, Case, CaseVariant, PassStep, Subject, Unusable
from anyorder.fuzz.targets.dace.host import corpus
from anyorder.fuzz.targets.sharing import ask
from anyorder.harness.engine.order import Order

LINES = ("0.16.1", "1.0.2", "2.0.0b2")
KERNELS = Path(__file__).parent / "kernels"
IDLE = (PassStep("RemoveUnusedSymbols"),)


def generated(target, seed):
    features = target.features() - target.costly_features if seed % 4 else target.features()
    return Subject(ir.to_text(generate(seed, features, 14).program), inputs={"seed": seed})


def kernel(target, file, function):
    return next(each for each in target.load(KERNELS / file) if each.options["function"] == function)


@pytest.mark.parametrize("release", LINES)
def test_passes_are_discovered(dace_target, release):
    description = dace_target(release).describe()
    assert description.versions["dace"] == release
    assert not description.inconclusive
    assert {"simplify", "FuseStates", "RedundantArray", "LoopToMap", "codegen"} <= set(description.passes)
    assert not [name for name in description.passes if "GPU" in name or "FPGA" in name or "MPI" in name]
    assert ("ControlFlowRaising" in description.passes) == (release == "2.0.0b2")


@pytest.mark.parametrize("release", LINES)
def test_a_generated_program_comes_back_with_its_meaning_in_every_presentation(dace_target, release):
    target = dace_target(release)
    jobs = [
        (Case(generated(target, seed), IDLE), CaseVariant(Order(), shown)) for seed in range(10) for shown in (0, 7)
    ]
    seen = Executor(target).observe_all(jobs)
    # A run is skipped unless its input, lowered and lifted again, computes what the generated program does.
    assert sum(each.is_correct for each in seen) >= 18
    assert len({each.result.before for each in seen}) > 15


def test_an_sdfg_nested_twice_is_lowered_whatever_its_windows(dace_target):
    text = """format 1
    graph main {
      argument A: float32[4, 3]
      argument B: float32[1]
      state s0 {
        n1 = access A
        n2 = graph outer (X) -> (Y) {
          argument X: float32[1]
          argument Y: float32[1]
          state s3 {
            n4 = access X
            n5 = graph inner (P) -> (Q) {
              argument P: float32[1]
              argument Q: float32[1]
              state s6 {
                n7 = access P
                n8 = access Q
                n7 -> n8: P[0] -> [0]
              }
            }
            n9 = access Y
            n4 -> n5.P: X[0]
            n5.Q -> n9: Y[0]
          }
        }
        n10 = access B
        n1 -> n2.X: A[2, 1]
        n2.Y -> n10: B[0]
      }
    }
    """
    assert Executor(dace_target("2.0.0b2")).observe(Case(Subject(text), IDLE), BASE).is_correct


def test_a_remainder_in_a_subscript_keeps_its_meaning_where_sympy_would_change_it(dace_target):
    text = """format 1
    graph main {
      argument A: int32[5]
      argument B: int32[1]
      state s0 {
        n1 = access A
        n2 = tasklet (x) -> (y) { y = x[mod(-1 - abs(x[0]) * 5, 5)] + x[mod(x[1] - 21, 5)] }
        n3 = access B
        n1 -> n2.x: A[0:5]
        n2.y -> n3: B[0]
      }
    }
    """
    seen = Executor(dace_target("1.0.2")).observe(Case(Subject(text), IDLE), BASE)
    assert seen.is_correct
    assert "index_2_" in seen.result.before


def test_the_order_in_which_symbols_were_declared_is_no_difference(dace_target):
    text = """format 1
    graph main {{
      symbol {}
      symbol {}
      argument A: float64[1]
      state s0 {{
        n1 = tasklet () -> (y) {{ y = p + q }}
        n2 = access A
        n1.y -> n2: A[0]
      }}
    }}
    """
    executor = Executor(dace_target("2.0.0b2"))
    one, other = (executor.observe(Case(Subject(text.format(*names)), IDLE), BASE) for names in ("pq", "qp"))
    assert one.is_correct
    assert one.result.fingerprint == other.result.fingerprint


@pytest.mark.parametrize("release", ["1.0.2", "2.0.0b2"])
def test_the_interpreter_agrees_with_numpy_on_a_scatter_add(dace_target, release):
    target = dace_target(release)
    oracle = target.oracle_for(kernel(target, "irregular.py", "subtract_group_total"))
    group, amount = oracle.inputs.arrays["bin_of"], oracle.inputs.arrays["amount"]
    assert oracle.expected.arrays["rest"].tolist() == (np.bincount(group, amount)[group] - amount).tolist()


def test_every_kernel_is_lifted_and_library_nodes_mean_what_numpy_says(dace_target):
    target = dace_target("2.0.0b2")
    subjects = [subject for file in sorted(KERNELS.glob("*.py")) for subject in target.load(file)]
    oracles = {subject.options["function"]: target.oracle_for(subject) for subject in subjects}
    assert len(oracles) == 12
    assert all(oracles.values())
    given, results = oracles["scaled_product"].inputs.arrays, oracles["scaled_product"].expected.arrays
    np.testing.assert_allclose(results["C"], given["alpha"] * given["A"] @ given["B"] + given["C"])
    given, results = oracles["folded_rows"].inputs.arrays, oracles["folded_rows"].expected.arrays
    np.testing.assert_allclose(results["out"], given["cube"].reshape(4, 6) @ given["weights"])


def test_cutouts_of_a_saved_sdfg_are_smaller_and_some_run(dace_target):
    target = dace_target("1.0.2")
    case = Case(kernel(target, "stencils.py", "smooth_line"), IDLE)
    saved = Case(Subject(target.adapter_argument(case, 0)["sdfg"], corpus.SDFG), IDLE)
    candidates = target.smaller(saved, Executor(target).observe(saved, BASE, trace=True).result)
    cutouts = [next(each.subject for each in candidates if each.subject.format == corpus.SDFG) for _ in range(8)]
    sizes = []
    for cutout in cutouts:
        try:
            sizes.append(target.size(cutout))
        except Unusable:
            continue
    assert sizes
    assert max(sizes) < target.size(saved.subject)
    assert min(size[0] for size in sizes if size[0]) <= target.size(saved.subject)[0] // 2


def test_an_sdfg_that_fails_untransformed_is_refused_with_the_reason(dace_target):
    target = dace_target("1.0.2")
    text = """format 1
    graph main {
      argument A: float64[2]
      state s0 {
        n1 = tasklet () -> (y) { y = 1 }
        n2 = tasklet () -> (y) { y = 2 }
        n3 = access A
        n1.y -> n3: A[0]
        n2.y -> n3: A[0]
      }
    }
    """
    saved = ask(target.session, "export", target.adapter_argument(Case(Subject(text), IDLE), 0))
    with pytest.raises(Unusable, match="race on A"):
        target.oracle_for(Subject(saved["sdfg"], corpus.SDFG))
    with pytest.raises(Unusable, match="Error"):
        target.oracle_for(Subject(json.dumps({"type": "SDFG"}), corpus.SDFG))
