"""Holds a user's `Dialect` to its protocol, so that a slip in it is neither charged to a pass nor taken for "clean".

It runs in the target's interpreter, beside `guest.py`.
"""

from __future__ import annotations

import importlib
import inspect
import os
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from anyorder_guest import loading, meaning

_PLUMBING = (
    os.path.dirname(loading.__file__),
    os.path.dirname(__file__),
    os.path.dirname(os.__file__),
    os.path.dirname(importlib.__file__),
    "",
)
"""The folders of the frames that lead to the user's code. Frozen modules have none."""


class Breach(Exception):
    """The message names the member, and what it must do."""


def vet_members(dialect: Any) -> None:
    for needed in ("passes", "parse", "print", "present", "validate or run or compare"):
        if not any(hasattr(dialect, each) for each in needed.split(" or ")):
            raise Breach(f"{type(dialect).__name__} lacks the method {needed}")
    if not isinstance(passes := dialect.passes(), Mapping):
        raise Breach(f"passes() must give a dict from name to function, not a {type(passes).__name__}")
    for owner, name in getattr(dialect, "accessors", ()):
        if not callable(member := getattr(owner, name, None)) and not isinstance(member, property):
            raise Breach(f"accessors: {owner.__name__} has no method or property {name}")


def vet_pass(name: str, function: Any) -> None:
    try:
        inspect.signature(function, follow_wrapped=False).bind("program")
    except ValueError:  # Native code need not tell its parameters.
        pass
    except TypeError as error:
        raise Breach(f"the pass {name} must be a function of the program alone: {error}") from None


def printed(dialect: Any, program: Any) -> str:
    if not isinstance(text := dialect.print(program), str):
        raise Breach(f"print() must return the text, not {type(text).__name__}")
    return text


def vet_program(dialect: Any, text: str, results: list[Any], run: Callable[[Any], list[Any]]) -> None:
    """`results` are the encoded ones that `run` gave for this program."""
    if printed(dialect, dialect.parse(text)) != printed(dialect, dialect.parse(text)):
        raise Breach("print() gives two texts for one program, so every pass would seem to change it")
    if results != run(dialect.parse(text)):
        raise Breach("run() gives two results for one program and one rng; use no other chance")


def is_blank(dialect: Any, results: list[Any]) -> bool:
    """Whether what `run` gave leaves nothing to compare. That is right for a few programs, and a slip for all."""
    shows_nothing = all(each is None or meaning.unread_types(each) for each in results)
    return bool(results) and shows_nothing and not hasattr(dialect, "compare")


def said(error: BaseException) -> str:
    """With the line at which the call entered the user's code, which names the member."""
    if isinstance(error, Breach):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [each for each in frames if os.path.dirname(each.filename) not in _PLUMBING][:1]
    where = "".join(f", in {each.name}() at {os.path.basename(each.filename)}:{each.lineno}" for each in theirs)
    return f"{type(error).__name__}: {error}".removesuffix(": ") + where
