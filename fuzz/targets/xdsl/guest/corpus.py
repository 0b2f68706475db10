"""The programs of an `.mlir` file as lit suites have them, each with one pass of a pipeline from its RUN lines."""

from __future__ import annotations

import itertools
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.arg_spec import parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from . import programs
from .passes import RegisteredPasses, options_of

Step = tuple[str, dict[str, Any]]
"""A pass with its options."""

MOST_BYTES = 16 << 20
_LONGEST_UNCUT = 30
"""In lines. A run on a longer program is slow, and one function that the interpreter cannot run hides the others."""
_RUN_LINE = re.compile(r"^[ \t]*//[ \t]*RUN:(.*)$", re.MULTILINE)
_SEPARATOR = re.compile(r"// -----.*")


class RunLine(NamedTuple):
    """What one RUN line does to its file."""

    steps: list[Step]
    splits_input: bool


def examples(path: str) -> Iterator[dict[str, Any]]:
    if os.path.getsize(path) > MOST_BYTES:
        raise ValueError(f"it holds more than {MOST_BYTES >> 20} MiB")
    text = Path(path).read_text(encoding="utf-8-sig")
    commands = run_commands(text)
    pipelines = [each for command in commands if (each := pipeline_of(command, path)).steps]
    if not pipelines and any("-diagnostics" in command for command in commands):
        raise ValueError("its RUN lines name no pass, and expect an error")
    is_split = not pipelines or any(each.splits_input for each in pipelines)
    parts = [_without_comments(each) for each in (_SEPARATOR.split(text) if is_split else [text])]
    prefixes = {repr(each.steps[:end]): each.steps[:end] for each in pipelines for end in range(1, len(each.steps) + 1)}
    for number, part in enumerate(parts, 1):
        for function, piece in _pieces(part) if pipelines else [("", part)]:
            where = [f"part {number}" if len(parts) > 1 else "", function]
            for steps in (prefixes.values() or [[]]) if piece else ():
                name = " ".join(filter(None, [*where, _title(steps) if len(prefixes) > 1 else ""]))
                yield {"text": piece, "name": name, "passes": steps[-1:], "setup": steps[:-1]}


def _title(steps: list[Step]) -> str:
    return f"before pass {len(steps)}, {steps[-1][0]}" if len(steps) > 1 else f"before {steps[0][0]}"


def _without_comments(text: str) -> str:
    lines = (line for line in text.splitlines() if line.strip())
    return "\n".join(line for line in lines if line.startswith("// USE-LIST") or not line.lstrip().startswith("//"))


def run_commands(text: str) -> list[str]:
    """A RUN line that ends in a backslash goes on in the next."""
    return "\n".join(line.strip() for line in _RUN_LINE.findall(text)).replace("\\\n", " ").splitlines()


def pipeline_of(command: str, path: str) -> RunLine:
    """The passes that the file goes through, until it meets a tool or a pass that is not registered with xDSL."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars="|&;")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError as error:
        raise ValueError(f"a RUN line cannot be read ({error}): {command}") from None
    tools = [list(group) for is_pipe, group in itertools.groupby(words, lambda word: word == "|") if not is_pipe]
    if tools and tools[0] == ["cat", "%s"]:
        del tools[0]
    elif not tools or not any("%s" in word for word in tools[0]):
        return RunLine([], False)
    drivers = itertools.takewhile(lambda tool: "mlir-opt" not in tool[0].lower().replace("_", "-"), tools)
    specs = ",".join(spec for tool in drivers for spec in _pass_arguments(tool))
    try:
        parsed = list(parse_pipeline(specs))
    except ArgSpecParseError:
        raise ValueError(f"the passes of a RUN line cannot be read: {specs}") from None
    folder = os.path.relpath(os.path.dirname(path))
    known = itertools.takewhile(lambda spec: spec.name in RegisteredPasses(), parsed)
    steps = [(spec.name, {name: _in_folder(each, folder) for name, each in options_of(spec).items()}) for spec in known]
    return RunLine(steps, any(word.startswith("--split") for word in words))


def _pass_arguments(words: list[str]) -> Iterator[str]:
    for word, following in itertools.pairwise([*words, ""]):
        if word in ("-p", "--passes") and following:
            yield following
        elif word.startswith(("-p=", "--passes=")):
            yield word.partition("=")[2]


def _in_folder(value: Any, folder: str) -> Any:
    """lit puts the test's folder for `%p` and `%S`."""
    return re.sub(r"%[pS]", lambda _: folder, value) if isinstance(value, str) else value


def _pieces(text: str) -> list[tuple[str, str]]:
    """A long module once for each function, with all that is no function and the functions that those name."""
    if text.count("\n") < _LONGEST_UNCUT or len(re.findall(r"func\.func\b|llvm\.func\b", text)) < 2:
        return [("", text)]
    try:
        module = programs.parse(text).module
    except Exception:  # The campaign says why, when the program's turn comes.
        return [("", text)]
    ops = list(module.ops)
    functions = {op.sym_name.data: op for op in ops if op.name.endswith(("func.func", "llvm.func"))}
    defined = [name for name, op in functions.items() if op.regions[0].blocks]
    if len(defined) < 2:
        return [("", text)]
    rest = [op for op in ops if op not in functions.values()]
    return [(f"@{name}", _text_of(module, _with_callees([functions[name], *rest], functions))) for name in defined]


def _with_callees(ops: list[Any], functions: dict[str, Any]) -> list[Any]:
    for op in ops:  # The list grows meanwhile.
        attributes = (each for inner in op.walk() for each in (*inner.properties.values(), *inner.attributes.values()))
        for attribute in attributes:
            callee = functions.get(getattr(getattr(attribute, "root_reference", None), "data", ""))
            if callee is not None and callee not in ops:
                ops.append(callee)
    return ops


def _text_of(module: Any, kept: list[Any]) -> str:
    clones: dict[Any, Any] = {}
    piece = ModuleOp([op.clone(clones) for op in module.ops if op in kept], dict(module.attributes), module.sym_name)
    return programs.module_text(piece, is_generic=True)
