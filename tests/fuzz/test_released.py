"""What the last release stored still opens, and the same bugs still get the same ids."""

import gzip
import shutil
from pathlib import Path

import pytest
from fuzz_helpers import TESTS, anyorder, campaign, corpus

from anyorder.fuzz.campaign import Settings, merge, run_campaign
from anyorder.fuzz.campaign.storage.folder import load_state
from anyorder.fuzz.replay import replay
from anyorder.harness.stored.reproducer import Reproducer

RELEASED = Path(__file__).with_name("released")


def test_a_finished_campaign_merges_resumes_and_replays(tmp_path):
    shutil.copytree(RELEASED / "finished", tmp_path / "found")
    assert [finding.id for finding in merge([tmp_path / "found"], tmp_path / "merged").findings] == ["abe75330f592"]
    assert (tmp_path / "merged" / "report.html").read_text().count('<div class="drawing">') == 2
    report = run_campaign(Settings(out=tmp_path / "found", resume=True, programs=44))
    assert (report.programs, report.details["seed"]) == (44, 1)
    [finding] = report.findings
    assert finding.reproducer == str(tmp_path / "found" / "FuseStates-abe75330f592.toml")
    assert anyorder("replay", finding.reproducer, cwd=tmp_path).returncode == 1


def test_an_interrupted_campaign_goes_on_with_what_it_had_out(tmp_path):
    out = shutil.copytree(RELEASED / "interrupted", tmp_path / "found")
    (out / "campaign.json").write_bytes(gzip.decompress((out / "campaign.json.gz").read_bytes()))
    state = load_state(out)
    recipes = [recipe for task in state.pending.values() if task.search for recipe in task.search.recipes]
    assert state.symptoms["TwoBugs | wrong | "].waiting
    assert any(recipe.is_near_miss and recipe.subject and recipe.rounds == (("TwoBugs",),) for recipe in recipes)
    report = campaign("TwoBugs", out, resume=True, max_findings=2)
    assert [finding.kind for finding in report.findings] == ["crash", "wrong"]
    assert report.findings[0].id == "a9f2be6c6eb0" and report.findings[1].nodes


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.toml")), ids=lambda path: path.stem)
def test_a_reproducer_replays_and_its_bug_gets_the_same_id_today(path, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(TESTS)
    saved = Reproducer.load(path)
    report = replay(saved, path)
    assert [(each.id, each.order) for each in report.findings] == [(saved.finding.id, saved.finding.order)]
    assert not report.notes and report.findings[0].blame
    today = campaign(saved.finding.pass_name, tmp_path, programs=1, corpus=corpus(tmp_path))
    assert [each.id for each in today.findings] == [saved.finding.id]
