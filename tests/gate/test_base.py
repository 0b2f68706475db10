"""The base's copy is what a checkout of it would be, beside what the working tree has that is in no commit."""

import pytest
from gate_repos import BUGGY, Repo, project

from anyorder.cli.config import Config
from anyorder.cli.gate.git import Repository
from anyorder.cli.gate.trees import Trees


@pytest.fixture
def base_of(tmp_path, monkeypatch):
    for name, value in {"COUNT": "1", "KEY_0": "protocol.file.allow", "VALUE_0": "always"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)

    def export(repo, ref="main"):
        commit = Repository(repo.top).merge_base(ref)
        return Repo(Trees(Repository(repo.top), commit, Config(repo.top), tmp_path / "scratch").base.top)

    return export


def test_a_readme_passes_though_the_check_reads_ignored_data_and_asks_git_for_its_version(new_repo):
    source = """
        import subprocess
        VERSION = subprocess.check_output(["git", "describe", "--tags"])
        def lower(names):
            return list(set(open("data/deep/names.txt").read().split()))
    """
    repo = new_repo({**project(source), ".gitignore": "data/", "data/deep/names.txt": "i j tmp"})
    repo.git("tag", "v1")
    repo.commit({"README.md": "Lowers things."})
    assert repo.gate().states == ["known"]


def test_what_is_in_no_commit_is_lent_and_writing_to_it_leaves_the_working_tree_alone(new_repo, base_of):
    repo = new_repo({".gitignore": "*.csv\nbuild/\n", "mixed/kept.txt": "1"})
    lent = ["mixed/a.csv", "only/ignored/b.csv", "build/c.txt", "../beside/d.txt"]
    repo.write(dict.fromkeys([*lent, "fresh/__init__.py", "fresh/e.csv"], "mine"))
    (repo.top / "empty").mkdir()
    base = base_of(repo)
    assert [(base.top / name).read_text() for name in lent] == ["mine"] * len(lent)
    assert ((base.top / "empty").is_dir(), (base.top / "fresh").exists()) == (True, False)
    base.write(dict.fromkeys(lent[:3], "the base's"))
    assert [(repo.top / name).read_text() for name in lent] == ["mine"] * len(lent)


def test_it_is_a_clean_checkout_of_the_base_that_goes_by_its_own_attributes(new_repo, base_of):
    repo = new_repo({".gitattributes": "old.txt eol=crlf\n", "old.txt": "a\n", "new.txt": "a\n"})
    repo.git("remote", "add", "origin", "../elsewhere")
    repo.commit({".gitattributes": "new.txt eol=crlf\n"})
    base = base_of(repo)
    assert [(base.top / name).read_bytes() for name in ("old.txt", "new.txt")] == [b"a\r\n", b"a\n"]
    assert base.git("rev-parse", "HEAD") == repo.git("rev-parse", "main")
    assert base.git("status", "--porcelain", "--branch") == "## work\n"
    assert base.git("remote", "get-url", "origin") == "../elsewhere\n"


@pytest.mark.parametrize("change", [("mv", "library", "moved"), ("rm", "library")], ids=["moved", "removed"])
@pytest.mark.parametrize("is_fresh_clone", [False, True])
def test_it_has_its_own_submodules(new_repo, base_of, tmp_path, change, is_fresh_clone):
    library, repo = Repo.create(tmp_path / "library", {"__init__.py": BUGGY}), new_repo({})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.top), "library")
    repo.commit({})
    repo.git(*change)
    repo.commit({})
    if is_fresh_clone:
        repo.git("clone", str(repo.top), str(tmp_path / "clone"))
    base = base_of(Repo(tmp_path / "clone") if is_fresh_clone else repo, "HEAD^")
    assert (base.top / "library/__init__.py").read_text() == BUGGY.lstrip()


def test_a_blobless_clone_is_fetched_in_one_go(new_repo, base_of, tmp_path):
    origin = new_repo({f"{number}.txt": f"old {number}" for number in range(6)})
    origin.commit({f"{number}.txt": f"new {number}" for number in range(6)})
    origin.git("config", "uploadpack.allowFilter", "true")
    origin.git("clone", "--filter=blob:none", origin.top.as_uri(), str(tmp_path / "clone"))
    packs = tmp_path / "clone/.git/objects/pack"
    before = len(list(packs.glob("*.pack")))
    assert (base_of(Repo(tmp_path / "clone"), "origin/main").top / "5.txt").read_text() == "old 5"
    assert len(list(packs.glob("*.pack"))) == before + 1


@pytest.mark.parametrize("default_branch", ["master", "main"])
def test_a_detached_head_is_exported_beside_a_branch_with_gits_default_name(
    new_repo, base_of, monkeypatch, default_branch
):
    for name, value in {"KEY_0": "init.defaultBranch", "VALUE_0": default_branch}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    repo = new_repo({"a.txt": "old"})
    repo.commit({"a.txt": "new"})
    repo.git("branch", "master")
    repo.git("checkout", "--detach")
    base = base_of(repo)
    assert base.git("rev-parse", "HEAD", "master") == repo.git("rev-parse", "main", "master")
    assert base.git("status", "--porcelain", "--branch") == "## HEAD (no branch)\n"
