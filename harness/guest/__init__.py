"""The part of the order engine that runs inside the target's interpreter.

It uses the standard library only, runs on CPython 3.10 and later, and imports its own modules relatively, because
`boot.py` loads it by path, under the name `anyorder_guest`, into environments where anyorder is not installed.
Importing it changes nothing; `engine.start` does.
"""

from .core.control import paused
from .graphs.presentation import Arranger

__all__ = ["Arranger", "paused"]
