"""Order-safe code is clean, and behaves under the engine as it does without."""

import pytest
from engine_helpers import check_source, write

SAFE = """
    import copy, ctypes, os, random, tempfile, uuid

    WORDS = {"north", "south", "coast"}
    NUMBERED = list(WORDS)
    random.seed(5)
    SEEDED = random.Random(9)

    class Node:
        def __init__(self, name):
            self.name = name

        def __deepcopy__(self, memo):
            twin = memo[id(self)] = Node(self.name)
            twin.peer = copy.deepcopy(self.peer, memo)
            return twin

    class Key:
        def __init__(self, text):
            self.text = text
            self.cached = hash(text) * 31 ^ hash((text, 1))

        def __hash__(self):
            return self.cached

        def __eq__(self, other):
            return self.text == other.text

    class Numbered:
        def __init__(self, number):
            self.number = number

        def __hash__(self):
            return hash((self.number, 1))

    KEYS = {Key("a"): 1}
    BUCKETS = [[] for _ in range(8)]
    for word in WORDS:
        BUCKETS[hash(word) % 8].append(word)

    def run():
        s = {"ash", "elm", "oak", "yew"}
        names = list(s)
        lengths = [len(name) + ord(name[0]) for name in s]
        node = Node("n")
        node.peer = node
        twin = copy.deepcopy(node)
        memo = {id(node): "seen"}
        big = {str(number) for number in range(200)}
        with tempfile.TemporaryDirectory() as folder:
            open(os.path.join(folder, "file"), "w").close()
        return [
            sorted(s), sum(len(name) for name in s), len(s), "ash" in s, min(s), max(s), any(s),
            {name.upper() for name in s}, frozenset(s) | {"fir"}, {name: len(name) for name in s},
            all(one == other for one, other in zip(s, s)),
            all(one == other for one, other in zip(big, big)),
            dict(zip(names, lengths)),
            NUMBERED == list(WORDS),
            memo[id(node)], twin.peer is twin, id(node) == id(twin.peer), id(node) > 0,
            ctypes.cast(id(node), ctypes.py_object).value is node,
            KEYS[Key("a")], hash("ash") == hash("ash"), hash(7), hash((1, 2)) % 10,
            all(word in BUCKETS[hash(word) % 8] for word in WORDS),
            [each.number for each in sorted(map(Numbered, (3, 1, 2)), key=hash)],
            random.random(), SEEDED.random(), len({uuid.uuid4() for _ in range(50)}),
            sorted(os.listdir("data")), os.listdir("data") == os.listdir("data"),
        ]
"""

UNCHANGED = """
    import copy, gc, inspect, os, pickle, pprint, random, traceback, types, weakref

    class Thing:
        key = id
        pick = random.choice

    class Bag(set):
        pass

    def raises(error, action):
        try:
            action()
        except error:
            return True

    def grow_while_walking(size):
        s = {str(number) for number in range(size)}
        for item in s:
            s.add(item + "x")

    def run():
        s = {"a", "b", "c"}
        assert type(s) is set and type(s | s) is set and type(frozenset(s)) is frozenset
        for value in (s, frozenset(s), Bag(s), id, hash, sorted, os.listdir, random.random, id(s)):
            assert pickle.loads(pickle.dumps(value)) == value == copy.deepcopy(value) == copy.copy(value)
        assert isinstance(id, types.BuiltinFunctionType) and id.__qualname__ == "id"
        assert str(inspect.signature(hash)) == "(obj, /)"
        assert Thing().key(s) == id(s) and Thing().pick([1]) == 1
        assert raises(RuntimeError, lambda: grow_while_walking(3))
        assert raises(RuntimeError, lambda: grow_while_walking(300))
        assert raises(KeyError, set().pop) and raises(TypeError, lambda: hash([]))
        assert raises(TypeError, lambda: setattr(set, "x", 1)) and raises(TypeError, lambda: list(s, 1))
        assert pprint.pformat({"only"}) == "{'only'}" and repr(Bag()) == "Bag()"
        assert sorted(eval(repr(Bag(s)))) == ["a", "b", "c"]
        things = {Thing(), Thing()}
        watchers = [weakref.ref(thing) for thing in things]
        numbers = [id(thing) for thing in things]
        del things
        assert [watcher() for watcher in watchers] == [None, None] and len(set(numbers)) == 2
        state = random.getstate()
        drawn = random.random()
        random.setstate(state)
        assert random.random() == drawn
        try:
            for item in s:
                raise ValueError
        except ValueError as error:
            assert [frame.name for frame in traceback.extract_tb(error.__traceback__)] == ["run"]
        return "checked"
"""


@pytest.mark.parametrize("source", [SAFE, UNCHANGED], ids=["safe", "unchanged"])
def test_clean(source, python):
    for name in "abc":
        write("", f"data/{name}")
    report = check_source(source, python=python, strict=True)
    assert (report.status, report.findings, report.inconclusive) == ("clean", [], None)
    assert report.sites > 0
    assert report.variants >= 16


def test_a_counter_that_outlives_a_run():
    report = check_source("""
        import itertools

        NUMBERS = itertools.count()

        def run():
            return f"tmp{next(NUMBERS)}", sorted({"a", "b"})
    """)
    assert report.status == "clean"


def test_a_target_that_cannot_run_twice_in_one_process():
    report = check_source("""
        REGISTERED = set()

        def run():
            assert "op" not in REGISTERED
            REGISTERED.add("op")
            return sorted({"a", "b"})
    """)
    assert report.status == "clean"


def test_numpy_seeded_by_the_target():
    source = "import numpy as np\nnp.random.seed(3)\n\ndef run():\n    return np.random.rand(3), sorted({'a', 'b'})\n"
    assert check_source(source).status == "clean"


def test_a_script_that_logs_the_time():
    source = "import sys, time\nprint(time.time_ns(), file=sys.stderr)\nprint(sorted({'a', 'b'}))\n"
    report = check_source(source, "target.py")
    assert report.status == "clean"
    assert "standard error" in report.notes[0]


def test_the_working_folder_in_a_result():
    source = """
        import os, tempfile

        def run():
            return os.getcwd(), __file__, tempfile.gettempdir(), sorted({"a", "b"})
    """
    assert check_source(source, jobs=2).status == "clean"


def test_the_target_has_one_frame_below_it_as_under_plain_python():
    report = check_source("""
        import inspect

        def run():
            names = list({"a", "b", "c"})
            return names if len(inspect.stack()) != 2 else None
    """)
    assert report.status == "clean"
