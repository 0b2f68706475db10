"""Runs a module on made-up inputs, so that a pass's output can be compared with its input.

xDSL's own interpreter knows few operations, and holds every element of an array, which rules out most lit tests. It is
also what `constant-fold-interp` folds with, and an oracle must share nothing with a pass.

Exported scripts hold the source of these modules, one after another. So they import nothing of ours but each other's
names, and no name is defined in two of them.
"""

from . import arithmetic, control, memory, stencils, structured, vectors
from .comparison import Behaviour
from .values import NotRunnable

__all__ = ["Behaviour", "NotRunnable", "arithmetic", "control", "memory", "stencils", "structured", "vectors"]
