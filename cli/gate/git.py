"""Reading a git repository. Nothing here writes to its index, its refs or its working tree."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from anyorder.harness.errors import UsageError

_SUBMODULE_MODE = "160000"
_HUNK = re.compile(r"^@@ -(\d+),?(\d*) \+(\d+),?(\d*) @@", re.MULTILINE)
# A private index must not be split into the repository, thinned by a sparse checkout, or announced to hooks.
_SETTINGS = ("core.splitIndex=false", "core.sparseCheckout=false", "core.fsmonitor=false", "core.hooksPath=/dev/null")
# A commit hook is given these, and they would point every command at the wrong index or folder.
_INHERITED = ("GIT_INDEX_FILE", "GIT_DIR", "GIT_WORK_TREE", "GIT_PREFIX")


class _GitFailed(UsageError):
    """git ran, and exited with an error."""


def _git(folder: Path, *arguments: str, feed: str = "", **variables: str) -> str:
    settings = [part for setting in _SETTINGS for part in ("-c", setting)]
    env = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    try:
        done = subprocess.run(
            ["git", *settings, *arguments],
            cwd=folder,
            env={**env, "GIT_OPTIONAL_LOCKS": "0", **variables},
            input=os.fsencode(feed),
            capture_output=True,
        )
    except FileNotFoundError:
        raise UsageError("the gate needs git, which is not on PATH") from None
    has_found_differences = "--no-index" in arguments and done.returncode == 1 and done.stdout
    if done.returncode and not has_found_differences:
        raise _GitFailed(f"git {arguments[0]} failed in {folder}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def differing_ranges(before: Sequence[Hashable], now: Sequence[Hashable]) -> list[tuple[range, range]]:
    """Where two sequences differ: each range of `before` with the range of `now` that replaces it.

    `difflib` takes quadratic time on a long file with many equal statements, and git does not.
    """
    if before == now:
        return []
    numbers = {item: number for number, item in enumerate(dict.fromkeys([*before, *now]))}
    options = ("--no-index", "--no-ext-diff", "--no-textconv", "--no-color", "--unified=0", "--inter-hunk-context=0")
    with tempfile.TemporaryDirectory(prefix="anyorder-") as folder:
        for name, items in {"before": before, "now": now}.items():
            Path(folder, name).write_text("".join(f"{numbers[item]}\n" for item in items))
        patch = _git(Path(folder), "diff", *options, "--diff-algorithm=myers", "before", "now", GIT_DIFF_OPTS="")
    return [(_hunk_range(*hunk[:2]), _hunk_range(*hunk[2:])) for hunk in _HUNK.findall(patch)]


def _hunk_range(line: str, count: str) -> range:
    """A hunk's header gives its first line, from 1; for an empty hunk, it gives the line before."""
    size = int(count or 1)
    start = int(line) - 1 if size else int(line)
    return range(start, start + size)


