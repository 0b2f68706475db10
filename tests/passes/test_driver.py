"""The driver, the registry and the plants."""

import os
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest
from pass_helpers import Sketch, fault, run

from anyorder.ir import Tasklet
from anyorder.passes import Driver, NeverSettles, Pass, Pipeline, Registry, UnknownName, transform


def three_states():
    return Sketch().chain("B[0] = A[0]", "C[0] = B[0]", "D[0] = C[0]").program


class Relabel(Pass):
    old, new = "", "x"

    def match(self, graph):
        return [node for node in graph.all_nodes() if isinstance(node, Tasklet) and node.label == self.old]

    def apply(self, editor, match):
        editor.update_node(match, label=self.new)


class Undo(Relabel):
    old, new = "x", ""


def test_a_run_stops_after_any_application_and_reports_its_changes():
    program = three_states()
    second = program.states()[1].id
    (application,) = islice(Driver(program).run(Registry()["simplify"]), 1)
    assert len(program.states()) == 2
    assert application.pass_name == "FuseStates"
    assert ("replaced", "state", second, (program.start.id,)) in application.changes


def test_one_chosen_match_is_applied():
    program = three_states()
    first, second, _ = program.states()
    assert Driver(program).run_once(Registry()["FuseStates"], 2) is None
    assert Driver(program).run_once(Registry()["FuseStates"], 1)
    assert program.states() == [first, second]
    assert fault(three_states(), program) is None


def test_a_refusal_names_its_check():
    refusals = []
    driver = Driver(Sketch().chain("B[0] = A[0]", "A[0] = C[0]").program, refusals.append)
    assert not list(driver.run(Registry()["FuseStates"]))
    assert [refusal.check for refusal in refusals] == ["writes_follow_reads"]
    assert driver.verdicts["FuseStates", "only_exit", True] == 1


def test_a_plain_pass_is_matched_anew_after_each_application():
    assert len(transform(three_states(), Relabel())) == 3


def test_a_pipeline_that_never_ends_names_the_passes_that_go_on():
    with pytest.raises(NeverSettles, match=r"tug reached no fixed point .* Relabel, Undo$"):
        transform(three_states(), Pipeline("tug", (Registry()["FuseStates"], Relabel(), Undo())))


@pytest.mark.parametrize(
    ("action", "hint"),
    [
        (lambda: Registry()["fusestate"], "FuseStates"),
        (lambda: Registry(["FuseStates.only_exi"]), "FuseStates.only_exit"),
        (lambda: Registry(["?"]), "anyorder passes"),
    ],
)
def test_an_unknown_name_gets_a_hint(action, hint):
    with pytest.raises(UnknownName, match=hint):
        action()


def test_several_plants_act_on_one_pass_and_leave_the_real_one_alone():
    program = Sketch().chain("print = A[0]; B[0] = A[1]; B[1] = A[1]", "print = B[0]").program
    plants = ["FuseStates.effects_keep_order", "FuseStates.reads_follow_writes", "fuse-states-first-match"]
    assert run(program, "simplify", plants=plants)[1] == ["FuseStates"]
    assert run(program, "simplify", plants=plants[1:])[1] == run(program, "simplify")[1] == []


def test_a_dead_array_output_crashes_the_plant_only():
    s = Sketch()
    state = s.block()
    s.compute(state, "y = 1\np[0] = 2", {}, {"y": (s.write(state, "B"), "B[0]"), "p": (s.write(state, "T"), "T[0:1]")})
    assert run(s.program, "simplify")[1] == []
    with pytest.raises(KeyError):
        run(s.program, "simplify", plants=["dead-dataflow-array-output"])


ORDER_DEPENDENT = """
from pass_helpers import Sketch, fault, run
hazard = Sketch().chain("B[0] = A[0]; C[0] = A[0]", "A[0] = B[0]; D[0] = C[0]")
reshape = Sketch(U={"shape": [2, 2]}, B={"shape": [2, 2]})
reshape.chain("T[0:4] <- A[0:4]; U[0:2, 0:2] <- T[0:4]; B[0:2, 0:2] <- U[0:2, 0:2]")
for sketch, plant in ((hazard, "fuse-states-first-match"), (reshape, "redundant-array-reshape")):
    for plants in ([plant], []):
        problem = fault(sketch.program, run(sketch.program, "simplify", plants=plants)[0])
        print(plant, bool(plants), (problem or "right").split(":")[0])
"""


def test_the_set_order_plants_fail_under_some_hash_seeds_only():
    outcomes = set()
    for seed in range(12):
        env = os.environ | {"PYTHONHASHSEED": str(seed), "PYTHONPATH": str(Path(__file__).parents[1])}
        command = [sys.executable, "-c", ORDER_DEPENDENT]
        outcomes |= set(
            subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout.splitlines()
        )
        if len(outcomes) == 6:
            break
    assert outcomes == {
        "fuse-states-first-match True race",
        "fuse-states-first-match True right",
        "fuse-states-first-match False right",
        "redundant-array-reshape True invalid",
        "redundant-array-reshape True right",
        "redundant-array-reshape False right",
    }
