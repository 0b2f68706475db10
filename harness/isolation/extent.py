"""What counts as the project: the files and folders that a view keeps from the code under test."""

from __future__ import annotations

import collections
import contextlib
import glob
import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from anyorder.harness.paths import cache_folder, project_root

from . import settings

# A link to one of these is a link to the machine, not to more of the project.
_SYSTEM = (
    *("/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/nix", "/proc", "/run", "/sbin", "/sys"),
    *("/usr/bin", "/usr/include", "/usr/lib", "/usr/local/bin", "/usr/local/lib", "/usr/share"),
)
_SHARED = ("/usr", "/usr/local", "/var", "/var/tmp", "/tmp", "/dev/shm")
_MAX_SEARCHED_FOR_CACHES = 5000


def is_within(path: str, folders: Iterable[str]) -> bool:
    """Whether `path` is one of `folders` or lies below one. All are absolute and normalised."""
    return any(path == folder or path.startswith(folder.rstrip("/") + "/") for folder in folders)


def listing(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:  # What we may not read, the code under test may not either.
        return []


def _outermost(folders: Iterable[str]) -> tuple[str, ...]:
    kept: list[str] = []
    for folder in sorted(folders, key=lambda path: path.split("/")):
        if not is_within(folder, kept[-1:]):
            kept.append(folder)
    return tuple(kept)


@dataclass(frozen=True)
class Extent:
    """All paths are absolute and lead through no link."""

    start: str  # The folder in which runs start.
    folders: tuple[str, ...]  # None lies within another.
    files: tuple[str, ...] = ()  # Outside `folders`, and reached by a link in them.
    real: tuple[str, ...] = ()  # Folders within `folders` whose writes are meant to be real.
    environments: tuple[str, ...] = ()  # Installed packages within `folders`. They work in their own place only.
    replaced: Mapping[str, bytes | None] = field(default_factory=dict)  # What runs see instead; None for nothing.

    def protects(self, path: str) -> bool:
        return path in self.files or (is_within(path, self.folders) and not is_within(path, self.real))


def _git_folders(checkout: Path) -> Iterator[Path]:
    """Where git keeps the history of this checkout. For a worktree or a submodule, that is elsewhere."""
    marker = checkout / ".git"
    if not marker.is_file():
        yield marker
        return
    with contextlib.suppress(OSError):
        own = checkout / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
        yield own
        yield own / os.fsdecode((own / "commondir").read_bytes()).strip()


def _project_of(start: Path) -> Iterator[Path]:
    """The project that `start` lies in, its repository, and those of which that is a submodule."""
    root = project_root(start)
    yield root
    for folder in (root, *root.parents):
        if (folder / ".git").exists():
            yield from _git_folders(folder)
            if folder != Path.home().resolve():  # A repository of dotfiles does not make all of home the project.
                yield folder
            if not (folder / ".git").is_file():
                return


def _editable_installs(python: str) -> Iterator[Path]:
    """The checkouts that this interpreter's environment imports in place, but for anyorder's own."""
    prefix = Path(python).parent.parent
    for record in prefix.glob("lib/python3*/site-packages/*.dist-info/direct_url.json"):
        with contextlib.suppress(OSError, ValueError, KeyError):
            origin = json.loads(record.read_bytes())
            if origin["dir_info"]["editable"] and not record.parent.name.startswith("anyorder-"):
                yield Path(unquote(urlsplit(origin["url"]).path))


def _on_search_path() -> Iterator[Path]:
    """The checkouts that `PYTHONPATH` leads into, but for anyorder's own."""
    for entry in filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)):
        root = project_root(Path(entry))
        is_checkout = (root / ".git").exists() or (root / "pyproject.toml").exists()
        if is_checkout and "/lib/python3" not in entry and not Path(__file__).is_relative_to(root):
            yield root


def _is_environment(folder: str, names: Iterable[str]) -> bool:
    return folder.endswith("/node_modules") or any(name in ("pyvenv.cfg", "conda-meta") for name in names)


def _belongs_to_machine(path: str) -> bool:
    shared = (*_SHARED, os.path.realpath(Path.home()), os.path.realpath(tempfile.gettempdir()))
    return is_within(path, _SYSTEM) or any(is_within(folder, [path]) for folder in shared)


