"""New, known and fixed, in scratch repositories."""

import json
from xml.etree import ElementTree

import pytest
from gate_repos import BUGGY, CASES, CLEAN, CONFIG, project

LOWERING = "comp/lowering.py"
MOVED = '"""Lowering."""\n\nimport os\n\n' + BUGGY.replace("    live =", "    assert names\n    live =")


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


def test_a_new_bug_fails_on_its_line_in_every_output(new_repo, tmp_path):
    repo = new_repo(project())
    repo.commit({LOWERING: BUGGY})
    flags = [f"--{name}={tmp_path / name}" for name in ("markdown", "junit", "sarif", "code-quality")]
    ran = repo.gate(*flags, folder="checks", GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY=str(tmp_path / "summary"))
    assert (ran.code, ran.report["status"], ran.blamed) == (1, "findings", [("new", LOWERING, 3)])
    assert f"\n::error file={LOWERING},line=3," in ran.out
    assert f"`{LOWERING}:3`" in (tmp_path / "markdown").read_text()
    assert (tmp_path / "summary").read_text() == (tmp_path / "markdown").read_text()
    assert f"{LOWERING}:3" in ElementTree.parse(tmp_path / "junit").find(".//failure").text
    place = json.loads((tmp_path / "sarif").read_text())["runs"][0]["results"][0]["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == (LOWERING, 3)
    assert json.loads((tmp_path / "code-quality").read_text())[0]["location"] == {
        "path": LOWERING,
        "lines": {"begin": 3},
    }
    assert repo.run("replay", ran.report["findings"][0]["reproducer"], folder="checks").code == 1


def test_a_bug_of_the_base_is_known_after_its_lines_moved_and_nothing_is_touched(new_repo):
    repo = new_repo(project(BUGGY))
    repo.write({LOWERING: MOVED, "untracked.txt": "kept"})
    before = snapshot(repo.top)
    ran = repo.gate()
    assert (ran.code, ran.report["status"], ran.blamed) == (0, "clean", [("known", LOWERING, 9)])
    assert snapshot(repo.top) == before


@pytest.mark.slow
def test_neither_side_writes_to_the_working_tree_or_the_repository(new_repo):
    source = """
        import os, subprocess
        from pathlib import Path
        def lower(names):
            for top in (Path(__file__).parents[1], Path(%r)):
                (top / "table.txt").write_text("overwritten")
                (top / "ignored/data.txt").unlink(missing_ok=True)
                subprocess.run(["git", "tag", "--force", "stray"], cwd=top, capture_output=True)
            return %s(set(names))
    """
    repo = new_repo({".gitignore": "ignored/", "ignored/data.txt": "kept", "table.txt": "committed"})
    repo.commit(project(source % (str(repo.top), "list")))
    repo.make_base()
    repo.write({LOWERING: source % (str(repo.top), "sorted"), "table.txt": "my edit"})
    before = snapshot(repo.top)
    assert repo.gate().states == ["fixed"]
    assert snapshot(repo.top) == before


def test_a_fix_shows_as_fixed_against_the_merge_base_not_the_tip(new_repo):
    repo = new_repo(project(BUGGY))
    repo.git("checkout", "main")
    repo.commit({LOWERING: CLEAN + "# The tip is fixed too.\n"})
    repo.git("checkout", "work")
    repo.commit({LOWERING: CLEAN})
    ran = repo.gate()
    assert (ran.code, ran.blamed) == (0, [("fixed", LOWERING, 3)])


def test_a_renamed_bug_is_known_but_its_copy_is_new(new_repo):
    repo = new_repo(project(BUGGY))
    source = """
        def emit(names):
            alive = set(names)
            return [name.upper() for name in alive]

        def spill(names):
            live = set(names[:2])
            return [name.upper() for name in live]

        def lower(names):
            return emit(names), spill(names)
    """
    repo.commit({LOWERING: None, "comp/emit.py": source, "comp/__init__.py": "from .emit import lower\n"})
    ran = repo.gate()
    assert (ran.code, ran.blamed) == (1, [("new", "comp/emit.py", 7), ("known", "comp/emit.py", 3)])


def test_fixing_one_bug_does_not_excuse_another(new_repo):
    spill = "\ndef spill():\n    live = {'x', 'y'}\n    return [name.upper() for name in sorted(live)]\n"
    cases = "from comp.lowering import *\ndef lowering():\n    return lower('abc'), spill()\n"
    repo = new_repo(project(BUGGY + spill, cases=cases))
    repo.commit({LOWERING: CLEAN + spill.replace("sorted(live)", "live")})
    assert repo.gate().blamed == [("new", LOWERING, 7), ("fixed", LOWERING, 3)]


def test_turning_a_known_difference_into_a_crash_is_new(new_repo):
    source = "def lower(names):\n    first = list(set(names))[0]\n    return {}\n"
    repo = new_repo(project(source.format("first")))
    repo.commit({LOWERING: source.format("{'a': 1}[first]")})
    ran = repo.gate()
    assert [(each["state"], each["kind"]) for each in ran.report["findings"]] == [("new", "crash")]


def test_a_new_check_that_uncovers_an_old_bug_passes_unless_the_bug_is_its_own(new_repo):
    repo = new_repo({**project(BUGGY), "pyproject.toml": "", "checks/cases.py": ""})
    own = CASES.replace('"c"])', '"c"]), list({"x", "y"})')
    repo.commit({"pyproject.toml": CONFIG, "checks/cases.py": own})
    assert repo.gate().blamed == [("new", "checks/cases.py", 4), ("known", LOWERING, 3)]


def test_checks_inside_the_package_and_their_changed_helpers_uncover_old_bugs(new_repo):
    repo = new_repo({**project(BUGGY), "pyproject.toml": "", "comp/tests/inputs.py": "NAMES = ['a']\n"})
    cases = "from comp.tests.inputs import NAMES\n" + CASES.replace('["b", "a", "c"]', "NAMES")
    config = CONFIG.replace("checks/cases.py", "comp/order_checks.py")
    repo.commit({"pyproject.toml": config, "comp/order_checks.py": cases, "comp/tests/inputs.py": "NAMES = 'abc'\n"})
    assert repo.gate().blamed == [("known", LOWERING, 3)]


@pytest.mark.parametrize(
    "files",
    [
        {"checks/cases.py": CASES.replace('["b", "a", "c"]', '{"b", "a", "c"}')},
        {
            "comp/fresh.py": "from .lowering import lower as old, unique\nlower = lambda names: old(unique(names))\n",
            "checks/cases.py": CASES.replace("from comp ", "from comp.fresh "),
        },
    ],
    ids=["by the check", "by a new module"],
)
def test_a_set_that_the_branch_hands_to_an_old_loop_is_new(new_repo, files):
    source = (
        "def lower(names):\n    return [name.upper() for name in names]\ndef unique(names):\n    return set(names)\n"
    )
    repo = new_repo(project(source, CONFIG.replace('packages = ["comp"]', "")))
    repo.commit(files)
    assert repo.gate().blamed == [("new", LOWERING, 2)]


def test_a_renamed_check_is_held_against_its_predecessor(new_repo):
    cases = "def lowering():\n    return list({'x', 'y'})\n"
    config = CONFIG.replace('packages = ["comp"]', "")
    repo = new_repo({"pyproject.toml": config, "checks/cases.py": cases})
    repo.commit({"pyproject.toml": config.replace("cases", "all"), "checks/cases.py": None, "checks/all.py": cases})
    assert repo.gate().blamed == [("known", "checks/all.py", 2)]


def test_an_unsteady_check_is_known_if_the_base_is_unsteady_too(new_repo):
    clock = "import time\ndef lower(names):\n    return time.time_ns()\n"
    repo = new_repo(project())
    repo.commit({LOWERING: clock})
    assert repo.gate("--out", repo.top.parent / "out").states == ["new"]
    repo.make_base()
    assert repo.gate().states == ["known"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({LOWERING: "def lower(names):\n    raise KeyError('broken')\n"}, "fails the same way in every order"),
        ({"pyproject.toml": "[tool.anyorder]\n"}, "nothing could be run"),
    ],
)
def test_a_gate_that_tested_nothing_neither_passes_nor_reports_a_fix(new_repo, files, cause):
    repo = new_repo(project(BUGGY))
    repo.commit(files)
    ran = repo.gate()
    assert (ran.code, ran.report["status"], ran.states) == (3, "inconclusive", [])
    assert cause in ran.notes


