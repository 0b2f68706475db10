"""The one way in which code gets into the guest: adapters, plug-ins and the user's own passes.

The target's interpreter need not have anyorder or the plug-in installed. So the host says where their packages are, and
they are *mounted*: made importable by name, without their neighbours in the host's `site-packages`.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from . import hooks

OWN_PREFIX = "anyorder_guest_"
"""The `guest` package of one of anyorder's own targets is mounted under this prefix and the target's name."""


class Plugin(TypedDict):
    """Where to find the class that describes an IR."""

    reference: str  # `module:Class` or `file.py:Class`.
    names: list[str]  # Those of its entry points.
    folders: list[str]  # To search for the module or the file.
    mounts: dict[str, str]


class _Mounts:
    """The last finder to be asked, so that a package which this interpreter has installed is preferred."""

    def __init__(self) -> None:
        self.files: dict[str, str] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> importlib.machinery.ModuleSpec | None:
        return importlib.util.spec_from_file_location(name, self.files[name]) if name in self.files else None


_mounts = _Mounts()


def mount(files: Mapping[str, str]) -> None:
    """`files` has the `__init__.py` of each package, or the file of a lone module, by its name."""
    _mounts.files.update(files)
    if files and _mounts not in sys.meta_path:
        sys.meta_path.append(_mounts)


def resolve(reference: str, folders: Sequence[str] = ()) -> Any:
    """The object that `module:name` or `file.py:name` stands for. Both are looked for in `folders` first."""
    import pkgutil  # Not at the top, since every Python that a target starts imports this module.

    module, _, attribute = reference.replace("::", ":").rpartition(":")
    if module.endswith(".py"):
        files = (os.path.join(folder, module) for folder in folders or [""])
        if (file := next(filter(os.path.isfile, files), None)) is None:
            raise FileNotFoundError(f"there is no file {module}")
        folders, module = [os.path.dirname(file)], os.path.basename(file).removesuffix(".py")
    sys.path[:0] = [folder for folder in folders if folder not in sys.path]
    return pkgutil.resolve_name(f"{module}:{attribute}")


def class_of(plugin: Plugin) -> Any:
    mount(plugin["mounts"])
    return resolve(plugin["reference"], plugin["folders"])


def when_needed(plugin: Plugin, load: Callable[[], None]) -> None:
    """Calls `load` once the program has imported the plug-in's library, which is a package named like an entry point.

    Importing a library early would cost every process time, and would come before the settings that the program makes
    for it. A plug-in that names no package is loaded at once.
    """
    is_built_in = plugin["reference"].startswith(OWN_PREFIX)
    libraries = [name for name in plugin["names"] if name.isidentifier() and (is_built_in or _can_import(name))]
    module = plugin["reference"].partition(":")[0]
    waiting = [load]

    def load_once(_: object = None) -> None:
        if hooks.is_being_imported(module):  # It is the plug-in's own module that imports the library.
            hooks.after_import(module, load_once)
        elif waiting:
            waiting.pop()()

    for library in libraries:
        hooks.after_import(library, load_once)
    if not libraries:
        load_once()


def _can_import(name: str) -> bool:
    return name in sys.modules or importlib.util.find_spec(name) is not None


def missing_module(error: BaseException) -> str | None:
    """The name of the module that an import could not find, if that is what `error` is."""
    return error.name if isinstance(error, ModuleNotFoundError) else None
