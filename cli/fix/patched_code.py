"""Letting runs see other contents for some source files, while the real files stay as they are."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from anyorder.harness.findings import Finding
from anyorder.harness.isolation.settings import exchange_folder, views_with
from anyorder.harness.patching.package import top_of
from anyorder.harness.paths import portable

Files = Mapping[Path, bytes]
"""The new content of each file that a patch changes."""


def is_in_project(file: Path, root: Path) -> bool:
    """A package that is installed in an environment below the project is no part of it."""
    return file.is_relative_to(root) and portable(file, root) == file.relative_to(root).as_posix()


def import_folder(file: Path, root: Path) -> Path:
    """The folder from which the file's package is imported."""
    if not is_in_project(file, root) and file.as_posix().endswith(installed := f"/{portable(file, root)}"):
        return Path(file.as_posix().removesuffix(installed))
    folder = top_of(file).parent
    # A folder with no `__init__.py` is taken for a namespace package, unless it is where projects keep their modules.
    is_source_root = folder.name in ("src", "lib") or top_of(file) != file
    return folder if is_source_root or not file.is_relative_to(root) else root


class PatchedCode:
    """Within the `with` block, every run sees `files`.

    The private view replaces those of the project. For an installed package, a folder of links to its files, with the
    changed ones in their place, goes first on `PYTHONPATH`.
    """

    def __init__(self, files: Files, root: Path) -> None:
        self._own = {path: content for path, content in files.items() if is_in_project(path, root)}
        self._installed = {path: content for path, content in files.items() if path not in self._own}
        self._root = root
        self._real_folders: dict[Path, Path] = {}  # By the folder that stands in for each.
        self._exits = contextlib.ExitStack()

    def __enter__(self) -> PatchedCode:
        with contextlib.ExitStack() as exits:
            exits.enter_context(views_with(replaced=self._own))
            scratch = Path(exits.enter_context(tempfile.TemporaryDirectory(dir=exchange_folder())))
            folders = dict.fromkeys(import_folder(path, self._root) for path in self._installed)
            for number, folder in enumerate(folders):
                stand_in = scratch / str(number) / "site-packages"
                self._real_folders[stand_in] = folder
                for path, content in self._installed.items():
                    if import_folder(path, self._root) == folder:
                        _place(content, path.relative_to(folder), folder, stand_in)
            exits.enter_context(_first_on_path(list(self._real_folders)))
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def with_real_paths(self, finding: Finding) -> Finding:
        places = (replace(place, file=str(self._real_path(Path(place.file)))) for place in finding.blame)
        return replace(finding, blame=tuple(places))

    def _real_path(self, path: Path) -> Path:
        for stand_in, folder in self._real_folders.items():
            if path.is_relative_to(stand_in):
                return folder / path.relative_to(stand_in)
        return path


def _place(content: bytes, name: Path, folder: Path, stand_in: Path) -> None:
    """Makes real folders on the way to the file, and links to all else that they hold."""
    stand_in.mkdir(parents=True, exist_ok=True)
    for parent in reversed(name.parents[:-1]):
        if (stand_in / parent).is_symlink():
            (stand_in / parent).unlink()
        if not (stand_in / parent).exists():
            (stand_in / parent).mkdir()
            for entry in (folder / parent).iterdir():
                if entry.name == "__pycache__":  # A link would let the changed file's bytecode into the real package.
                    shutil.copytree(entry, stand_in / parent / entry.name)
                else:
                    (stand_in / parent / entry.name).symlink_to(entry)
    (stand_in / name).unlink(missing_ok=True)
    (stand_in / name).write_bytes(content)
    for stale in (stand_in / name).parent.glob(f"__pycache__/{name.stem}.*"):
        stale.unlink()


@contextlib.contextmanager
def _first_on_path(folders: list[Path]) -> Iterator[None]:
    before = os.environ.get("PYTHONPATH")
    if folders:
        os.environ["PYTHONPATH"] = os.pathsep.join([*map(str, folders), *filter(None, [before])])
    try:
        yield
    finally:
        os.environ.pop("PYTHONPATH", None)
        if before is not None:
            os.environ["PYTHONPATH"] = before
