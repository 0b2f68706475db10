"""Where a checkout keeps its own packages, so that they can be imported from there however they were installed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from anyorder.cli.config import read_pyproject
from anyorder.harness.errors import UsageError

_NAMESPACE_DEPTH = 3  # As in `google.cloud.storage.v1`. Deeper folders without an `__init__.py` hold data.
_TEST_FOLDERS = ("test", "tests")
_TEST_FILES = ("test_*.py", "*_test.py", "conftest.py")


def is_package(folder: Path) -> bool:
    return (folder / "__init__.py").is_file()


def is_test(file: Path) -> bool:
    """By the usual names, for a path that starts at the project's root."""
    return any(part in _TEST_FOLDERS for part in file.parent.parts) or any(map(file.match, _TEST_FILES))


def _importable(folder: Path, prefix: str = "") -> Iterator[tuple[str, Path]]:
    """The modules and packages in a folder of `sys.path`, also those within namespace packages."""
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if path.suffix == ".py" and path.stem.isidentifier() and not path.stem.startswith("__"):
            yield prefix + path.stem, path
        elif path.name.isidentifier() and is_package(path):
            yield prefix + path.name, path
        elif path.name.isidentifier() and prefix.count(".") < _NAMESPACE_DEPTH:
            yield from _importable(path, f"{prefix}{path.name}.")


def _setting(table: object, *keys: str) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _declared(root: Path) -> tuple[dict[str, str], list[str]]:
    """setuptools' folders by package, and the folders that it finds packages in."""
    try:
        setuptools = _setting(read_pyproject(root), "tool", "setuptools")
    except UsageError:  # Only the base's can be unreadable by now, and this branch may be what fixes it.
        return {}, []
    mapping, where = _setting(setuptools, "package-dir"), _setting(setuptools, "packages", "find", "where")
    folders = {name: str(folder) for name, folder in mapping.items()} if isinstance(mapping, dict) else {}
    return folders, [folders.pop("", "."), *map(str, where if isinstance(where, list) else ())]


def _search(name: str, top: Path, files: Sequence[str]) -> Path | None:
    """The package of this name, if the repository has exactly one."""
    parts = name.split(".")
    for depth in range(1, len(parts) + 1):
        ending = "/".join(["", *parts[:depth], "__init__.py"])
        folders = [(top / file).parent for file in files if f"/{file}".endswith(ending)]
        outermost = [folder for folder in folders if not is_package(folder.parent)]
        if len(outermost) == 1:
            return outermost[0]
    return None


def homes(
    top: Path, root: Path, files: Sequence[str], source_roots: Iterable[Path], packages: Iterable[str]
) -> Mapping[str, Path]:
    """Each of the project's outermost packages and modules, by import name. Later sources overrule earlier ones."""
    found = {path.name: path for path in sorted(root.iterdir()) if path.name.isidentifier() and is_package(path)}
    for name in packages:
        if folder := _search(name, top, files):
            parts = name.split(".")
            found[".".join(parts[: parts.index(folder.name) + 1])] = folder
    mapping, declared = _declared(root)
    for folder in (root / name for name in ("src", *declared)):
        if folder != root and not is_package(folder):
            found.update(_importable(folder))
    for folder in source_roots:
        found.update(_importable(folder))
    found.update({name: root / folder for name, folder in mapping.items() if (root / folder).is_dir()})
    return found
