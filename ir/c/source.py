"""C functions, and the file that holds them.

No name or label of a program appears in the C: variables are numbered in the order in which a function meets them.
So a program's text cannot become code, and what two variants have in common is the same text, compiled once.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from anyorder.ir.dtypes import DTYPES

#: C text that needs no further parentheses, and whether it is a double. Otherwise it is a 64-bit integer.
Value = tuple[str, bool]

C_TYPES = {
    "bool": "_Bool",
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "I",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned",
    "float32": "float",
    "float64": "double",
}


def widened(text: str, dtype: str) -> Value:
    """A stored value as arithmetic sees it."""
    is_float = DTYPES[dtype].is_float
    cast = "" if dtype in ("int64", "float64") else "(double)" if is_float else "(I)"
    return cast + text, is_float


@dataclass(eq=False, slots=True)
class CVariable:
    """A C variable, known by its identity. Each function that uses it gives it a name of its own."""

    dtype: str
    is_pointer: bool = False

    @property
    def c_type(self) -> str:
        return f"{C_TYPES[self.dtype]}*" if self.is_pointer else C_TYPES[self.dtype]


class CFile:
    """The functions of one batch."""

    def __init__(self) -> None:
        self._functions: dict[tuple[str, str], str] = {}
        #: The labels of tasklets with side effects, which the C knows by their numbers.
        self.labels: dict[str, int] = {}

    def define(self, parameters: str, body: str) -> str:
        """The name of the function with this text."""
        return self._functions.setdefault((parameters, body), f"f{len(self._functions)}")

    def text(self) -> str:
        return "".join(
            f"static void {name}({parameters}) {{\n{body}\n}}\n" for (parameters, body), name in self._functions.items()
        )


class CFunction:
    """A function being written. A variable that it uses and has not declared becomes a parameter."""

    def __init__(self, source: CFile) -> None:
        self.source = source
        self.lines: list[str] = []
        self._names: dict[CVariable, str] = {}
        self._parameters: list[CVariable] = []
        self._labels = 0

    def name(self, variable: CVariable) -> str:
        if variable not in self._names:
            self._parameters.append(variable)
            self._names[variable] = f"v{len(self._names)}"
        return self._names[variable]

    def local(self, variable: CVariable, text: str | None = None) -> str:
        """Name a variable that the caller declares, or let some text stand for it."""
        self._names[variable] = text or f"v{len(self._names)}"
        return self._names[variable]

    def declare(self, dtype: str, value: str | None = None, is_pointer: bool = False) -> CVariable:
        variable = CVariable(dtype, is_pointer)
        declaration = f"{variable.c_type} {self.local(variable)}"
        self.lines.append(f"{declaration};" if value is None else f"{declaration} = {value};")
        return variable

    def label(self) -> str:
        self._labels += 1
        return f"s{self._labels}"

    @contextmanager
    def block(self, head: str = "") -> Iterator[None]:
        self.lines.append(f"{head} {{" if head else "{")
        yield
        self.lines.append("}")

    @contextmanager
    def counting(self, count: str) -> Iterator[str]:
        """A loop from 0 up to `count`. Yields its counter."""
        counter = self.local(CVariable("int64"))
        with self.block(f"for (I {counter} = 0; {counter} < {count}; {counter}++)"):
            yield counter

    def call(self, callee: CFunction) -> None:
        """Finish another function, and call it with the variables that it uses."""
        parameters = ", ".join(f"{each.c_type} {callee.name(each)}" for each in callee._parameters)
        name = self.source.define(parameters or "void", "\n".join(callee.lines))
        self.lines.append(f"{name}({', '.join(map(self.name, callee._parameters))});")
