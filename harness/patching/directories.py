"""Edits that sort a directory listing."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from .ranks import Rank
from .sorting import sorted_in_place
from .source import NodeChange, SourceEdit, SourceFile
from .syntax import call, called_name, is_name, last_name, method_call
from .uses import is_variable, references

_LISTERS = ("listdir", "scandir", "glob", "iglob", "rglob", "iterdir", "walk", "fwalk")
_BY_NAME = "lambda entry: entry.name"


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
        yield _sorted_walk(source, listing)
    elif isinstance(parent, cst.WithItem):
        if parent.asname and isinstance(parent.asname.name, cst.Name):
            reads = (each for each in references(source, parent.asname.name) if each is not parent.asname.name)
            yield from (sorted_in_place(source, each, key) for each in reads)
    elif isinstance(parent, cst.Arg) and called_name(source.parent(parent)) == "next":
        yield NodeChange(source, listing, lambda entries: call("iter", call("sorted", entries, key)))
    else:
        yield sorted_in_place(source, listing, key)


def _sorted_walk(source: SourceFile, walk: cst.Call) -> NodeChange:
    """A loop sorts the two lists in place, since it may also prune the folders that the walk goes on to."""
    loop = source.parent(walk)
    if isinstance(loop, cst.For) and isinstance(loop.target, cst.Tuple) and isinstance(loop.body, cst.IndentedBlock):
        lists = [element.value for element in loop.target.elements[1:3]]
        if len(lists) == 2 and all(isinstance(each, cst.Name) for each in lists):
            return NodeChange(source, loop, _sort_in_loop)

    def sorted_triples(walked: cst.Call) -> cst.BaseExpression:
        code = "sorted((folder, sorted(folders), sorted(files)) for folder, folders, files in walk)"
        triples = cst.ensure_type(cst.parse_expression(code), cst.Call)
        generator = cst.ensure_type(triples.args[0].value, cst.GeneratorExp)
        return triples.with_deep_changes(generator.for_in, iter=walked)

    return NodeChange(source, walk, sorted_triples)


def _sort_in_loop(loop: cst.For) -> cst.For:
    target, body = cst.ensure_type(loop.target, cst.Tuple), cst.ensure_type(loop.body, cst.IndentedBlock)
    folders, files = (element.value for element in target.elements[1:3])
    if is_name(folders, "_"):
        folders = cst.Name("subfolders")
        target = target.with_deep_changes(target.elements[1], value=folders)
    lists = [folders] if is_name(files, "_") else [folders, files]
    sorts = [cst.SimpleStatementLine([cst.Expr(method_call(cst.Name(last_name(each)), "sort"))]) for each in lists]
    return loop.with_changes(target=target, body=body.with_changes(body=[*sorts, *body.body]))
