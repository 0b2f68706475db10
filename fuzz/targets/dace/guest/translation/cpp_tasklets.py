"""The simplest C++ tasklets, respelled as DaCe's Python: assignments of arithmetic, which means the same in both."""

from __future__ import annotations

import functools
import re

from .arithmetic import Unliftable

_TYPES = {"int": "int32", "long long": "int64", "float": "float32", "double": "float64", "bool": "bool_"}
_TYPE = "|".join(_TYPES)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_STATEMENT = re.compile(
    rf"(?:(?P<type>{_TYPE}|auto) )?(?P<target>\w+(?:\[[\w +*-]+\])?) ?(?P<sign>[-+*/]?=) ?(?P<value>.+)"
)
_CAST = re.compile(rf"\( ?({_TYPE}) ?\) ?(\w+)(?![\w(\[.])")
_SHORT_FLOAT = re.compile(r"(?<![\w.])(\d+\.\d*)f\b")
# Tests and bit operations are left out, as they bind otherwise than in Python.
_ARITHMETIC = re.compile(r"(?:[\w .,()+*/%-]|\[[\w +*-]+\])+")
_NOT_PYTHONS = re.compile(r"\+\+|--|\*\*|\b(?:true|false|and|or|not)\b")


@functools.cache
def as_python(code: str) -> str:
    lines = []
    for text in filter(None, (" ".join(each.split()) for each in _COMMENT.sub(" ", code).split(";"))):
        statement = _STATEMENT.fullmatch(text)
        if statement is None or not _ARITHMETIC.fullmatch(statement["value"]) or _NOT_PYTHONS.search(text):
            raise Unliftable("C++ code that is more than arithmetic")
        value = _CAST.sub(lambda cast: f"dace.{_TYPES[cast[1]]}({cast[2]})", statement["value"])
        value = _SHORT_FLOAT.sub(r"dace.float32(\1)", value)
        declared = f": dace.{_TYPES[statement['type']]}" if statement["type"] in _TYPES else ""
        lines.append(f"{statement['target']}{declared} {statement['sign']} {value}")
    return "\n".join(lines)
