"""The edit that keeps insertion order: a set becomes a dict, and each of its other uses is changed to match.

The set is followed through variables, attributes, dicts of sets, set algebra, and back into the functions that return
it. If it reaches code that is not understood here, there is no edit: that code may need a real set, and the runs that
verify a patch need not reach it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from .dict_forms import (
    add_as_assignment,
    dict_of_view,
    dict_type,
    discard_as_pop,
    entry_of,
    operation_as_filter,
    pop_as_popitem,
    subtraction_as_loop,
)
from .makers import as_dict, makes_set
from .package import Sources
from .ranks import Rank
from .sorting import unused_name
from .source import CannotEdit, NodeChange, Rewrite, SourceEdit, SourceFile
from .syntax import call, called_name, can_be_read_twice, is_name, last_name
from .uses import SET_TYPES, Use, is_target, references, use_of

_MOST_FILES = 8  # That mention a name. An edit of more is no small one, and parsing them takes seconds.
_SET_OPERATORS = (cst.BitAnd, cst.BitOr, cst.BitXor, cst.Subtract)
_SET_QUERIES = ("union", "intersection", "difference", "symmetric_difference", "issubset", "issuperset", "isdisjoint")


class _NeedsRealSet(Exception):
    """The set goes where a dict might not do."""


def dict_edits(sources: Sources, source: SourceFile, walked: cst.BaseExpression) -> Iterator[SourceEdit]:
    """`walked` is the expression whose order is taken, there or in a function that takes any iterable."""
    conversion = _Conversion(sources)
    try:
        if use_of(source, walked) is Use.HANDED_ON:
            conversion.accept_use(walked)
        conversion.convert_value(source, walked)
        conversion.convert_use(source, walked)
    except (_NeedsRealSet, CannotEdit):
        return
    if conversion.has_met_maker:
        what = f"`{source.text_of(walked)}` in {source.path.name}, line {source.line_of(walked)}"
        returners = "".join(f", and make `{name}` return a dict" for name in conversion.functions)
        description = f"turn the set {what}, into a dict, which keeps insertion order{returners}"
        yield SourceEdit(description, conversion.rank, conversion.all_changes())


class _Conversion:
    """Gathers the changes. A "table" is a dict whose values are the sets in question."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self.has_met_maker = False
        self.rank = Rank.LOCAL_DICT
        self.functions: list[str] = []  # The names of those that return the dict.
        self._changes: list[NodeChange] = []
        self._done: set[tuple[str, cst.CSTNode]] = set()
        self._set_operands: list[tuple[SourceFile, cst.CSTNode]] = []

    def all_changes(self) -> tuple[NodeChange, ...]:
        """An operand becomes a set again, unless its operation has since been written for dicts."""
        operands = [(source, node) for source, node in self._set_operands if ("accepted", node) not in self._done]
        return *self._changes, *(NodeChange(*operand, lambda keys: call("set", keys)) for operand in operands)

    def accept_use(self, node: cst.CSTNode) -> None:
        """The code round this expression takes a dict as it is."""
        self._done |= {("use", node), ("accepted", node)}

    def _is_first_visit(self, purpose: str, node: cst.CSTNode) -> bool:
        is_first = (purpose, node) not in self._done
        self._done.add((purpose, node))
        return is_first

    def _change(self, source: SourceFile, node: cst.CSTNode, rewrite: Rewrite) -> None:
        self._changes.append(NodeChange(source, node, rewrite))

    def convert_value(self, source: SourceFile, node: cst.BaseExpression) -> None:
        """Makes an expression that gives the set give the dict."""
        if not self._is_first_visit("value", node) or is_name(node, "None"):
            return
        table = _table_read_by(node)
        if makes_set(node):
            self.has_met_maker = True
            self._change(source, node, as_dict)
        elif table is not None:
            self._convert_table(source, table)
        elif isinstance(node, (cst.Name, cst.Attribute)):
            for file, mention in self._mentions(source, node):
                self.convert_use(file, mention)
        elif isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) and called_name(node) == "copy":
            self.convert_value(source, node.func.value)
        elif isinstance(node, cst.BinaryOperation):
            self._convert_operation(source, node)
        elif called_name(node):
            self._convert_function(source, called_name(node))
        else:
            raise _NeedsRealSet

    def _convert_operation(self, source: SourceFile, operation: cst.BinaryOperation) -> None:
        left, right = operation.left, operation.right
        self.accept_use(left)
        self.accept_use(right)
        if isinstance(operation.operator, cst.BitOr):  # Dicts have this operator too.
            self._convert_operand(source, left)
            self._convert_operand(source, right)
        elif isinstance(operation.operator, (cst.Subtract, cst.BitAnd)) and _is_cheap_to_read(
            dict_of_view(right) or right
        ):
            if dict_of_view(left):
                self.has_met_maker = True
            else:
                self.convert_value(source, left)
            self._change(source, operation, lambda old: operation_as_filter(old, unused_name(source, "element")))
        else:
            raise _NeedsRealSet

    def _convert_operand(self, source: SourceFile, operand: cst.BaseExpression) -> None:
        if dict_of_view(operand):
            self.has_met_maker = True
            self._change(source, operand, as_dict)
        else:
            self.convert_value(source, operand)

    def _convert_function(self, source: SourceFile, name: str) -> None:
        """Every function of that name in the package, and every call of one."""
        if name in self.functions:
            return
        self.functions.append(name)
        self.rank = Rank.RETURNED_DICT
        names = [(file, node) for file in self._files_with(source, rf"\b{name}\b") for node in file.nodes(cst.Name)]
        mentions = [(file, node, file.parent(node)) for file, node in names if node.value == name]
        functions = [(file, parent) for file, _, parent in mentions if isinstance(parent, cst.FunctionDef)]
        if not functions or any(function.decorators or function.asynchronous for _, function in functions):
            raise _NeedsRealSet
        returned = [(file, value) for file, function in functions for value in _returned_by(file, function)]
        for _, value in returned:
            self.accept_use(value)
        for file, value in returned:
            self.convert_value(file, value)
        for file, node, parent in mentions:
            callee = parent if isinstance(parent, cst.Attribute) and parent.attr is node else node
            if isinstance(called := file.parent(callee), cst.Call):
                self.convert_use(file, called)
            elif isinstance(parent, cst.FunctionDef) and parent.returns:
                self._convert_annotation(file, parent.returns)
            elif not isinstance(parent, cst.FunctionDef) and not (
                isinstance(parent, cst.ImportAlias) and not parent.asname
            ):
                raise _NeedsRealSet

    def convert_use(self, source: SourceFile, node: cst.CSTNode) -> None:
        """Fits the code round an expression to the dict that it now is."""
        if not self._is_first_visit("use", node):
            return
        parent, use = source.parent(node), use_of(source, node)
        if is_target(source, node):
            self._convert_binding(source, node)
        elif use in (Use.ITERATED, Use.ORDER_FREE) and not _is_argument_of(source, node, "Counter"):
            return
        elif isinstance(parent, cst.Attribute):
            self._convert_method(source, parent)
        elif isinstance(parent, cst.AugAssign) and parent.target is node:
            self._convert_update(source, parent)
        elif _is_set_operand(parent, node):
            self._set_operands.append((source, node))
        elif isinstance(parent, cst.Assign):
            for target in parent.targets:
                self.convert_value(source, target.target)
        elif isinstance(parent, cst.AnnAssign):
            self.convert_value(source, parent.target)
        else:
            raise _NeedsRealSet

    def _convert_update(self, source: SourceFile, update: cst.AugAssign) -> None:
        line = source.parent(update)
        is_alone = isinstance(line, cst.SimpleStatementLine) and len(line.body) == 1
        if isinstance(update.operator, cst.BitOrAssign):
            self._change(source, update.value, as_dict)
        elif isinstance(update.operator, cst.SubtractAssign) and is_alone and can_be_read_twice(update.target):
            self._change(source, line, lambda old: subtraction_as_loop(old, unused_name(source, "element")))
        else:
            raise _NeedsRealSet

    def _convert_binding(self, source: SourceFile, target: cst.CSTNode) -> None:
        statement = source.statement_of(target)
        if _is_frozen_field(source, target):
            raise _NeedsRealSet
        if isinstance(statement, cst.Assign) and isinstance(source.parent(target), cst.AssignTarget):
            self.convert_value(source, statement.value)
            self.convert_use(source, statement.value)
        elif (value := _value_paired_with(statement, target)) is not None:
            self.accept_use(value)
            self.convert_value(source, value)
        elif isinstance(statement, cst.AnnAssign):
            self._convert_annotation(source, statement.annotation)
            if statement.value is not None and called_name(statement.value) == "field":
                self._convert_factory(source, statement.value)
            elif statement.value is not None:
                self.convert_value(source, statement.value)
        elif (table := _table_looped_over(source, target)) is not None:
            self._convert_table(source, table)
        else:
            raise _NeedsRealSet

    def _convert_method(self, source: SourceFile, method: cst.Attribute) -> None:
        name, called = method.attr.value, source.parent(method)
        if not isinstance(called, cst.Call) or called.func is not method or any(each.star for each in called.args):
            raise _NeedsRealSet
        statement = source.parent(called)
        is_lone_call = isinstance(statement, cst.Expr) and len(called.args) == 1
        if name == "add" and is_lone_call:
            self._change(source, statement, add_as_assignment)
        elif name == "remove" and is_lone_call:
            self._change(
                source, statement, lambda removal: cst.Del(entry_of(removal.value), semicolon=removal.semicolon)
            )
        elif name == "discard" and is_lone_call:
            self._change(source, called, discard_as_pop)
        elif name == "update" and is_lone_call:
            self._change(source, called.args[0].value, as_dict)
        elif name == "pop":
            self._change(source, called, pop_as_popitem)
        elif name == "copy":
            self.convert_use(source, called)
        elif name in _SET_QUERIES:
            self._change(source, method.value, lambda keys: call("set", keys))
        elif name != "clear":
            raise _NeedsRealSet

    def _convert_table(self, source: SourceFile, table: cst.BaseExpression) -> None:
        for file, mention in self._mentions(source, table):
            if self._is_first_visit("table", mention):
                self._convert_table_use(file, mention)

    def _convert_table_use(self, source: SourceFile, table: cst.CSTNode) -> None:
        parent = source.parent(table)
        if is_target(source, table):
            self._convert_table_binding(source, source.statement_of(table))
        elif isinstance(parent, cst.Subscript) and parent.value is table:
            if not isinstance(source.parent(parent), cst.Del):
                self.convert_use(source, parent)
        elif isinstance(parent, cst.Attribute) and isinstance(called := source.parent(parent), cst.Call):
            self._convert_table_method(source, called)
        elif use_of(source, table) not in (Use.ITERATED, Use.ORDER_FREE):
            raise _NeedsRealSet

    def _convert_table_binding(self, source: SourceFile, statement: cst.CSTNode) -> None:
        if not isinstance(statement, (cst.Assign, cst.AnnAssign)) or statement.value is None:
            raise _NeedsRealSet
        if isinstance(statement, cst.AnnAssign):
            self._convert_annotation(source, statement.annotation)
        value = statement.value
        if isinstance(value, cst.DictComp):
            self.convert_value(source, value.value)
        elif called_name(value) == "defaultdict":
            self._convert_factory(source, value)
        elif source.text_of(value) not in ("{}", "dict()"):
            raise _NeedsRealSet

    def _convert_table_method(self, source: SourceFile, called: cst.Call) -> None:
        name, loop = called_name(called), source.parent(called)
        if name in ("get", "setdefault", "pop"):
            for default in called.args[1:]:
                if source.text_of(default.value) not in ("()", "[]"):
                    self.convert_value(source, default.value)
            if not isinstance(loop, cst.Expr):
                self.convert_use(source, called)
        elif name in ("values", "items") and isinstance(loop, (cst.For, cst.CompFor)):
            if name == "values":
                self.convert_value(source, loop.target)
            elif isinstance(loop.target, cst.Tuple):
                self.convert_value(source, loop.target.elements[-1].value)
            else:
                raise _NeedsRealSet
        elif name not in ("keys", "clear"):
            raise _NeedsRealSet

    def _convert_factory(self, source: SourceFile, called: cst.BaseExpression) -> None:
        """The `set` in `defaultdict(set)` or `field(default_factory=set)`."""
        factories = [each.value for each in cst.ensure_type(called, cst.Call).args if is_name(each.value, "set")]
        if len(factories) != 1:
            raise _NeedsRealSet
        self.has_met_maker = True
        self._change(source, factories[0], lambda _: cst.Name("dict"))

    def _convert_annotation(self, source: SourceFile, annotation: cst.Annotation) -> None:
        """The outermost set type in it becomes a dict's."""
        for node in source.nodes(cst.BaseExpression):  # type: ignore[type-abstract]
            if last_name(node) in SET_TYPES and annotation in source.ancestors(node):
                parent = source.parent(node)
                if isinstance(parent, cst.Subscript) and parent.value is node:
                    self._change(source, parent, dict_type)
                else:
                    self._change(source, node, lambda _: cst.Name("dict"))
                return

    def _mentions(self, source: SourceFile, node: cst.BaseExpression) -> Iterator[tuple[SourceFile, cst.CSTNode]]:
        if isinstance(node, cst.Name) and not _is_class_variable(source, node):
            mentions = references(source, node)
            is_global = any(
                is_target(source, each) and not source.enclosing(each, cst.FunctionDef) for each in mentions
            )
            if is_global and len(list(self._sources.search(source.path, rf"\b{re.escape(node.value)}\b"))) > 1:
                raise _NeedsRealSet  # Another module may import it.
            yield from ((source, mention) for mention in mentions)
        elif isinstance(node, cst.Attribute):
            self.rank = max(self.rank, Rank.ATTRIBUTE_DICT)
            yield from self._attribute_mentions(source, node.attr.value)
        else:
            raise _NeedsRealSet

    def _attribute_mentions(self, source: SourceFile, name: str) -> Iterator[tuple[SourceFile, cst.CSTNode]]:
        """Every attribute of that name in the package. One that is no set, in another class, ends the conversion."""
        for file in self._files_with(source, rf"\.{name}\b|^\s+{name} ?[:=]"):
            for node in file.nodes(cst.Name):
                if node.value != name:
                    continue
                parent = file.parent(node)
                if isinstance(parent, cst.Attribute) and parent.attr is node:
                    yield file, parent
                elif _is_class_variable(file, node):
                    yield file, node

    def _files_with(self, source: SourceFile, pattern: str) -> list[SourceFile]:
        paths = [path for path, _ in self._sources.search(source.path, pattern)]
        if len(paths) > _MOST_FILES:
            raise _NeedsRealSet
        return list(map(self._sources.parsed, paths))


