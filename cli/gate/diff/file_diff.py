"""Two versions of one Python file, compared statement by statement in time that grows with their size."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from anyorder.cli.gate.diff.order_syntax import (
    OrderUse,
    expressions_in,
    order_sensitive_expressions,
    order_uses,
    sorted_expressions,
)
from anyorder.cli.gate.diff.statements import FUNCTIONS, Statement, statements_in
from anyorder.cli.gate.git import differing_ranges

_Function = tuple[str, ...]


@dataclass(frozen=True)
class ChangedStatement:
    """A statement of the head that the gate traces, because the branch changed it or what it depends on."""

    file: Path
    statement: Statement
    lines: tuple[int, ...]  # Those to show to a reviewer. Empty if it only stands next to a deletion.
    is_edited: bool
    takes_order: bool  # By its text: it takes an arbitrary order, and did not do so in this form on the base.


class FileDiff:
    """`earlier` is the base's version of the file, if it has one."""

    def __init__(self, file: Path, earlier: Path | None) -> None:
        self.file = file
        now, before = statements_in(file), statements_in(earlier) if earlier else []
        self.is_readable = now is not None and before is not None
        self.now, self.before = now or [], before or []
        self._lines = [line.strip() for line in file.read_bytes().splitlines()]
        self._old_lines = {line.strip() for line in earlier.read_bytes().splitlines()} if earlier else set()
        self._hunks = differing_ranges([each.key for each in self.before], [each.key for each in self.now])
        self.removed = [self.before[at] for old, _ in self._hunks for at in old]
        self.added = [self.now[at] for _, new in self._hunks for at in new]

    @property
    def differs(self) -> bool:
        return bool(self._hunks) or not self.is_readable

    @property
    def edits_in_place(self) -> bool:
        """Whether every path that ran a removed statement now runs an added one. A deletion or an indent fails this."""
        for old, new in self._hunks:
            removed = [self.before[at] for at in old if self.before[at].runs_code]
            first = next((self.now[at] for at in new if self.now[at].runs_code), None)
            if removed and (first is None or first.nesting != removed[0].nesting):
                return False
            if first and any(each.nesting[: len(first.nesting)] != first.nesting for each in removed):
                return False
        return True

    def changed_functions(self) -> dict[_Function, list[int]]:
        """The lines of each outermost function or method whose body differs from the base's."""
        now, before = _keys_by_function(self.now), _keys_by_function(self.before)
        lines = defaultdict[_Function, list[int]](list)
        for statement in self.now:
            node = statement.node
            if isinstance(node, FUNCTIONS) and not statement.function:
                function = (*statement.scope, node.name)
                if now[function] != before[function]:
                    lines[function] += range(statement.span.start, (node.end_lineno or node.lineno) + 1)
        return lines

    def changed_statements(self, moved_forms: set[str]) -> list[ChangedStatement]:
        """`moved_forms` are those of the statements that the branch removed, from this file or another."""
        added, taking_order = set(self.added), {*self._newly_unordered(moved_forms), *self._no_longer_sorted()}
        around_deletions = (self.now[max(new.start - 1, 0) : new.start + 1] for _, new in self._hunks if not new)
        neighbours = {each for pair in around_deletions for each in pair}
        changed = []
        for each in self.now:
            is_listed = each in added or each in taking_order
            if each.runs_code and (is_listed or each in neighbours):
                lines = self._edited_lines(each) if is_listed else ()
                changed.append(ChangedStatement(self.file, each, lines, each in added, each in taking_order))
        return changed

    def _edited_lines(self, statement: Statement) -> tuple[int, ...]:
        texts = enumerate(self._lines[statement.span.start - 1 : statement.span.stop - 1], statement.span.start)
        edited = (number for number, text in texts if text[:1] not in (b"", b"#") and text not in self._old_lines)
        return tuple(edited) or (statement.span.start,)

    def _newly_unordered(self, moved_forms: set[str]) -> Iterator[Statement]:
        """Those that walk a set and are new, and those that have a set where the base had something in order."""
        uses, old_uses = order_uses(self.now), order_uses(self.before)
        removed, added = set(self.removed), set(self.added)
        kept_before = (each for each in self.before if each not in removed)
        kept_now = (each for each in self.now if each not in added)
        yield from (now for before, now in zip(kept_before, kept_now, strict=True) if uses[now] > old_uses[before])
        for old, new in self._hunks:
            replaced_uses = defaultdict[object, list[OrderUse]](list)
            for each in (self.before[at] for at in old):
                replaced_uses[each.scope, type(each.node)].append(old_uses[each])
            strongest = {kind: max(each) for kind, each in replaced_uses.items()}
            for each in (self.now[at] for at in new):
                is_new_walk = uses[each] == OrderUse.WALKS and each.form not in moved_forms
                if is_new_walk or uses[each] > strongest.get((each.scope, type(each.node)), OrderUse.WALKS):
                    yield each

    def _no_longer_sorted(self) -> Iterator[Statement]:
        """For each sort that is gone, the next statement of its function that takes an order from what it sorted."""
        lost = Counter(_sorts(self.removed)) - Counter(_sorts(self.added))
        added = set(self.added)
        gone_at = {new.start: [self.before[at] for at in old] for old, new in self._hunks}
        unsorted: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
        for position, statement in enumerate(self.now):
            for old in gone_at.get(position, ()):
                unsorted[old.scope].update(sort[0] for sort in _sorts([old]) if lost[sort])
            if waiting := unsorted[statement.scope]:
                if used := waiting & order_sensitive_expressions(statement):
                    waiting -= used
                    yield statement
                elif statement in added and not any(sorted_expressions(statement)):  # As in `len(items)`.
                    waiting -= expressions_in(statement)


def _sorts(statements: Iterable[Statement]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """A sort in place that has moved into another block is another sort, since it may now be skipped."""
    for statement in statements:
        for expression, is_in_place in sorted_expressions(statement):
            yield expression, statement.nesting if is_in_place else ()


def _keys_by_function(statements: Iterable[Statement]) -> defaultdict[_Function, list[object]]:
    keys = defaultdict[_Function, list[object]](list)
    for statement in statements:
        keys[statement.function].append(statement.key)
    return keys
