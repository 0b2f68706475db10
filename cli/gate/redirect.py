"""Makes an interpreter import a project from one chosen checkout, and note every source file that it loads.

The gate puts this text in a `sitecustomize` module, so it reaches every guest and every Python that a guest starts.
It must run on the standard library of CPython 3.10, and it iterates no set, since it runs under the order engine.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType

_STANDARD = os.path.dirname(os.__file__)


def _is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def _is_installed(path: str) -> bool:
    return any(part in ("site-packages", "dist-packages") for part in path.split(os.sep))


def _is_standard(spec: ModuleSpec) -> bool:
    origin = spec.origin or ""
    return origin in ("built-in", "frozen") or (_is_within(origin, _STANDARD) and not _is_installed(origin))


def _namespace(name: str, folders: list[str]) -> ModuleSpec:
    spec = ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = folders
    return spec


def _spec_at(name: str, path: str) -> ModuleSpec | None:
    file = os.path.join(path, "__init__.py") if os.path.isdir(path) else path
    return spec_from_file_location(name, file) if os.path.isfile(file) else _namespace(name, [path])


class Redirect:
    """A finder that asks all the others, and corrects an answer that lies in another copy of the project.

    `top` is the checkout to import from and `working` the working tree; for the head they are one. `homes` has
    the path of each package in `top`. `absent` and `absent_names` are the files and packages of the other side only.
    """

    def __init__(
        self, top: str, working: str, homes: dict[str, str], absent: list[str], absent_names: list[str], log: str
    ) -> None:
        self.top, self.working, self.homes, self.log = top, working, homes, log
        self.absent, self.absent_names = absent, absent_names
        self.installed: dict[str, str] = {}  # For a package that was redirected, the folder that it would have had.

    def _in_working_tree(self, path: str) -> str | None:
        """Its name there, if it is in the working tree's sources and that is the wrong checkout."""
        if self.top == self.working or _is_installed(path):
            return None
        real = os.path.realpath(path)
        is_misplaced = _is_within(real, self.working) and not _is_within(os.path.abspath(path), self.top)
        return os.path.relpath(real, self.working) if is_misplaced else None

    def mirrored(self, path: str) -> str:
        """The same path in this side's checkout, if it lies in the wrong one and this side has it."""
        name = self._in_working_tree(path) if isinstance(path, str) and os.path.isabs(path) else None
        copy = path if name is None else os.path.normpath(os.path.join(self.top, name))
        return copy if copy is path or os.path.exists(copy) else path

    def _ask_others(self, name: str, path: Sequence[str] | None, target: ModuleType | None) -> ModuleSpec | None:
        # Those in front have been asked already, and some of them ask all the others in their turn.
        behind = sys.meta_path[sys.meta_path.index(self) + 1 :]
        answers = (finder.find_spec(name, path, target) for finder in behind if hasattr(finder, "find_spec"))
        return next((spec for spec in answers if spec is not None), None)

    def _installed_only(self, name: str) -> ModuleSpec | None:
        """A module that only installing makes, such as a compiled extension."""
        for package, folder in self.installed.items():
            if name.startswith(f"{package}."):
                between = name[len(package) + 1 :].split(".")[:-1]
                spec = PathFinder.find_spec(name, [os.path.join(folder, *between)])
                ending = (spec.origin or "")[len(folder) :] if spec else ""
                return spec if ending and not any(file.endswith(ending) for file in self.absent) else None
        return None

    def _from_checkout(self, name: str, spec: ModuleSpec | None) -> ModuleSpec | None:
        if spec is not None and spec.origin and spec.submodule_search_locations and _is_installed(spec.origin):
            self.installed[name] = os.path.dirname(spec.origin)
        return _spec_at(name, self.homes[name])

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = self._ask_others(name, None if path is None else [self.mirrored(entry) for entry in path], target)
        origin = spec.origin or "" if spec is not None and spec.has_location else ""
        # A private view may be a copy of the folder, whose path ends in the real one.
        is_own = self.top + os.sep in origin and not _is_installed(origin)
        if is_own or (spec is not None and _is_standard(spec)):
            return spec
        if origin and self.mirrored(origin) != origin:
            return _spec_at(name, self.mirrored(origin))
        if name in self.homes:
            return self._from_checkout(name, spec)
        if origin and (name in self.absent_names or self._in_working_tree(origin) in self.absent):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if spec is None and any(home.startswith(f"{name}.") for home in self.homes):
            return _namespace(name, [])
        return spec or self._installed_only(name)

    def watch_loader(self) -> None:
        """Log each source file as it is loaded, and write no bytecode into the working tree."""
        write_cache = SourceFileLoader.set_data

        def create_module(loader: SourceFileLoader, spec: ModuleSpec) -> None:
            # By descriptor, or the engine would take the log for a file that the target writes.
            with contextlib.suppress(OSError), open(os.open(self.log, os.O_WRONLY | os.O_APPEND), "ab", 0) as log:
                log.write(os.fsencode(loader.path) + b"\0")

        def set_data(loader: SourceFileLoader, path: str, data: bytes, **options: int) -> None:
            if _is_installed(path) or not _is_within(os.path.realpath(path), self.working):
                write_cache(loader, path, data, **options)

        SourceFileLoader.create_module = create_module  # type: ignore[method-assign,assignment]
        SourceFileLoader.set_data = set_data  # type: ignore[method-assign,assignment]

    def install(self, own_folder: str) -> None:
        sys.path[:] = [self.mirrored(entry) for entry in sys.path if entry != own_folder]
        sys.meta_path.insert(0, self)
        self.watch_loader()
        hidden = PathFinder.find_spec("sitecustomize")
        if hidden is not None and hidden.loader is not None:
            hidden.loader.exec_module(module_from_spec(hidden))
