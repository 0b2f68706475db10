"""Ctrl-C, SIGTERM and SIGHUP: the target cleans up, and the report is kept."""

import json
import os
import pty
import signal
import subprocess
import sys
import time

import pytest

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
