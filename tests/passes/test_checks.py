"""For every legality check: a program on which it fires, and which breaks if it is dropped."""

import pytest
from pass_helpers import Sketch, fault, run

from anyorder.ir import memlet
from anyorder.passes import Registry

FILL = "for i in 0:4: T[i] = A[i] + 1"
DRAIN = "B[0:4] <- T[0:4]"

CASES = {
    "FuseStates.reads_follow_writes": Sketch().chain("B[0] = A[0]; B[1] = A[1]", "C[0] = B[0]"),
    "FuseStates.writes_follow_reads": Sketch().chain("B[0] = A[0]", "A[0] = C[0]"),
    "FuseStates.writes_follow_writes": Sketch().chain("B[0] = A[0]", "B[0] = C[0]"),
    "FuseStates.effects_keep_order": Sketch().chain("print = A[0]", "print = A[1]"),
    "DeadDataflowElimination.targets_are_transient": Sketch().chain("B[0] = A[0]"),
    "DeadDataflowElimination.unread_in_later_states": Sketch().chain(FILL, "V[0:4] views T[0:4]; B[0] = V[1]"),
    "DeadDataflowElimination.unread_in_this_state": Sketch().chain("T[0] = A[0]; B[0] = T[0]"),
    "DeadDataflowElimination.has_no_side_effects": Sketch().chain("print = A[0]"),
    "RedundantArray.is_transient": Sketch().chain("C[0:4] <- A[0:4]; B[0:4] <- C[0:4]"),
    "RedundantArray.has_one_reader": Sketch().chain(f"{FILL}; {DRAIN}; C[0] = T[0]"),
    "RedundantArray.appears_nowhere_else": Sketch().chain(f"{FILL}; {DRAIN}", "C[0] = T[0]"),
    "RedundantArray.is_copied_whole": Sketch().chain(f"{FILL}; B[0:2] <- T[0:2]"),
    "RedundantArray.copy_overwrites": Sketch().chain(f"{FILL}; B[0:4] <+ T[0:4]"),
    "RedundantArray.same_type": Sketch(T={"dtype": "int32"}).chain(f"for i in 0:4: T[i] = A[i] + 0.5; {DRAIN}"),
    "RedundantArray.subsets_compose": Sketch(B={"shape": [2, 2]}).chain(f"{FILL}; B[0:2, 0:2] <- T[0:4]"),
    "RedundantArray.target_is_undisturbed": Sketch().chain(f"for i in 0:4: T[i] = B[3 - i]; {DRAIN}"),
    "MapFusion.same_ranges": Sketch().chain(f"{FILL}; for i in 0:2: B[i] = T[i]"),
    "MapFusion.no_other_path": Sketch().chain(f"{FILL}; U[0] = T[3]; for i in 0:4: B[i] = T[i] + U[0]"),
    "MapFusion.no_conflict_resolution": Sketch().chain("for i in 0:4: C[0] += A[i]; for i in 0:4: B[i] = C[0]"),
    "MapFusion.reads_own_iteration": Sketch().chain(f"{FILL}; for j in 0:4: B[j] = T[3 - j]"),
    "MapFusion.surely_written": Sketch().chain("for i in 0:4: if i == 2: C[0] = A[i]; for i in 0:4: B[i] = C[0]"),
    "MapFusion.other_data_at_same_point": Sketch().chain(f"{FILL}; for i in 0:4: A[3 - i] = T[i]"),
}
# The rewrite itself cannot go on without these.
CRASH_WITHOUT = {
    "InlineNested.subsets_compose": AssertionError,
    "RedundantArray.subsets_compose": AssertionError,
    "RedundantArray.appears_nowhere_else": KeyError,
}


def case(check, **declared):
    def register(build):
        CASES[check] = Sketch(**declared)
        build(CASES[check])

    return register


@case("FuseStates.only_exit")
def _(s):
    s.add_transition(s.block("B[0] = A[0]"), s.block("C[0] = A[0]"), "A[0] > 100")


@case("FuseStates.only_entry")
def _(s):
    start, arm = s.block("B[0] = A[0]"), s.block("B[1] = A[0]")
    s.add_transition(start, arm, "A[0] > 100")
    s.add_transition(start, s.block("C[0] = A[0]", after=arm), "A[0] <= 100")


@case("FuseStates.assignments_have_a_place")
def _(s):
    s.block("B[k] = A[0]", after=s.block(), k=1)


@case("FuseStates.assigned_symbols_unused")
def _(s):
    s.block("C[k] = A[0]", after=s.block("B[k] = A[0]", after=s.block(), k=1), k=2)