@dataclass(frozen=True)
class Repository:
    """A checkout, known by its top folder."""

    top: Path

    @classmethod
    def around(cls, folder: Path) -> Repository:
        try:
            return cls(Path(_git(folder, "rev-parse", "--show-toplevel")).resolve())
        except _GitFailed as error:
            raise UsageError(f"the gate must run in a git checkout; {error}") from None

    def _commit(self, name: str) -> str | None:
        try:
            return _git(self.top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        except _GitFailed:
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
        except _GitFailed:
            raise UsageError(f"--base {ref}: shares no history with HEAD; `git branch --all` lists others") from None

    def files(self) -> list[str]:
        """What the working tree would commit: tracked files that are still there, and new ones that are not ignored."""
        names = []
        for name in dict.fromkeys(self._entries("ls-files", "--cached", "--others", "--exclude-standard")):
            path = self.top / name
            if os.path.isfile(path):
                names.append(name)
            elif not path.is_symlink() and os.path.exists(path / ".git"):
                names += [f"{name.rstrip('/')}/{inner}" for inner in Repository(path).files()]
        return sorted(names)

    def ignored(self) -> list[str]:
        """Ignored files, and folders that are ignored as a whole; also those of submodules."""
        names = self._entries("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
        for about, _, path in (entry.partition("\t") for entry in self._entries("ls-files", "--stage")):
            if about.startswith(_SUBMODULE_MODE) and (self.top / path / ".git").exists():
                names += [f"{path}/{inner}" for inner in Repository(self.top / path).ignored()]
        return names

    def empty_folders(self) -> list[str]:
        untracked = self._entries("ls-files", "--others", "--exclude-standard", "--directory")
        with_files = self._entries("ls-files", "--others", "--exclude-standard", "--directory", "--no-empty-directory")
        return sorted(set(untracked) - set(with_files))

    def export(self, commit: str, folder: Path) -> None:
        """Make `folder` a checkout of `commit`, with this repository's objects, refs and settings."""
        _check_out(self._git_folder(), commit, folder)
        self._export_submodules(commit, folder, self._git_folder())

    def _git_folder(self) -> Path:
        return Path(_git(self.top, "rev-parse", "--absolute-git-dir"))

    def _export_submodules(self, commit: str, folder: Path, store: Path) -> None:
        """By the base's own list: the branch may have moved a submodule or removed it."""
        copy, names = Repository(folder), dict[str, str]()
        with contextlib.suppress(_GitFailed):  # It has none.
            for entry in copy._entries("config", "--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$"):
                key, _, path = entry.partition("\n")
                names[path] = key.removeprefix("submodule.").removesuffix(".path")
        for about, _, path in (entry.partition("\t") for entry in copy._entries("ls-tree", "-r", commit)):
            if about.startswith(_SUBMODULE_MODE):
                here, pinned = Repository(self.top / path), about.split()[2]
                stores = [here._git_folder()] if (here.top / ".git").exists() else []
                stores += [store / "modules" / names[path]] if path in names else []
                if found := next((each for each in stores if _holds(each, pinned)), None):
                    _check_out(found, pinned, folder / path)
                    here._export_submodules(pinned, folder / path, found)
                elif path in names and not (here.top.is_dir() and not any(here.top.iterdir())):
                    copy._fetch_submodule(path)  # One that is left empty here stays empty there.

    def _fetch_submodule(self, path: str) -> None:
        try:
            _git(self.top, "submodule", "update", "--init", "--recursive", "--", path, GIT_TERMINAL_PROMPT="0")
        except _GitFailed as error:
            cause = str(error).partition(": ")[2]
            raise UsageError(
                f"the base needs a commit of the submodule {path} that this clone lacks, and it cannot be fetched; "
                f"run `git submodule update --init` on the base once, or `git fetch` in the submodule: {cause}"
            ) from None


def _holds(store: Path, commit: str) -> bool:
    with contextlib.suppress(_GitFailed):
        return store.is_dir() and not _git(store, "cat-file", "-e", commit, GIT_DIR=".", GIT_WORK_TREE=".")
    return False


def _check_out(store: Path, commit: str, folder: Path) -> None:
    """`git worktree` would write to the repository, and `git clone` refuses one that another user owns."""
    folder.mkdir(parents=True, exist_ok=True)
    own = folder / ".git"

    def in_store(*arguments: str) -> str:
        return _git(folder, *arguments, GIT_DIR=str(store), GIT_WORK_TREE=".", GIT_INDEX_FILE=str(own / "index"))

    common = folder / in_store("rev-parse", "--git-common-dir")
    _git(folder, "init", "--template=", f"--object-format={in_store('rev-parse', '--show-object-format')}")
    (own / "objects/info/alternates").write_bytes(os.fsencode(common / "objects") + b"\n")
    if (common / "shallow").exists():
        shutil.copy(common / "shallow", own)
    if (common / "info").exists():
        shutil.copytree(common / "info", own / "info")
    # This obeys the commit's own .gitattributes, and fetches in one go all that a partial clone lacks.
    in_store("read-tree", "--no-recurse-submodules", "--reset", "-u", commit)
    listed = in_store("for-each-ref", "--format=%(refname) %(objectname)", "refs/tags", "refs/heads", "refs/remotes")
    refs = dict(line.split(" ") for line in listed.splitlines())
    branch = in_store("branch", "--show-current")
    if branch:
        refs[f"refs/heads/{branch}"] = commit
        _git(folder, "symbolic-ref", "HEAD", f"refs/heads/{branch}")
    else:  # In a step of its own: git refuses to update HEAD together with the branch that it points to.
        _git(folder, "update-ref", "--no-deref", "HEAD", commit)
    _git(folder, "config", "include.path", str(common / "config"))
    _git(folder, "config", "--add", "core.bare", "false")
    updates = "".join(f"option no-deref\nupdate {name} {target}\n" for name, target in refs.items())
    _git(folder, "update-ref", "--stdin", feed=updates)
