"""One finding per cause, both ways."""

from dataclasses import replace
from itertools import permutations

import pytest

from anyorder import ir
from anyorder.fuzz.campaign import Settings, run_campaign
from anyorder.fuzz.campaign.backlog import Backlog
from anyorder.fuzz.campaign.state import CampaignState, Identity
from anyorder.fuzz.campaign.storage.folder import load_state
from anyorder.fuzz.causes import record_finding
from anyorder.fuzz.model import BASE, Case, CaseVariant, Evidence, Failure, PassStep, Subject, TargetSpec
from anyorder.fuzz.targets.air.oracle import Oracle
from anyorder.fuzz.targets.air.traits import traits
from anyorder.fuzz.triage import TriageResult
from anyorder.harness.findings import Finding, finding_id
from anyorder.passes import Driver, Registry


def copy(first, source, target, index=0):
    nodes = f"n{first} = access {source}\nn{first + 1} = access {target}\n"
    return nodes + f"n{first} -> n{first + 1}: {source}[{index}] -> [{index}]\n"


def program(*states, transitions="", transients=""):
    declared = [f"{'transient' if name in transients else 'argument'} {name}: float64[2]" for name in "ABCT"]
    listed = [f"state s{number} {{\n{body}}}" for number, body in enumerate(states)]
    chain = [f"s{number} -> s{number + 1}" for number in range(len(states) - 1)]
    return "\n".join(
        ["format 1", "graph main {", *declared, *listed, *([transitions] if transitions else chain), "}\n"]
    )


WRITE_AFTER_READ = program(copy(10, "A", "B"), copy(20, "C", "A"))
WRITE_AFTER_WRITE = program(copy(10, "A", "B"), copy(20, "C", "B"))
DETOUR = "n10 = access A\nn11 = access T\nn12 = access B\nn10 -> n11: A[0:2] -> [0:2]\nn11 -> n12: T[0:2] -> [0:2]\n"
COPIED_TWICE = program(DETOUR + "n13 = access C\nn11 -> n13: T[0:2] -> [0:2]\n", transients="T")
ALSO_READ = "n13 = access C\nn14 = tasklet (x) -> (y) { y = x }\nn11 -> n14.x: T[0]\nn14.y -> n13: C[0]\n"
COPIED_AND_READ = program(DETOUR + ALSO_READ, transients="T")
BREAKS = {
    "FuseStates.only_exit": program("", copy(10, "A", "B"), transitions="s0 -> s1 if (A[0] > 99)"),
    "FuseStates.reads_follow_writes": program(copy(10, "A", "B") + copy(12, "A", "B", 1), copy(20, "B", "C")),
    "FuseStates.writes_follow_reads": WRITE_AFTER_READ,
    "FuseStates.writes_follow_writes": WRITE_AFTER_WRITE,
    "DeadDataflowElimination.targets_are_transient": program(copy(10, "A", "B")),
    "DeadDataflowElimination.unread_in_this_state": program(DETOUR, transients="T"),
    "DeadDataflowElimination.unread_in_later_states": program(copy(10, "A", "T"), copy(20, "T", "B"), transients="T"),
    "RedundantArray.is_transient": program(DETOUR),
    "RedundantArray.has_one_reader": COPIED_TWICE,
    "RedundantArray.copy_overwrites": program(DETOUR.removesuffix("\n") + " wcr sum\n", transients="T"),
}


def traits_without(plant, text):
    output = ir.parse(text)
    next(Driver(output).run(Registry([plant])[plant.partition(".")[0]]))
    after = ir.to_text(output)
    return traits(text, after, Oracle(Subject(text), summaries=True).judge(after))


def test_no_missing_check_explains_the_failure_of_another():
    found = {plant: traits_without(plant, text) for plant, text in BREAKS.items()}
    pairs = [(one, other) for one, other in permutations(found, 2) if one.split(".")[0] == other.split(".")[0]]
    assert not [(one, other) for one, other in pairs if found[one] <= found[other]]


def test_an_output_that_cannot_be_read_has_no_traits():
    assert traits(COPIED_TWICE, "graph {", Failure("invalid", "", "text")) == frozenset()


def fuzz(tmp_path, plants, *texts):
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.air").write_text(text)
    spec = TargetSpec(passes=(plants[0].partition(".")[0],), plants=plants, compile=False)
    files = tuple(tmp_path.glob("*.air"))
    return run_campaign(Settings(spec, seed=1, programs=2 * len(texts), corpus=files, out=tmp_path / "found")).findings


