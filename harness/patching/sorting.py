"""Edits that sort a set where its order is taken."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

import libcst as cst

from .ranks import Rank
from .source import NodeChange, SourceEdit, SourceFile
from .syntax import bracketed, call, called_name, can_be_read_twice, is_name, key_argument, method_call
from .uses import Use, is_parameter, use_of

ELEMENT = "item"
"""What a key's expression calls the element, as in `item.name`."""

_NAME_KEY = re.compile(rf"{ELEMENT}\.(\w*name|label|__qualname__)")
_MOST_KEYS = 2  # For one set. Each costs a whole search, and a third seldom does better.
_CONDITIONAL = (cst.BooleanOperation, cst.IfExp, cst.Lambda, cst.BaseComp)


@dataclass(frozen=True)
class SeenSet:
    """An expression that held a set when the code ran."""

    source: SourceFile
    node: cst.BaseExpression
    keys: tuple[str, ...]  # Expressions in `ELEMENT` that told all its elements apart in every run, best first.
    is_frozen: bool = False
    also_held_sequences: bool = False


def sorting_edits(seen: SeenSet) -> Iterator[SourceEdit]:
    source, node = seen.source, seen.node
    use = use_of(source, node)
    what = f"`{source.text_of(node)}` in {source.path.name}, line {source.line_of(node)}"
    if use is Use.PRINTED:
        if not seen.also_held_sequences:
            yield SourceEdit(f"print {what}, with its elements sorted", Rank.PLAIN_SORT, (_printed_in_order(seen),))
        return
    for key in seen.keys[:_MOST_KEYS]:
        function = _key_function(source, node, key)
        by = f", by `{function}`" if function else ""
        if use is Use.POPPED:
            if change := _smallest_for_pop(source, node, function):
                # Making a temporary set has walked its elements already, so `min` is no slower.
                rank = _rank_of_sort(seen, key) if _is_temporary(node) else Rank.SMALLEST_FOR_POP
                yield SourceEdit(f"take the smallest of {what}{by}", rank, (change,))
        elif not _is_sorted_already(source, node, function):
            yield SourceEdit(f"sort {what}{by}", _rank_of_sort(seen, key), (sorted_in_place(source, node, function),))


def _rank_of_sort(seen: SeenSet, key: str) -> Rank:
    if seen.also_held_sequences or (is_parameter(seen.source, seen.node) and key != ELEMENT):
        return Rank.SORT_OF_PARAMETER
    if key == ELEMENT:
        return Rank.PLAIN_SORT
    return Rank.SORT_BY_NAME if _NAME_KEY.fullmatch(key) else Rank.SORT_BY_OTHER_KEY


def _key_function(source: SourceFile, node: cst.CSTNode, key: str) -> str | None:
    """As code. A lambda's parameter is named after the loop's variable, if there is one."""
    if key == ELEMENT:
        return None
    if function := re.fullmatch(rf"(\w+)\({ELEMENT}\)", key):
        return function[1]
    loop = source.parent(node)
    target = loop.target if isinstance(loop, (cst.For, cst.CompFor)) else None
    name = target.value if isinstance(target, cst.Name) and target.value not in ("_", "str", "type") else ELEMENT
    return f"lambda {name}: " + re.sub(rf"(?<![\w.]){ELEMENT}\b", name, key)


def _sole_consumer(source: SourceFile, node: cst.CSTNode) -> cst.Call | None:
    """The call that has this expression as its only argument."""
    argument = source.parent(node)
    if isinstance(argument, cst.Arg) and not argument.star:
        called = source.parent(argument)
        if isinstance(called, cst.Call) and len(called.args) == 1:
            return called
    return None


def _is_sorted_already(source: SourceFile, node: cst.CSTNode, key: str | None) -> bool:
    """By the same key, so that sorting again would leave the same ties."""
    argument = source.parent(node)
    consumer = source.parent(argument) if isinstance(argument, cst.Arg) else None
    if not isinstance(consumer, cst.Call) or called_name(consumer) not in ("sorted", "min", "max"):
        return False
    keys = (source.text_of(each.value) for each in consumer.args if each.keyword and each.keyword.value == "key")
    return _with_plain_parameter(next(keys, "")) == _with_plain_parameter(key or "")


def _with_plain_parameter(function: str) -> str:
    """So that lambdas which differ only in the name of their parameter are equal."""
    parameter = re.match(r"lambda (\w+):", function)
    return re.sub(rf"(?<![\w.]){parameter[1]}\b", ELEMENT, function) if parameter else function


def sorted_in_place(source: SourceFile, node: cst.BaseExpression, key: str | None) -> NodeChange:
    """`list(x)` becomes `sorted(x)`, and any other `x` is wrapped."""
    consumer = _sole_consumer(source, node)
    if consumer is None or not is_name(consumer.func, "list"):
        return NodeChange(source, node, lambda items: call("sorted", items, key))

    def rewrite(listed: cst.Call) -> cst.Call:
        [items] = listed.args
        arguments = [items]
        if key is not None:
            last = key_argument(key).with_changes(comma=items.comma, whitespace_after_arg=items.whitespace_after_arg)
            arguments = [cst.Arg(items.value), last]
        return listed.with_changes(func=cst.Name("sorted"), args=arguments)

    return NodeChange(source, consumer, rewrite)


