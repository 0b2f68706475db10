"""What counts as a changed line, and which of those take an order by their text."""

import ast
import random
import sys

import pytest

from anyorder.cli.gate.diff.file_diff import FileDiff
from anyorder.cli.gate.git import differing_ranges


@pytest.fixture
def diff_of(tmp_path):
    def compare(before, after):
        """A bar stands for a line break."""
        for name, text in {"old.py": before, "new.py": after}.items():
            (tmp_path / name).write_bytes(text.replace("|", "\n").encode())
        return FileDiff(tmp_path / "new.py", tmp_path / "old.py")

    return compare


def changed(diff):
    return diff.changed_statements({each.form for each in diff.removed})


def test_layout_and_comments_are_no_change_however_the_file_is_saved(diff_of):
    assert not diff_of(
        "def f(a):| return g(1, 'é')", '\ufeffdef f(a):  # Why.\r|\r|\treturn g(\r|1, "é",\r|)\r|'
    ).differs


def test_only_the_edited_lines_of_a_statement_are_listed_and_a_deletions_neighbours_are_only_traced(diff_of):
    diff = diff_of("def f(a):| a.pop()| x = 1| y = g(|  3,|  4)", "def f(a):| x = 1| y = g(|  3,|  5)")
    assert [(each.statement.span.start, each.lines) for each in changed(diff)] == [(1, ()), (2, ()), (3, (5,))]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("if a:|  g()| h()", "if a:|  g()|  h()"),
        ("if a:|  g()|  h()", "if a:|  g()| else:|  h()"),
        ("try:|  g()|  h()| finally:|  pass", "try:|  g()| finally:|  h()"),
        ("g()| h()", "h()| g()"),
        ("a = 1", "global a| a = 1"),
        ("g()| h()", "g()|def new():| h()"),
        ("'rule : a b'", "'rule : b a'"),
    ],
    ids=["indented", "into else", "into finally", "swapped", "made global", "cut short", "a docstring"],
)
def test_a_function_has_changed_if_it_can_do_anything_else(diff_of, before, after):
    diff = diff_of(f"def same():| g()|def f():| {before}", f"def same():| g()|def f():| {after}")
    assert diff.changed_functions().keys() - {("new",)} == {("f",)}


@pytest.mark.parametrize(
    ("before", "after", "lines"),
    [
        ("return sorted(a)", "return list(a)", [2]),
        ("return list(a)", "return set(a)", [2]),
        ("return sorted(set(a))", "return sorted(set(a), key=len)", [2]),
        ("a.sort()| g()| return a", "g()| return a", [3]),
        ("if g():|  pass| a.sort()| return a", "if g():|  pass|  a.sort()| return a", [5]),
        ("b = list(a)| for x in b:|  g(x)", "b = set(a)| for x in b:|  g(x)", [3]),
        ("pass", "b = {x.name for x in a} - g()| return b.pop()", [3]),
        ("pass", "return ', '.join(a.keys() & g())", [2]),
        ("pass", "first, second = frozenset(a)", [2]),
        ("pass", "return [g(x) for x in os.listdir(a)]", [2]),
        ("pass", "return next(iter(a.users))|class Node:| users: set[int]", [2]),
        ("pass", "g(*live())|def live():| return {1, 2}", [2]),
        ("pass", "return sorted(x for x in set(a))", []),
        ("pass", "return len(set(a)), any(g(x) for x in set(a)), {x + 1 for x in set(a)}", []),
        ("return a in [1, 2]", "return a in {1, 2}", []),
        ("seen = []| return a in seen", "seen = set()| return a in seen", []),
        ("pass", "b = set(a)| b = sorted(b)| return list(b)", []),
        ("return sorted(a)", "b = sorted(a)| return b", []),
        ("return sorted(a)", "return 0", []),
        ("for x in set(a):|  g(x)", "if a:|  for x in set(a):|   g(x)", []),
        ("g()", "g(a.set())", []),
    ],
)
def test_which_lines_take_an_order_by_their_text(diff_of, before, after, lines):
    diff = diff_of(f"def f(a):| {before}", f"def f(a):| {after}")
    assert [each.lines[0] for each in changed(diff) if each.takes_order] == lines


def test_the_differing_ranges_turn_one_sequence_into_the_other():
    rng = random.Random(0)
    for _ in range(30):
        before, now = (rng.choices("abc", k=rng.randrange(8)) for _ in range(2))
        patched = list(before)
        for old, new in reversed(differing_ranges(before, now)):
            patched[old.start : old.stop] = now[new.start : new.stop]
        assert patched == now


def test_real_code_is_compared_with_a_random_cut_of_itself(tmp_path):
    source = ast.parse(open(ast.__file__, encoding="utf-8").read())  # noqa: SIM115
    (tmp_path / "new.py").write_text(ast.unparse(source), encoding="utf-8")
    source.body = random.Random(0).sample(source.body, len(source.body) // 2)
    (tmp_path / "old.py").write_text(ast.unparse(source), encoding="utf-8")
    diff = FileDiff(tmp_path / "new.py", tmp_path / "old.py")
    assert len(diff.now) - len(diff.added) == len(diff.before) - len(diff.removed) > 0
    assert {each.statement for each in changed(diff)} >= {each for each in diff.added if each.runs_code}


def test_the_work_grows_with_the_size_of_a_file_and_no_faster(diff_of):
    def steps_for(functions):
        before = "".join(f"def f{number}(a):| b = sorted(a)| g(b)| return b|" for number in range(functions))
        steps = []
        sys.setprofile(lambda *_: steps.append(None))
        try:
            changed(diff_of(before, before.replace("sorted", "list", functions // 2)))
        finally:
            sys.setprofile(None)
        return len(steps)

    assert steps_for(100) < 11 * steps_for(10)


@pytest.mark.parametrize(
    ("after", "is_in_place"),
    [("if a:|  g()| h(2)| i()", True), ("if a:|  g()|  h()| i()", False), ("if a:|  g()| i()", False)],
    ids=["edited", "indented", "deleted"],
)
def test_a_campaign_may_pass_over_a_program_only_if_it_would_have_met_an_added_line(diff_of, after, is_in_place):
    assert diff_of("def f(a):| if a:|  g()| h()| i()", f"def f(a):| {after}").edits_in_place == is_in_place
