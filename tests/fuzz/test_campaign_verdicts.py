"""When a campaign, a reduction or a replay may say "clean", and what it says when it may not."""

import json
from pathlib import Path

import numpy as np
import pytest
from fuzz_helpers import ADD, campaign, corpus, spec

from anyorder import ir
from anyorder.fuzz.campaign import Observer, Settings, merge, run_campaign
from anyorder.fuzz.campaign.single import reduce_file
from anyorder.fuzz.campaign.view import pass_table
from anyorder.fuzz.controls import Control, over_all_inputs, why_blind
from anyorder.fuzz.listings import TakenListings
from anyorder.fuzz.replay import replay
from anyorder.fuzz.targets import Subject, TargetSpec
from anyorder.fuzz.targets.air.controls import result_controls
from anyorder.fuzz.targets.air.oracle import HiddenChange, Oracle
from anyorder.harness.reports.diagnostic import format_finding, format_summary
from anyorder.harness.stored.reproducer import Reproducer

ALL_NAN = ADD.replace("y = x0 + x1", "y = sqrt(-1.0 - x0 * x0) + x1")
NO_TASKLET = "format 1\ngraph main {\n  argument A: float64[4]\n  state s0 {\n    n1 = access A\n  }\n}\n"

SUMS = """
import os
from pathlib import Path

def pad(numbers):
    with open(os.environ["LISTINGS_LOG"], "a") as log:
        print(*numbers, file=log)
    return [*numbers, 0]

class Unchecked:
    suffix = ".sum"
    def passes(self): return {"pad": pad, "idle": lambda numbers: numbers}
    def parse(self, text): return [int(word) for word in text.split()]
    def print(self, numbers): return "".join(f"{each}\\n" for each in numbers)
    def present(self, numbers, arrange): return arrange("items", numbers)
    def generate(self, rng): return rng.sample(range(1, 99), 4)
    def validate(self, numbers): return all(each >= 0 for each in numbers) and len(set(numbers)) == len(numbers)

class Sums(Unchecked):
    def run(self, numbers, rng): return sum(numbers)

class HalfBlind(Sums):
    def run(self, numbers, rng): return [sum(numbers), float("nan")]

class MostlyZero(Sums):
    def passes(self): return {"grow": lambda numbers: [*numbers, 100]}
    def run(self, numbers, rng): return [min(numbers), sum(numbers) if rng.random() < 0.25 else 0]

class SeldomWrong(MostlyZero):
    def run(self, numbers, rng): return rng.random() + (sum(numbers) if rng.random() < 0.2 else 0)
"""

MASKED = """format 1
graph main {
  symbol N
  argument A: float64[4]
  argument B: float64[4]
  transient T: float64[4]
  state s0 {
    n1 = access A
    n2 = tasklet (a, b) -> (c) { c = a - b + (a - N) }
    n3 = access T
    n4 = tasklet (t) -> (y) {
      if t > 99:
          y = t
    }
    n5 = access B
    n6 = tasklet (t) -> (z) { z = 99 + t * t }
    n1 -> n2.a: A[0]
    n1 -> n2.b: A[1]
    n2.c -> n3: T[0]
    n3 -> n4.t: T[0]
    n4.y -> n5: B[0] dynamic
    n3 -> n6.t: T[0]
    n6.z -> n5: B[1] wcr min
  }
  state s7 {
    n8 = access A
    n9 = access B
    n8 -> n9: A[3] -> [3]
  }
  s0 -> s7 if (N > 4)
}
"""


def reasons(report):
    return {row["what"].rpartition("/")[2]: row["why"] for row in report.to_data()["unjudged"]}


def files(folder, **texts):
    folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        (folder / f"{name}.air").write_text(text)
    return tuple(folder / f"{name}.air" for name in texts)


@pytest.fixture
def sums(tmp_path, tmp_path_factory, monkeypatch):
    """Runs a campaign on a class of `SUMS`. Its `log` has each listing that the pass was given."""
    (tmp_path / "sums.py").write_text(SUMS)

    def run(name, passes=(), **settings):
        target = TargetSpec(f"sums:{name}", passes, path=(str(tmp_path),))
        return run_campaign(Settings(target, seed=1, out=tmp_path / "out", **settings))

    run.log = tmp_path_factory.mktemp("log") / "listings"
    monkeypatch.setenv("LISTINGS_LOG", str(run.log))
    return run