class _Survey:
    """One walk over the project, which grows by whatever its links lead to."""

    def __init__(self, folders: Iterable[str], real: Iterable[str]) -> None:
        self.folders, self.real = list(_outermost(folders)), tuple(real)
        self.files: dict[str, None] = {}
        self.environments: list[str] = []
        self._waiting = list(self.folders)
        self._seen = set(self.real)
        while self._waiting:
            self._enter(self._waiting.pop())

    def _enter(self, folder: str) -> None:
        if folder in self._seen or folder.endswith("/.git/objects"):
            return
        self._seen.add(folder)
        entries = listing(folder)
        if folder not in self.folders and _is_environment(folder, (entry.name for entry in entries)):
            self.environments.append(folder)
            return
        for entry in entries:
            if entry.is_symlink():
                self._follow(entry.path)
            elif entry.is_dir():
                self._waiting.append(entry.path)

    def _follow(self, link: str) -> None:
        target = os.path.realpath(link)
        if is_within(target, (*self.folders, *self.real)) or _belongs_to_machine(target):
            return
        if os.path.isfile(target):
            self.files[target] = None
        elif os.path.isdir(target):
            self.folders.append(target)
            self._waiting.append(target)
            if _is_environment(target, (entry.name for entry in listing(target))):
                self.environments.append(target)
                self._seen.add(target)


def _is_cache(entry: os.DirEntry[str]) -> bool:
    is_named_so = entry.name.startswith(".") and "cache" in entry.name
    return is_named_so or os.path.exists(os.path.join(entry.path, "CACHEDIR.TAG"))


def _caches_below(folder: str, in_use: Iterable[str]) -> Iterator[str]:
    """Build caches, nearest first. A result that came from one would be the same in every order."""
    in_use, waiting, searched = list(in_use), collections.deque([folder]), 0
    while waiting and searched < _MAX_SEARCHED_FOR_CACHES:
        entries = sorted(listing(waiting.popleft()), key=lambda entry: entry.name)
        searched += len(entries)
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False) or entry.name == ".git" or entry.path in in_use:
                continue
            if _is_cache(entry) and not any(is_within(path, [entry.path]) for path in in_use):
                yield entry.path
            else:
                waiting.append(entry.path)


def find_extent(folder: Path, python: str = sys.executable, also: Iterable[Path] = (), cold: bool = False) -> Extent:
    """The projects of `folder`, of `also` and of the current folder. With `cold`, runs see no cache below `folder`."""
    given = settings.current()
    starts = [Path.cwd(), folder, *also, *given.private, *_editable_installs(python), *_on_search_path()]
    found = {os.path.realpath(part) for start in starts if start.is_dir() for part in _project_of(start)}
    named = [path for start in (folder, *given.private) for path in settings.real_folders(start)]
    real = [os.path.realpath(path) for path in (*named, cache_folder())]
    survey = _Survey((path for path in found if path != "/" and os.path.isdir(path)), real)
    folders = tuple(path for path in _outermost(survey.folders) if not is_within(path, real))
    if is_within(os.path.realpath(tempfile.gettempdir()), folders):
        real.append(str(settings.exchange_folder()))
    real = [path for path in _outermost(real) if is_within(path, folders)]
    for path in real:
        os.makedirs(path, exist_ok=True)
    in_use = [*real, *survey.environments, os.path.realpath(python)]
    hidden = dict.fromkeys(_caches_below(str(folder), in_use)) if cold and is_within(str(folder), folders) else {}
    replaced = {path: content for path, content in given.replaced.items() if not is_within(path, hidden)}
    return Extent(
        os.path.realpath(folder),
        folders,
        files=tuple(sorted(file for file in survey.files if not is_within(file, folders))),
        real=tuple(real),
        environments=tuple(survey.environments),
        replaced={**hidden, **{path: content for path, content in replaced.items() if is_within(path, folders)}},
    )


def matches(pattern: str, folder: str) -> dict[str, str]:
    """The files that a glob names from `folder`, each with the path that it has behind any links."""
    names = glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True)
    paths = {name: os.path.realpath(os.path.join(folder, name)) for name in names}
    return {name: path for name, path in paths.items() if os.path.isfile(path)}
