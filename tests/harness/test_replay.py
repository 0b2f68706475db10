import json
import random
import re
import shutil
from pathlib import Path

import pytest
from engine_helpers import anyorder, check_source, write

from anyorder.harness import UsageError, check, replay
from anyorder.harness.stored.reproducer import Reproducer

BUGGY = """
def pick(names):
    return next(iter(names))

def run():
    return pick({"a", "b", "c"})
"""


@pytest.fixture
def saved():
    (finding,) = check_source(BUGGY, out="found").findings
    return Path(finding.reproducer)


def test_it_fails_until_the_bug_is_fixed(saved):
    assert [replay(saved).exit_code for _ in range(3)] == [1, 1, 1]
    write(BUGGY.replace("next(iter(names))", "min(names)"))
    assert replay(saved).exit_code == 0


def test_moved_lines_need_no_search(saved):
    write("\n\n\n" + BUGGY)
    report = replay(saved)
    assert (report.findings[0].blame[0].line, report.notes) == (6, [])


def test_a_stale_order_does_not_pass_for_a_fix(saved):
    write(BUGGY.replace("pick", "choose").replace("next(iter(names))", "list(names)[0]"))
    report = replay(saved)
    assert report.exit_code == 1
    assert "search was run again" in report.notes[0]


def test_a_rare_order_is_carried_over_a_rename():
    source = "def {}():\n    return list(set('abcdefgh'))\n\ndef run():\n    assert {}() != list('hgfedcba')\n"
    (finding,) = check_source(source.format("names", "names"), out="found").findings
    rare = Path(finding.reproducer)
    rare.write_text(re.sub(r"0 = \[[^]]*]", "0 = [3, 1, 7, 0, 2, 6, 4, 5]", rare.read_text()))
    write(source.format("letters", "letters").replace("hgfedcba", "dbhacgef"))
    assert replay(rare).exit_code == 1


def test_mending_one_of_two_identical_lines_does_not_clear_the_other():
    source = "def run():\n    out = []\n" + "    out += list({'a', 'b'})\n" * 2 + "    return out\n"
    later = max(check_source(source, out="found").findings, key=lambda finding: finding.blame[0].line)
    write(source.replace("list(", "sorted(", 1))
    assert replay(later.reproducer).exit_code == 1


def test_another_bug_is_only_a_note(saved):
    write("def other():\n    return list({'x', 'y'})\n\ndef run():\n    return other()\n")
    report = replay(saved)
    assert report.exit_code == 0
    assert "another finding" in report.notes[1]


def test_a_target_that_no_longer_runs_is_not_a_pass(saved):
    write("def run():\n    raise KeyError\n")
    assert replay(saved).exit_code == 3


def test_sorting_into_the_bad_order_is_no_fix():
    source = "def run():\n    assert {}({{'a', 'b'}})[0] == 'b'\n"
    (finding,) = check_source(source.format("list"), out="found").findings
    write(source.format("sorted"))
    assert [each.order for each in replay(finding.reproducer).findings] == ["any"]


def test_it_is_self_contained_and_has_no_absolute_path(saved, tmp_path, monkeypatch):
    assert str(tmp_path) not in saved.read_text()
    elsewhere = tmp_path / "other place é" / "deep" / "er"
    elsewhere.mkdir(parents=True)
    shutil.copy(saved, elsewhere / "bug.toml")
    monkeypatch.chdir(elsewhere)
    report = replay("bug.toml")
    assert report.exit_code == 1
    assert "the copy in the reproducer" in report.notes[0]


def test_uncontrolled_findings_replay():
    (finding,) = check_source("import time\n\ndef run():\n    return time.time_ns()\n", out="found").findings
    assert replay(finding.reproducer).exit_code == 1


def test_a_file_saved_on_windows(saved):
    saved.write_bytes(b"\xef\xbb\xbf" + saved.read_bytes().replace(b"\n", b"\r\n"))
    assert replay(saved).exit_code == 1


def test_format_1_stays_readable():
    shutil.copy(Path(__file__).with_name("format_1.toml"), "old.toml")
    report = replay("old.toml")
    assert [finding.kind for finding in report.findings] == ["divergent"]
    assert not any("search" in note for note in report.notes)


def test_damaged_files_load_or_are_refused_by_name(saved):
    lines, rng = saved.read_text().splitlines(), random.Random(0)
    values = ["[]", "{}", "-1", "1e400", "'x'", "true", "[[1]]", "[{}]"]
    refused = 0
    for _ in range(400):
        damaged, at = list(lines), rng.randrange(len(lines))
        damaged[at] = rng.choice(["", f"{damaged[at].partition('=')[0]}= {rng.choice(values)}", damaged[at][:-1]])
        saved.write_text("\n".join(damaged))
        try:
            Reproducer.load(saved)
        except UsageError as error:
            assert str(saved) in str(error)
            refused += 1
    assert refused > 100


def test_the_commands(python):
    write(BUGGY)
    done = anyorder("check", "target.py::run", "--python", python, "--json", "report.json")
    report = json.loads(Path("report.json").read_text())
    (finding,) = report["findings"]
    assert (done.returncode, report["format"], report["status"]) == (1, 1, "findings")
    assert (finding["blame"][0]["file"], finding["blame"][0]["function"]) == ("target.py", "pick")
    assert "3 | return next(iter(names))" in done.stdout
    assert anyorder("replay", "found", "--python", python).returncode == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["check", "missing.py::run"], "missing.py: no such file"),
        (["check", "target.py::walk"], "no function walk"),
        (["check", "target.py::pick"], "must take no arguments"),
        (["check", "target.py:run"], "two colons"),
        (["check", "nowhere.at.all:run"], "no module nowhere.at.all"),
        (["check", "exits.py::run"], "exits while it is imported"),
        (["check", "broken.py::run"], "broken.py:1"),
        (["check", "target.py::run", "--python", "/no/python"], "no such executable"),
        (["check", "target.py::run", "--python", "false"], "not a Python interpreter"),
        (["check", "target.py::run", "--orders", "0"], "--orders"),
        (["check", "target.py::run", "--package", "a,b"], "not an import name"),
        (["replay", "target.py"], "not valid TOML"),
        (["replay", "future.toml"], "upgrade anyorder"),
        (["replay", "missing.toml"], "no such file"),
    ],
)
def test_bad_usage_is_one_line_and_exit_2(words, message):
    write(BUGGY)
    write("def run(:\n", "broken.py")
    write("def run():\n    pass\n\nraise SystemExit(run())\n", "exits.py")
    write("format = 99\n", "future.toml")
    done = anyorder(*words)
    assert done.returncode == 2
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_a_reproducer_that_got_no_verdict_is_listed_beside_one_that_fails():
    for name in ("kept.py", "broken.py"):
        write(BUGGY, name)
        check(f"{name}::run", orders=4, out=f"found/{name}")
    write("def run():\n    import not_installed\n", "broken.py")
    done = anyorder("replay", "found", "--json", "report.json")
    (row,) = json.loads(Path("report.json").read_text())["unjudged"]
    assert done.returncode == 1
    assert row["what"].startswith("found/broken.py/")
    assert f"not compared: {row['what']}: the target fails the same way" in done.stdout
    assert "1 finding (compared 1 of 2 reproducers;" in done.stdout
