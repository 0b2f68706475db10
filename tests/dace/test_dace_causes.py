"""DaCe's failures are told apart by cause, and not by symptom."""

from dataclasses import replace
from itertools import permutations
from pathlib import Path

from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.judge.failures import failures_in
from anyorder.fuzz.model import Case, PassStep, Subject
from anyorder.fuzz.stored import from_reproducer
from anyorder.harness.stored.reproducer import Reproducer

SAVED = Path(__file__).parents[2] / "reproducers" / "dace" / "2.0.0b2"
# MapUnroll copies the second map but not its other input, which leaves a graph that cannot be lifted.
TWO_MAPS = """format 1
graph main {
  argument A: float64[2]
  argument B: float64[2]
  argument C: float64[2]
  state s0 {
    n1 = map [i] in [0:2]
    n2 = end n1
    n3 = tasklet () -> (y) { y = 1 }
    n4 = access A
    n5 = access B
    n6 = map [i] in [0:2]
    n7 = end n6
    n8 = tasklet (x) -> (y) { y = x }
    n9 = access C
    n1 -> n3
    n3.y -> n2.IN_A: A[i]
    n2.OUT_A -> n4: A[0:2]
    n4 -> n6
    n5 -> n6.IN_B: B[0:2]
    n6.OUT_B -> n8.x: B[i]
    n8.y -> n7.IN_C: C[i]
    n7.OUT_C -> n9: C[0:2]
  }
}
"""


def saved(name):
    path = SAVED / f"{name}.toml"
    return from_reproducer(Reproducer.load(path), path)[1]


def failure(target, recorded):
    executor = Executor(target)
    [found] = failures_in(executor, [executor.observe(recorded.case, recorded.failing, trace=True)])
    return replace(found, traits=target.traits_of(found))


def test_three_defects_of_one_transformation_stay_apart(dace_target):
    names = ("overwrites-input", "second-reader", "without-producer")
    found = [failure(dace_target("2.0.0b2"), saved(f"copying-in-{name}")) for name in names]
    assert not any(one.traits <= other.traits for one, other in permutations(found, 2))


def test_a_race_of_map_unroll_explains_its_invalid_graphs(dace_target):
    target, recorded = dace_target("2.0.0b2"), saved("map-unroll-copies-component")
    race = failure(target, recorded)
    invalid = failure(target, replace(recorded, case=Case(Subject(TWO_MAPS), (PassStep("MapUnroll", "s0: map1"),))))
    assert (race.failure.kind, invalid.failure.kind) == ("race", "invalid")
    assert race.traits and race.traits <= invalid.traits
