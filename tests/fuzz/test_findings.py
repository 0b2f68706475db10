"""What a campaign says about a user's pass."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from fuzz_helpers import ADD, campaign, corpus, spec

from anyorder.fuzz.campaign.single import reduce_file
from anyorder.fuzz.campaign.storage.folder import load_state
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.model import BASE, Case, PassStep, Subject
from anyorder.fuzz.registry import open_target
from anyorder.fuzz.replay import replay
from anyorder.harness.engine.order import Order, Rule
from anyorder.harness.errors import UsageError
from anyorder.harness.stored.reproducer import Reproducer


@pytest.fixture(scope="module")
def order_bug(tmp_path_factory):
    folder = tmp_path_factory.mktemp("order bug")
    [finding] = campaign("FirstInput", folder, programs=1, corpus=corpus(folder)).findings
    return finding


def test_an_order_bug_is_blamed_on_its_line_with_both_orders(order_bug):
    assert (order_bug.kind, order_bug.order, order_bug.pass_name) == ("wrong", "varies", "FirstInput")
    assert "The line to blame" in order_bug.blame[0].source and order_bug.blame[0].role != "created"
    assert (order_bug.failing_order, order_bug.passing_order) == ("'x1', 'x0'", "'x0', 'x1'")
    assert order_bug.difference.startswith("B[0] is 0.0")


def test_the_folder_keeps_the_program_before_and_after(order_bug):
    [found] = load_state(Path(order_bug.reproducer).parent).findings.values()
    before, after = found.texts["before"], found.texts["after"]
    assert "x0 + x1" not in after and "y = 0" in after and "y = 0" not in before
    assert found.changes["modified"]
    assert Path(order_bug.reproducer).with_suffix("").joinpath("after.air").read_text() == after


def test_a_stale_order_is_searched_again_and_does_not_pass_for_a_fix(order_bug):
    path = Path(order_bug.reproducer)
    stale = replace(Reproducer.load(path), failing=Order().with_rules({"moved:away: for x in y:": Rule("reverse")}))
    report = replay(stale, path)
    assert [finding.id for finding in report.findings] == [order_bug.id]
    assert "no longer applies" in report.notes[0] and "search was run again" in report.notes[0]


def test_a_reproducer_whose_program_is_broken_is_inconclusive(order_bug):
    path = Path(order_bug.reproducer)
    saved = Reproducer.load(path)
    report = replay(replace(saved, program={**saved.program, "text": ADD.replace("A[1]", "A[9]")}), path)
    assert report.status == "inconclusive"


@pytest.mark.parametrize(
    "change",
    [
        {"steps": []},
        {"steps": 3},
        {"inputs": {"arrays": {"A": 1}}},
        {"text": 5},
        {"text": "graph {{"},
        {"inputs": {"seed": "x"}},
    ],
)
def test_a_malformed_program_table_is_refused(order_bug, change):
    path = Path(order_bug.reproducer)
    saved = Reproducer.load(path)
    with pytest.raises(UsageError, match="malformed"):
        replay(replace(saved, program={**saved.program, **change}), path)


@pytest.mark.parametrize(
    ("name", "kind", "order"),
    [("Renames", "divergent", "varies"), ("Dies", "crash", "any"), ("Spins", "hang", "any")],
)
def test_each_way_to_fail_gets_its_kind(tmp_path, monkeypatch, name, kind, order):
    monkeypatch.setattr("anyorder.fuzz.targets.native.host.target.CPU_SECONDS", 0.05)
    [file] = corpus(tmp_path)
    report, _ = reduce_file(file, spec(name), tmp_path, seconds=0)
    assert [(each.kind, each.order, each.pass_name) for each in report.findings] == [(kind, order, name)]
    assert report.inconclusive is None


def test_a_slow_pass_is_not_said_to_hang_nor_to_be_clean(tmp_path, monkeypatch):
    monkeypatch.setattr("anyorder.fuzz.targets.native.host.target.CPU_SECONDS", 0.05)
    [file] = corpus(tmp_path)
    report, _ = reduce_file(file, spec("Dawdles"), tmp_path, seconds=0)
    assert report.status == "inconclusive" and "slow, but finishes" in report.notes[0]


def test_an_order_taken_on_import_changes_in_a_new_process():
    case = Case(Subject(ADD), (PassStep("OrderedOnImport"),))
    with closing(open_target(spec("OrderedOnImport"))) as target:
        executor = Executor(target)
        assert executor.observe(case, BASE).is_correct and target.reimported_share() > 0.01
        assert any(each.failure for seed in range(8) for each in executor.reimported([case], Random(seed)))


def test_a_clock_in_the_output_is_uncontrolled(tmp_path):
    report = campaign("ReadsClock", tmp_path, programs=8, corpus=corpus(tmp_path))
    assert [(each.kind, each.order) for each in report.findings] == [("divergent", "uncontrolled")]


def test_a_campaign_that_finishes_no_program_blames_the_time(tmp_path):
    report = campaign("Never", tmp_path, seconds=1e-9)
    assert report.exit_code == 3 and "raise --time" in report.inconclusive
    assert "--time" not in campaign("Never", tmp_path / "empty", seconds=60, programs=3, shard=(5, 10)).inconclusive


def test_a_pass_that_never_applies_is_inconclusive(tmp_path):
    report = campaign("Never", tmp_path, programs=3)
    assert (report.exit_code, report.programs) == (3, 3)


def test_a_corpus_goes_on_past_a_bad_file_and_reads_files_as_people_save_them(tmp_path):
    folder = tmp_path / "mes données"
    folder.mkdir()
    (folder / "bad.air").write_text("graph {{")
    (folder / "racy.air").write_text(ADD.replace("A[1]", "A[9]"))
    (folder / "good one.air").write_bytes(b"\xef\xbb\xbf" + ADD.replace("\n", "\r\n\r\n").encode())
    report = campaign("Relabel", tmp_path / "out", programs=2, corpus=(folder,))
    assert (report.status, report.programs) == ("inconclusive", 1) and report.details["tested"]
    assert report.inconclusive.startswith("2 of 3 programs")
    assert "bad.air: line 1" in report.notes[0] and "racy.air" in report.notes[1]