def test_findings_are_accepted_by_comment_or_id_and_stale_acceptances_are_reported(new_repo):
    repo = new_repo(project())
    repo.write({LOWERING: BUGGY.replace("in live]", "in live]  # anyorder: accept: callers sort it")})
    ran = repo.gate()
    (finding,) = ran.report["findings"]
    assert (ran.code, finding["state"], finding["accepted"]) == (0, "known", "callers sort it")
    assert "stale" not in ran.notes

    entries = "".join(
        f'[[tool.anyorder.accept]]\nid = "{each}"\nreason = "later"\n' for each in (finding["id"], "0" * 12)
    )
    comments = "X = '# anyorder: accept in a string'\nY = 1  # anyorder: accept long gone\n"
    repo.write({LOWERING: BUGGY + comments, "pyproject.toml": CONFIG + entries})
    ran = repo.gate()
    assert (ran.code, ran.report["findings"][0]["accepted"]) == (0, "later")
    stale = [note.partition(": ")[0] for note in ran.report["notes"] if "stale" in note]
    assert stale == ["pyproject.toml:9", f"{LOWERING}:5"]


def test_an_acceptance_needs_a_reason(new_repo):
    repo = new_repo(project(BUGGY.replace("in live]", "in live]  # anyorder: accept")))
    ran = repo.gate()
    assert ran.code == 2
    assert f"{LOWERING}:3: an acceptance needs a reason" in ran.err
