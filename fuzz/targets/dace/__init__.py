"""The passes of a real, installed DaCe as a fuzz target."""

from anyorder.fuzz.targets.dace.host.target import DaceTarget

__all__ = ["DaceTarget"]
