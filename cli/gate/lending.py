"""Lending the base what is in no commit, but may be needed to run it: ignored data, builds, and nearby folders."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
from collections.abc import Collection
from pathlib import Path

from anyorder.cli.gate.git import Repository

_MAX_ENTRIES, _MAX_BYTES = 1500, 64 << 20  # More is linked. The private view keeps runs from writing through a link.
_MAX_NEIGHBOURS = 300
_NEVER_LENT = ("__pycache__", ".git")


def _size(path: Path) -> float:
    """In bytes; infinite for an environment, and for a folder with too many entries to copy."""
    entries = list(itertools.islice(path.rglob("*"), _MAX_ENTRIES + 1)) if path.is_dir() else []
    if len(entries) > _MAX_ENTRIES or (path / "pyvenv.cfg").exists():
        return float("inf")
    return sum(entry.lstat().st_size for entry in (path, *entries))


class _Lender:
    """Copies while there is room, and then links. A copy is better: paths from `__file__` stay in the base."""

    def __init__(self) -> None:
        self.room: float = _MAX_BYTES

    def lend(self, source: Path, copy: Path) -> bool:
        if source.name in _NEVER_LENT:
            return False
        if source.is_dir() and copy.is_dir() and not copy.is_symlink():  # The base has committed some of it.
            return any([self.lend(entry, copy / entry.name) for entry in sorted(source.iterdir())])  # noqa: C419
        if os.path.lexists(copy):
            return False
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink() or not (source.is_file() or source.is_dir()) or (size := _size(source)) > self.room:
            copy.symlink_to(source)
            return True
        self.room -= size
        if source.is_dir():
            shutil.copytree(source, copy, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy2(source, copy)
        return True


def lend(working: Repository, top: Path, added: Collection[str]) -> list[str]:
    """Give the checkout at `top` the ignored files and the empty folders, and return the names of those it lacked."""
    lender, lent = _Lender(), []
    new_packages = [Path(name).parent for name in added if Path(name).name == "__init__.py"]
    absent = [folder for folder in new_packages if not (top / folder).exists()]
    for name in (*working.ignored(), *working.empty_folders()):
        # Only inside the copy: the base may have a link where the working tree has a folder.
        if (top / name).parent.resolve().is_relative_to(top) and not any(map(Path(name).is_relative_to, absent)):
            with contextlib.suppress(OSError):  # What cannot be read here, the head's runs cannot read either.
                if lender.lend(working.top / name, top / name):
                    lent.append(name)
    with contextlib.suppress(OSError):
        for neighbour in sorted(working.top.parent.iterdir())[:_MAX_NEIGHBOURS]:
            if neighbour != working.top:
                (top.parent / neighbour.name).symlink_to(neighbour)
    return lent
