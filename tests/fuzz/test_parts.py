"""The pieces that decide what counts as the same, as smaller, and as worth another look."""

from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from random import Random

import pytest
from fuzz_helpers import ADD

from anyorder import ir
from anyorder.fuzz.backend import Effort
from anyorder.fuzz.campaign.feedback import Feedback
from anyorder.fuzz.campaign.planner import Planner
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.settings import Settings
from anyorder.fuzz.campaign.state import CampaignState, Identity
from anyorder.fuzz.campaign.tallies import PassTally, Tally
from anyorder.fuzz.campaign.tasks import Corpus, Recipe, Search, SearchResult
from anyorder.fuzz.generate import ALL_FEATURES, Feature, generate
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.model import (
    BASE,
    LESSON,
    Case,
    CaseVariant,
    Description,
    Evidence,
    Failure,
    PassStep,
    Subject,
    TargetSpec,
)
from anyorder.fuzz.registry import open_target
from anyorder.fuzz.targets.air.edits import EDITS
from anyorder.fuzz.targets.air.listing import unlisted
from anyorder.fuzz.targets.air.oracle import Oracle
from anyorder.fuzz.targets.air.tidy import scopes_in, tidy
from anyorder.fuzz.triage import UNREDUCED, TriageResult, triage
from anyorder.harness.engine.order import Order, Rule
from anyorder.harness.findings import Finding, finding_id
from anyorder.harness.guest.tracing.branches import count_branches, recording


def test_presentations_share_a_key_and_other_programs_do_not():
    programs = [generate(seed, ALL_FEATURES - {Feature.NESTED_GRAPH}).program for seed in range(15)]
    keys = [{unlisted(ir.to_text(ir.present(program, seed))) for seed in range(4)} for program in programs]
    assert all(len(each) == 1 for each in keys) and len(set().union(*keys)) == len(programs)


def test_the_key_sees_the_start_state_and_the_order_of_statements():
    def text(first, second, states):
        code = f"{{\n      y = {first}\n      y = {second}\n    }}"
        return ADD.replace("{ y = x0 + x1 }", code).replace("  state s0 {", f"{states}  state s0 {{")

    assert unlisted(text(1, 2, "")) != unlisted(text(2, 1, ""))
    assert unlisted(text(1, 2, "  state s9 {}\n")) != unlisted(text(1, 2, "  start s0\n  state s9 {}\n"))


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("x0 + x1", "x1 + x0", None),
        ("x0 + x1", "x0", "wrong"),
        ("B[0]", "B[0, 0]", "invalid"),
        ("n3 = access B", "n3 = access B\n    n4 = tasklet () -> (y) { y = 1 }\n    n4.y -> n3: B[0]", "race"),
    ],
)
def test_the_oracle_names_the_kind(old, new, kind):
    failure = Oracle(Subject(ADD), summaries=True).judge(ADD.replace(old, new))
    assert (failure and failure.kind) == kind


def test_every_kind_of_edit_gives_valid_programs():
    programs = [generate(seed).program for seed in range(12)]
    for edit in EDITS:
        changed = 0
        for program in programs:
            editor = ir.Editor(program.copy())
            scopes = scopes_in(editor.program)
            with suppress(ir.IRError, StopIteration):
                next(edit.actions(editor, ir.make_inputs(program).symbols))()
                tidy(editor, scopes)
                ir.validate(editor.program)
                changed += ir.to_text(editor.program) != ir.to_text(program)
        assert changed, edit


def test_each_arm_of_a_condition_is_a_branch(tmp_path):
    file = tmp_path / "both.py"
    file.write_text("def both(a, b):\n    if a and b:\n        return 1\n    return 0\n")
    space, taken = {}, {}
    exec(compile(file.read_text(), str(file), "exec"), space)
    counts = []
    for arguments in ((0, 0), (1, 0), (1, 1)):
        with recording({str(file): "both"}, taken):
            space["both"](*arguments)
        counts.append(len(taken))
    assert counts == [1, 3, 4] and count_branches(str(file)) == 4


