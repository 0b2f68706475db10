"""The expressions that make a set, and the same expressions for a dict or an ordered set."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from .package import Sources, top_of
from .ranks import Rank
from .source import NodeChange, SourceEdit, SourceFile, insert_statement
from .syntax import call, is_name

_ORDERED_SET = r"(?:Ordered|Stable|InsertionOrdered)Set|orderedset|oset"


def makes_set(node: cst.CSTNode) -> bool:
    is_call = isinstance(node, cst.Call) and is_name(node.func, "set", "frozenset")
    return is_call or isinstance(node, (cst.Set, cst.SetComp))


def as_dict(maker: cst.BaseExpression) -> cst.BaseExpression:
    """A dict whose keys are the elements, in the order in which they are given."""
    if isinstance(maker, cst.SetComp):
        return cst.DictComp(maker.elt, cst.Name("None"), maker.for_in, lbrace=maker.lbrace, rbrace=maker.rbrace)
    if isinstance(maker, cst.Call) and makes_set(maker):
        return maker.with_changes(func=cst.parse_expression("dict.fromkeys")) if maker.args else cst.Dict([])
    return call("dict.fromkeys", _as_list(maker) if isinstance(maker, cst.Set) else maker)


def _as_list(display: cst.Set | cst.SetComp) -> cst.BaseExpression:
    opening = cst.LeftSquareBracket(display.lbrace.whitespace_after)
    closing = cst.RightSquareBracket(display.rbrace.whitespace_before)
    if isinstance(display, cst.Set):
        return cst.List(display.elements, opening, closing)
    return cst.ListComp(display.elt, display.for_in, opening, closing)


def ordered_set_edits(sources: Sources, source: SourceFile, line: int) -> Iterator[SourceEdit]:
    """Uses the package's own ordered set, if it has one, for the sets that this line makes."""
    makers = [node for node in source.expressions_at(line) if makes_set(node)]
    found = _find_ordered_set(sources, source) if makers else None
    if found is None:
        return
    name, module = found

    def rewrite(maker: cst.BaseExpression) -> cst.BaseExpression:
        if isinstance(maker, (cst.Set, cst.SetComp)):
            return call(name, _as_list(maker))
        return maker.with_changes(func=cst.Name(name))

    changes = [NodeChange(source, maker, rewrite) for maker in makers]
    if module is not None:
        changes.append(insert_statement(source, source.import_position(), f"from {module} import {name}"))
    yield SourceEdit(f"use {name} in {source.path.name}, line {line}", Rank.ORDERED_SET, tuple(changes))


def _find_ordered_set(sources: Sources, source: SourceFile) -> tuple[str, str | None] | None:
    """Its name, and the module to import it from, or None for that if this file has it already."""
    imported = rf"^from (?P<module>[\w.]+) import (?:\([^)]*?|.*?)\b(?P<imported>{_ORDERED_SET})\b(?! as)"
    for path, match in sources.search(source.path, rf"^class (?P<defined>{_ORDERED_SET})\b|{imported}"):
        name = (match["defined"] or match["imported"]).decode()
        if path == source.path:
            return name, None
        if match["defined"]:
            parts = path.relative_to(top_of(path).parent).with_suffix("").parts
            return name, ".".join(parts).removesuffix(".__init__")
        if not match["module"].startswith(b"."):
            return name, match["module"].decode()
    return None
