"""Reading a git repository. Nothing here writes to its index, its refs or its working tree."""

from __future__ import annotations

import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from anyorder.harness.errors import UsageError

_SUBMODULE_MODE = "160000"
# A private index must not be split into the repository, thinned by a sparse checkout, or announced to hooks.
_SETTINGS = ("core.splitIndex=false", "core.sparseCheckout=false", "core.fsmonitor=false", "core.hooksPath=/dev/null")
# A commit hook is given these, and they would point every command at the wrong index or folder.
_INHERITED = ("GIT_INDEX_FILE", "GIT_DIR", "GIT_WORK_TREE", "GIT_PREFIX")


class _Failed(UsageError):
    pass


def _git(folder: Path, *arguments: str, **variables: str) -> str:
    settings = [part for setting in _SETTINGS for part in ("-c", setting)]
    env = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    try:
        done = subprocess.run(
            ["git", *settings, *arguments],
            cwd=folder,
            env={**env, "GIT_OPTIONAL_LOCKS": "0", **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError:
        raise UsageError("the gate needs git, which is not on PATH") from None
    if done.returncode:
        raise _Failed(f"git {arguments[0]} failed in {folder}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


@dataclass(frozen=True)
class Repository:
    top: Path

    @classmethod
    def around(cls, folder: Path) -> Repository:
        try:
            return cls(Path(_git(folder, "rev-parse", "--show-toplevel")).resolve())
        except _Failed as error:
            raise UsageError(f"the gate must run in a git checkout; {error}") from None

    def _commit(self, name: str) -> str | None:
        try:
            return _git(self.top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        except _Failed:
            return None

    def _entries(self, *arguments: str) -> list[str]:
        return _git(self.top, arguments[0], "-z", *arguments[1:]).split("\0")[:-1]

    def _how_to_get(self, ref: str) -> str:
        remotes = _git(self.top, "remote").split()
        prefix, _, rest = ref.partition("/")
        fallback = "origin" if "origin" in remotes or not remotes else remotes[0]
        remote, branch = (prefix, rest) if rest and prefix in (*remotes, fallback) else (fallback, ref)
        tracking = f"{remote}/{branch}"
        if self._commit(tracking):
            return f"use `--base {shlex.quote(tracking)}`, or run `git fetch {remote} {shlex.quote(f'{ref}:{ref}')}`"
        if len(ref) >= 40 and ref.isalnum():
            return f"run `git fetch {remote} {ref}`"
        if any(mark in ref for mark in "~^@") or ref.startswith("-"):
            return f"see `git log` for the commits there are, or run `git fetch {remote}`"
        refspec = f"{branch}:refs/remotes/{tracking}" if ref == tracking else f"{ref}:{ref}"
        return f"check its spelling, or run `git fetch {remote} {shlex.quote(refspec)}`"

    def merge_base(self, ref: str) -> str:
        commit = self._commit(ref)
        # Even where a shallow clone yields a merge base, it may be the wrong one, or the head itself.
        if _git(self.top, "rev-parse", "--is-shallow-repository") == "true":
            also = "" if commit else f"; if {ref} is still missing then, {self._how_to_get(ref)}"
            raise UsageError(
                "this is a shallow clone, so the merge base cannot be known: run `git fetch --unshallow` "
                f"(in GitHub Actions set `fetch-depth: 0`, in GitLab `GIT_DEPTH: 0`){also}"
            )
        if self._commit("HEAD") is None:
            raise UsageError("this branch has no commit yet, so it has no base: run `git commit` first")
        if not ref:
            raise UsageError("--base is empty: name the branch or commit to compare with, such as origin/main")
        if commit is None:
            raise UsageError(f"--base {ref}: no such commit in this clone; {self._how_to_get(ref)}")
        try:
            return _git(self.top, "merge-base", commit, "HEAD")
        except _Failed:
            raise UsageError(f"--base {ref}: shares no history with HEAD; `git branch --all` lists others") from None

    def files(self) -> list[str]:
        """What the working tree would commit: tracked files that are still there, and new ones that are not ignored."""
        return sorted(self._files())

    def _files(self) -> Iterator[str]:
        for name in dict.fromkeys(self._entries("ls-files", "--cached", "--others", "--exclude-standard")):
            path = self.top / name
            if os.path.isfile(path):
                yield name
            elif not path.is_symlink() and os.path.exists(path / ".git"):
                yield from (f"{name.rstrip('/')}/{inner}" for inner in Repository(path).files())

    def ignored(self) -> list[str]:
        """Ignored files, and folders that are ignored as a whole."""
        return self._entries("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")

    def export(self, commit: str, folder: Path) -> None:
        """Write a commit's files to `folder`. `git archive` would leave out those marked export-ignore."""
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as private:
            index = os.path.join(private, "index")
            _git(self.top, "read-tree", "--no-recurse-submodules", commit, GIT_INDEX_FILE=index)
            _git(self.top, "checkout-index", "--all", f"--prefix={folder}/", GIT_INDEX_FILE=index)
        for entry in self._entries("ls-tree", "-r", commit):
            about, _, name = entry.partition("\t")
            mode, _, pinned = about.split()
            if mode == _SUBMODULE_MODE and (self.top / name / ".git").exists():
                self._export_submodule(name, pinned, folder / name)

    def _export_submodule(self, name: str, commit: str, folder: Path) -> None:
        submodule = Repository(self.top / name)
        if submodule._commit(commit) is None:
            mend = shlex.join(["git", "-C", str(submodule.top), "fetch", "origin", commit])
            raise UsageError(f"the base needs a commit of the submodule {name} that is missing here: run `{mend}`")
        submodule.export(commit, folder)
