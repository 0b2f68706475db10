"""Specimens, and the programs one small step away from them."""

from contextlib import closing
from random import Random

import pytest
from fuzz_helpers import ADD, campaign

from anyorder import ir
from anyorder.fuzz.campaign import Settings, run_campaign
from anyorder.fuzz.campaign.folder import load_state
from anyorder.fuzz.campaign.planner import Planner
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.specimens import MOST_NODES, cut_specimens, near_miss
from anyorder.fuzz.campaign.state import Identity, State
from anyorder.fuzz.generate import generate, nudges
from anyorder.fuzz.judge.oracle import Oracle
from anyorder.fuzz.judge.prober import Prober
from anyorder.fuzz.targets import Case, Description, Step, Subject, TargetSpec, Unusable
from anyorder.fuzz.targets.registry import open_target


@pytest.fixture(scope="module")
def prober():
    with closing(open_target(TargetSpec(compile=False))) as target:
        yield Prober(target)


def is_defined(text):
    try:
        return bool(Oracle(Subject(text), summaries=True, budget=3000))
    except Unusable:
        return False


@pytest.mark.parametrize("kind", nudges.KINDS, ids=lambda kind: f"{kind.__module__}.{kind.__name__}")
def test_every_kind_of_nudge_gives_other_programs_that_are_defined(kind):
    def nudged(seed):
        program = generate(seed, size=8).program
        before = ir.to_text(program)
        for place in list(kind(ir.Editor(program), Random(seed)))[-1:]:
            place.make()
        return ir.to_text(program) != before and is_defined(ir.to_text(program))

    assert any(map(nudged, range(60)))


def test_a_specimen_is_a_small_part_in_which_the_pass_applies(prober):
    subjects = [Subject(ir.to_text(generate(seed, size=40).program)) for seed in range(8)]
    cut = cut_specimens(prober, [Case(each, (Step("DeadDataflowElimination"),)) for each in subjects], Random(0))
    assert any(seen.result.applications for seen in cut)
    assert all(ir.parse(seen.case.subject.text).node_count() <= MOST_NODES for seen in cut)


def test_a_pass_that_fails_only_on_a_specimen_is_reported(tmp_path):
    [finding] = campaign("FailsOnCutouts", tmp_path, programs=8).findings
    assert (finding.kind, finding.pass_name) == ("crash", "FailsOnCutouts")


def test_specimens_of_a_pass_that_is_gone_are_left_alone():
    state = State(Identity("mine", (), (), 0, (0, 1), ()), Description(("Renamed",), checks={"Renamed": ()}))
    state.feedback.keep([Case(Subject(ADD), (Step("Old"),))])
    assert not any(recipe.specimen for recipe in Planner(state, Settings(), (), batch=8).next_search().recipes)


def test_a_pass_without_specimens_gets_new_programs_in_place_of_near_misses_for_a_while():
    checks = {"Rich": ("a",), "Poor": ("b",)}
    state = State(Identity("mine", (), (), 0, (0, 1), ()), Description(tuple(checks), checks=checks))
    state.feedback.keep([Case(Subject(ADD), (Step("Rich"),))])
    search = Planner(state, Settings(), (), batch=24).next_search()
    kinds = {(recipe.focus, recipe.specimen is not None) for recipe in search.recipes if recipe.focus}
    assert kinds == {("Rich", True), ("Poor", False)} and search.sought == ("Poor",)
    state.tally.of("Poor").tried = 1000
    search = Planner(state, Settings(), (), batch=24).next_search()
    assert all(recipe.specimen for recipe in search.recipes[-36:]) and not search.sought


@pytest.mark.parametrize("seed", range(4))
def test_a_transient_that_is_read_too_early_can_be_given_a_value(seed):
    program = ir.parse(ADD.replace("argument A", "transient A"))
    assert not is_defined(ir.to_text(program))
    nudges.initialise(program, Random(seed))
    assert is_defined(ir.to_text(program))


@pytest.mark.parametrize("shard", range(5))
def test_every_shard_traces_branches(prober, shard):
    state = State(Identity("builtin", (), (), 0, (shard, 5), ()), prober.target.describe())
    search = Planner(state, Settings(), (), batch=2).next_search()
    reached = Searcher(prober, search).run().reached
    assert {count for thing, count in reached.items() if " branch " in thing} == {1}


def test_near_misses_are_defined_varied_and_follow_from_the_seed(prober):
    texts = [near_miss(prober, Subject(ADD), seed).text for seed in range(20)]
    assert all(map(is_defined, texts)) and len(set(texts)) >= 15
    assert near_miss(prober, Subject(ADD), 3).text == texts[3]


@pytest.mark.parametrize("name", ["DeadDataflowElimination", "simplify"])
def test_a_campaign_keeps_specimens_for_its_resumption(tmp_path, name):
    spec = TargetSpec(passes=(name,), compile=False)
    assert run_campaign(Settings(spec, programs=16, seed=1, jobs=1, out=tmp_path)).status == "clean"
    assert load_state(tmp_path).feedback.specimens[name]
