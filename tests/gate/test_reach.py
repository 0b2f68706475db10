"""Which changed lines ran, and which of them met a real choice."""

import json
import subprocess
import sys
import time

import pytest
from gate_repos import BUGGY, CASES, CLEAN, CONFIG, project

from anyorder.harness.engine.order import Order
from anyorder.harness.engine.session import Session
from anyorder.harness.engine.target import Target
from anyorder.harness.guest.tracing.reach import MET_CHOICE, MET_ONE, RAN, TOOK_ORDER

TRACED = """\
import collections

def walk(items):
    return [item for item in items]

def run():
    none = set()  # TOOK_ORDER
    one = set()  # MET_ONE
    two = set()  # MET_CHOICE
    table = collections.defaultdict(set)  # MET_CHOICE
    one.add(1), two.update("ab"), table[0].update("ab")  # RAN
    first = list(one) + list(none)  # MET_ONE
    walk(set("xy"))  # MET_CHOICE
    if not first:  # RAN
        return list(two)  # None
    return walk(two), walk(table[0])  # MET_CHOICE
"""


def test_a_line_meets_a_choice_if_a_set_that_it_walks_or_makes_has_two_elements(tmp_path):
    file = tmp_path / "case.py"
    file.write_text(TRACED)
    levels = {"RAN": RAN, "TOOK_ORDER": TOOK_ORDER, "MET_ONE": MET_ONE, "MET_CHOICE": MET_CHOICE, "None": None}
    marked = {at: levels[line.split("# ")[1]] for at, line in enumerate(TRACED.split("\n"), 1) if "#" in line}
    with Session(Target.parse("case.py::run", tmp_path), folder=tmp_path) as session:
        run = session.run(Order(), lines={str(file): list(marked)})
        assert run.outcome.value == session.run(Order()).outcome.value
    reached = {line: level for _, line, level in run.facts.reached}
    assert {line: reached.get(line) for line in marked} == marked


def test_the_report_says_what_became_of_each_changed_line(new_repo):
    source = """
        LIMIT = %d
        def lower(names):
            single = %s(set(names[:1]))
            count = len(%s(set(names)))
            if names and next(iter(set(names))) == "c":
                count += LIMIT - %d
            return single, count
        def hoist(names):
            return %s(set(names))
    """
    repo = new_repo({**project(source % (1, "sorted", "sorted", 1, "sorted")), "tools/other.py": "x = 1"})
    repo.write({"comp/lowering.py": source % (2, "list", "list", 2, "list"), "tools/other.py": "x = 2"})
    ran = repo.gate()
    assert (ran.code, ran.report["unreached"]) == (3, [{"file": "comp/lowering.py", "line": 9}])
    assert [(each["line"], each["met"]) for each in ran.report["choices"]] == [(3, False), (4, True)]
    assert "changed lines that no run reached: comp/lowering.py:9\n" in ran.out
    assert [each["what"] for each in ran.report["unjudged"]] == ["comp/lowering.py:3", "comp/lowering.py:9"]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("return list(set(names))  # anyorder: accept any order will do", 0),
        ("return sorted(set(names), reverse=True)", 0),
        ("return [*set(names)]", 3),
    ],
)
def test_only_an_unreached_line_that_takes_an_order_holds_up_the_gate(new_repo, line, code):
    source = CLEAN + "def hoist(names):\n    %s\n"
    repo = new_repo(project(source % "return sorted(set(names))"))
    repo.write({"comp/lowering.py": source % line})
    ran = repo.gate()
    assert (ran.code, ran.report["unreached"]) == (code, [{"file": "comp/lowering.py", "line": 5}])
    assert "stale" not in ran.notes


def test_an_interrupted_gate_gives_the_verdict_so_far(new_repo, tmp_path):
    cases = CASES + f"def slow():\n    open({str(tmp_path / 'started')!r}, 'w')\n    __import__('time').sleep(25)\n"
    repo = new_repo(project(config=CONFIG.replace('lowering"', 'lowering", "checks/cases.py::slow"'), cases=cases))
    repo.write({"comp/lowering.py": BUGGY + "\ndef later(names):\n    return list(set(names))\n"})
    command = [sys.executable, "-P", "-m", "anyorder.cli", "gate", "--base=main", f"--json={tmp_path / 'report'}"]
    with subprocess.Popen(command, cwd=repo.top, env=repo.env, stdout=subprocess.PIPE, text=True) as gate:
        while gate.poll() is None and not (tmp_path / "started").exists():
            time.sleep(0.05)
        gate.terminate()
        said = gate.communicate()[0]
    assert "gate failed, and was interrupted: 1 new" in said and "interrupted before a run reached it" in said
    report = json.loads((tmp_path / "report").read_text())
    assert (gate.returncode, [bool(each["untested"]) for each in report["tested"]]) == (130, [False, True])
