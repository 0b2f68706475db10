"""What a branch changed, and which of its changed lines the gate's runs reached."""

from __future__ import annotations

import ast
import filecmp
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from anyorder.cli.gate.diff.file_diff import ChangedStatement, FileDiff
from anyorder.cli.gate.diff.statements import DEFINITIONS, FUNCTIONS, Statement, is_docstring, statements_in
from anyorder.cli.gate.trees import Trees
from anyorder.harness.findings import Finding
from anyorder.harness.guest.tracing.reach import MET_CHOICE, RAN, TOOK_ORDER, Reached, note_all
from anyorder.harness.reports.verdict import Line, Verdict

_PROSE = re.compile(r"\.(md|rst)$|^\.git|^LICENSE")
_DECLARATIONS = (*DEFINITIONS, ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign)
_NEVER_RAN = (
    "this line now takes an arbitrary order, and no check, passing test or campaign ran it; add one that does, "
    "sort what it walks, or end the line with `# anyorder: accept REASON`"
)
_NOT_YET_RUN = "this line now takes an arbitrary order, and the gate was interrupted before a run reached it"
_NO_CHOICE = (
    "this line takes an arbitrary order, but never had two or more elements to reorder; test it with a larger input"
)


class Changes:
    """The differences between the working tree and the base. Files in the folder `out` are no part of the branch."""

    def __init__(self, trees: Trees, out: Path = Path("found")) -> None:
        self._trees, top = trees, trees.head.top
        names, added = [*trees.modified, *trees.added], set(trees.added)
        diffs = {name: FileDiff((top / name).resolve(), self._earlier(name)) for name in names if _is_python(name)}
        self.diffs = {name: diff for name, diff in diffs.items() if diff.differs or name in added}
        """Of the Python files that changed in more than their layout and comments."""
        others = [name for name in (*names, *trees.removed) if name not in diffs]
        others = [name for name in others if not (top / name).is_relative_to(out.resolve())]
        self.prose = [name for name in others if _PROSE.search(name)]
        self._other_files = [name for name in others if not _PROSE.search(name)]
        moved_forms = {each.form for diff in self.diffs.values() for each in diff.removed}
        for name in filter(_is_python, trees.removed):
            moved_forms.update(each.form for each in statements_in(trees.base.top / name) or ())
        chosen = {diff.file: diff for name, diff in self.diffs.items() if trees.is_chosen(name)}
        self.statements = [each for diff in chosen.values() for each in diff.changed_statements(moved_forms)]
        """Those in the chosen packages, tests aside."""
        self.aim: dict[str, list[int]] = {}
        for change in self.statements:
            self.aim.setdefault(str(change.file), []).extend(change.statement.span)
        self.reached: Reached = {}
        self.is_traced = False  # Some run has looked for the changed lines.
        self.counts_imports = False  # Some run was traced only after its imports, so a loaded file counts as reached.

    def _earlier(self, name: str) -> Path | None:
        """The base's version of a file, which may have been moved."""
        trees = self._trees
        if name in trees.modified:
            return trees.base.top / name
        file, gone = trees.head.top / name, [trees.base.top / each for each in trees.removed if _is_python(each)]
        same_name = (old for old in gone if old.name == file.name)
        return next((old for old in gone if filecmp.cmp(old, file, shallow=False)), None) or next(same_name, None)

    @property
    def has_any(self) -> bool:
        return bool(self.diffs or self.prose or self._other_files)

    def why_untraceable(self, test_files: Collection[Path] = ()) -> str | None:
        """Names a change that can affect a run which calls no changed function, if there is one.

        What one of `test_files` declares does not count, as the caller answers for that.
        """
        for name in self._other_files:
            return f"{name} was removed" if name in self._trees.removed else f"{name} changed, and is not Python code"
        for name, diff in self.diffs.items():
            if not diff.is_readable:
                return f"{name} changed, and anyorder's Python cannot parse it"
            is_test_file = diff.file in test_files
            if name in self._trees.added and not is_test_file:
                return f"{name} is new"
            before, now = (list(_import_time_keys(each, diff, is_test_file)) for each in (diff.before, diff.now))
            if before != now:
                return f"{name} changed in code that runs on import"
        return None

    @property
    def affects_only_traced_lines(self) -> bool:
        """Whether a check or a program that reaches no line of `aim` does just what it does on the base."""
        tests = {diff.file for name, diff in self.diffs.items() if self._trees.is_test(name)}
        others = (diff for diff in self.diffs.values() if diff.file not in tests)
        return all(str(diff.file) in self.aim and diff.edits_in_place for diff in others) and not self.why_untraceable(
            tests
        )

    def _level(self, change: ChangedStatement) -> int:
        return max(self.reached.get((str(change.file), line), -1) for line in change.statement.span)

    def _has_run(self, change: ChangedStatement) -> bool:
        """A line that holds a lambda runs also when that is only defined, so there the order must have been taken."""
        has_lambda = any(isinstance(node, ast.Lambda) for node in ast.walk(change.statement.node))
        is_deferred = change.takes_order and has_lambda and not change.statement.function
        return self._level(change) >= (TOOK_ORDER if is_deferred else RAN)

    @property
    def has_unreached_order(self) -> bool:
        return any(change.takes_order and not self._has_run(change) for change in self.statements)

    @property
    def are_all_reached(self) -> bool:
        """Whether more runs could add nothing: every statement has run, and met a choice if it takes an order."""
        levels = ((change, self._level(change)) for change in self.statements if change.is_edited)
        are_done = (level == MET_CHOICE or (level == RAN and not change.takes_order) for change, level in levels)
        return all(are_done) and not self.has_unreached_order

    def note_blame(self, findings: Iterable[Finding]) -> None:
        """A blamed line has run, whether or not it was traced."""
        for place in (place for finding in findings for place in finding.blame):
            level = MET_CHOICE if place.role in ("iterated", "created") else RAN
            note_all(self.reached, [(str(Path(place.file).resolve()), place.line, level)])

    def report(self, verdict: Verdict, accepted_lines: Collection[tuple[Path, int]]) -> None:
        """List the lines that no run reached, and add a row to the account for each line that takes an order."""
        loaded = set(self._trees.head.loaded() if self.counts_imports else ())
        unreached: dict[Line, None] = {}
        for change in (each for each in self.statements if each.lines):
            level, lines = self._level(change), [verdict.line_at(change.file, line) for line in change.lines]
            if not (self._has_run(change) or (not change.statement.function and change.file in loaded)):
                unreached |= dict.fromkeys(lines if self.is_traced else ())
                if change.takes_order:
                    is_accepted = any((change.file, line) in accepted_lines for line in change.statement.span)
                    why = _NOT_YET_RUN if verdict.is_interrupted else _NEVER_RAN
                    verdict.add_changed_line(lines[0], why, "optional" if is_accepted else "required")
            elif change.is_edited and (level >= TOOK_ORDER or (change.takes_order and level == RAN)):
                verdict.choices |= dict.fromkeys(lines, level == MET_CHOICE)
                verdict.add_changed_line(lines[0], None if level == MET_CHOICE else _NO_CHOICE, "optional")
        verdict.unreached = list(unreached)


def _is_python(name: str) -> bool:
    return name.endswith(".py")


def _import_time_keys(statements: Iterable[Statement], diff: FileDiff, is_test_file: bool) -> Iterator[object]:
    """What importing one version of a file does, apart from what cannot affect a run that calls nothing new."""
    old_text = "".join(each.form for each in diff.before if not each.scope)
    old_names = set(re.findall(r"\w+", old_text))
    for statement in (each for each in statements if not each.function):
        node = statement.node
        is_plain_new_function = (
            isinstance(node, FUNCTIONS)
            and not (statement.scope or node.decorator_list or node.name in old_names or node.name.startswith("__"))
            and not any(isinstance(part, ast.Call) for part in ast.walk(node))
        )
        if not (is_plain_new_function or (is_test_file and _only_declares(node))):
            yield statement.key


def _only_declares(node: ast.AST) -> bool:
    """Whether it binds names of its own module, as against `setup()` or `library.MODE = "fast"`."""
    stores = (part for part in ast.walk(node) if isinstance(getattr(part, "ctx", None), ast.Store))
    binds_own_names = not any(isinstance(part, (ast.Attribute, ast.Subscript)) for part in stores)
    return is_docstring(node) or (isinstance(node, _DECLARATIONS) and binds_own_names)