def _printed_in_order(seen: SeenSet) -> NodeChange:
    """The text is what one order of the set gave, brackets and all."""
    source, node = seen.source, seen.node
    within = source.enclosing(node, cst.FormattedString)
    quote = "'" if within is not None and within.end.startswith('"') else '"'
    opening, closing, empty = ("frozenset({", "})", "frozenset()") if seen.is_frozen else ("{", "}", "set()")

    def literal(text: str) -> cst.SimpleString:
        return cst.SimpleString(f"{quote}{text}{quote}")

    def text_if_filled(items: cst.BaseExpression) -> cst.BaseExpression:
        elements = call("sorted", cst.Call(cst.Name("map"), [cst.Arg(cst.Name("repr")), cst.Arg(items)]))
        body = cst.BinaryOperation(literal(opening), cst.Add(), method_call(literal(", "), "join", elements))
        return cst.BinaryOperation(body, cst.Add(), literal(closing))

    def text_or_empty(items: cst.BaseExpression) -> cst.BaseExpression:
        return cst.IfExp(items.deep_clone(), text_if_filled(items), literal(empty))

    def text_of(items: cst.BaseExpression) -> cst.BaseExpression:
        if isinstance(node, cst.Set) and not any(isinstance(each, cst.StarredElement) for each in node.elements):
            return text_if_filled(items)
        if can_be_read_twice(node):
            return text_or_empty(items)
        parameter = cst.Name("items")
        function = cst.Lambda(cst.Parameters([cst.Param(parameter)]), text_or_empty(parameter.deep_clone()))
        return cst.Call(bracketed(function), [cst.Arg(items)])

    parent, consumer = source.parent(node), _sole_consumer(source, node)
    if consumer is not None and is_name(consumer.func, "str", "repr"):
        is_whole_value = isinstance(source.parent(consumer), (cst.Assign, cst.Return, cst.Arg))
        enclose = (lambda text: text) if is_whole_value else bracketed
        return NodeChange(source, consumer, lambda printed: enclose(text_of(printed.args[0].value)))
    if isinstance(parent, cst.FormattedStringExpression):
        return NodeChange(
            source, parent, lambda field: field.with_changes(expression=text_of(field.expression), conversion=None)
        )
    return NodeChange(source, node, text_of if isinstance(parent, cst.Arg) else lambda items: bracketed(text_of(items)))


def _is_key_error_caught(source: SourceFile, node: cst.CSTNode) -> bool:
    """An empty set's `pop` raises `KeyError`, and its `min` raises `ValueError`."""
    blocks = list(source.ancestors(node))
    guards: list[cst.CSTNode] = [
        *(handler.type for each in blocks if isinstance(each, cst.Try) for handler in each.handlers if handler.type),
        *(item for each in blocks if isinstance(each, cst.With) for item in each.items),
    ]
    return any(re.search(r"\b(Key|Lookup)Error\b", source.text_of(guard)) for guard in guards)


def _smallest_for_pop(source: SourceFile, node: cst.BaseExpression, key: str | None) -> NodeChange | None:
    """`x = s.pop()` becomes `x = min(s)` and `s.remove(x)`. None where the call is not always made."""
    popped = source.parent(source.parent(node))
    if _is_key_error_caught(source, popped):
        return None
    if _is_temporary(node):
        return NodeChange(source, popped, lambda pop: call("min", pop.func.value, key))
    statement = source.statement_of(popped)
    line = source.parent(statement)
    if not isinstance(line, cst.SimpleStatementLine) or len(line.body) != 1:
        return None
    if any(isinstance(each, _CONDITIONAL) for each in source.ancestors(popped)):
        return None
    is_assigned = isinstance(statement, cst.Assign) and statement.value is popped
    target = statement.targets[0].target if isinstance(statement, cst.Assign) and is_assigned else None
    is_named = isinstance(target, cst.Name) and not target.deep_equals(node)
    chosen = cst.Name(target.value if isinstance(target, cst.Name) and is_named else unused_name(source, "smallest"))
    smallest = call("min", node.deep_clone(), key)
    removal = cst.SimpleStatementLine([cst.Expr(method_call(node.deep_clone(), "remove", chosen))])

    def rewrite(_: cst.SimpleStatementLine) -> cst.FlattenSentinel[cst.CSTNode]:
        if is_named:
            return cst.FlattenSentinel([cst.ensure_type(line.deep_replace(popped, smallest), type(line)), removal])
        choice = cst.SimpleStatementLine([cst.Assign([cst.AssignTarget(chosen)], smallest)], line.leading_lines)
        rest = cst.ensure_type(line.deep_replace(popped, chosen), type(line)).with_changes(leading_lines=())
        return cst.FlattenSentinel([choice, removal, rest])

    return NodeChange(source, line, rewrite)


def _is_temporary(node: cst.BaseExpression) -> bool:
    """Nobody else holds such a set, so nothing need be removed from it."""
    makers = ("set", "copy", "union", "intersection", "difference", "symmetric_difference")
    return isinstance(node, (cst.BinaryOperation, cst.Set, cst.SetComp)) or called_name(node) in makers


def unused_name(source: SourceFile, name: str) -> str:
    taken = {node.value for node in source.nodes(cst.Name)}
    while name in taken:
        name += "_"
    return name