@pytest.mark.parametrize(
    ("after", "tolerance", "unnoticed"),
    [
        ([5.0, 2.0], 0, None),
        ([0.0, 0.0], 0, None),
        ([np.nan, 5.0], 0, None),
        ([np.nan, 2.0], 0, "negating B"),
        ([np.inf, -np.inf], 0, "doubling"),
        ([1.0, 2.0], 0, "dropping the writes to B"),
        ([1e-9, 2.0], 1e-4, "negating B"),
    ],
)
def test_results_that_would_hide_damage_fail_their_controls(after, tolerance, unnoticed):
    controls = result_controls({"B": np.array([1.0, 2.0])}, ir.Result({"B": np.array(after)}), tolerance, {"B"})
    assert unnoticed in why_blind(controls) if unnoticed else why_blind(controls) is None


def test_one_output_that_is_all_nan_is_not_excused_by_another():
    before = {"A": np.ones(2), "B": np.ones(2)}
    after = ir.Result({"A": np.full(2, 3.0), "B": np.full(2, np.nan)})
    assert "negating B" in why_blind(result_controls(before, after, 0))
    assert why_blind(result_controls({}, ir.Result({}), 0)) == "it has no result that could be compared"


def test_a_state_that_the_inputs_do_not_reach_calls_for_other_inputs():
    text = ADD.replace("  state s0 {", "  symbol N\n  state s9 {}\n  state s0 {").replace(
        "  }\n}", "  }\n  state s5 {\n    n6 = access A\n    n7 = access B\n    n6 -> n7: A[3] -> [3]\n  }\n}"
    )
    text = text.removesuffix("}\n") + "  s9 -> s0\n  s0 -> s5 if (N > 4)\n}\n"
    for size, unnoticed in (4, ["damage in state s5"]), (5, []):
        controls = Oracle(Subject(text, inputs={"seed": 1, "symbols": {"N": size}}), summaries=True).controls()
        assert [each.damage for each in controls if not each.is_noticed] == unnoticed
        assert why_blind(controls) is None


@pytest.mark.parametrize(
    ("old", "new", "doubt"),
    [
        ("T", "Renamed", None),
        ("(t) -> (z) { z = 99 + t * t }", '"label" (t) -> (z) { z = 99 + t * t }', None),
        ("(a, b) -> (c)", "(b, a) -> (c)", None),
        ("a - N", "a - (N + 1 - 1)", None),
        ("a - N", "a - (N + 1)", HiddenChange.IN_DERIVATION),
        ("T: float64", "T: int32", HiddenChange.IN_DERIVATION),
        ("a - b", "b - a", HiddenChange.IN_DERIVATION),
        ("a - N", "N - a", HiddenChange.IN_DERIVATION),
        ("n2.b: A[1]", "n2.b: A[2]", HiddenChange.IN_DERIVATION),
        ("t > 99", "t > 98", HiddenChange.IN_DERIVATION),
        ("B[0] dynamic", "B[2] dynamic", HiddenChange.IN_DERIVATION),
        ("B[1] wcr min", "B[2] wcr min", HiddenChange.IN_DERIVATION),
        ("A[3] -> [3]", "A[2] -> [3]", HiddenChange.IN_IDLE_STATE),
    ],
)
def test_a_change_that_the_inputs_hide_leaves_a_doubt(old, new, doubt):
    oracle = Oracle(Subject(MASKED, inputs={"seed": 1, "symbols": {"N": 4}}), summaries=True)
    output = MASKED.replace(old, new)
    assert output != MASKED and oracle.judge(output) is None
    assert oracle.doubt(output) is doubt
    assert oracle.doubt(output, given=output) is None  # The pass got it so, from a conversion.
    assert oracle.doubt(output, given=oracle.reference.text) is doubt


def test_a_copy_through_another_type_leaves_a_doubt():
    direct = NO_TASKLET.replace("  state", "  argument B: float64[4]\n  transient T: float64[4]\n  state").replace(
        "access A\n", "access A\nn2 = access T\nn3 = access B\nn1 -> n2: A[0] -> [0]\nn2 -> n3: T[0] -> [0]\n"
    )
    oracle = Oracle(Subject(direct), summaries=True)
    assert oracle.doubt(direct.replace("T: float64", "T: int32")) is HiddenChange.IN_DERIVATION


