"""What the DaCe target keeps in `Failure.marks`."""

from __future__ import annotations

from anyorder.fuzz.model import Failure

SWALLOWED = "swallowed"
"""DaCe's matcher caught the exception, and reported no match."""
IN_THE_MATCHER = "in the matcher"
"""It was swallowed, and raised before any code of the transformation ran."""
IN_A_PASS = "in a pass"
"""The place that names the crash is under `dace.transformation`."""
UNSOUND = "unsound"
"""DaCe's validation lets the output through, and that of our IR does not."""
UNCOMPILABLE = "uncompilable"
"""The SDFG is valid, but DaCe makes no callable code of it."""
DIES = "dies"
"""The compiled code ended its process."""


def needs_compiler(failure: Failure) -> bool:
    """Whether the verdict is the interpreter's or the compiler's, and not DaCe's own."""
    return failure.kind in ("wrong", "race") or not failure.marks.isdisjoint({UNSOUND, UNCOMPILABLE})
