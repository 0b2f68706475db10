"""How a campaign shares its time among recorded programs and their passes."""

from random import Random

import pytest

from anyorder.fuzz.backend import Effort
from anyorder.fuzz.campaign.corpus import CorpusSchedule
from anyorder.fuzz.campaign.state import CampaignState, Identity
from anyorder.fuzz.campaign.tallies import ProgramTally
from anyorder.fuzz.campaign.tasks import Corpus
from anyorder.fuzz.model import Subject

WEIGHTS = dict.fromkeys(["Common", "Own", "Rare"], 1.0)


def schedule_of(count, *, mutates=True, seconds=60.0, own_pass_share=0):
    state = CampaignState(Identity("dace", (), (), 1, (0, 1), ()), seconds_left=seconds)
    subjects = [Subject("", options={"passes": ["Own", "AnAnalysis"]}, origin=str(each)) for each in range(count)]
    return state, CorpusSchedule(
        state, Corpus(subjects, [""] * len(subjects)), Effort(own_pass_share=own_pass_share), mutates
    )


def test_a_program_meets_its_own_pass_first_and_then_the_rarest():
    state, schedule = schedule_of(2)
    state.tally.of("Common").programs = 1000
    [recipe] = schedule.turn(range(8), {**WEIGHTS, **dict.fromkeys("abcdef", 1.0)}, Random(0))
    assert recipe.rounds[0] == ("Own",) and recipe.rounds[-1][-1] == "Common"


def test_turns_are_shorter_in_a_large_corpus():
    assert schedule_of(500, seconds=600)[1].turn_seconds * 500 <= 600 / 4 < schedule_of(5)[1].turn_seconds * 500


def met_all(**known):
    return ProgramTally(visits=1, tried=set(WEIGHTS), **known)


def test_a_program_whose_turn_ended_early_meets_the_other_passes_before_near_misses():
    _, schedule = schedule_of(1)
    schedule.take({0: ProgramTally(visits=1, tried={"Own"}, applied={"Own"})}, 10)
    assert not near_misses(schedule)
    schedule.take({0: ProgramTally(visits=5)}, 10)  # The others may never be planned.
    assert near_misses(schedule)


def near_misses(schedule):
    turns = [schedule.turn(range(8), WEIGHTS, Random(seed))[0] for seed in range(40)]
    return [(each.entry, each.rounds, each.edit_sites) for each in turns if each.is_near_miss]


def test_near_misses_go_to_a_rare_pass_on_a_program_where_it_applied():
    for mutates in True, False:
        state, schedule = schedule_of(2, mutates=mutates)
        state.tally.of("Common").programs = 1000
        schedule.take({0: met_all(applied={"Common"}), 1: met_all(applied={"Rare"}, edit_sites={"Rare in 1 0"})}, 1)
        assert set(near_misses(schedule)) == ({(1, (("Rare",),), ("Rare in 1 0",))} if mutates else set())


@pytest.mark.parametrize("verdict", [{"validated": {"Rare"}}, {"unjudged": {"Rare": "it has no result"}}])
def test_most_near_misses_go_to_a_pass_whose_outputs_can_be_compared(verdict):
    state, schedule = schedule_of(2)
    state.tally.of("Common").programs = 1000
    schedule.take({0: met_all(applied={"Common"}), 1: met_all(applied={"Rare"}, **verdict)}, 1)
    entries = [entry for entry, _, _ in near_misses(schedule)]
    assert entries.count(0) > 2 * entries.count(1) > 0


def test_a_program_whose_outputs_mostly_get_no_verdict_gets_a_quarter_of_the_time():
    _, schedule = schedule_of(3, mutates=False)
    verdicts = [
        {"compared": set(WEIGHTS)},
        {"validated": {"Common", "Own"}, "unjudged": {"Rare": "the pass took too long"}},
        {"validated": {"Common"}, "unjudged": dict.fromkeys(["Own", "Rare"], "it has no result")},
    ]
    turns = [0, 0, 0]
    for seed in range(90):
        [recipe] = schedule.turn(range(8), WEIGHTS, Random(seed))
        schedule.take({recipe.entry: met_all(**verdicts[recipe.entry])}, 1)
        turns[recipe.entry] += 1
    assert turns == [40, 40, 10]


def test_a_slow_program_gets_no_near_misses_even_for_a_rare_pass():
    state, schedule = schedule_of(10)
    state.tally.of("Common").programs = 1000
    schedule.take({entry: met_all(applied={"Common"}) for entry in range(9)}, 9)
    schedule.take({9: met_all(applied={"Rare"})}, 100)
    assert {rounds for _, rounds, _ in near_misses(schedule)} == {(("Common",),)}


def test_a_first_turn_in_a_large_corpus_leaves_out_the_passes_that_were_tested():
    weights = {**WEIGHTS, **dict.fromkeys("abcdef", 1.0)}
    for count, left_out in (500, {"Common"}), (2, set()):
        state, schedule = schedule_of(count)
        state.tally.of("Common").presented = state.tally.of("Own").presented = 1
        [recipe] = schedule.turn(range(8), weights, Random(0))
        assert weights.keys() - {name for names in recipe.rounds for name in names} == left_out


def test_of_many_passes_a_file_meets_its_own_alone_first_and_most():
    weights = {**WEIGHTS, **dict.fromkeys("abcdef", 1.0)}
    _, schedule = schedule_of(1, mutates=False, own_pass_share=0.75)
    assert schedule.turn(range(8), weights, Random(0))[0].rounds == (("Own",),)
    schedule.take({0: ProgramTally(visits=1, tried={"Own"})}, 1)
    turns = [schedule.turn(range(8), weights, Random(seed))[0] for seed in range(100)]
    assert 60 < sum(each.rounds == (("Own",),) for each in turns) < 90
