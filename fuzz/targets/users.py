"""Tells which kind of target `--target MODULE:ATTR` names."""

from __future__ import annotations

from anyorder.fuzz.backend import Backend
from anyorder.fuzz.model import TargetSpec
from anyorder.fuzz.targets.dialect.host.backend import DialectBackend
from anyorder.fuzz.targets.native.host.target import NativeTarget
from anyorder.fuzz.targets.native.host.user import load_attribute
from anyorder.harness.errors import UsageError
from anyorder.passes import Pass


def open_users(spec: TargetSpec) -> Backend:
    try:
        named = load_attribute(spec.name, spec.path)
    except UsageError:
        if spec.python is None:
            raise
        return DialectBackend(spec)  # Its library may be in that interpreter alone.
    if isinstance(named, type) and issubclass(named, Backend):
        return named(spec)
    is_dialect = isinstance(named, type) and not issubclass(named, Pass) and hasattr(named, "passes")
    return DialectBackend(spec) if is_dialect else NativeTarget(spec)
