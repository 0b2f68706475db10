"""From a target's name to the target."""

from __future__ import annotations

from anyorder.fuzz.targets.base import FuzzTarget
from anyorder.fuzz.targets.model import TargetSpec
from anyorder.fuzz.targets.native.target import NativeTarget
from anyorder.fuzz.targets.native.user import load_attribute
from anyorder.harness.errors import UsageError


def open_target(spec: TargetSpec) -> FuzzTarget:
    if spec.name == "builtin":
        return NativeTarget(spec)
    if spec.name == "dace":
        from anyorder.fuzz.targets.dace import DaceTarget

        return DaceTarget(spec)
    if ":" not in spec.name:
        raise UsageError(f"--target {spec.name}: expected builtin, dace or MODULE:ATTR")
    named = load_attribute(spec.name, spec.path)
    if isinstance(named, type) and issubclass(named, FuzzTarget):
        return named(spec)
    return NativeTarget(spec)
