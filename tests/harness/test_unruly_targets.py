"""Targets that hang, crash, exit, flood, spawn or swell: a finding or a message, and no process left behind."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from engine_helpers import anyorder, blamed, check_source, heed_ctrl_c, marked, write

IN_ONE_ORDER = """
    import ctypes, os, sys

    def run():
        if next(iter({{"a", "b"}})) == "{letter}":  # blame
            {action}
        return "fine"
"""


@pytest.mark.parametrize("letter", "ab")
@pytest.mark.parametrize(
    ("action", "kind"),
    [
        ("while True: pass", "hang"),
        ("ctypes.string_at(0)", "crash"),
        ("os._exit(7)", "crash"),
        ("sys.exit(4)", "crash"),
        ("run()", "crash"),
    ],
)
def test_in_one_order(action, kind, letter):
    action = action.replace("run()", "(deeper := lambda: deeper())()")
    report = check_source(IN_ONE_ORDER.format(action=action, letter=letter), timeout=2 if kind == "hang" else 30)
    (finding,) = report.findings
    assert (finding.kind, finding.order) == (kind, "varies")
    assert blamed(report) == marked()
    assert blamed(report, "raised") == (set() if "_exit" in action else {6})


def test_eating_memory():
    write(IN_ONE_ORDER.format(action="return len([bytearray(b'x' * 10**6) for _ in range(10**5)])", letter="b"))
    done = anyorder("check", "target.py::run", "--memory", 100, "--json", "report.json")
    (finding,) = json.loads(Path("report.json").read_text())["findings"]
    assert (done.returncode, finding["kind"], finding["blame"][0]["line"]) == (1, "crash", 5)
    assert "100 MiB" in finding["summary"]


def test_hanging_in_every_order_is_inconclusive():
    report = check_source("import time\n\ndef run():\n    time.sleep(1000)\n", timeout=0.3)
    assert report.status == "inconclusive"
    assert "target.py:4" in report.inconclusive


def test_a_difference_at_the_end_of_heavy_output():
    report = check_source(
        "print('x' * 99 + '\\n' * 1, end='')\nprint('line\\n' * 600_000)\nprint(*{'a', 'b'})\n", "target.py"
    )
    assert blamed(report) == {3}


def test_threads():
    report = check_source("""
        import concurrent.futures

        POOL = concurrent.futures.ThreadPoolExecutor(1)

        def work():
            return list({"a", "b"})  # blame

        def run():
            return POOL.submit(work).result()
    """)
    assert blamed(report) == marked()


SPAWNER = """
    import subprocess, sys, time

    def run():
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"], start_new_session=True)
        with open({log!r}, "a") as log:
            print(child.pid, __import__("os").getpid(), file=log)
        time.sleep({pause})
        return sorted({{"a", "b"}})
"""


def survivors(log):
    pids = map(int, log.read_text().split())
    return [
        pid for pid in pids if os.path.exists(f"/proc/{pid}") and ") Z" not in Path(f"/proc/{pid}/stat").read_text()
    ]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_daemon_started_by_the_target_is_ended(tmp_path):
    log = tmp_path / "pids"
    assert check_source(SPAWNER.format(log=str(log), pause=0)).status == "clean"
    assert log.read_text()
    assert survivors(log) == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left_after_an_interrupt(tmp_path, how):
    log, temporary = tmp_path / "pids", tmp_path / "tmp"
    temporary.mkdir()
    write(SPAWNER.format(log=str(log), pause=300))
    command = [sys.executable, "-m", "anyorder.cli", "check", "target.py::run"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, "TMPDIR": str(temporary)},
        preexec_fn=heed_ctrl_c,
    ) as host:
        assert wait_until(lambda: log.exists() and log.read_text())
        host.send_signal(how)
        said = host.communicate()[1]
    assert wait_until(lambda: not survivors(log))
    if how != signal.SIGKILL:
        assert (host.returncode, said.strip()) == (130, "anyorder: interrupted")
        assert list(temporary.iterdir()) == []