class TestPlanner:
    OTHER = CaseVariant(Order(default=Rule("reverse")))

    @pytest.fixture
    def planner(self):
        description = Description(("Broken", "Sound"), checks={"Broken": (), "Sound": ()})
        state = CampaignState(Identity("builtin", (), (), 0, (0, 1), ()), description)
        return Planner(state, Settings(), Corpus(), Effort(batch=8))

    def see(self, planner, *, passing=None, kind="wrong", met_choice=False):
        failure = Failure(kind, "", pass_name="Broken")
        found = Evidence(Case(Subject(ADD), (PassStep("Broken"),)), failure, BASE, passing, met_choice=met_choice)
        planner.take_search(SearchResult(Tally(programs=1), failures=[found]))
        return planner.backlog.next_triage(is_closing=False, may_reduce=True)

    def answer(self, planner, task):
        found, is_reduced = task.evidence, task.seconds is not None
        cause = finding_id("fuzz", *found.failure.symptom)
        finding = Finding(cause, found.failure.kind, "any", nodes=3 if is_reduced else None)
        planner.backlog.take(task, TriageResult(replace(found, finding=finding, cause=cause, is_reduced=is_reduced)))
        return planner.backlog.next_triage(is_closing=False, may_reduce=True)

    def report(self, planner, task):
        reduction = self.answer(planner, task)
        assert task.seconds is None and reduction.seconds and reduction.improves
        assert self.answer(planner, reduction) is None

    def test_a_known_cause_is_not_reduced_again_and_its_pass_runs_less(self, planner):
        self.report(planner, self.see(planner))
        assert not any(self.see(planner) for _ in range(100))
        weights = planner.next_search().weights
        assert weights["Broken"] < weights["Sound"] / 4

    def test_a_pass_that_seldom_applies_is_tried_most(self, planner):
        tally = Tally(programs=1000)
        tally.passes = {"Broken": PassTally(tried=1000, hits=10), "Sound": PassTally(tried=1000, hits=900)}
        planner.take_search(SearchResult(tally))
        weights = planner.next_search().weights
        assert weights["Broken"] > 4 * weights["Sound"] > 0

    def test_what_the_checks_said_does_not_steer(self):
        state = CampaignState(
            Identity("builtin", (), (), 0, (0, 1), ()), Description(("P", "Q"), checks={"P": ("a",), "Q": ("b",)})
        )
        state.feedback.hits.update({"P check a True": 99, "Q check b True": 50, "Q check b False": 50})
        search = Planner(state, Settings(), Corpus(), Effort(batch=8)).next_search()
        assert search.weights["P"] == search.weights["Q"] and not any(recipe.focus for recipe in search.recipes)

    def test_an_order_dependent_form_is_taken_up_even_so(self, planner):
        self.report(planner, self.see(planner))
        assert self.see(planner, passing=self.OTHER).evidence.passing == self.OTHER

    def test_a_failure_that_met_a_choice_is_saved_but_waits_for_that_form_to_be_reduced(self, planner):
        assert self.answer(planner, self.see(planner, met_choice=True)) is None
        assert any(self.see(planner, met_choice=True) for _ in range(20))

    def test_meanwhile_its_pass_gets_extra_programs(self, planner):
        assert not any(recipe.focus for recipe in planner.next_search().recipes)
        self.answer(planner, self.see(planner, met_choice=True))
        assert sum(each.focus == "Broken" and not each.subject for each in planner.next_search().recipes) == 12

    def test_a_divergence_waits_but_is_not_forgotten(self, planner):
        assert self.see(planner, passing=self.OTHER, kind="divergent") is None
        assert planner.backlog.next_triage(is_closing=True, may_reduce=True).evidence.failure.kind == "divergent"


def test_a_lesson_that_does_not_recur_gives_way_to_one_that_does():
    hits = Counter({f"{LESSON}A: a rule": 20, f"{LESSON}B: chance": 1})
    feedback = Feedback(hits, given=Counter({"A: a rule": 1000, "B: chance": 1000}))
    drawn = Counter(lesson for lessons in islice(feedback.lessons(Random(0)), 100) for lesson in lessons)
    assert drawn["A: a rule"] > 20 * drawn["B: chance"]
    assert feedback.given["A: a rule"] == 1000 + drawn["A: a rule"]


@pytest.mark.parametrize(("compiled", "turn", "listings"), [(0, 0, 3), (1, 0, 2), (1, None, 5)])
def test_a_case_that_needs_a_compiler_leaves_more_listings_for_later_once_its_turn_is_over(compiled, turn, listings):
    with closing(open_target(TargetSpec(passes=("FuseStates",), compile=False))) as target:
        read = target.read
        target.read = lambda *run: replace(read(*run), counters={"compiled": compiled})
        target.effort = replace(target.effort, listings_per_turn=5)
        recipe = Recipe(0, 0, Subject(ADD, origin="add.air"), rounds=(("FuseStates",),), entry=0, presents_idle=True)
        searched = Searcher(Executor(target), Search((recipe,), {"FuseStates": 1.0}, turn=turn)).run()
    assert searched.programs[0].count_listings("FuseStates") == 1 + listings


def test_a_reduction_that_had_no_time_is_not_called_one():
    with closing(open_target(TargetSpec(passes=("FuseStates",), plants=("FuseStates.only_exit",)))) as target:
        executor, recipes = Executor(target), tuple(Recipe(seed, seed) for seed in range(30))
        [failure, *_] = Searcher(executor, Search(recipes, {"FuseStates": 1.0})).run().failures
        found = triage(executor, failure, 0).found
    assert not found.is_reduced
    assert UNREDUCED in found.reported.hints
