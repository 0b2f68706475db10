"""The statements that a branch changed, and what the gate's runs made of them."""

from __future__ import annotations

import ast
import copy
import difflib
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from anyorder.cli.gate.trees import Trees
from anyorder.harness.findings import Finding
from anyorder.harness.guest.tracing.reach import MET_CHOICE, RAN, TOOK_ORDER, Reached, note_all
from anyorder.harness.reports.verdict import Verdict

_READ_BY_PEOPLE_OR_CI = re.compile(r"\.(md|rst)$|^\.git|^LICENSE")
_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DECLARATIONS = (*_FUNCTIONS, ast.ClassDef, ast.Import, ast.ImportFrom)
_RUN_NOTHING = (ast.Try, ast.TryStar, ast.Global, ast.Nonlocal, ast.Pass)
# These two are looked for in `ast.dump`.
_MAKES_SET = re.compile(r"\bSet(Comp)?\(|func=Name\(id='(frozen)?set'")
_FIXES_ORDER = re.compile(r"'(sorted|sort|fromkeys|Ordered\w+)'")


@dataclass(frozen=True)
class Statement:
    """A simple statement, or the head of a compound one."""

    file: Path
    form: str  # The same for any layout and any comments.
    span: range
    scope: tuple[str, ...]  # The classes and functions around it, and its own name if it is one.
    runs_on_import: bool
    is_declaration: bool
    lines: tuple[int, ...] = ()  # Those that the branch edited: none, if it is only next to a deletion.
    takes_order: bool = False  # By its text, for a changed one: it makes a set, or replaces a statement that sorted.


def _runs_code(node: ast.AST) -> bool:
    is_constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return not (is_constant or isinstance(node, _RUN_NOTHING) or (isinstance(node, ast.AnnAssign) and not node.value))


def _statements(
    file: Path, parent: ast.AST, scope: tuple[str, ...] = (), on_import: bool = True
) -> Iterator[Statement]:
    for node in (child for block in _BLOCKS for child in getattr(parent, block, ())):
        head = copy.copy(node)
        vars(head).update({block: [] for block in _BLOCKS if hasattr(node, block)})
        parts = [part for part in ast.walk(head) if hasattr(part, "lineno")]
        is_compound = any(getattr(node, block, None) for block in _BLOCKS)
        ends = [part.lineno if part is head and is_compound else vars(part)["end_lineno"] for part in parts]
        inner = (*scope, node.name) if isinstance(node, (*_FUNCTIONS, ast.ClassDef)) else scope
        if _runs_code(node):
            span = range(min(part.lineno for part in parts), max(ends) + 1)
            yield Statement(file, ast.dump(head), span, inner, on_import, isinstance(node, _DECLARATIONS))
        yield from _statements(file, node, inner, on_import and not isinstance(node, _FUNCTIONS))


def _read(file: Path) -> tuple[list[Statement], list[bytes]]:
    """What Python cannot read has no statements: no run gets past importing it."""
    source = file.read_bytes()
    try:
        return list(_statements(file, ast.parse(source))), [line.strip() for line in source.splitlines()]
    except (SyntaxError, ValueError, RecursionError):
        return [], []


def changes_in(file: Path, earlier: Path | None) -> Iterator[Statement]:
    (now, lines), (before, old_lines) = _read(file), _read(earlier) if earlier else ([], [])
    kept = set(old_lines)
    matcher = difflib.SequenceMatcher(None, [each.form for each in before], [each.form for each in now], autojunk=False)
    for tag, start, end, first, last in matcher.get_opcodes():
        lost = sum(len(_FIXES_ORDER.findall(each.form)) for each in before[start:end])
        lost -= sum(len(_FIXES_ORDER.findall(each.form)) for each in now[first:last])
        for each in {"equal": [], "delete": now[max(first - 1, 0) : first + 1]}.get(tag, now[first:last]):
            coded = [at for at in each.span if at <= len(lines) and lines[at - 1][:1] not in (b"", b"#")]
            edited = tuple(at for at in coded if lines[at - 1] not in kept) or (each.span[0],)
            takes_order = bool(_MAKES_SET.search(each.form)) or (lost > 0 and last - first <= end - start)
            yield replace(each, lines=edited if tag != "delete" else (), takes_order=takes_order)


