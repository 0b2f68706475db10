"""Nothing that was reported is ever lost."""

import errno
import json
import os
import subprocess
from pathlib import Path

import pytest
from fuzz_helpers import ADD, ANYORDER, TESTS, campaign, corpus

from anyorder.fuzz.campaign import Observer
from anyorder.fuzz.campaign.storage.folder import FORMAT, Folder, load_state
from anyorder.fuzz.replay import replay
from anyorder.harness.errors import UsageError
from anyorder.harness.stored.reproducer import Reproducer
from anyorder.harness.stored.saving import LEDGER


def test_a_killed_campaign_resumes_with_its_finding_and_settings(tmp_path):
    command = [*ANYORDER, "fuzz", "--target", "fuzz_passes:TwoBugs", "--no-compile", "--time", "600", "--jobs", "1"]
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(TESTS)}, "text": True}
    with subprocess.Popen([*command, "--seed", "1"], stdout=subprocess.PIPE, **options) as running:
        try:
            replay_line = next(line for line in running.stdout if line.startswith("  replay:"))
            with pytest.raises(UsageError, match="another campaign is running"), Folder(tmp_path / "found"):
                pass
        finally:
            running.kill()
    reported = replay_line.split()[-1]
    before = load_state(tmp_path / "found").tally.programs
    resumed = subprocess.run([*ANYORDER, "fuzz", "--resume", "--max-findings", "1", "--json", "r.json"], **options)
    report = json.loads((tmp_path / "r.json").read_text())
    assert resumed.returncode == 1 and report["seed"] == 1 and report["programs"] >= before > 0
    assert report["findings"][0]["reproducer"] == reported
    assert Reproducer.load(tmp_path / reported).finding.id == report["findings"][0]["id"]
    with pytest.raises(UsageError, match="cannot change --seed from 1 to 2"):
        campaign("TwoBugs", tmp_path / "found", resume=True, seed=2)


def test_a_full_disk_stops_the_campaign_cleanly_and_resume_goes_on(tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    class FillsDisk(Observer):
        def progress(self, state):
            if state.tickets:
                monkeypatch.setattr(os, "fsync", no_space)

    out, options = tmp_path / "out", {"programs": 1, "corpus": corpus(tmp_path)}
    with pytest.raises(UsageError, match=r"No space left.*--resume"):
        campaign("FirstInput", out, FillsDisk(), **options)
    monkeypatch.undo()
    assert sorted(path.name for path in out.rglob("*") if path.is_file()) == [LEDGER, ".lock", "campaign.json"]
    [finding] = campaign("FirstInput", out, resume=True, **options).findings
    kept = Path(finding.reproducer).read_text()

    assert campaign("Relabel", out, **options).status == "clean"
    assert Path(finding.reproducer).read_text() == kept and (out / "campaign.earlier.json").exists()
    first = (out / "campaign.earlier.json").read_text()
    assert campaign("Relabel", out, seed=2, **options).status == "clean"
    assert (out / "campaign.earlier.json").read_text() == first and (out / "campaign.earlier-2.json").exists()


def test_resuming_nothing_is_refused_and_makes_no_folder(tmp_path):
    with pytest.raises(UsageError, match="no campaign to resume"):
        campaign("Relabel", tmp_path / "typo", resume=True)
    assert not (tmp_path / "typo").exists()


def test_a_failure_is_on_disk_before_it_is_reduced_and_keeps_its_id(tmp_path):
    class StopsAtOnce(Observer):
        seen = None

        def found(self, finding, is_new):
            self.seen = finding

        def wants_stop(self):
            return self.seen is not None

    observer, options = StopsAtOnce(), {"programs": 1, "corpus": corpus(tmp_path)}
    [early] = campaign("FirstInput", tmp_path / "out", observer, **options).findings
    path = Path(early.reproducer)
    assert early.nodes is None and not early.blame and replay(Reproducer.load(path), path).status == "findings"
    [late] = campaign("FirstInput", tmp_path / "out", resume=True, **options).findings
    assert (late.id, late.reproducer) == (early.id, early.reproducer) and late.nodes and late.blame
    assert Reproducer.load(path).finding.blame[0].source == late.blame[0].source


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps({"format": FORMAT + 1}), "newer"),
        ('{"format": 1}', "identity"),
        ("{", "not a campaign"),
        ("[]", "not a"),
    ],
)
def test_a_state_that_cannot_be_read_is_refused_and_left_alone(tmp_path, text, message):
    (tmp_path / "campaign.json").write_text(text)
    with pytest.raises(UsageError, match=message):
        campaign("Relabel", tmp_path, resume=True)
    assert (tmp_path / "campaign.json").read_text() == text


def test_a_corpus_may_lose_a_file_before_the_campaign_is_resumed(tmp_path):
    class StopsEarly(Observer):
        tickets = 0

        def progress(self, state):
            self.tickets = state.tickets

        def wants_stop(self):
            return self.tickets > 0

    (tmp_path / "programs").mkdir()
    for name in "ab":
        (tmp_path / "programs" / f"{name}.air").write_text(ADD)
    options = {"programs": 2, "corpus": (tmp_path / "programs",)}
    campaign("Relabel", tmp_path / "out", StopsEarly(), **options)
    (tmp_path / "programs" / "a.air").unlink()
    assert campaign("Relabel", tmp_path / "out", resume=True, **options).status == "clean"
