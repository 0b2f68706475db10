"""A finding points at what a person would change, and its two orders read differently."""

import ast
import functools
from dataclasses import dataclass

import pytest
from engine_helpers import blamed, check_source, interpreter, marked, write

from anyorder.harness import check, replay
from anyorder.harness.guest.core.labels import labels_of
from anyorder.harness.guest.sources import rewrite

MODEL = """
    import copy, dataclasses, functools

    class Function:
        KINDS = {"leaf", "root"}  # class
        def __init__(self):
            self.callees = set()  # constructor

    NAMES = frozenset(["a", "b"])  # module
    MAIN = Function()
    MAIN.callees.update("ab")

    @functools.cache
    def cached():
        return set("ab")  # cached

    def copied(value):
        return copy.deepcopy([[[value]]])[0][0][0]  # library
"""


@pytest.mark.parametrize(
    ("mark", "expression"),
    [
        ("constructor", "(made := model.Function(), made.callees.update('ab'))[0].callees"),
        ("class", "model.Function.KINDS"),
        ("module", "model.NAMES"),
        ("constructor", "model.MAIN.callees"),
        ("cached", "model.cached()"),
        ("library", "model.copied({'a', 'b'})"),
    ],
)
def test_the_line_that_made_the_set_is_shown_however_far_up(mark, expression):
    write(MODEL, "model.py")
    source = f"""
        import model
        def fifth(items): return list(items)
        def fourth(items): return fifth(items)
        def third(items): return fourth(items)
        def second(items): return third(items)
        def run(): return second({expression})
    """
    report = check_source(source, packages=["model"], orders=8)
    assert blamed(report, "created") == marked(f"# {mark}", "model.py")


class Pattern:
    def __init__(self, *operands):
        self.kind, self.operands, self.address = "add", list(operands), id(self)


class Vague(Pattern):
    def __repr__(self):
        return f"<Vague at {id(self):#x}>"


class Broken(Pattern):
    def __repr__(self):
        raise RuntimeError


@dataclass(frozen=True)
class Edge:
    source: Pattern


@pytest.mark.parametrize(
    ("items", "labels"),
    [
        ([Pattern("x"), Pattern("y")], ["Pattern(operands=['x'])", "Pattern(operands=['y'])"]),
        ([Vague("x"), Vague("y")], ["<Vague> (operands=['x'])", "<Vague> (operands=['y'])"]),
        ([object(), object()], ["object() #1", "object() #2"]),
        ([len, Pattern, 1], ["len", "Pattern", "1"]),
        ([(1, Pattern("x")), (1, Pattern("y"))], None),
        ([Edge(Pattern("x")), Edge(Pattern("y"))], None),
        ([functools.partial(len), functools.partial(len)], None),
        (["n" * 200 + "a", "n" * 200 + "b"], None),
        ([Broken(), Broken()], None),
    ],
)
def test_elements_read_differently_and_show_no_address(items, labels):
    found = labels_of(items)
    assert len(set(found)) == len(items)
    assert found == (labels or found)
    assert not any("0x" in label or len(label) > 64 for label in found)


def test_the_two_orders_of_objects_that_look_alike():
    (finding,) = check_source("""
        class Pattern:
            def __init__(self, operands):
                self.operands = operands

        def run():
            return [each.operands for each in {Pattern(["x"]), Pattern(["y"])}]
    """).findings
    assert finding.failing_order == "Pattern(operands=['y']), Pattern(operands=['x'])"
    assert finding.passing_order == "Pattern(operands=['x']), Pattern(operands=['y'])"


def test_what_a_source_line_says_does_not_change_how_it_is_searched():
    def report_on(text):
        return check_source(f"""
            import functools
            @functools.cache
            def edges():
                return [(name, {text!r}) for name in set("bcd")] + [random]
            random = 0
            def run():
                return edges()
        """)

    plain, odd = report_on("a"), report_on("a -> b:c <- d [steady set]")
    assert odd.variants == plain.variants
    assert [(each.summary, each.hints) for each in odd.findings] == [("the outcome depends on the order of a set", ())]


