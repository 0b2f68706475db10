"""Which classes a branch has probably affected. A campaign tries those passes first."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from anyorder.cli.gate.diff.changes import Changes
from anyorder.cli.gate.diff.statements import DEFINITIONS, Statement
from anyorder.cli.gate.trees import Trees

_MAX_FAVOURED = 200  # More than any target has passes.
_MAX_MENTIONS = 12  # A method that more classes and functions mention, as they do `apply`, points to none of them.
_HOPS = 3  # From a helper to its caller, and on to the pass. Further out, nearly every name is reached.
_DEFINITION = re.compile(r"^(class|def)\s+(\w+)", re.MULTILINE)


def _definitions(file: Path) -> Iterator[tuple[str, bool, set[str]]]:
    """Each outermost class and function: its name, whether it is a class, and the words in it."""
    parts = _DEFINITION.split(file.read_text(encoding="utf-8-sig", errors="replace"))
    for keyword, name, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        yield name, keyword == "class", set(re.findall(r"\w+", text))


def _scope_of(statement: Statement) -> tuple[str, ...]:
    """The classes and functions around it, and its own name if it is one."""
    return (*statement.scope, statement.node.name) if isinstance(statement.node, DEFINITIONS) else statement.scope


def changed_classes(trees: Trees, changes: Changes) -> list[str]:
    """Those that changed, then those that mention what changed, nearest first. The target knows which are passes."""
    files = [trees.head.top / name for name in trees.files if name.endswith(".py") and trees.is_chosen(name)]
    scopes = [(change.file, _scope_of(change.statement)) for change in changes.statements]
    defined = [each for file in (files if scopes else ()) for each in _definitions(file)]
    names = dict.fromkeys(scope[0] for _, scope in scopes if scope)
    for file in dict.fromkeys(file for file, scope in scopes if not scope):
        names |= dict.fromkeys(name for name, _, _ in _definitions(file))
    methods = {scope[1] for _, scope in scopes if scope[1:]}
    frontier = {*names, *(name for name in methods if sum(name in words for _, _, words in defined) < _MAX_MENTIONS)}
    for _ in range(_HOPS):
        users = [name for name, _, words in defined if name not in names and not frontier.isdisjoint(words)]
        names |= dict.fromkeys(users)
        frontier = set(users)
    classes = {name for name, is_class, _ in defined if is_class}
    return [name for name in names if name in classes][:_MAX_FAVOURED]