def _is_class_variable(source: SourceFile, name: cst.Name) -> bool:
    scope = next((each for each in source.ancestors(name) if isinstance(each, (cst.ClassDef, cst.FunctionDef))), None)
    return isinstance(scope, cst.ClassDef) and is_target(source, name)


def _is_cheap_to_read(node: cst.BaseExpression) -> bool:
    """It will be read once for each element."""
    return can_be_read_twice(node) and not isinstance(node, cst.BinaryOperation)


def _is_frozen_field(source: SourceFile, target: cst.CSTNode) -> bool:
    """A dataclass may hash its fields, and takes no dict as a default."""
    is_field = isinstance(target, cst.Name) and _is_class_variable(source, target)
    return is_field and "frozenset" in source.text_of(source.statement_of(target)).lower()


def _value_paired_with(statement: cst.CSTNode, target: cst.CSTNode) -> cst.BaseExpression | None:
    """`x`, for the `a` of `a, b = x, y`."""
    if not (isinstance(statement, cst.Assign) and len(statement.targets) == 1):
        return None
    targets, values = statement.targets[0].target, statement.value
    if not (isinstance(targets, cst.Tuple) and isinstance(values, cst.Tuple)):
        return None
    if any(isinstance(each, cst.StarredElement) for each in (*targets.elements, *values.elements)):
        return None
    pairs = zip(targets.elements, values.elements, strict=False)
    return next((value.value for each, value in pairs if each.value is target), None)


