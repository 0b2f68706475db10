"""The options of a pass as Python literals, which is how a corpus keeps them."""

from __future__ import annotations

import ast
import enum
import os
from typing import Any


def literal(value: Any) -> str | None:
    """None for a value that cannot be written as one, and for a path of this machine.

    A member of an enumeration is written as its name, and a SymPy expression as its text.
    """
    if isinstance(value, enum.Enum) or type(value).__module__.startswith("sympy."):
        text = value.name if isinstance(value, enum.Enum) else str(value)
        return text if text.lstrip("-").isdigit() else repr(text)
    if isinstance(value, (list, tuple, set)) and value:
        return _collection(value)
    if isinstance(value, str) and os.path.isabs(value):
        return None
    try:
        ast.literal_eval(text := repr(value))
    except (ValueError, SyntaxError):
        return None
    return text


def _collection(items: list[Any] | tuple[Any, ...] | set[Any]) -> str | None:
    parts = [text for item in items if (text := literal(item)) is not None]
    if len(parts) < len(items):
        return None
    if isinstance(items, set):
        return f"{{{', '.join(sorted(parts))}}}"
    return f"[{', '.join(parts)}]" if isinstance(items, list) else f"({', '.join(parts)},)"
