"""`check --exec`: any command, and lit suites one file at a time."""

import json
import sys
from pathlib import Path

import pytest
from engine_helpers import anyorder, blamed, interpreter, marked, write
from lit_projects import BUGGY_TOOL, FIXED_TOOL, lit_suite

from anyorder.harness import UsageError, check, replay
from anyorder.harness.engine.order import Order, Rule
from anyorder.harness.engine.session import Session
from anyorder.harness.engine.target import Target
from anyorder.harness.engine.timings import without_reported_timings
from anyorder.harness.guest.children.lit import is_lit


def check_command(program, *arguments, **options):
    return check(f"--exec {program}", arguments=arguments, **{"orders": 4, **options})


def write_all(files):
    for name, text in files.items():
        write(text, name)


@pytest.mark.slow
def test_make_gets_the_line_and_a_reproducer_that_replays_until_it_is_fixed():
    write(BUGGY_TOOL, "tool.py")
    write("all:\n\tPYTHONPATH=. python -m tool b a\n", "Makefile")
    done = anyorder("check", "--package", "tool", "--orders", 4, "--json", "report.json", "--exec", "--", "make", "-s")
    (finding,) = json.loads(Path("report.json").read_text())["findings"]
    assert (done.returncode, {finding["blame"][0]["line"]}) == (1, marked(name="tool.py"))
    assert "PYTHONHASHSEED=$seed make -s" in Path(finding["reproducer"]).with_suffix(".md").read_text()
    assert [each.id for each in replay(finding["reproducer"]).findings] == [finding["id"]]
    write(FIXED_TOOL, "tool.py")
    assert check_command("make", "-s", packages=["tool"], orders=2).status == "clean"


@pytest.mark.slow
def test_a_program_outside_the_project_is_saved_without_its_path():
    write(BUGGY_TOOL, "tool.py")
    done = anyorder("check", "--orders", 4, "--exec", "--", sys.executable, Path("tool.py").resolve(), "5ms", "20ms")
    (reproducer,) = Path("found").glob("*.toml")
    assert done.returncode == 1  # Durations in a line that does not report on the run are compared.
    assert str(Path(sys.executable).parent) not in reproducer.read_text()
    assert str(Path.cwd()) not in reproducer.read_text()
    assert replay(reproducer).status == "findings"


@pytest.mark.slow
def test_unittests_timings_are_no_finding():
    source = """
        import os, time, unittest
        class Test(unittest.TestCase):
            def test_sum(self):
                time.sleep(os.getpid() % 7 / 300)
                print(f"[{time.strftime('%H:%M:%S')}] step one: {time.time() % 1000:.4f} s")
                self.assertEqual(sum({len(word) for word in {"a", "bb"}}), 3)
    """
    write(source, "test_sum.py")
    report = check_command(sys.executable, "-m", "unittest")
    assert (report.status, report.findings) == ("clean", [])


@pytest.mark.parametrize(
    "line",
    [
        "Ran 3 tests in {}.002s",
        "=== 2 passed in 6{0}.12s (0:01:0{0}) ===",
        "Testing Time: {}.44s",
        "real\t0m{}.004s",
        "Done in 1{} ms",
        "ok  \tpackage\t0.{}s",
    ],
)
def test_a_runners_timing_is_masked(line):
    assert without_reported_timings(line.format(1)) == without_reported_timings(line.format(2))


def test_counts_beside_a_timing_are_kept():
    assert without_reported_timings("1 failed in 0.1s") != without_reported_timings("2 failed in 0.1s")


def test_a_command_that_runs_no_python_is_inconclusive():
    assert "ran no Python" in check_command("echo", "hello").inconclusive


def test_a_command_that_always_fails_is_inconclusive_with_its_last_words():
    assert "no rule for this" in check_command("sh", "-c", "echo no rule for this >&2; exit 2").inconclusive


@pytest.mark.slow
@pytest.mark.parametrize(("unfollowed", "why"), [("python -S", "-S"), ("3.9", "needs CPython 3.10")])
def test_one_python_that_cannot_be_followed_leaves_the_check_inconclusive(unfollowed, why, monkeypatch):
    monkeypatch.delenv("CI", raising=False)  # CI need not have a Python that old.
    write("print('fine')")
    other = interpreter(unfollowed) if unfollowed == "3.9" else unfollowed
    report = check_command("sh", "-c", f"python target.py; {other} target.py", orders=2)
    assert report.status == "inconclusive"
    assert why in report.to_data()["unjudged"][0]["why"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--exec"], "needs a command"),
        (["--exec", "make"], "goes after --"),
        (["--exec", "--", "no-such-program"], "no-such-program cannot be run"),
        (["--vary", "history", "--exec", "--", "make"], "cannot be used with --exec"),
    ],
)
def test_a_bad_command_is_refused(words, message):
    done = anyorder("check", *words)
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_lit_is_known_by_its_name_and_place():
    commands = ["lit t", "bin/llvm-lit t", "python3 -m lit t", "uv run lit t", "python lit.py t", "make lit", "split t"]
    assert [is_lit(command.split()) for command in commands] == [True] * 5 + [False] * 2


@pytest.mark.slow
def test_lit_is_reported_by_file_and_a_cause_is_blamed_once():
    write_all(lit_suite(BUGGY_TOOL))
    report = check_command("lit", "tests", packages=["tool"], orders=3, out="found")
    (finding,) = report.findings
    assert (finding.kind, blamed(report)) == ("wrong", marked(name="tool.py"))
    assert report.details["lit_tests"] == {finding.id: ["demo :: pair (1).test", "demo :: triple.test"]}
    assert [row.name for row in report.account.judged] == [f"demo :: {n}.test" for n in ("one", "pair (1)", "triple")]
    assert [(row.name, "unsupported" in row.why_unjudged) for row in report.account.unjudged] == [
        ("demo :: skipped.test", True)
    ]
    Path("tests/triple.test").write_text("RUN: false\n")  # Only the file that differed is run again.
    assert [each.id for each in replay(finding.reproducer).findings] == [finding.id]


@pytest.mark.slow
def test_a_sound_lit_suite_is_clean_whatever_lit_is_told_to_print(monkeypatch):
    write_all(lit_suite(FIXED_TOOL))
    monkeypatch.setenv("LIT_OPTS", "-j4 --filter 'one|pair'")
    report = check_command("lit", "-a", "tests", orders=2)
    assert (report.status, len(report.account.judged), report.notes) == ("clean", 2, [])


@pytest.mark.slow
def test_a_lit_test_that_compares_two_runs_of_a_tool_can_fail():
    twice = "RUN: python -m tool a b c d > %t\nRUN: python -m tool a b c d | diff - %t\n"
    write_all({**lit_suite(BUGGY_TOOL), "tests/twice.test": twice})
    with Session(Target.parse("--exec lit"), arguments=["tests/twice.test"]) as session:
        runs = [session.run(Order(start="cold", default=rule)) for rule in (Rule(), Rule("shuffle", 1))]
    assert [run.outcome.status for run in runs] == ["returned", "raised"]


def test_a_lit_command_that_selects_nothing_is_refused():
    write_all(lit_suite(FIXED_TOOL))
    with pytest.raises(UsageError, match="filter did not match"):
        check_command("lit", "tests", "--filter", "nothing")
