"""The user's own programs: saved SDFGs, and Python files of `@dace.program` functions."""

from __future__ import annotations

import ast
import copy
import gzip
import importlib.util
import json
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from anyorder.fuzz.model import Subject, Unusable

SDFG, PYTHON = "sdfg", "python"
"""The formats of subjects."""
SUFFIXES = (".sdfg", ".sdfgz", ".py")
MAX_BYTES = 64 * 2**20
_GZIP = b"\x1f\x8b"


def read_sdfg(path: Path) -> Subject:
    with path.open("rb") as stream:
        is_compressed = stream.read(len(_GZIP)) == _GZIP  # DaCe goes by content too, and saves either under .sdfg.
    try:
        with gzip.open(path) if is_compressed else path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise Unusable(f"it holds more than {MAX_BYTES // 2**20} MiB")
        data = json.loads(content.decode("utf-8-sig"))
    except (ValueError, EOFError, RecursionError, zlib.error, gzip.BadGzipFile) as error:
        raise Unusable(f"it is not a saved SDFG: {error}") from error
    if not isinstance(data, dict) or data.get("type") != "SDFG":
        raise Unusable("it is JSON, but not a saved SDFG")
    return Subject(json.dumps(data, separators=(",", ":")), SDFG)


def read_python(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise Unusable(f"it holds more than {MAX_BYTES // 2**20} MiB")
    try:
        source = importlib.util.decode_source(path.read_bytes())
    except (SyntaxError, UnicodeError) as error:
        raise Unusable(f"it is not Python source: {error}") from error
    if "dace" not in source:  # Loading a file runs it, which a stray script in a corpus folder should be spared.
        raise Unusable("it has no @dace.program function")
    return source


def function_subject(source: str, function: str, path: Path) -> Subject:
    return Subject(source, PYTHON, {"function": function}, origin=f"{os.path.relpath(path)}::{function}")


def folder_of(subject: Subject) -> str:
    """Where the modules that a Python subject imports may be."""
    return str(Path(subject.origin.rpartition("::")[0]).resolve().parent)


def source_size(source: str) -> int:
    return sum(1 for _ in ast.walk(ast.parse(source)))


def smaller_sources(source: str, function: str) -> Iterator[str]:
    """The source with less in it: first without the other functions, then without one statement or argument."""
    tree = ast.parse(source)
    called = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} | {function}
    kept = [each for each in tree.body if not isinstance(each, ast.FunctionDef) or each.name in called]
    if len(kept) < len(tree.body):
        yield ast.unparse(ast.Module(kept, [])) + "\n"
    for position, node in enumerate(ast.walk(tree)):
        for index in reversed(range(len(_parts(node)))):
            if _may_go(_parts(node), index, called):
                edited = copy.deepcopy(tree)
                del _parts(list(ast.walk(edited))[position])[index]
                yield ast.unparse(edited) + "\n"


def _parts(node: ast.AST) -> list[ast.stmt] | list[ast.arg]:
    if isinstance(node, ast.arguments):
        return node.args
    return node.body if isinstance(node, ast.Module | ast.FunctionDef | ast.For | ast.While | ast.If) else []


def _may_go(parts: list[ast.stmt] | list[ast.arg], index: int, used: set[str]) -> bool:
    part = parts[index]
    if isinstance(part, ast.arg):
        return part.arg not in used
    return len(parts) > 1 and not (isinstance(part, ast.FunctionDef) and part.name in used)
