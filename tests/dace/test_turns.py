"""How a campaign shares its time among recorded programs and their passes."""

from random import Random

from anyorder.fuzz.campaign.corpus import Rota
from anyorder.fuzz.campaign.state import Identity, State
from anyorder.fuzz.campaign.tasks import Visit
from anyorder.fuzz.model import Subject

WEIGHTS = dict.fromkeys(["Common", "Own", "Rare"], 1.0)


def rota_of(count, *, mutates=True, seconds=60.0):
    state = State(Identity("dace", (), (), 1, (0, 1), ()), seconds_left=seconds)
    subjects = [Subject("", options={"passes": ["Own", "AnAnalysis"]}, origin=str(each)) for each in range(count)]
    return state, Rota(state, subjects, mutates)


def test_a_program_meets_its_own_pass_first_and_then_the_rarest():
    state, rota = rota_of(2)
    state.tally.of("Common").programs = 1000
    [recipe] = rota.turn(range(8), WEIGHTS, Random(0))
    assert recipe.rounds == (("Own",), ("Rare", "Common"))


def test_turns_are_shorter_in_a_large_corpus():
    assert rota_of(500, seconds=600)[1].turn_seconds * 500 <= 600 / 4 < rota_of(5)[1].turn_seconds * 500


def met_all(**known):
    return Visit(1, tried=set(WEIGHTS), **known)


def test_a_program_whose_turn_ended_early_meets_the_other_passes_before_near_misses():
    _, rota = rota_of(1)
    rota.take({0: Visit(1, tried={"Own"}, applied={"Own"})}, 10)
    assert not near_misses(rota)
    rota.take({0: Visit(5)}, 10)  # The others may never be planned.
    assert near_misses(rota)


def near_misses(rota):
    turns = [rota.turn(range(8), WEIGHTS, Random(seed))[0] for seed in range(40)]
    return [(each.entry, each.rounds, each.hints) for each in turns if each.is_near_miss]


def test_near_misses_go_to_a_rare_pass_on_a_program_where_it_applied():
    for mutates in True, False:
        state, rota = rota_of(2, mutates=mutates)
        state.tally.of("Common").programs = 1000
        rota.take({0: met_all(applied={"Common"}), 1: met_all(applied={"Rare"}, hints={"Rare in 1 0"})}, 1)
        assert set(near_misses(rota)) == ({(1, (("Rare",),), ("Rare in 1 0",))} if mutates else set())


def test_a_slow_program_gets_no_near_misses_even_for_a_rare_pass():
    state, rota = rota_of(10)
    state.tally.of("Common").programs = 1000
    rota.take({entry: met_all(applied={"Common"}) for entry in range(9)}, 9)
    rota.take({9: met_all(applied={"Rare"})}, 100)
    assert {rounds for _, rounds, _ in near_misses(rota)} == {(("Common",),)}


def test_a_first_turn_in_a_large_corpus_leaves_out_the_passes_that_were_tested():
    weights = {**WEIGHTS, **dict.fromkeys("abcdef", 1.0)}
    for count, left_out in (500, {"Common"}), (2, set()):
        state, rota = rota_of(count)
        state.tally.of("Common").presented = state.tally.of("Own").presented = 1
        [recipe] = rota.turn(range(8), weights, Random(0))
        assert weights.keys() - {name for names in recipe.rounds for name in names} == left_out
