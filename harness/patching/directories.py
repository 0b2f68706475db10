"""Edits that sort a directory listing."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from .ranks import Rank
from .sorting import sorted_in_place, unused_name
from .source import NodeChange, SourceEdit, SourceFile
from .syntax import call, called_name, is_name, last_name, method_call
from .uses import is_variable, references

_LISTERS = ("listdir", "scandir", "glob", "iglob", "rglob", "iterdir", "walk", "fwalk")
_BY_NAME = "lambda entry: entry.name"
_SORTED_TRIPLES = "(folder, sorted(folders), sorted(files)) for folder, folders, files in walk"


def directory_edits(source: SourceFile, line: int) -> Iterator[SourceEdit]:
    for listing in dict.fromkeys(_listings_read_at(source, line)):
        if changes := tuple(_sorted_listing(source, listing)):
            where = f"in {source.path.name}, line {source.line_of(listing)}"
            yield SourceEdit(f"sort `{source.text_of(listing)}` {where}", Rank.PLAIN_SORT, changes)


def _listings_read_at(source: SourceFile, line: int) -> Iterator[cst.Call]:
    """A lazy listing is blamed where it is read, which may be far from the call that made it."""
    for node in source.expressions_at(line):
        values: list[cst.CSTNode] = [node]
        if isinstance(node, cst.Name) and is_variable(source, node):
            statements = (source.statement_of(each) for each in references(source, node))
            values += [each.value for each in statements if isinstance(each, cst.Assign)]
        yield from (value for value in values if isinstance(value, cst.Call) and _is_listing(value))


def _is_listing(node: cst.Call) -> bool:
    is_syntax_walk = isinstance(node.func, cst.Attribute) and last_name(node.func.value) == "ast"
    return called_name(node) in _LISTERS and not is_syntax_walk


def _sorted_listing(source: SourceFile, listing: cst.Call) -> Iterator[NodeChange]:
    name, parent = called_name(listing), source.parent(listing)
    key = _BY_NAME if name == "scandir" else None
    if name in ("walk", "fwalk"):
        yield from _sorted_walk(source, listing)
    elif isinstance(parent, cst.WithItem):
        if parent.asname and isinstance(parent.asname.name, cst.Name):
            reads = (each for each in references(source, parent.asname.name) if each is not parent.asname.name)
            yield from (sorted_in_place(source, each, key) for each in reads)
    elif isinstance(parent, cst.Arg) and called_name(source.parent(parent)) == "next":
        yield NodeChange(source, listing, lambda entries: call("iter", call("sorted", entries, key)))
    else:
        yield sorted_in_place(source, listing, key)


def _sorted_walk(source: SourceFile, walk: cst.Call) -> Iterator[NodeChange]:
    """Nothing where the edit could change which folders are visited, or whether parents come before their children."""
    parent, direction = source.parent(walk), _top_down_argument(source, walk)
    consumer = called_name(source.parent(parent)) if isinstance(parent, cst.Arg) else ""
    if direction == "False":
        yield _walk_within(source, walk, f"sorted(({_SORTED_TRIPLES}), reverse=True)")
    elif direction != "True":
        return
    elif consumer == "next":
        yield _walk_within(source, walk, f"({_SORTED_TRIPLES})")
    elif isinstance(parent, cst.CompFor) or consumer in ("list", "tuple"):
        yield _walk_within(source, walk, f"sorted({_SORTED_TRIPLES})")
    else:
        # A loop may prune the folders that the walk goes on to, so the walk must stay lazy.
        yield from (_sorted_in_loop(source, loop) for loop in _loops_over(source, walk) if _names_both_lists(loop))


def _top_down_argument(source: SourceFile, walk: cst.Call) -> str:
    """As code. `os.walk` also takes it after the folder, and `Path.walk` as its first argument."""
    named = [each.value for each in walk.args if each.keyword and each.keyword.value in ("topdown", "top_down")]
    positional = [each.value for each in walk.args if each.keyword is None]
    given = named or [each for each in positional[:1] if is_name(each, "True", "False")] or positional[1:2]
    return source.text_of(given[0]) if given else "True"


def _walk_within(source: SourceFile, walk: cst.Call, code: str) -> NodeChange:
    """`code` has one generator, whose iterable the walk becomes."""
    wrapper = cst.parse_expression(code)
    generator = cst.ensure_type(wrapper.args[0].value if isinstance(wrapper, cst.Call) else wrapper, cst.GeneratorExp)
    return NodeChange(source, walk, lambda walked: wrapper.with_deep_changes(generator.for_in, iter=walked))


def _loops_over(source: SourceFile, walk: cst.Call) -> list[cst.For]:
    """Over the call itself, or over the variable that it is assigned to."""
    parent = source.parent(walk)
    target = parent.targets[0].target if isinstance(parent, cst.Assign) else None
    walks: list[cst.CSTNode] = [walk, *(references(source, target) if isinstance(target, cst.Name) else ())]
    return [loop for loop in source.nodes(cst.For) if loop.iter in walks]


def _names_both_lists(loop: cst.For) -> bool:
    lists = [element.value for element in loop.target.elements[1:3]] if isinstance(loop.target, cst.Tuple) else []
    is_block = isinstance(loop.body, cst.IndentedBlock)
    return is_block and len(lists) == 2 and all(isinstance(each, cst.Name) for each in lists)


def _sorted_in_loop(source: SourceFile, loop: cst.For) -> NodeChange:
    return NodeChange(source, loop, lambda old: _sort_in_loop(old, unused_name(source, "subfolders")))


def _sort_in_loop(loop: cst.For, spare_name: str) -> cst.For:
    target, body = cst.ensure_type(loop.target, cst.Tuple), cst.ensure_type(loop.body, cst.IndentedBlock)
    folders, files = (element.value for element in target.elements[1:3])
    if is_name(folders, "_"):
        folders = cst.Name(spare_name)
        target = target.with_deep_changes(target.elements[1], value=folders)
    lists = [folders] if is_name(files, "_") else [folders, files]
    sorts = [cst.SimpleStatementLine([cst.Expr(method_call(cst.Name(last_name(each)), "sort"))]) for each in lists]
    return loop.with_changes(target=target, body=body.with_changes(body=[*sorts, *body.body]))
