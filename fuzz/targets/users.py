"""Opens a target that has no host side of its own: a plug-in's class, or a user's passes on anyorder's IR."""

from __future__ import annotations

from anyorder.fuzz.backend import Backend
from anyorder.fuzz.model import TargetSpec
from anyorder.fuzz.targets.dialect.host.backend import DialectBackend
from anyorder.fuzz.targets.native.host.target import NativeTarget


def open_plugin(spec: TargetSpec) -> Backend:
    """Only a guest may import the user's module, so a guest is asked what it holds."""
    backend = DialectBackend(spec)
    try:
        is_dialect = backend.is_dialect()
    except BaseException:
        backend.close()
        raise
    if is_dialect:
        return backend
    backend.close()
    return NativeTarget(spec)
