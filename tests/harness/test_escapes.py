"""Every way that an order escapes is found and blamed on its line."""

import pytest
from engine_helpers import blamed, check_source, marked, write

from anyorder import harness

PYTHON_CONSUMERS = """
    import itertools

    class Bag(set):
        pass

    def s():
        return {"north", "south", "coast"}

    def spread(*values):
        return values

    def run():
        seen = []
        for word in s():  # blame
            seen.append(word)
        first, *rest = s()  # blame
        grown = []
        grown += s()  # blame
        return [
            seen, first, grown,
            [word for word in s()],  # blame
            spread(*s()),  # blame
            [0, *s()],  # blame
            s().pop(),  # blame
            next(iter(s())),  # blame
            list(frozenset(s())),  # blame
            list(Bag(s())),  # blame
            list({"a": 1, "b": 2}.keys() | {"c": 3}.keys()),  # blame
            [c for c in {"x", "y"}],  # blame
            list(itertools.chain(s())),  # blame
        ]
"""

NATIVE_CONSUMERS = """
    import collections, functools, json, operator, pickle

    def s():
        return {"north", "south", "coast"}

    def run():
        extended = []
        extended.extend(s())  # blame
        return [
            extended,
            list(s()),  # blame
            tuple(s()),  # blame
            operator.iadd([], s()),  # blame
            functools.reduce(operator.iconcat, [s()], []),  # blame
            "-".join(s()),  # blame
            list(zip(s(), range(3))),  # blame
            list(dict.fromkeys(s())),  # blame
            sorted(s(), key=len),  # blame
            min(s(), key=len),  # blame
            max(s(), key=len),  # blame
            repr(s()),  # blame
            f"{frozenset(s())}",  # blame
            list(collections.deque(s())),  # blame
            list(collections.Counter(s())),  # blame
            json.dumps(s(), default=list),  # blame
            pickle.dumps(s()),  # blame
        ]
"""

NUMBERS = """
    import glob, os, pathlib, random, secrets, uuid

    class Node:
        pass

    def run():
        nodes = [Node() for _ in range(4)]
        return [
            [nodes.index(node) for node in sorted(nodes, key=id)],  # blame
            sorted(["ash", "elm", "oak"], key=hash),  # blame
            f"tmp_{id(nodes[0])}",  # blame
            "slot" + str(hash("ash") % 1000),  # blame
            repr(nodes[1]),  # blame
            random.random(),  # blame
            random.Random().random(),  # blame
            str(uuid.uuid4()),  # blame
            secrets.token_hex(4),  # blame
            os.listdir("data"),  # blame
            glob.glob("more/*"),  # blame
            [path.name for path in pathlib.Path("most").iterdir()],  # blame
        ]
"""


@pytest.mark.parametrize("source", [PYTHON_CONSUMERS, NATIVE_CONSUMERS, NUMBERS], ids=["python", "native", "numbers"])
def test_each_form_is_a_finding_on_its_own_line(source, python):
    for folder in ("data", "more", "most"):
        for name in "abc":
            write("", f"{folder}/{folder}_{name}")
    report = check_source(source, python=python, orders=8)
    assert blamed(report) == marked()
    assert len(report.findings) == len(marked())
    assert {finding.order for finding in report.findings} == {"varies"}
    assert report.notes == []


def test_objects_hashed_by_identity(python):
    report = check_source(
        """
        import dataclasses

        @dataclasses.dataclass(eq=False)
        class Node:
            weight: float

        class Slim:
            __slots__ = ()

        def run():
            nodes = [Node(0.5) for _ in range(5)]
            slim = [Slim() for _ in range(5)]
            bare = {object(): number for number in range(5)}
            kinds = {type(name, (), {}) for name in "ABC"}
            return [
                [nodes.index(node) for node in set(nodes)],  # blame
                [slim.index(each) for each in set(slim)],  # blame
                [bare[each] for each in set(bare)],  # blame
                [kind.__name__ for kind in kinds],  # blame
            ]
        """,
        python=python,
    )
    assert blamed(report) == marked()


@pytest.mark.parametrize("text", ["hex(id(node))", "'n%x' % id(node)", "'n%d' % hash('leaf')"])
def test_numbers_that_native_code_formats(text):
    report = check_source(f"""
        class Node:
            pass

        def run():
            node = Node()
            return {text}  # blame
    """)
    assert blamed(report) == marked()
    assert report.findings[0].order == "varies"


def test_hashes_of_temporaries_and_sets_of_uuids():
    report = check_source("""
        import uuid

        NAMES = {uuid.uuid4(): name for name in "abcd"}

        def run():
            assert len({f"k{hash(frozenset(word))}" for word in ("ab", "cd", "ba")}) == 2
            return [
                sorted(["ab", "cd", "ef"], key=lambda word: hash(frozenset(word))),  # blame
                [NAMES[key] for key in set(NAMES)],  # blame
            ]
    """)
    assert blamed(report) >= marked()