def _returned_by(source: SourceFile, function: cst.FunctionDef) -> list[cst.BaseExpression]:
    statements = (each for each in source.nodes(cst.Return) if source.enclosing(each, cst.FunctionDef) is function)
    return [each.value for each in statements if each.value is not None]


def _is_argument_of(source: SourceFile, node: cst.CSTNode, function: str) -> bool:
    parent = source.parent(node)
    return isinstance(parent, cst.Arg) and called_name(source.parent(parent)) == function


def _is_set_operand(parent: cst.CSTNode, node: cst.CSTNode) -> bool:
    if isinstance(parent, cst.BinaryOperation):
        return isinstance(parent.operator, _SET_OPERATORS)
    if isinstance(parent, cst.AugAssign):
        return parent.value is node
    return isinstance(parent, (cst.Comparison, cst.ComparisonTarget))


def _table_read_by(node: cst.BaseExpression) -> cst.BaseExpression | None:
    if isinstance(node, cst.Subscript):
        return node.value
    if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) and node.args:
        return node.func.value if called_name(node) in ("get", "setdefault", "pop") else None
    return None


def _table_looped_over(source: SourceFile, target: cst.CSTNode) -> cst.BaseExpression | None:
    """`table`, for the `target` of `for target in table.values()` or `for key, target in table.items()`."""
    loop = next((each for each in source.ancestors(target) if isinstance(each, (cst.For, cst.CompFor))), None)
    if loop is None or not (isinstance(loop.iter, cst.Call) and isinstance(loop.iter.func, cst.Attribute)):
        return None
    is_value = called_name(loop.iter) == "values" and loop.target is target
    is_pair = called_name(loop.iter) == "items" and isinstance(loop.target, cst.Tuple)
    if is_value or (is_pair and cst.ensure_type(loop.target, cst.Tuple).elements[-1].value is target):
        return loop.iter.func.value
    return None
