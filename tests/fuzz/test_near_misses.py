"""Parents, and the programs one small step away from them."""

from contextlib import closing
from random import Random

import pytest
from fuzz_helpers import ADD, campaign

from anyorder import ir
from anyorder.fuzz.campaign import Settings, run_campaign
from anyorder.fuzz.campaign.folder import load_state
from anyorder.fuzz.campaign.parents import MOST_NODES, new_parents
from anyorder.fuzz.campaign.planner import Planner
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.state import Identity, State
from anyorder.fuzz.generate import generate, mutations
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.model import BASE
from anyorder.fuzz.registry import open_target
from anyorder.fuzz.targets import Case, Description, Step, Subject, TargetSpec, Unusable
from anyorder.fuzz.targets.air.oracle import Oracle


@pytest.fixture(scope="module")
def executor():
    with closing(open_target(TargetSpec(compile=False))) as target:
        yield Executor(target)


def is_defined(text):
    try:
        return bool(Oracle(Subject(text), summaries=True, budget=3000))
    except Unusable:
        return False


@pytest.mark.parametrize("kind", mutations.KINDS, ids=lambda kind: f"{kind.__module__}.{kind.__name__}")
def test_every_kind_of_mutation_gives_other_programs_that_are_defined(kind):
    def mutated(seed):
        program = generate(seed, size=8).program
        before = ir.to_text(program)
        for place in list(kind(ir.Editor(program), Random(seed)))[-1:]:
            place.make()
        return ir.to_text(program) != before and is_defined(ir.to_text(program))

    assert any(map(mutated, range(60)))


def test_a_parent_is_a_small_part_in_which_the_pass_applies(executor):
    subjects = [Subject(ir.to_text(generate(seed, size=40).program)) for seed in range(8)]
    seen = executor.observe_all([(Case(each, (Step("DeadDataflowElimination"),)), BASE) for each in subjects])
    parents, failing = new_parents(executor, ["DeadDataflowElimination"] * 8, seen, [], Random(0))
    assert parents and not failing and all(executor.observe(case, BASE).result.applications for case in parents)
    assert all(ir.parse(case.subject.text).node_count() <= MOST_NODES for case in parents)


def test_a_pass_that_fails_only_on_a_parent_is_reported(tmp_path):
    [finding] = campaign("FailsOnCutouts", tmp_path, programs=8).findings
    assert (finding.kind, finding.pass_name) == ("crash", "FailsOnCutouts")


def test_parents_of_a_pass_that_is_gone_are_left_alone():
    state = State(Identity("mine", (), (), 0, (0, 1), ()), Description(("Renamed",), checks={"Renamed": ()}))
    state.feedback.keep([Case(Subject(ADD), (Step("Old"),))])
    assert not any(recipe.is_near_miss for recipe in Planner(state, Settings(), (), batch=8).next_search().recipes)


def test_a_pass_without_parents_gets_new_programs_in_place_of_near_misses_for_a_while():
    checks = {"Rich": ("a",), "Poor": ("b",)}
    state = State(Identity("mine", (), (), 0, (0, 1), ()), Description(tuple(checks), checks=checks))
    state.feedback.keep([Case(Subject(ADD), (Step("Rich"),))])
    search = Planner(state, Settings(), (), batch=24).next_search()
    kinds = {(recipe.focus, recipe.rounds) for recipe in search.recipes if recipe.focus or recipe.rounds}
    assert kinds == {("", (("Rich",),)), ("Poor", ())} and search.sought == ("Poor",)
    state.tally.of("Poor").tried = 1000
    search = Planner(state, Settings(), (), batch=24).next_search()
    assert sum(recipe.is_near_miss for recipe in search.recipes) == 36 and not search.sought


@pytest.mark.parametrize("seed", range(4))
def test_a_transient_that_is_read_too_early_can_be_given_a_value(seed):
    program = ir.parse(ADD.replace("argument A", "transient A"))
    assert not is_defined(ir.to_text(program))
    mutations.initialise(program, Random(seed))
    assert is_defined(ir.to_text(program))


@pytest.mark.parametrize("shard", range(5))
def test_every_shard_traces_branches(executor, shard):
    state = State(Identity("builtin", (), (), 0, (shard, 5), ()), executor.target.describe())
    search = Planner(state, Settings(), (), batch=2).next_search()
    reached = Searcher(executor, search).run().reached
    assert {count for thing, count in reached.items() if " branch " in thing} == {1}


def test_near_misses_are_defined_varied_and_follow_from_the_seed(executor):
    texts = [executor.target.near_miss(Subject(ADD), (), Random(seed)).text for seed in range(20)]
    assert all(map(is_defined, texts)) and len(set(texts)) >= 15
    assert executor.target.near_miss(Subject(ADD), (), Random(3)).text == texts[3]


@pytest.mark.parametrize("name", ["DeadDataflowElimination", "simplify"])
def test_a_campaign_keeps_parents_for_its_resumption(tmp_path, name):
    spec = TargetSpec(passes=(name,), compile=False)
    assert run_campaign(Settings(spec, programs=16, seed=1, jobs=1, out=tmp_path)).status == "clean"
    assert load_state(tmp_path).feedback.parents[name]