def test_a_fault_that_needs_some_values_is_found_in_one_turn_and_replays(tmp_path):
    programs = files(tmp_path / "corpus", **{f"p{number}": ADD for number in range(6)})
    [finding] = campaign("ClampsResult", tmp_path / "out", programs=6, corpus=programs).findings
    state = json.loads((tmp_path / "out" / "campaign.json").read_text())
    assert all(program["symptoms"] for program in state["corpus"].values())
    assert replay(Reproducer.load(Path(finding.reproducer)), Path(finding.reproducer)).exit_code == 1


def test_an_index_that_is_right_for_one_size_is_found_in_one_turn(tmp_path):
    sized = ADD.replace("  argument A", "  symbol N\n  argument A").replace("A[1]", "A[N - 3]").replace("A[0]", "A[3]")
    programs = files(tmp_path / "corpus", **{f"p{number}": sized for number in range(9)})
    campaign("AssumesSize", tmp_path / "out", programs=9, corpus=programs)
    state = json.loads((tmp_path / "out" / "campaign.json").read_text())
    assert all("wrong" in str(program["symptoms"]) for program in state["corpus"].values())


def test_a_class_gets_further_inputs_even_if_its_results_look_telling(sums, tmp_path):
    programs = tuple(tmp_path / f"{number}.sum" for number in range(12))
    for each in programs:
        each.write_text("1 2")
    sums("SeldomWrong", programs=12, corpus=programs)
    state = json.loads((tmp_path / "out" / "campaign.json").read_text())
    assert all(program["symptoms"] for program in state["corpus"].values())  # Three sets would show it on half.


def test_damage_that_any_inputs_show_is_noticed():
    harmless, missed, seen = Control("x", False), Control("x", False, is_required=True), Control("x", True)
    assert over_all_inputs([harmless, missed]) == [missed]
    assert over_all_inputs([missed, seen, harmless]) == [seen]


def test_a_program_whose_results_are_all_nan_gets_no_verdict(tmp_path):
    report = campaign("Relabel", tmp_path / "out", programs=2, corpus=files(tmp_path, good=ADD, nan=ALL_NAN))
    assert (report.exit_code, list(reasons(report))) == (3, ["nan.air"])
    assert "NaN" in report.inconclusive and "compared 1 pass on 1 of 2 programs" in format_summary(report)
    assert "Not compared" in (tmp_path / "out" / "report.html").read_text()
    assert merge([tmp_path / "out"], tmp_path / "merged").inconclusive == report.inconclusive
    reduced, _ = reduce_file(tmp_path / "nan.air", spec("Relabel"), tmp_path / "reduced", 5)
    assert reduced.exit_code == 3 and "NaN" in reduced.inconclusive


def test_other_inputs_are_tried_before_a_program_is_given_up(tmp_path):
    half_nan = ADD.replace("y = x0 + x1", "y = sqrt(x0) + x1")
    programs = files(tmp_path / "corpus", **{f"p{number}": half_nan for number in range(12)})
    report = campaign("NegatesResult", tmp_path / "out", programs=12, corpus=programs)
    state = json.loads((tmp_path / "out" / "campaign.json").read_text())
    caught = [name for name, program in state["corpus"].items() if program["symptoms"]]
    assert len(caught) >= 10 and len(caught) + len(reasons(report)) == 12


def test_a_folder_is_inconclusive_when_most_of_it_got_no_verdict(tmp_path):
    files(tmp_path / "few", a=ADD, b=ADD, nan=ALL_NAN, **{f"idle{number}": NO_TASKLET for number in range(4)})
    few = campaign("Relabel", tmp_path / "out", programs=7, corpus=(tmp_path / "few",))
    assert few.status == "clean" and len(reasons(few)) == 5
    assert reasons(few)["idle0.air"] == "no pass applied to it"
    cut_short = campaign("Relabel", tmp_path / "out", programs=2, corpus=(tmp_path / "few",))
    assert cut_short.exit_code == 3 and "5 of 7 programs" in cut_short.inconclusive


def test_a_named_file_that_cannot_be_read_is_inconclusive(tmp_path):
    report = campaign("Relabel", tmp_path / "out", programs=1, corpus=files(tmp_path, good=ADD, bad="graph {{"))
    assert report.exit_code == 3 and "line 1" in reasons(report)["bad.air"]


def test_a_pass_that_never_applied_is_inconclusive_if_it_was_named(sums):
    assert sums("Sums", programs=3).status == "clean"
    named = sums("Sums", ("pad", "idle"), programs=3)
    assert named.exit_code == 3 and list(reasons(named)) == ["idle"]
    assert [column.header for column in pass_table(named.details["passes"]).columns] == ["pass", "applied", "programs"]


