"""One seed gives one outcome, however the work is shared out and whatever happens to the workers."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
from fuzz_helpers import TESTS, campaign, spec, wait_until

from anyorder.fuzz.campaign import Observer, merge
from anyorder.fuzz.campaign.tasks import Recipe, Search
from anyorder.fuzz.campaign.workers.pool import LocalPool
from anyorder.harness.errors import UsageError

PROGRAMS = 30


def outcome(report):
    return [(each.id, each.nodes, each.difference) for each in report.findings], report.programs, report.variants


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return campaign("TwoBugs", tmp_path_factory.mktemp("alone"), programs=PROGRAMS)


class KillsOnce(Observer):
    """Kills a process once the campaign is under way."""

    def __init__(self, victim, how=signal.SIGKILL):
        self.victim, self.how, self.killed = victim, how, False

    def progress(self, state):
        if state.searches and not self.killed:
            os.kill(self.victim(), self.how)
            self.killed = True


def test_a_frequent_crash_does_not_hide_a_miscompilation_in_the_same_pass(alone):
    assert sorted(each.kind for each in alone.findings) == ["crash", "wrong"]
    assert all(each.nodes <= 3 for each in alone.findings)


def a_worker():
    return next(child.pid for child in psutil.Process().children() if "workers.worker" in " ".join(child.cmdline()))


def test_a_frozen_worker_is_replaced_and_no_program_is_lost(tmp_path):
    report = campaign("Relabel", tmp_path, KillsOnce(a_worker, signal.SIGSTOP), programs=12)
    assert (report.status, report.programs, report.details["counters"]["tasks run again"]) == ("clean", 12, 1)


def test_a_worker_that_has_grown_is_replaced(monkeypatch):
    with closing(LocalPool(spec("Relabel"), 1)) as pool:
        pids = []
        for growth in (9, 9, 9, 9, 0.5, 9):
            monkeypatch.setattr("anyorder.fuzz.campaign.workers.pool.MOST_GROWTH", growth)
            pool.submit(0, Search((Recipe(0, 0),), {"Relabel": 1.0}))
            pids.append(a_worker())
            wait_until(lambda: pool.wait(1))
    assert len(set(pids[:-1])) == 1 and pids[-1] != pids[0]


def test_two_jobs_give_the_same_as_one_though_a_worker_is_killed(alone, tmp_path):
    killer = KillsOnce(a_worker)
    assert outcome(campaign("TwoBugs", tmp_path, killer, programs=PROGRAMS, jobs=2)) == outcome(alone)
    assert killer.killed


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers on loopback. The workers' folder is not the campaign's."""
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    file = elsewhere / "scheduler.json"

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        local = ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", str(file)]
        environment = {**os.environ, "PYTHONPATH": str(TESTS)}
        return subprocess.Popen(command + local, cwd=elsewhere, env=environment, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0")]
    processes += [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        text = wait_until(lambda: file.exists() and file.read_text().endswith("}") and file.read_text())
        yield json.loads(text)["address"], processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_dask_gives_the_same_though_a_worker_is_killed(alone, cluster, tmp_path):
    address, worker = cluster
    killer = KillsOnce(lambda: worker.pid)
    report = campaign("TwoBugs", tmp_path / "out", killer, programs=PROGRAMS, scheduler=address)
    assert outcome(report) == outcome(alone)
    assert killer.killed and all(os.path.exists(each.reproducer) for each in report.findings)


def test_shards_split_the_programs_and_merge_to_one_finding_a_cause(tmp_path):
    folders = [tmp_path / "first", tmp_path / "second"]
    parts = [campaign("TwoBugs", folder, programs=9, shard=(index, 2)) for index, folder in enumerate(folders)]
    merged = merge(folders, tmp_path / "all")
    assert [part.programs for part in parts] == [5, 4]
    assert (merged.programs, merged.variants) == (9, parts[0].variants + parts[1].variants)
    ids = [each.id for part in parts for each in part.findings]
    assert sorted(each.id for each in merged.findings) == sorted(set(ids)) and len(set(ids)) < len(ids)
    assert all(each.reproducer.startswith(str(tmp_path / "all")) for each in merged.findings)
    assert "1 of the 2 shards are missing from the folders given" in merge(folders[:1], tmp_path / "some").notes
    with pytest.raises(UsageError, match="must not be one of"):
        merge(folders, folders[0])
