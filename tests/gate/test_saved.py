"""Saved reproducers and the campaign, held against the base."""

from gate_repos import BUGGY, CLEAN, new_environment, project

LOWERING = "comp/lowering.py"
CONFIG = '[tool.anyorder]\nreproducers = "saved"\n'
USER_PASS = """
from anyorder.passes import Pass


class Tidy(Pass[int]):
    def match(self, graph):
        {}
        return []

    def apply(self, editor, match):
        pass
"""


def with_reproducer(new_repo):
    repo = new_repo({**project(BUGGY, CONFIG), "saved/README": "Reproducers."})
    assert repo.run("check", "checks/cases.py::lowering", "--orders=4", "--out=saved").code == 1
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


def test_a_reproducer_that_needs_another_interpreter(new_repo, tmp_path):
    repo, _ = with_reproducer(new_repo)
    repo.commit({"comp/__init__.py": "import elsewhere\nfrom .lowering import lower\n"})
    ran = repo.gate()
    assert (ran.code, "skipped" in ran.notes) == (3, False), "the branch broke it"

    repo.make_base()
    ran = repo.gate()
    assert (ran.code, "skipped" in ran.notes, "nothing could be run" in ran.notes) == (3, True, True)

    python, site = new_environment(tmp_path / "env")
    (site / "elsewhere.py").touch()
    repo.write({"pyproject.toml": f'{CONFIG}[tool.anyorder.interpreters]\n"saved/*.toml" = "{python}"\n'})
    assert repo.gate().states == ["known"]


def test_a_campaign_favours_the_changed_pass_and_holds_its_findings_against_the_base(new_repo):
    config = '[tool.anyorder.fuzz]\ntarget = "tidy:Tidy"\ncompile = false\n[tool.anyorder.campaign]\nprograms = 2\n'
    repo = new_repo({"pyproject.toml": config, "tidy.py": USER_PASS.format("pass")})
    repo.commit({"tidy.py": USER_PASS.format("assert not graph.containers")})
    ran = repo.gate()
    assert (ran.code, ran.blamed) == (1, [("new", "tidy.py", 6)]), ran.out + ran.err
    assert (repo.top / ran.report["findings"][0]["reproducer"]).is_file()

    repo.make_base()
    assert repo.gate().states == ["known"]
    assert repo.git("status", "--porcelain", "--ignored") == "?? found/\n"