class Changes:
    """Those in the chosen packages, tests aside."""

    def __init__(self, trees: Trees, out: Path = Path("found")) -> None:
        self._trees, self._out = trees, out.resolve()
        self.reached: Reached = {}
        self.is_traced = False  # Some run has looked for them.
        self.counts_imports = False  # Some run was traced only after its imports, so a loaded file has to do.
        names = [name for name in (*trees.modified, *trees.added) if name.endswith(".py") and trees.is_chosen(name)]
        files = (((trees.head.top / name).resolve(), self._earlier(name)) for name in names)
        self.all = [change for file, earlier in dict(files).items() for change in changes_in(file, earlier)]
        self.aim: dict[str, list[int]] = {}
        for change in self.all:
            self.aim.setdefault(str(change.file), []).extend(change.span)

    def _earlier(self, name: str) -> Path | None:
        """The base's version of a file, which may have been moved."""
        trees = self._trees
        if name in trees.modified:
            return trees.base.top / name
        source = (trees.head.top / name).read_bytes()
        gone = [trees.base.top / each for each in trees.removed if each.endswith(".py")]
        return next((file for file in gone if file.name == Path(name).name or file.read_bytes() == source), None)

    @property
    def _act_from_afar(self) -> bool:
        """Whether a run may depend on them without reaching one, as it may on a changed constant."""
        edited = [change for change in self.all if change.lines]
        with_code = {change.file for change in edited if not change.runs_on_import}
        # A new import or function comes with code that uses it. One that is changed alone may affect any.
        return any(each.runs_on_import and not (each.is_declaration and each.file in with_code) for each in edited)

    def are_all_traced(self, but: Collection[Path] = ()) -> bool:
        """Whether only a run that reaches one can differ from the base's, these files and prose aside.

        Tracing does not see who reads a constant, a data file or a fixture.
        """
        trees = self._trees
        names = (*trees.modified, *trees.added, *trees.removed)
        files = ((name, trees.head.top / name) for name in names if not _READ_BY_PEOPLE_OR_CI.search(name))
        others = (name for name, file in files if file not in but and not file.is_relative_to(self._out))
        return not self._act_from_afar and all(name.endswith(".py") and trees.is_chosen(name) for name in others)

    def _level(self, change: Statement) -> int:
        return max(self.reached.get((str(change.file), line), -1) for line in change.span)

    @property
    def are_settled(self) -> bool:
        """Whether more runs could add nothing: every statement has run, and met a choice if it takes an order."""
        levels = ((change, self._level(change)) for change in self.all if change.lines)
        return all(level == MET_CHOICE or (level == RAN and not change.takes_order) for change, level in levels)

    def note_blame(self, findings: Iterable[Finding]) -> None:
        for place in (place for finding in findings for place in finding.blame):
            level = MET_CHOICE if place.role in ("iterated", "created") else RAN
            note_all(self.reached, [(str(Path(place.file).resolve()), place.line, level)])

    def report(self, verdict: Verdict) -> None:
        loaded = set(self._trees.head.loaded() if self.counts_imports else ())
        for change in self.all if self.is_traced else ():
            level, lines = self._level(change), [verdict.line_at(change.file, line) for line in change.lines]
            if level < RAN and not (change.runs_on_import and change.file in loaded):
                verdict.unreached += [line for line in lines if line not in verdict.unreached[-1:]]
            elif level >= TOOK_ORDER or (change.takes_order and level == RAN):
                verdict.choices |= dict.fromkeys(lines, level == MET_CHOICE)
