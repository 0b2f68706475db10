"""Command lines as targets, and a check that is cut short."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from engine_helpers import anyorder, blamed, check_source, heed_ctrl_c, marked, write

from anyorder.harness import check, replay

TOOL = "import sys\n\nprint(*set(sys.argv[2:]))  # blame\nsys.exit(int(sys.argv[1] == '--fail'))\n"


def test_a_module_with_arguments_is_checked_and_replayed():
    write("", "tool/__init__.py")
    write(TOOL, "tool/__main__.py")
    done = anyorder("check", "-m", "tool", "--package", "tool", "--json", "r.json", "--", "--fail", "a b", "--")
    (finding,) = json.loads(Path("r.json").read_text())["findings"]
    assert (done.returncode, finding["kind"]) == (1, "divergent")
    assert (finding["blame"][0]["file"], finding["blame"][0]["line"]) == ("tool/__main__.py", 3)
    assert replay(finding["reproducer"]).exit_code == 1
    write(TOOL.replace("set(", "list(").replace("== '--fail'", "== ''"), "tool/__main__.py")
    assert replay(finding["reproducer"]).exit_code == 0


def test_a_script_with_arguments():
    assert blamed(check_source(TOOL, "target.py", arguments=["-q", "a", "b"])) == marked()
    assert check("target.py", arguments=["-q", "a"]).status == "clean"


def test_a_missing_module_is_bad_usage():
    done = anyorder("check", "-m", "no_such_tool")
    assert (done.returncode, done.stderr.strip()) == (2, "anyorder: No module named no_such_tool")


# Sleeps for good from the given run on. The runs are counted outside the private folder.
STALLS = """
    import os, time

    def run():
        with open({log!r}, "a") as log:
            log.write("x")
        if os.path.getsize({log!r}) >= {after}:
            time.sleep(300)
        return {walk}(set("abcdefgh"))
"""


def test_time_bounds_a_check_and_is_no_hang():
    source = "import time\n\ndef run():\n    time.sleep(0.2)\n    return sorted(set('abcdefgh'))\n"
    report = check_source(source, orders=1000, time=4)
    assert (report.status, report.details["exhaustive"]) == ("clean", False)
    assert f"the time ran out after {report.variants} orders" in report.notes[0]


@pytest.mark.parametrize(("after", "seconds", "why"), [(1, 0.5, "before the target had run"), (7, 6, "may hang")])
def test_time_that_runs_out_in_a_stalled_run_is_not_clean(tmp_path, after, seconds, why):
    report = check_source(STALLS.format(log=str(tmp_path / "runs"), after=after, walk="sorted"), time=seconds)
    assert report.status == "inconclusive"
    assert why in report.inconclusive


def test_ctrl_c_gives_a_difference_that_was_not_yet_blamed(tmp_path):
    log = tmp_path / "runs"
    write(STALLS.format(log=str(log), after=9, walk="list"))
    command = [sys.executable, "-m", "anyorder.cli", "check", "target.py::run", "--json", "r.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as host:
        while host.poll() is None and not (log.exists() and log.stat().st_size >= 9):
            time.sleep(0.05)
        host.send_signal(signal.SIGINT)
        said = host.communicate()[0]
    (finding,) = json.loads(Path("r.json").read_text())["findings"]
    assert host.returncode == 130
    assert "interrupted before a line was blamed" in said
    log.write_text("")
    assert replay(finding["reproducer"]).exit_code == 1


def test_a_finding_comes_with_a_report_whose_commands_run(tmp_path):
    source = 'def run():\n    """```<b>"""\n    return "".join({"a", "b"})\n'
    write(source, "my target.py")
    (finding,) = check("my target.py::run", out="found").findings
    text = Path(finding.reproducer).with_suffix(".md").read_text()
    assert f"````python\n{source}````" in text
    assert "order taken at my target.py:3" in text
    assert str(tmp_path) not in text
    loop = next(line for line in text.splitlines() if line.startswith("for seed"))
    said = subprocess.check_output(["sh", "-c", loop.replace(" python ", f" {sys.executable} -S ")], text=True)
    assert set(said.split()) == {"ab", "ba"}
