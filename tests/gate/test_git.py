"""A base that is not there is refused with a command, and that command mends it."""

import re
import shlex

import pytest
from gate_repos import Repo

from anyorder.cli.gate.git import Repository
from anyorder.harness.errors import UsageError


@pytest.fixture
def origin(new_repo):
    repo = new_repo({"a": "1"})
    repo.commit({"a": "2"})
    return repo


def clone_of(origin, *flags):
    clone = Repo(origin.top.parent / "clone")
    origin.git("clone", *flags, origin.top.as_uri(), str(clone.top))
    return clone


@pytest.mark.parametrize(
    ("flags", "ref"),
    [
        (["--depth=1", "--no-single-branch"], "origin/main"),
        (["--depth=1"], "origin/main"),
        (["--depth=1"], "HEAD~1"),
        (["--single-branch"], "origin/main"),
        (["--single-branch"], "main"),
        ([], "main"),
    ],
)
def test_the_commands_in_the_message_mend_it(origin, flags, ref):
    clone = clone_of(origin, *flags)
    with pytest.raises(UsageError) as refusal:
        Repository(clone.top).merge_base(ref)
    for command in re.findall(r"run `git (.*?)`", str(refusal.value)):
        clone.git(*shlex.split(command))
    assert Repository(clone.top).merge_base(ref) == origin.git("rev-parse", "main").strip()


def test_a_shallow_clone_is_exit_2_even_if_it_has_the_base(origin):
    ran = clone_of(origin, "--depth=1").run("gate", "--base", "origin/work")
    assert ran.code == 2
    assert "git fetch --unshallow" in ran.err


@pytest.mark.parametrize(
    ("ref", "cause"), [("", "is empty"), ("--all", "no such commit"), ("HEAD~9", "no such commit")]
)
def test_what_is_no_commit_is_refused(origin, ref, cause):
    with pytest.raises(UsageError, match=cause):
        Repository(origin.top).merge_base(ref)


def test_unrelated_history_is_refused(origin):
    origin.git("checkout", "--orphan", "alone")
    origin.commit({"a": "3"})
    with pytest.raises(UsageError, match="shares no history"):
        Repository(origin.top).merge_base("main")


def test_a_folder_outside_any_repository_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    with pytest.raises(UsageError, match="must run in a git checkout"):
        Repository.around(tmp_path)
