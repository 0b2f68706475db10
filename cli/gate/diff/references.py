"""Which parts of a project can get hold of a function, in whatever order they run.

A trace shows what a test called in one order. To call something else in another, its code must name that thing, or name
something that does. Names are compared without their modules, which can only find too much.
"""

from __future__ import annotations

import ast
import bisect
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from anyorder.cli.gate.diff.statements import DEFINITIONS, is_docstring

_DOTTED_NAME = re.compile(r"[\w.:]+")
# Code that uses one of these can get hold of anything, without naming it.
_REFLECTION = {
    *("globals", "eval", "exec", "__import__", "import_module", "run_module", "run_path", "getmembers"),
    *("entry_points", "__subclasses__", "__init_subclass__"),
}


@dataclass(eq=False)
class Definition:
    """A statement at the top of a module, such as a function, a whole class or an assignment."""

    lines: range
    mentions: set[str]
    defines: set[str] = field(default_factory=set)
    is_variable: bool = False
    is_reflective: bool = False
    hands_to: set[str] = field(default_factory=set)  # What may keep hold of it on import, such as its decorators.


def _names_in(*nodes: ast.AST) -> set[str]:
    """Also those in a string such as "package.module:function"."""
    names, waiting = set(), list(nodes)
    while waiting:
        match node := waiting.pop():
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.arg(arg=name) | ast.alias(name=name):
                names.add(name)
            case ast.Constant(value=str(text)) if _DOTTED_NAME.fullmatch(text):
                names.update(re.split("[.:]", text))
        waiting += (child for child in ast.iter_child_nodes(node) if not is_docstring(child))
    return names


def _looks_into_module(node: ast.AST, imported: Collection[str]) -> bool:
    """As `getattr(rules, name)` and `vars(sys.modules[name])` do."""
    match node:
        case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(), *_]):
            return False
        case ast.Call(func=ast.Name(id="getattr" | "vars"), args=[owner, *_]) | ast.Attribute(owner, "__dict__"):
            return any(isinstance(part, ast.Name) and part.id in imported for part in ast.walk(owner))
    return False


def _top_statements(parent: ast.AST) -> Iterator[ast.stmt]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, (ast.If, ast.Try, ast.ExceptHandler)):
            if not (isinstance(node, ast.If) and "__main__" in _names_in(node.test)):
                yield from _top_statements(node)
        elif isinstance(node, ast.stmt):
            yield node


def _definition_of(node: ast.stmt, imported: Collection[str]) -> Definition:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    definition = Definition(range(first, (node.end_lineno or first) + 1), _names_in(node))
    parts = list(ast.walk(node))
    looks_into_module = any(_looks_into_module(part, imported) for part in parts)
    definition.is_reflective = looks_into_module or not _REFLECTION.isdisjoint(definition.mentions)
    if isinstance(node, DEFINITIONS):
        definition.defines = {node.name}
        definition.is_reflective |= any(getattr(part, "name", "") == "__init_subclass__" for part in parts)
        decorators = [each for part in parts if isinstance(part, DEFINITIONS) for each in part.decorator_list]
        definition.hands_to = _names_in(*decorators, *getattr(node, "keywords", ()))
        return definition
    stores = [part for part in parts if isinstance(getattr(part, "ctx", None), ast.Store)]
    definition.defines = {part.id for part in stores if isinstance(part, ast.Name)}
    definition.defines |= {part.name for part in parts if isinstance(part, DEFINITIONS)}
    definition.is_variable = True
    if not isinstance(node, (ast.Assign, ast.AnnAssign)) or not all(isinstance(part, ast.Name) for part in stores):
        definition.hands_to = definition.mentions
    return definition


def _definitions_in(file: Path) -> Iterator[Definition]:
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(file.read_bytes())
    imported = {(each.asname or each.name).partition(".")[0] for each in ast.walk(tree) if isinstance(each, ast.alias)}
    for node in _top_statements(tree):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            yield from (Definition(range(0), {each.name}, {each.asname}, True) for each in node.names if each.asname)
        else:
            yield _definition_of(node, imported)


class References:
    """The definitions of a project's Python files, by the names that they mention.

    `loaded` are the files that the suite imports. The others, such as scripts, hand nothing to anything.
    """

    def __init__(self, top: Path, files: Iterable[str], loaded: Collection[str]) -> None:
        self.unreadable: list[str] = []  # Loaded files that this Python cannot parse.
        self._by_file: dict[str, list[Definition]] = {}
        self._by_mention = defaultdict[str, list[Definition]](list)
        self._by_name = defaultdict[str, list[Definition]](list)
        for name in files:
            try:
                definitions = list(_definitions_in(top / name))
            except (SyntaxError, ValueError, RecursionError):
                if name in loaded:
                    self.unreadable.append(name)
                continue
            self._by_file[name] = [each for each in definitions if each.lines]
            for definition in definitions:
                definition.hands_to = definition.hands_to if name in loaded else set()
                for mention in definition.mentions:
                    self._by_mention[mention].append(definition)
                for defined in definition.defines:
                    self._by_name[defined].append(definition)
        self.reflective = [each for name in loaded for each in self._by_file.get(name, ()) if each.is_reflective]

    def at(self, file: str, lines: Iterable[int]) -> Iterator[Definition]:
        definitions = self._by_file.get(file, [])
        for line in lines:
            position = bisect.bisect(definitions, line, key=lambda each: each.lines.start)
            if position and line in definitions[position - 1].lines:
                yield definitions[position - 1]

    def mentioning(self, name: str) -> list[Definition]:
        return self._by_mention.get(name, [])

    def reading(self, variable: str) -> set[Definition]:
        """Those that mention a variable, under its own name or as part of another variable."""
        found, names = set[Definition](), [variable]
        for name in names:
            for definition in set(self.mentioning(name)) - found:
                found.add(definition)
                names += definition.defines if definition.is_variable else ()
        return found

    def _keepers_of(self, definition: Definition) -> Iterator[str]:
        """The project's names that may hold a definition after import: a decorator, and the table that it fills."""
        keepers = [each for name in definition.hands_to for each in self._by_name.get(name, ())]
        yield from (name for keeper in keepers for name in keeper.defines)
        for keeper in [*keepers, definition] if definition.is_reflective else keepers:
            yield from (name for name in keeper.mentions if any(each.is_variable for each in self._by_name[name]))

    def users_of(self, definitions: Iterable[Definition]) -> set[Definition]:
        """These, and all that can get hold of one of them by any number of steps."""
        found, seen_names = set(definitions), set[str]()
        waiting = list(found)
        while waiting:
            definition = waiting.pop()
            names = {*definition.defines, *self._keepers_of(definition)} - seen_names
            seen_names |= names
            users = {user for name in names for user in self.mentioning(name)} - found
            found |= users
            waiting += users
        return found
