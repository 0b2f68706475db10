"""`[*s]` and `items += s`, which from CPython 3.13 on read a set's table with no function in between to replace.

Chosen modules are compiled with a call around those operands. The result is cached, keyed by the source.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import hashlib
import importlib.machinery
import importlib.util
import marshal
import os
import re
import sys
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

from ..core import sites

_HELPER = "__anyorder_operand__"
_REVISION = b"1"
_WORTH_CACHING = 4096  # Bytes. A smaller file compiles as fast as its cache is read.
_MAY_SPREAD = re.compile(rb"\+=|[\[(,=\n]\s*\*[\w({ ]|(return|yield|in) \*")
_NEVER_A_SET = (ast.Constant, ast.JoinedStr, ast.List, ast.ListComp, ast.Tuple, ast.GeneratorExp)

_Loader = importlib.machinery.SourceFileLoader
_get_code = _Loader.get_code
cache_folder = ""  # Set by `engine.start`.


class _Spreadable(set[Any]):
    """Still a set, for an operator that wants one, but not the exact type that the shortcut looks for."""

    def __init__(self, original: Iterable[Any]) -> None:
        super().__init__(original)
        self.original = original

    def __iter__(self) -> Iterator[Any]:
        return iter(self.original)


def operand(value: Any) -> Any:
    return _Spreadable(value) if type(value) in (set, frozenset) else value


def _wrap(node: ast.expr) -> ast.expr:
    if isinstance(node, _NEVER_A_SET):
        return node
    helper = ast.copy_location(ast.Name(_HELPER, ast.Load()), node)
    return ast.copy_location(ast.Call(helper, [node], []), node)


def rewrite_tree(tree: ast.AST) -> None:
    for node in list(ast.walk(tree)):
        spreads = isinstance(node, ast.Starred) and isinstance(node.ctx, ast.Load)
        if spreads or (isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add)):
            node.value = _wrap(node.value)  # type: ignore[attr-defined]


def compile_source(source: bytes, file: str, mode: str = "exec") -> CodeType:
    tree = ast.parse(source, file, mode)
    if hasattr(builtins, _HELPER):
        rewrite_tree(tree)
    return compile(tree, file, mode, dont_inherit=True)  # type: ignore[call-overload,no-any-return]


def _cached(source: bytes, file: str) -> CodeType:
    if len(source) < _WORTH_CACHING:
        return compile_source(source, file)
    identity = b"\0".join(
        (_REVISION, importlib.util.MAGIC_NUMBER, b"%d" % sys.flags.optimize, os.fsencode(file), source)
    )
    path = os.path.join(cache_folder, hashlib.sha256(identity).hexdigest())
    with contextlib.suppress(OSError, EOFError, ValueError), open(path, "rb") as stream:
        return marshal.loads(stream.read())  # type: ignore[no-any-return]
    code = compile_source(source, file)
    with contextlib.suppress(OSError):  # A cache that cannot be written only costs time.
        os.makedirs(cache_folder, exist_ok=True)
        with open(f"{path}.{os.getpid()}", "wb") as output:
            output.write(marshal.dumps(code))
        os.replace(output.name, path)
    return code


def _get_chosen_code(self: importlib.machinery.SourceFileLoader, fullname: str) -> CodeType | None:
    if sites.classify(self.path, fullname) == sites.CHOSEN:
        source = self.get_data(self.path)
        if _MAY_SPREAD.search(source):
            return _cached(source, self.path)
    return _get_code(self, fullname)


def install() -> None:
    setattr(builtins, _HELPER, operand)
    _Loader.get_code = _get_chosen_code  # type: ignore[method-assign,assignment]
