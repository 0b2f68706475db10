"""Saved reproducers and the campaign, held against the base."""

import shutil
import subprocess
import sys

from gate_repos import BUGGY, CLEAN, new_environment, project

from anyorder.cli.config import Config
from anyorder.cli.gate.diff.changed_classes import changed_classes
from anyorder.cli.gate.diff.changes import Changes
from anyorder.cli.gate.git import Repository
from anyorder.cli.gate.trees import Trees

LOWERING = "comp/lowering.py"
CONFIG = '[tool.anyorder]\nreproducers = "saved"\n'
USER_PASS = """
from anyorder.passes import Pass, check


class Tidy(Pass[int]):
    def match(self, graph):
        return [0]

    @check
    def is_safe(self, match):
        return False

    def apply(self, editor, match):
        raise KeyError(match)
"""
UNSAFE_PASS = USER_PASS.replace("False", "True")


def with_reproducer(new_repo, source=BUGGY):
    repo = new_repo({**project(source, CONFIG), "saved/README": "Reproducers."})
    assert repo.run("check", "checks/cases.py::lowering", "--orders=2", "--out=saved").code == 1
    (file,) = (repo.top / "saved").glob("*.toml")
    return repo, file


def set_status(file, old, new):
    file.write_text(file.read_text().replace(f'status = "{old}"', f'status = "{new}"'))


def test_the_life_of_a_reproducer(new_repo):
    repo, file = with_reproducer(new_repo)
    assert repo.gate().blamed == [("known", LOWERING, 3)]

    set_status(file, "open", "fixed")
    assert repo.gate().states == ["new"], "marked fixed, but not mended"

    repo.commit({LOWERING: CLEAN})
    assert repo.gate().states == ["fixed"]

    repo.make_base()
    repo.commit({LOWERING: BUGGY})
    ran = repo.gate()
    assert (ran.code, ran.blamed) == (1, [("new", LOWERING, 3)]), "a relapse"

    set_status(file, "fixed", "open")
    assert repo.gate().states == ["new"], "calling a relapse open does not excuse it"

    repo.write({LOWERING: CLEAN})
    ran = repo.gate()
    assert (ran.code, ran.states) == (0, [])
    assert 'no longer fails; set status = "fixed"' in ran.notes


def test_a_pytest_reproducer_is_known_if_a_sharper_test_met_an_old_bug_and_new_if_the_bug_is(new_repo):
    test = "from comp import lower\ndef test_first():\n    assert lower({names!r})[0] == 'A'\n"
    config = CONFIG + '[tool.pytest.ini_options]\npythonpath = ["."]\n'
    repo = new_repo({**project(BUGGY, config), "saved/README": "", "tests/test_it.py": test.format(names="a")})
    repo.write({"tests/test_it.py": test.format(names="ab")})
    command = [sys.executable, "-m", "pytest", "tests", "--anyorder=comp", "--anyorder-out=saved"]
    assert subprocess.run(command, cwd=repo.top, env=repo.env, capture_output=True).returncode == 1
    assert repo.gate().blamed == [("known", LOWERING, 3)]

    repo.write({LOWERING: CLEAN})
    repo.git("commit", "--message=mend", LOWERING)
    repo.make_base()
    repo.write({LOWERING: BUGGY})
    assert repo.gate().blamed == [("new", LOWERING, 3)]


def test_a_finding_does_not_hide_what_replay_could_not_test(new_repo):
    repo, file = with_reproducer(new_repo)
    repo.write({"saved/other.toml": file.read_text().replace("cases.py", "gone.py"), "checks/gone.py": "import absent"})
    ran = repo.run("replay", "saved")
    assert (ran.code, "not compared: saved/other.toml" in ran.out) == (1, True), ran.out