def test_outputs_that_were_only_validated_are_not_said_to_be_compared(sums):
    last_line = format_summary(sums("Unchecked", programs=3)).splitlines()[-1]
    assert last_line.startswith("clean (validated the outputs of 1 of 2 passes on 3 programs, but compared no results")


def test_each_output_of_a_class_must_show_something(sums, tmp_path):
    assert "item 1 of what run() gives is NaN" in sums("HalfBlind", programs=2).inconclusive
    sums("MostlyZero", programs=40)
    tally = json.loads((tmp_path / "out" / "campaign.json").read_text())["tally"]
    assert tally["compared"] <= 2 < tally["failed"]  # With three sets of inputs, about 17 would be taken for right.


@pytest.mark.parametrize(("items", "turns", "listings"), [(3, 4, 6), (4, 1, 24), (7, 3, 1 + 3 * 48)])
def test_no_other_listing_is_run_twice_and_the_report_counts_them(sums, tmp_path, items, turns, listings):
    written = " ".join(map(str, range(1, items + 1)))
    (tmp_path / "one.sum").write_text(written)
    report = sums("Sums", ("pad",), programs=turns, corpus=(tmp_path / "one.sum",))
    others = [line for line in sums.log.read_text().splitlines() if line != written]
    assert len(others) == len(set(others)) == listings - 1
    assert (report.status, report.details["listings"]) == ("clean", listings)


@pytest.mark.parametrize(("items", "listings"), [(3, 5), (7, 2 * 48)])
def test_shards_run_different_listings(sums, tmp_path, items, listings):
    written = " ".join(map(str, range(1, items + 1)))
    (tmp_path / "one.sum").write_text(written)
    for shard in 0, 1:
        assert sums("Sums", ("pad",), programs=2, shard=(shard, 2), corpus=(tmp_path / "one.sum",)).status == "clean"
    others = [line for line in sums.log.read_text().splitlines() if line != written]
    assert len(others) == len(set(others)) == listings


def test_turns_that_run_side_by_side_take_different_listings():
    first = TakenListings.after({"P": 0b101}, [], 2)
    second = TakenListings.after({"P": 0b101}, [first], 2)
    assert (first.first_free("P", 2), second.first_free("P", 2)) == ([1, 3], [4, 5])
    assert (first.first_free("Q", 2), second.first_free("Q", 2)) == ([0, 1], [2, 3])


def test_a_wrong_result_that_does_not_come_back_alone_is_not_clean(tmp_path):
    report = campaign("WrongWhenWarm", tmp_path / "out", programs=1, corpus=corpus(tmp_path))
    assert report.exit_code == 3 and "did not happen again" in report.inconclusive


def test_a_replay_whose_results_hide_the_failure_is_no_fix(tmp_path):
    [finding] = campaign("NegatesResult", tmp_path / "out", programs=1, corpus=corpus(tmp_path)).findings
    path = Path(finding.reproducer)
    saved = Reproducer.load(path)
    saved.program["text"] = ALL_NAN
    report = replay(saved, path)
    assert report.exit_code == 3 and "NaN" in report.inconclusive


def test_a_finding_names_the_files_that_were_saved_with_it(tmp_path):
    [finding] = campaign("NegatesResult", tmp_path / "out", programs=1, corpus=corpus(tmp_path)).findings
    assert f"files: {Path(finding.reproducer).with_suffix('')}/ holds after.air, before.air" in format_finding(finding)


def test_a_program_that_nothing_made_smaller_is_not_said_to_be_reduced(tmp_path):
    report, program = reduce_file(*corpus(tmp_path), spec("NegatesResult"), tmp_path / "out", 20)
    assert "reduced to: 2 nodes" in format_finding(report.findings[0])
    again, _ = reduce_file(*corpus(tmp_path, program), spec("NegatesResult"), tmp_path / "out", 20)
    assert "size: 2 nodes" in format_finding(again.findings[0])


def test_an_interrupted_campaign_says_what_remains(tmp_path):
    class StopsEarly(Observer):
        done = 0

        def progress(self, state):
            self.done = state.tally.programs

        def wants_stop(self):
            return self.done > 0

    report = campaign("Relabel", tmp_path, observer := StopsEarly(), programs=500)
    assert f"interrupted with {500 - observer.done} programs left; add --resume" in report.inconclusive
