"""Finds the classes that describe IRs, and tells a guest how to load them. None is imported here."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from anyorder.harness.errors import UsageError
from anyorder.harness.guest.core.loading import OWN_PREFIX, Plugin

from .order import VARIABLE
from .target import Target

VARY_CHOICES = f"{', '.join(VARIABLE)} or a plug-in's MODULE:CLASS"
_GROUP = "anyorder.targets"


def _in_guest(reference: str) -> tuple[str, dict[str, str]]:
    """The name by which a guest knows `module:attribute`, and the package to mount for it.

    The packages above one of anyorder's own `guest` packages need the host's libraries, so it is mounted by itself.
    """
    module, _, attribute = reference.partition(":")
    parts = module.split(".")
    if parts[0] != "anyorder":
        spec = importlib.util.find_spec(parts[0])
        return reference, {parts[0]: spec.origin} if spec and spec.origin else {}
    spec, depth = importlib.util.find_spec(".".join(parts[:2])), parts.index("guest")
    assert spec is not None and spec.origin is not None
    package = OWN_PREFIX + parts[depth - 1]
    file = Path(spec.origin).parent.joinpath(*parts[2 : depth + 1], "__init__.py")
    return f"{'.'.join([package, *parts[depth + 1 :]])}:{attribute}", {package: str(file)}


def guest_function(reference: str) -> Target:
    """A function in one of anyorder's own `guest` packages, as the adapter of a `Session`."""
    renamed, mounts = _in_guest(reference)
    module, _, function = renamed.partition(":")
    return Target(module, function, mounts=tuple(mounts.items()))


def guest_class(reference: str) -> Plugin:
    """A class in one of anyorder's own `guest` packages."""
    renamed, mounts = _in_guest(reference)
    return Plugin(reference=renamed, names=[], folders=[], mounts=mounts)


@cache
def installed_plugins() -> tuple[Plugin, ...]:
    from importlib.metadata import entry_points  # It is slow to import, and most checks never ask.

    names_by_class: dict[str, list[str]] = {}
    for entry in entry_points(group=_GROUP):
        names_by_class.setdefault(f"{entry.module}:{entry.attr}", []).append(entry.name)
    located = ((*_in_guest(reference), names) for reference, names in names_by_class.items())
    return tuple(Plugin(reference=name, names=names, folders=[], mounts=mounts) for name, mounts, names in located)


def plugin_names() -> list[str]:
    return sorted(min(plugin["names"]) for plugin in installed_plugins())


def find_plugin(name: str, folders: Sequence[str] = ()) -> Plugin | None:
    """By the name of an entry point, or as `MODULE:CLASS`, which is looked for in `folders` and the current one."""
    searched = [*folders, os.getcwd()]
    if ":" in name:
        return Plugin(reference=name, names=[], folders=searched, mounts={})
    return next((plugin for plugin in installed_plugins() if name in plugin["names"]), None)


def graph_plugins(vary: Iterable[str], folder: Path) -> list[Plugin]:
    """The plug-ins whose graphs `--vary graphs` reorders: those that are installed, and each `--vary MODULE:CLASS`."""
    named = [Plugin(reference=name, names=[], folders=[str(folder)], mounts={}) for name in vary if ":" in name]
    return [*named, *installed_plugins()] if "graphs" in vary else []


def can_vary(name: str) -> bool:
    return name in VARIABLE or ":" in name


def checked_vary(names: Iterable[str]) -> tuple[str, ...]:
    """What `--vary` was given, once each. To name a class is to ask for graphs."""
    given = list(names)
    for name in given:
        if not can_vary(name):
            raise UsageError(f"{name!r} cannot be varied; give {VARY_CHOICES}")
    return tuple(dict.fromkeys(each for name in given for each in (("graphs", name) if ":" in name else (name,))))
