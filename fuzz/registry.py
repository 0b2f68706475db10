"""From a target's name to its backend. Targets are found by entry point, so that the core knows no IR."""

from __future__ import annotations

from importlib.metadata import entry_points
from pkgutil import resolve_name

from anyorder.fuzz.backend import Backend
from anyorder.fuzz.model import Evidence, TargetSpec

_BACKENDS = "anyorder.backends"
"""The entry point group of the targets that have a host side of their own, under the name of their plug-in."""


def open_target(spec: TargetSpec) -> Backend:
    own = entry_points(group=_BACKENDS, name=spec.name)
    opener = own[spec.name].load() if own else resolve_name("anyorder.fuzz.targets.users:open_plugin")
    target: Backend = opener(spec)
    return target


def draw(evidence: Evidence, name: str) -> str:
    """One of a finding's `texts` as SVG. Raises `ValueError` with the reason if it cannot be drawn."""
    return str(resolve_name("anyorder.fuzz.targets.pictures:draw")(evidence, name))
