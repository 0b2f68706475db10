"""Which of the sets on a line is being walked. `list(reads) + list(writes)` is one site with two operands."""

from __future__ import annotations

import ast
import functools
import itertools
import re
import sys
from types import FrameType

from . import ranking, sites
from .sites import Site, Spot

_DOTTED_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\.[^\W\d]\w*)*")


def operand_of(collection: object, site: Site) -> str:
    """The name by which the site's line knows this set, or else the expression that gives it, or else nothing.

    Where a helper was handed the set, the line is that of its outermost caller in the site.
    """
    frames = itertools.islice(sites.chosen_frames(sys._getframe()), len(site.spots) - 1, None)
    frame, spot = next(frames, None), site.spots[-1]
    expression = _expression_at(spot)
    if frame is not None:
        for dotted in _DOTTED_NAME.findall(expression or spot.source):
            if name := _name_for(collection, dotted, frame):
                return name
    return _arguments_in(expression)


def _name_for(collection: object, dotted: str, frame: FrameType) -> str | None:
    """The start of a name such as `self.reads.pop` that stands for the set. None of the target's code is run."""
    first, *attributes = dotted.split(".")
    name, value = first, frame.f_locals.get(first, frame.f_globals.get(first))
    for attribute in attributes:
        if value is collection:
            break
        name, value = f"{name}.{attribute}", dict(ranking.fields(value)).get(attribute)
    return name if value is collection else None


@functools.cache
def _expression_at(spot: Spot) -> str:
    """The source of the instruction, if that lies within its line. Python 3.10 does not say."""
    if sys.version_info < (3, 11):
        return ""
    first, last, start, end = list(spot.code.co_positions())[spot.position[1] // 2]
    lines = sites.lines_of(spot.code.co_filename)
    if first != spot.line or last != spot.line or start is None or spot.line > len(lines):
        return ""
    return lines[spot.line - 1].encode()[start:end].decode(errors="replace")


@functools.cache
def _arguments_in(expression: str) -> str:
    """Of a call such as `list(...)`, what is inside: that stays the same when the call becomes `sorted(...)`."""
    try:
        call = ast.parse(expression, mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        return expression
    if isinstance(call, ast.Call) and len(call.args) == 1:
        return ast.get_source_segment(expression, call.args[0]) or expression
    return expression