ADDING = """
    import operator
    class Clauses(list):
        def __iadd__(self, clause):
            self.append(clause is CLAUSE)
            return self
    class Reflected:
        def __add__(self, clause):
            return clause is CLAUSE
    class Wrapper(list):
        def __iadd__(self, items):
            return super().__iadd__(items)
    class Holder:
        __hidden = Clauses()
        def add(self):
            self.__hidden += CLAUSE
            return self.__hidden.pop()
    CLAUSE = frozenset({1, 2})

    def run():
        clauses, other, table, keys = Clauses(), Reflected(), {0: Clauses(), 1: []}, iter([0, 1])
        clauses += CLAUSE
        other += CLAUSE
        table[next(keys)] += CLAUSE
        assert [*clauses, other, *table[0], *operator.iadd(Clauses(), CLAUSE), Holder().add()] == [True] * 5
        assert "__anyorder" not in str(list(locals()))
        table[next(keys)] += {"a", "b"}  # blame
        wrapper, sliced = Wrapper(), [0]
        sliced[1:] += {"c", "d"}  # blame
        wrapper += {"e", "f"}
        return table[1], sliced, list(wrapper)
"""


@pytest.mark.slow
def test_on_3_13_an_operator_gets_the_very_set_and_a_list_still_its_order():
    report = check_source(ADDING, python=interpreter("3.13"))
    assert {finding.kind for finding in report.findings} == {"divergent"}
    assert blamed(report) == marked() | marked("super().__iadd__")


def test_rewriting_does_not_recurse():
    tree = ast.parse("if a: x.y += s\n" + "elif a: x.y += s\n" * 600)
    rewrite.rewrite_tree(tree)
    assert all(hasattr(node, "lineno") for node in ast.walk(tree) if isinstance(node, (ast.stmt, ast.expr)))


@pytest.mark.parametrize(
    ("line", "operands"),
    [
        ("list(reads) + list(writes)", ["reads", "writes"]),
        ("[*reads, *held.writes]", ["reads", "held.writes"]),
        ("walk(reads) + walk(writes)", ["reads", "writes"]),
        ("list(reads | {'c'}) + list(set(writes))", ["reads | {'c'}", "set(writes)"]),
        ("sorted(reads) + list(writes)", ["writes"]),
        ("[list(each) for each in (reads, writes)]", ["each"]),
    ],
)
def test_each_set_on_a_line_is_a_finding_of_its_own(line, operands):
    report = check_source(f"""
        import types
        def walk(items):
            return list(items)
        def run():
            reads, writes = {{"a", "b"}}, {{"x", "y"}}
            held = types.SimpleNamespace(writes=writes)
            return {line}
    """)
    assert sorted(finding.operand for finding in report.findings) == sorted(operands)


def test_mending_one_set_on_a_line_fixes_its_finding_alone():
    source = 'def run():\n    reads, writes = set("ab"), set("xy")\n    return %s(reads) + list(writes)\n'
    findings = check_source(source % "list", out="found").findings
    write(source % "sorted")
    assert {each.operand: replay(each.reproducer).exit_code for each in findings} == {"reads": 0, "writes": 1}


def test_unrelated_uncontrolled_findings_have_different_ids():
    source = """
        import os, sys, time
        def run():
            if sys.argv[1] == "clock":
                return time.time()
            return os.getpid()
    """
    write(source)
    clock, again, process = (
        check("target.py::run", arguments=[word]).findings[0] for word in ("clock", "clock", "pid")
    )
    assert clock.id == again.id != process.id
    assert clock.aliases == process.aliases == ("abce17c714fe",)  # The id that both had in release 0.1.0.


def test_native_code_is_blamed_and_not_the_line_that_reads_what_it_left():
    report = check_source("""
        import numpy

        def run():
            drawn = numpy.fromfile("/dev/urandom", "uint8", 16)  # blame
            table = [[[[[[[drawn.tolist()]]]]]]]
            return table[0][0][0][0][0][0][0]
    """)
    assert blamed(report) == marked()
