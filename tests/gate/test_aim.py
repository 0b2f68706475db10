"""The suite and the campaign spend their time on the diff."""

from random import Random

from gate_repos import BUGGY, CLEAN, project

from anyorder.fuzz.backend import Effort
from anyorder.fuzz.campaign import Settings
from anyorder.fuzz.campaign.aim import Aiming
from anyorder.fuzz.campaign.corpus import CorpusSchedule
from anyorder.fuzz.campaign.state import CampaignState, Identity
from anyorder.fuzz.campaign.tasks import Corpus, Lead
from anyorder.fuzz.model import Subject
from anyorder.harness.guest.tracing.reach import MET_CHOICE, RAN

LOWERING = "comp/lowering.py"
SUITE = '[tool.anyorder]\npackages = ["comp"]\npytest = { arguments = ["tests"], orders = 2 }\n'
TESTS = """
from comp.lowering import lower, spill
def test_lower():
    assert lower("ab") == ["A", "B"]
def test_spill():
    assert spill() == ["x", "y"]
def test_neither():
    assert 1
"""
SPILL = "def spill():\n    return list({'x', 'y'})\n"
PASSES = """
from anyorder.passes import Pass

class Idle(Pass[int]):
    def match(self, graph):
        return []
    def apply(self, editor, match):
        pass

class Tidy(Idle):
    def match(self, graph):
        names = {order}(set("ab"))
        if not graph:
            names = {order}(names)
        return []
"""


def test_the_suite_runs_the_tests_that_reach_the_diff_and_holds_them_against_the_base(new_repo):
    repo = new_repo({**project(CLEAN + SPILL, SUITE), "tests/test_it.py": TESTS})
    repo.write({LOWERING: BUGGY + SPILL.replace("list(", "list(iter(").replace("})", "}))")})
    ran = repo.gate()
    assert (ran.code, ran.blamed) == (1, [("new", LOWERING, 3), ("known", LOWERING, 5)]), ran.out
    assert "chose 2 of 3 tests" in ran.notes

    repo.write({LOWERING: CLEAN + SPILL, "README.md": "Lowers things."})
    ran = repo.gate()
    assert (ran.code, "chose 0 of 3 tests" in ran.notes) == (0, True), ran.out


def test_a_campaign_says_which_changed_lines_of_a_pass_it_reached(new_repo):
    config = '[tool.anyorder]\nfuzz = { target = "tidy:Tidy", compile = false }\ncampaign = { programs = 2 }\n'
    repo = new_repo({"pyproject.toml": config, "tidy.py": PASSES.format(order="sorted")})
    repo.write({"tidy.py": PASSES.format(order="list")})
    report = repo.gate().report
    assert report["choices"] == [{"file": "tidy.py", "line": 11, "met": True}]
    assert report["unreached"] == [{"file": "tidy.py", "line": 13}]


def test_most_turns_go_to_the_favoured_pass_and_then_to_the_program_that_met_a_choice():
    subjects = [Subject("x" * (size + 1), origin=f"{size}.air") for size in range(50)]
    subjects[30] = Subject("x" * 99, origin="own.air", options={"passes": ["Changed"]})
    schedule = CorpusSchedule(
        CampaignState(Identity("builtin", (), (), 0, (0, 1), ())),
        Corpus(subjects, [""] * len(subjects)),
        Effort(),
        True,
    )
    aiming, rng = Aiming(Settings(favour=("Helper", "Changed"), aim={"/a.py": [1]}), ["Other", "Changed"]), Random(0)

    def turns(count):
        return [recipe for _ in range(count) for recipe in aiming.turn(schedule, [0], rng)]

    first = turns(10)
    assert (first[0].entry, {recipe.rounds for recipe in first}) == (30, {(("Changed",),)})
    assert len({recipe.entry for recipe in first}) == len(first) > 5
    aiming.take({Lead(7, "Changed"): [("/a.py", 1, MET_CHOICE)], Lead(8, "Changed"): [("/a.py", 1, RAN)]})
    later = turns(100)
    followed = [recipe for recipe in later if recipe.entry == 7]
    assert len(followed) > 10 * sum(recipe.entry == 8 for recipe in later)
    assert {recipe.is_near_miss for recipe in followed} == {True, False}


def test_a_line_that_one_program_reaches_is_followed_as_much_as_one_that_all_do():
    subjects = [Subject("x", origin=f"{number}.air") for number in range(20)]
    schedule = CorpusSchedule(
        CampaignState(Identity("builtin", (), (), 0, (0, 1), ())),
        Corpus(subjects, [""] * len(subjects)),
        Effort(),
        True,
    )
    aiming, rng = Aiming(Settings(aim={"/a.py": [1, 2]}), ["Changed"]), Random(0)
    aiming.take({Lead(entry, "Changed"): [("/a.py", 1 + (entry == 7), MET_CHOICE)] for entry in range(20)})
    followed = [each.entry for _ in range(200) for each in aiming.turn(schedule, [0], rng) if not each.is_scouting]
    assert 0.4 < followed.count(7) / len(followed) < 0.6


DIALECT = """
def declare(words):
    names = {unique}(words)
    return [*names, *words]

class Words:
    suffix = ".txt"
    parse, print = staticmethod(str.split), staticmethod(" ".join)
    def passes(self):
        return dict(declare=declare)
    def present(self, words, arrange):
        return words
    def run(self, words, rng):
        return len(set(words))
"""


def test_an_ordered_set_made_plain_in_a_pass_is_blocked_on_its_line(new_repo):
    config = '[tool.anyorder]\nfuzz = { target = "words:Words", corpus = "corpus" }\ncampaign = { programs = 2 }\n'
    corpus = {"corpus/one.txt": "a", "corpus/two.txt": "a b"}
    repo = new_repo({"pyproject.toml": config, "words.py": DIALECT.format(unique="dict.fromkeys"), **corpus})
    repo.write({"words.py": DIALECT.format(unique="set")})
    ran = repo.gate()
    assert (ran.code, ran.blamed) == (1, [("new", "words.py", 3)]), ran.out + ran.err
    assert ("created", 2) in [(at["role"], at["line"]) for at in ran.report["findings"][0]["blame"]]
    assert ran.report["choices"] == [{"file": "words.py", "line": 2, "met": True}]


def test_an_old_fault_that_most_orders_meet_does_not_hide_a_new_one(new_repo):
    old_faults = "".join(f"    assert list({{1, 2, 3, {n}}}) == [1, 2, 3, {n}]\n" for n in range(4, 8)) * 3
    dialect = DIALECT.replace("    return [*names, *words]\n", "    words = [*names, *words]\n{old}    return words\n")
    config = '[tool.anyorder]\nfuzz = { target = "words:Words", corpus = "corpus" }\ncampaign = { programs = 1 }\n'
    before = dialect.format(unique="dict.fromkeys", old=old_faults)
    repo = new_repo({"pyproject.toml": config, "words.py": before, "corpus/two.txt": "a b"})
    repo.write({"words.py": dialect.format(unique="set", old=old_faults)})
    ran = repo.gate()
    assert (ran.code, [each for each in ran.blamed if each[0] == "new"]) == (1, [("new", "words.py", 3)]), ran.out