def test_a_reproducer_that_needs_another_interpreter(new_repo, tmp_path):
    repo, _ = with_reproducer(new_repo)
    repo.commit({"comp/__init__.py": "import elsewhere\nfrom .lowering import lower\n"})
    ran = repo.gate()
    assert (ran.code, "skipped" in ran.out) == (3, False), "the branch broke it"

    repo.make_base()
    ran = repo.gate()
    assert (ran.code, "skipped" in ran.out, "nothing could be run" in ran.notes) == (3, True, True)

    python, site = new_environment(tmp_path / "env")
    (site / "elsewhere.py").touch()
    repo.write({"pyproject.toml": f'{CONFIG}[tool.anyorder.interpreters]\n"saved/*.toml" = "{python}"\n'})
    assert repo.gate().states == ["known"]


def test_changed_passes_and_those_that_call_a_changed_helper_are_favoured_nearest_first(new_repo, tmp_path):
    bodies = {"Distant": "dead", "Edited": "1", "Idle": "other", "User": "live"}
    helpers = "def live(): return {}\ndef dead(): return live()\ndef other(): return 0\n"
    repo = new_repo({f"{name}.py": f"class {name}(Pass): x = {body}" for name, body in bodies.items()})
    repo.commit({"analysis.py": helpers.format(1)})
    repo.write({"Edited.py": "class Edited(Pass): x = 2", "analysis.py": helpers.format(2)})
    trees = Trees(Repository(repo.top), repo.git("rev-parse", "HEAD").strip(), Config(repo.top), tmp_path / "scratch")
    assert changed_classes(trees, Changes(trees)) == ["Edited", "User", "Distant"]


def test_an_open_reproducer_is_not_fixed_by_growing_worse_and_excuses_no_other_line(new_repo):
    source = """
        def lower(names):
            reads = [name for name in %s(set(names))]
            writes = [name for name in %s({"x", "y"})]
            return %s
    """
    repo, _ = with_reproducer(new_repo, source % ("list", "sorted", "reads, writes"))
    repo.write({LOWERING: source % ("list", "sorted", "{'a': 1}[reads[0]]")})
    assert [(each["state"], each["kind"]) for each in repo.gate().report["findings"]] == [("new", "crash")]
    repo.write({LOWERING: source % ("sorted", "list", "reads, writes")})
    assert repo.gate().blamed == [("new", LOWERING, 3)]


def test_a_planted_reproducer_is_known_and_guards_the_real_pass(new_repo, tmp_path):
    repo = new_repo({"pyproject.toml": CONFIG, "tidy.py": USER_PASS, "saved/README": "Reproducers."})
    flags = ["--target=tidy:Tidy", "--plant=Tidy.is_safe", "--programs=1", "--seed=0", "--no-compile"]
    (finding,) = repo.run("fuzz", *flags, f"--out={tmp_path / 'campaign'}").report["findings"]
    shutil.copy(repo.top / finding["reproducer"], repo.top / "saved")
    repo.commit({"tidy.py": UNSAFE_PASS})
    ran = repo.gate()
    hints = [(each["state"], each["hints"][-1]) for each in ran.report["findings"]]
    assert hints == [
        ("new", "it fails even without the planted fault; replay it with --no-plant"),
        ("known", "a planted fault"),
    ]


def test_a_campaigns_findings_are_held_against_the_base(new_repo):
    config = '[tool.anyorder.fuzz]\ntarget = "tidy:Tidy"\ncompile = false\n[tool.anyorder.campaign]\nprograms = 1\n'
    repo = new_repo({"pyproject.toml": config, "tidy.py": USER_PASS})
    repo.commit({"tidy.py": UNSAFE_PASS})
    ran = repo.gate()
    assert (ran.code, ran.blamed) == (1, [("new", "tidy.py", 13)]), ran.out + ran.err
    assert (repo.top / ran.report["findings"][0]["reproducer"]).is_file()

    repo.make_base()
    assert repo.gate().states == ["known"]
    assert repo.git("status", "--porcelain", "--ignored") == "?? found/\n"
