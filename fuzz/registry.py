"""From a target's name to the target. They are named here and never imported, so that the core knows no IR."""

from __future__ import annotations

from pkgutil import resolve_name

from anyorder.fuzz.backend import Backend
from anyorder.fuzz.model import Evidence, TargetSpec
from anyorder.harness.errors import UsageError

_BUILT_IN = {
    "builtin": "anyorder.fuzz.targets.native.host.target:NativeTarget",
    "dace": "anyorder.fuzz.targets.dace:DaceTarget",
    "onnx": "anyorder.fuzz.targets.onnx.host.backend:OnnxBackend",
}


def open_target(spec: TargetSpec) -> Backend:
    if spec.name not in _BUILT_IN and ":" not in spec.name:
        raise UsageError(f"--target {spec.name}: expected {', '.join(_BUILT_IN)} or MODULE:ATTR")
    target: Backend = resolve_name(_BUILT_IN.get(spec.name, "anyorder.fuzz.targets.users:open_users"))(spec)
    return target


def draw(evidence: Evidence, name: str) -> str:
    """One of a finding's `texts` as SVG. Raises `ValueError` with the reason if it cannot be drawn."""
    return str(resolve_name("anyorder.fuzz.targets.pictures:draw")(evidence, name))