def test_a_random_result_is_one_finding():
    report = check_source("import random\n\ndef run():\n    return random.random()  # blame\n")
    assert [finding.order for finding in report.findings] == ["varies"]
    assert blamed(report) == marked()


def test_numpy_generators():
    report = check_source("""
        import random
        import numpy as np

        def run():
            return [
                random._inst.choice(range(1000)),  # blame
                np.random.mtrand._rand.rand(),  # blame
                np.random.rand(2),  # blame
                np.random.default_rng().integers(1 << 30),  # blame
                np.random.default_rng(7).integers(1 << 30),
            ]
    """)
    assert blamed(report) == marked()


def test_orders_taken_on_import_or_cached():
    report = check_source("""
        import functools

        TABLE = list({"ash", "elm", "oak"})  # blame
        CONSTANT = frozenset({"red", "green", "blue"})

        @functools.cache
        def ranked():
            return tuple({"low", "mid", "top"})  # blame

        def run():
            for _ in range(3):
                sorted({"noise", "static"})
            return TABLE, ranked(), [
                colour for colour in CONSTANT  # blame
            ]
    """)
    assert blamed(report) == marked()


def test_set_made_and_walked_outside_the_chosen_package():
    write("def names():\n    return {'a', 'b', 'c'}\n\ndef listed(items):\n    return list(items)\n", "other.py")
    write("import other\n\ndef first():\n    return next(iter(other.names()))  # blame\n", "mine/__init__.py")
    write("import other\n\ndef all_of():\n    return other.listed({'x', 'y'})  # blame\n", "mine/more.py")
    source = "import mine.more\n\ndef run():\n    return mine.first(), mine.more.all_of()\n"
    report = check_source(source, packages=["mine"])
    best = {(finding.blame[0].file.rpartition("project/")[2], finding.blame[0].line) for finding in report.findings}
    assert best == {("mine/__init__.py", 4), ("mine/more.py", 4)}


def test_large_sets_and_worklists():
    report = check_source("""
        def run():
            pending = {f"task{number}" for number in range(3000)}
            done = []
            while pending:
                done.append(pending.pop())  # blame
            left = set(done)
            while len(left) > 1:
                left.remove(next(iter(left)))  # blame
            return done, left
    """, orders=4)  # fmt: skip
    assert blamed(report) == marked()


def test_hash_seed_in_a_child_process_is_a_finding():
    report = check_source("""
        import subprocess, sys

        def run():
            return subprocess.check_output([sys.executable, "-S", "-c", "print(*{'a', 'b', 'c', 'd', 'e'})"])
    """)
    (finding,) = report.findings
    assert finding.order == "varies"
    assert "PYTHONHASHSEED" in finding.failing_order


@pytest.mark.parametrize("value", ["time.time_ns()", "os.getpid()"])
def test_what_is_left_is_uncontrolled(value):
    report = check_source(f"import os, time\n\ndef run():\n    return sorted({{'a', 'b'}}), {value}\n")
    (finding,) = report.findings
    assert (finding.order, finding.blame) == ("uncontrolled", ())


def test_a_failure_is_still_blamed_behind_an_unsteady_result():
    report = check_source("""
        import time

        def run():
            first = next(iter({"a", "b"}))  # blame
            assert first == "a"
            return time.time_ns()
    """)
    assert {(finding.kind, finding.order) for finding in report.findings} == {
        ("wrong", "varies"),
        ("divergent", "uncontrolled"),
    }
    assert blamed(report) == marked()


def test_one_of_very_many_small_sets():
    report = check_source("""
        def run():
            for number in range(20_100):
                names = {"a", str(number)}
                listed = tuple(names)  # blame
                if number > 20_090:
                    assert listed == tuple(names)
            return listed
    """, orders=2)  # fmt: skip
    assert [finding.kind for finding in report.findings] == ["divergent"]
    assert blamed(report) == marked()


@pytest.mark.parametrize(
    "keeping",
    [
        'return KEPT.setdefault("names", names)',
        'open("made.py", "w").write(f"NAMES = {names}"); return __import__("made").NAMES',
    ],
    ids=["in a dict", "in a module that it writes"],
)
def test_a_first_result_that_later_calls_compute_again_but_do_not_use(tmp_path, monkeypatch, keeping):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.py").write_text(f'KEPT = {{}}\n\ndef run():\n    names = list({{"a", "b", "c"}})\n    {keeping}\n')
    assert [finding.blame[0].line for finding in harness.check("t.py::run").findings] == [4]
