"""Ctrl-C, SIGTERM and SIGHUP: the target cleans up, and the report is kept."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from anyorder.harness.interrupts import stopping_gently

TARGET = """
import os, pathlib, time

def run():
    names = list({"a", "b"})
    if names == ["b", "a"]:
        try:
            pathlib.Path(os.environ["MARKS"], "started").touch()
            time.sleep(60)
        finally:
            time.sleep(0.2)
            pathlib.Path(os.environ["MARKS"], "cleaned up").touch()
    return names
"""


def started_check(tmp_path, *options, **streams):
    project = tmp_path / "code"
    project.mkdir()
    (project / "t.py").write_text(TARGET)
    command = [sys.executable, "-m", "anyorder.cli", "check", "t.py::run", "--json", "report.json", *options]
    child = subprocess.Popen(command, cwd=project, env={**os.environ, "MARKS": str(tmp_path)}, **streams)
    while child.poll() is None and not (tmp_path / "started").exists():
        time.sleep(0.02)
    return child


def assert_stopped_gently(child, tmp_path):
    assert child.wait(30) == 130
    assert (tmp_path / "cleaned up").exists()
    assert "interrupted" in str(json.loads((tmp_path / "code/report.json").read_text())["notes"])


@pytest.mark.slow
@pytest.mark.parametrize(("number", "jobs"), [(signal.SIGINT, "1"), (signal.SIGTERM, "2")])
def test_a_signal_lets_the_target_clean_up(tmp_path, number, jobs):
    child = started_check(tmp_path, "--jobs", jobs, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    child.send_signal(number)
    time.sleep(0.05)
    child.send_signal(signal.SIGTERM)  # A repeat must not cut the clean-up short.
    assert_stopped_gently(child, tmp_path)


@pytest.mark.slow
def test_the_report_is_saved_though_the_terminal_is_gone(tmp_path):
    window, terminal = pty.openpty()
    child = started_check(tmp_path, stdout=terminal, stderr=terminal)
    os.close(window)
    os.close(terminal)
    child.send_signal(signal.SIGHUP)
    assert_stopped_gently(child, tmp_path)


def test_a_signal_stays_ignored_under_nohup():
    earlier, stops = signal.signal(signal.SIGHUP, signal.SIG_IGN), []
    try:
        with stopping_gently(lambda: stops.append("stop")):
            signal.raise_signal(signal.SIGHUP)
            assert stops == []
            signal.raise_signal(signal.SIGTERM)
            signal.raise_signal(signal.SIGTERM)
            assert stops == ["stop"]
            with pytest.raises(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
    finally:
        signal.signal(signal.SIGHUP, earlier)


def hung_up_on(words, folder, is_ready):
    """The exit status of a command that gets SIGHUP once `is_ready` holds."""
    env = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2] / "examples/circuits")}
    command = [sys.executable, "-m", "anyorder.cli", *words]
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None and not is_ready():
            time.sleep(0.02)
        child.send_signal(signal.SIGHUP)
    return child.returncode


@pytest.mark.slow
def test_a_recording_keeps_what_was_handed_over(tmp_path):
    script = "import circuits, time\ncircuits.share_gates(circuits.Circuit('out and a b\\nspare and a b'))\n"
    (tmp_path / "script.py").write_text(script + "open('ready', 'w').close()\ntime.sleep(60)")
    words = ["record", "--target", "circuits_anyorder:Circuits", "--out", "corpus", "--", sys.executable, "script.py"]
    assert hung_up_on(words, tmp_path, (tmp_path / "ready").exists) == 128 + signal.SIGHUP
    assert len(list(tmp_path.glob("corpus/*.circuit"))) == 1


@pytest.mark.slow
def test_a_campaign_keeps_its_finding(tmp_path):
    words = ["fuzz", "--target", "circuits_anyorder:Circuits", "--seed", "1", "--jobs", "1", "--json", "report.json"]
    assert hung_up_on(words, tmp_path, lambda: any(tmp_path.glob("found/*.toml"))) == 130
    assert json.loads((tmp_path / "report.json").read_text())["findings"]
