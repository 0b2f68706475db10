"""Tells a pass's output from what else it may return.

The regression tests that `fix` writes hold this source, so it imports nothing of ours.
"""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

PROGRAM, IN_PLACE = "program", "in place"
GENERAL_BASES = ("builtins", "abc", "typing", "collections.abc")
"""The modules whose classes are a base of things that have nothing else in common."""


class UnclearOutput(Exception):
    """What the pass returned may or may not be its output."""


def declared_return(dialect: Any, name: str) -> Any:
    """What the class's `returns` says of this pass, or None."""
    declared = getattr(dialect, "returns", None)
    if inspect.ismethod(declared) and not inspect.signature(declared).parameters:
        declared = declared.__func__  # A lambda in the body of the class, which has no `self`.
    return declared.get(name, declared.get(name.partition(":")[0])) if isinstance(declared, Mapping) else declared


def output_of(dialect: Any, declared: Any, given: Any, returned: Any, errors: Any = Exception) -> Any:
    """`errors` are those that the class's `print` and `parse` raise for what is no program."""
    if callable(declared):
        return declared(returned)
    if declared == IN_PLACE or (declared is None and returned is None):
        return given
    if returned is not None and (declared == PROGRAM or is_program(dialect, given, returned, errors)):
        return returned
    if declared is None and (isinstance(returned, int) or getattr(returned, "shape", None) == ()):
        return given  # Many passes work in place, and return whether or how often they did.
    raise UnclearOutput


def is_program(dialect: Any, given: Any, returned: Any, errors: Any) -> bool:
    shared = [base for base in type(given).__mro__ if isinstance(returned, base)]
    if type(given) in shared or any(base.__module__ not in GENERAL_BASES for base in shared):
        return not isinstance(returned, bool) or isinstance(given, bool)
    is_pair = isinstance(returned, tuple) and len(returned) == 2
    if isinstance(returned, bool) or (is_pair and any(isinstance(each, type(given)) for each in returned)):
        return False
    # The root of an expression may change its class, and may even become a number.
    try:
        text = dialect.print(returned)
        parsed = dialect.parse(text)
        is_plain = type(returned).__module__ == "builtins" and not isinstance(returned, (list, tuple))
        return type(parsed) is type(returned) if is_plain else bool(dialect.print(parsed) == text)
    except errors:
        return False