def test_two_miscompilations_in_one_pass_are_two_findings_that_answer_to_the_symptoms_id(tmp_path):
    plants = ("FuseStates.writes_follow_reads", "FuseStates.writes_follow_writes")
    findings = fuzz(tmp_path, plants, WRITE_AFTER_READ, WRITE_AFTER_WRITE)
    assert sorted("the read" in each.difference for each in findings) == [False, True]
    assert len({each.reproducer for each in findings}) == 2
    assert all(finding_id("fuzz", "FuseStates", "wrong", "") in (each.id, *each.aliases) for each in findings)
    assert len({each.traits for each in load_state(tmp_path / "found").findings.values()}) == 2


def test_two_symptoms_of_one_cause_are_one_finding_with_both_ids(tmp_path):
    [finding] = fuzz(tmp_path, ("RedundantArray.has_one_reader",), COPIED_TWICE, COPIED_AND_READ)
    symptoms = [("wrong", ""), ("invalid", "dangling-connector")]
    assert {finding_id("fuzz", "RedundantArray", *each) for each in symptoms} <= {finding.id, *finding.aliases}
    assert len(list((tmp_path / "found").glob("*.toml"))) == 2, "a reproducer that was printed must stay"


def seen(letters, kind="wrong", name="Broken"):
    return Evidence(
        Case(Subject(""), (PassStep(name),)), Failure(kind, "", "", name), BASE, None, traits=frozenset(letters)
    )


def confirmed(found, is_reduced=True):
    cause = finding_id("fuzz", *found.failure.symptom)
    return replace(
        found, finding=Finding(cause, found.failure.kind, "any", nodes=3), cause=cause, is_reduced=is_reduced
    )


def filed(*failures):
    findings = {}
    for each in failures:
        record_finding(findings, confirmed(each))
    return findings


@pytest.mark.parametrize(
    ("failures", "left"),
    [
        ([seen("a"), seen("b"), seen("ab")], ["a", "b"]),
        ([seen("ab"), seen("ac", "invalid"), seen("a")], ["a"]),
        ([seen("a"), seen("b"), seen("")], ["a", "b"]),
        ([seen("a"), seen("a", name="Other")], ["a", "a"]),
        ([seen("a"), seen("", "crash")], ["a", ""]),
    ],
)
def test_a_finding_takes_in_those_that_have_all_of_its_traits(failures, left):
    assert ["".join(each.traits) for each in filed(*failures).values()] == left


def test_a_cause_keeps_its_ids_whichever_is_met_first():
    def ids(*failures):
        return {each.traits: {name, *each.reported.aliases} for name, each in filed(*failures).items()}

    assert ids(seen("a"), seen("b")) == ids(seen("b"), seen("a"))


def test_a_rare_failure_is_reduced_however_common_the_known_one_is():
    backlog, reduced = Backlog(CampaignState(Identity("builtin", (), (), 0, (0, 1), ())), Settings()), []
    for found in [seen("a"), *(seen({"a", str(noise)}) for noise in range(200)), seen("bc"), seen("bc")]:
        backlog.add(found)
        while task := backlog.next_triage(is_closing=False, may_reduce=True):
            reduced += [task.evidence.traits] * (task.seconds is not None)
            backlog.take(task, TriageResult(confirmed(task.evidence, task.seconds is not None)))
    assert reduced == [{"a"}, {"b", "c"}]


@pytest.mark.parametrize(("listed", "prefers_swaps", "is_kept"), [(3, True, True), (1, True, False), (3, False, False)])
def test_the_form_with_a_swap_is_kept_if_it_is_the_usual_one_and_no_gate_is_asking(listed, prefers_swaps, is_kept):
    state = CampaignState(Identity("mine:Dialect", (), (), 0, (0, 1), ()))
    backlog = Backlog(state, Settings(prefers_swaps=prefers_swaps))
    always = Evidence(Case(Subject(""), (PassStep("P"),)), Failure("wrong", "", pass_name="P"), BASE, None)
    for found in (always, *[replace(always, passing=CaseVariant(BASE.order, -1))] * listed):
        backlog.add(found)
    assert (backlog.next_triage(is_closing=True, may_reduce=True).evidence.passing is not None) == is_kept