@case("FuseStates.assignments_read_nothing_written", B={"dtype": "int64"})
def _(s):
    s.block("C[0] = m", after=s.block("B[0] = 77", after=s.block(), k=1), m="B[0]")


@case("DeadStateElimination.is_unreachable")
def _(s):
    s.chain("B[0] = A[0]", "C[0] = A[0]")


@case("DeadStateElimination.is_decided")
def _(s):
    s.add_transition(s.block("B[0] = A[0]"), s.block("C[0] = A[0]"), "A[0] < 100")


@case("DeadDataflowElimination.unread_by_transitions")
def _(s):
    s.add_transition(s.block("T[0] = A[0]"), s.block("C[0] = A[0]"), "T[0] < 100")


@case("DeadDataflowElimination.unread_in_next_iteration")
def _(s):
    s.counted("B[k] = T[0]", "T[0] = B[k] + 1", before=["T[0] = A[0]"])


@case("DeadDataflowElimination.only_scalars_become_local")
def _(s):
    state = s.block()
    outputs = {"y": (s.write(state, "B"), "B[0]"), "p": (s.write(state, "T"), "T[0:2]")}
    s.compute(state, "y = x\np[0] = x\np[1] = x * x", {"x": (s.read(state, "A"), "A[0]")}, outputs)


@case("RedundantArray.holds_only_what_is_written")
def _(s):
    state = s.block("T[1] = A[0]", DRAIN)
    s.update_node(s.read(state, "T"), setzero=True)


@case("RedundantArray.producers_keep_strides", B={"strides": [2]})
def _(s):
    state = s.block()
    s.call(state, Sketch().chain("B[0:4] <- A[0:4]"), {"A": "A[0:4]"}, {"B": "T[0:4]"})
    s.do(state, DRAIN)


@case("InlineNested.has_one_state")
def _(s):
    s.call(s.block(), Sketch().chain("B[0:4] <- A[0:4]", "B[0] = B[1]"), {"A": "A[0:4]"}, {"B": "B[0:4]"})


@case("InlineNested.binds_no_view")
def _(s):
    inner = Sketch()
    body = inner.block("B[0:4] <- A[0:4]")
    inner.add_ordering(inner.read(body, "C"), inner.read(body, "A"))
    s.call(s.block("V[0:4] views A[0:4]"), inner, {"A": "V[0:4]", "C": "C[0:4]"}, {"B": "B[0:4]"})


@case("InlineNested.subsets_compose", A={"shape": [2, 2]})
def _(s):
    s.call(s.block(), Sketch().chain("B[0:4] <- A[0:4]"), {"A": "A[0:2, 0:2]"}, {"B": "B[0:4]"})


@case("InlineNested.strides_agree", A={"shape": [2, 2]})
def _(s):
    transposed = Sketch(A={"shape": [2, 2], "strides": [1, 2]}).chain("B[0] = A[0, 1]")
    s.call(s.block(), transposed, {"A": "A[0:2, 0:2]"}, {"B": memlet("B[0:4]", dynamic=True)})


@case("LoopToMap.only_counts")
def _(s):
    guard, _ = s.counted("B[k] = A[k]")
    s.do(guard, "C[0] += 1")


@case("LoopToMap.bounds_are_fixed", C={"dtype": "int64"})
def _(s):
    s.counted("B[k] = A[k]", before=["C[0] = 2"], stop="C[0]")


@case("LoopToMap.has_no_side_effects")
def _(s):
    s.counted("print = A[k]")


@case("LoopToMap.writes_are_disjoint")
def _(s):
    s.counted("B[0] = A[k]")


@case("LoopToMap.reads_see_no_other_iteration")
def _(s):
    s.counted("B[k + 1] = B[k] + 1")


def test_every_check_has_a_case():
    assert sorted(CASES) == sorted(name for name in Registry().plants() if "." in name)


@pytest.mark.parametrize("check", sorted(CASES))
def test_check_refuses_and_the_program_stays_right(check):
    pass_name, _, name = check.partition(".")
    program = CASES[check].program
    result, _, driver = run(program, pass_name)
    assert driver.verdicts[pass_name, name, False]
    assert fault(program, result) is None


@pytest.mark.parametrize("check", sorted(CASES))
def test_dropping_the_check_breaks_the_program(check):
    program = CASES[check].program
    if check in CRASH_WITHOUT:
        with pytest.raises(CRASH_WITHOUT[check]):
            run(program, check.partition(".")[0], plants=[check])
        return
    result, applied, _ = run(program, check.partition(".")[0], plants=[check])
    assert applied
    assert fault(program, result)
