"""Which edit is proposed for a blamed line, and that it leaves the rest of the file alone."""

import subprocess
import textwrap

import pytest
from fix_helpers import output_of, proposed, written

from anyorder.harness.patching.diffs import unified_diff
from anyorder.harness.patching.source import CannotEdit

NAMES = 'names = set("dbca")\n'
NODES = """
class Node:
    def __init__(self, name):
        self.address, self.kind, self.name = id(self), "add", name

def nodes():
    return {Node(name) for name in "dbca"}
"""
NAMELESS = """
class Node:
    pass

ALL = [Node() for _ in range(6)]
"""


def best(folder, source, head=""):
    """The text below `head` after the first edit, which must print the same under other hash seeds."""
    file = written(folder, head + textwrap.dedent(source).lstrip("\n"))
    content = proposed(file)[0]
    assert len({output_of(file, content, seed) for seed in (1, 2, 3)}) == 1
    return content.decode().removeprefix(head.lstrip("\n"))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("print(list(names))", "print(sorted(names))"),
        ("print(*names)", "print(*sorted(names))"),
        ("print([n for n in (names - {'a'})])", "print([n for n in sorted(names - {'a'})])"),
        ("print(max(names, key=len))", "print(max(sorted(names), key=len))"),
        ("print(next(iter(names)), len(names))", "print(next(iter(sorted(names))), len(names))"),
        ("print((names | {'e'}).pop())", "print(min(names | {'e'}))"),
        ("a, b, c, d = names; print(a)", "a, b, c, d = sorted(names); print(a)"),
    ],
)
def test_text_is_sorted_where_it_is_walked(tmp_path, before, after):
    assert best(tmp_path, f"{before}  # blamed\n", NAMES) == f"{after}  # blamed\n"


@pytest.mark.parametrize("printing", ["str(names)", "f'{names!r}'", '"%s" % names', "names", "repr(names).strip()"])
def test_a_printed_set_still_reads_as_a_set(tmp_path, printing):
    file = written(tmp_path, f"{NAMES}print({printing})  # blamed\n")
    assert output_of(file, proposed(file)[0]) == "{'a', 'b', 'c', 'd'}\n"


def test_an_empty_set_in_an_attribute_still_prints_as_one(tmp_path):
    source = """
        class Box:
            pass

        for Box.names in (names, set()):
            print(Box.names)  # blamed
        """
    file = written(tmp_path, NAMES + textwrap.dedent(source))
    assert output_of(file, proposed(file)[0]) == "{'a', 'b', 'c', 'd'}\nset()\n"


def test_an_empty_set_from_a_call_still_prints_as_one(tmp_path):
    source = """
        groups = [set(), names]
        while groups:
            print(f"{groups.pop()}")  # blamed
        """
    file = written(tmp_path, NAMES + textwrap.dedent(source))
    assert output_of(file, proposed(file)[0]) == "{'a', 'b', 'c', 'd'}\nset()\n"


def test_a_set_among_formatted_values_is_printed_in_order(tmp_path):
    file = written(tmp_path, f"{NAMES}print('%d: %s' % (4, names))  # blamed\n")
    assert output_of(file, proposed(file)[0]) == "4: {'a', 'b', 'c', 'd'}\n"


def test_the_key_is_distinct_and_is_no_address(tmp_path):
    after = best(tmp_path, "for node in nodes():  # blamed\n    print(node.name)\n", NODES)
    assert after.startswith("for node in sorted(nodes(), key=lambda node: node.name):")


@pytest.mark.parametrize(
    "value", ["id(self)", "hash(name)", "hash(name) % 100_003", "repr(self)", "os.urandom(4).hex()"]
)
def test_no_key_is_taken_from_an_address_a_hash_or_chance(tmp_path, value):
    source = f"""
        import os

        class Node:
            def __init__(self, name):
                self.serial = {value}

        def nodes():
            return {{Node(name) for name in "dbca"}}

        print(list(nodes()))  # blamed
        """
    [edit] = proposed(written(tmp_path, source))
    assert b"return {Node(name): None for name in" in edit


def test_a_less_than_that_builds_an_expression_is_no_order(tmp_path):
    source = """
        Node.__lt__ = lambda self, other: Node("less")
        print([node.name for node in nodes()])  # blamed
        """
    assert "key=lambda node: node.name" in best(tmp_path, source, NODES)


def test_two_attributes_make_a_key_where_one_does_not(tmp_path):
    source = """
        class Cell:
            def __init__(self, row, column):
                self.row, self.column = row, column

        def cells():
            return {Cell(row, column) for row in range(2) for column in range(2)}

        print([(cell.row, cell.column) for cell in cells()])  # blamed
        """
    assert "sorted(cells(), key=lambda cell: (cell.column, cell.row))" in best(tmp_path, source)


def test_a_set_with_no_key_becomes_a_dict_with_all_its_uses(tmp_path):
    source = """
        def plan():
            # Not yet scheduled.
            waiting: set[Node] = set()
            waiting.add(ALL[0])
            waiting.update(ALL[1:4])
            waiting |= {ALL[4], ALL[5]}
            waiting.discard(ALL[1])
            waiting.remove(ALL[2])
            assert waiting & set(ALL) and ALL[0] in waiting
            while waiting:
                yield ALL.index(waiting.pop())  # blamed

        print(*plan())
        """
    assert best(tmp_path, source, NAMELESS) == textwrap.dedent("""\
        def plan():
            # Not yet scheduled.
            waiting: dict[Node, None] = {}
            waiting[ALL[0]] = None
            waiting.update(dict.fromkeys(ALL[1:4]))
            waiting |= dict.fromkeys([ALL[4], ALL[5]])
            waiting.pop(ALL[1], None)
            del waiting[ALL[2]]
            assert set(waiting) & set(ALL) and ALL[0] in waiting
            while waiting:
                yield ALL.index(waiting.popitem()[0])  # blamed

        print(*plan())
        """)


@pytest.mark.parametrize(
    ("table", "filling"),
    [("defaultdict(set)", "users[1].add(node)"), ("{}", "users.setdefault(1, set()).add(node)")],
)
def test_a_dict_of_sets_becomes_a_dict_of_dicts(tmp_path, table, filling):
    source = f"""
        from collections import defaultdict

        def plan():
            users = {table}
            for node in ALL:
                {filling}
            for _, group in users.items():
                print([ALL.index(node) for node in group])  # blamed

        plan()
        """
    file = written(tmp_path, NAMELESS + textwrap.dedent(source))
    assert output_of(file, proposed(file)[0]) == "[0, 1, 2, 3, 4, 5]\n"


@pytest.mark.parametrize(
    ("making", "numbers"),
    [
        ("group, count = set(ALL), 0", [0, 1, 2, 3, 4, 5]),
        ("group = set(ALL)\n    group -= set(ALL[:2])", [2, 3, 4, 5]),
        ("done = set(ALL[:2]); group = set(ALL) - done", [2, 3, 4, 5]),
        ("late = set(ALL[3:]); group = late | {ALL[0]}; assert late - {ALL[3]}", [3, 4, 5, 0]),
        ("sizes = dict.fromkeys(ALL); some = dict.fromkeys(ALL[3:]); group = sizes.keys() & some.keys()", [3, 4, 5]),
        ("group = first(4); assert first(2) <= group", [0, 1, 2, 3]),
    ],
)
def test_a_set_with_no_key_is_followed_to_where_it_is_made(tmp_path, making, numbers):
    source = f"""
def first(count) -> set:
    return set(ALL[:count])

def plan():
    {making}
    print([ALL.index(node) for node in group])  # blamed

plan()
"""
    file = written(tmp_path, NAMELESS + source)
    assert output_of(file, proposed(file)[0]) == f"{numbers}\n"


def test_a_frozenset_in_a_dataclass_stays_hashable(tmp_path):
    source = """
        import dataclasses

        @dataclasses.dataclass(frozen=True)
        class Block:
            users: frozenset = frozenset(ALL)

        print([ALL.index(node) for node in Block().users])  # blamed
        """
    assert proposed(written(tmp_path, NAMELESS + textwrap.dedent(source))) == []


def test_an_attribute_is_changed_in_every_method(tmp_path):
    source = """
        import dataclasses

        @dataclasses.dataclass
        class Block:
            users: set = dataclasses.field(default_factory=set)

            def numbers(self):
                return [ALL.index(node) for node in self.users]  # blamed

        block = Block()
        for node in ALL:
            block.users.add(node)
        print(block.numbers())
        """
    after = best(tmp_path, source, NAMELESS)
    assert "users: dict = dataclasses.field(default_factory=dict)" in after
    assert "block.users[node] = None" in after


@pytest.mark.parametrize(
    "escape",
    [
        "return waiting",
        "helper(waiting)",
        "waiting ^= {ALL[0]}",
        "kept = [waiting]",
        "return max(waiting, set(), key=len)",
    ],
)
def test_a_set_that_other_code_may_need_stays_a_set(tmp_path, escape):
    source = f"""
        def helper(nodes):
            pass

        def plan():
            waiting = set(ALL)
            print([ALL.index(node) for node in waiting])  # blamed
            {escape}

        plan()
        """
    assert proposed(written(tmp_path, NAMELESS + textwrap.dedent(source))) == []


def test_the_projects_own_ordered_set_is_used(tmp_path):
    written(
        tmp_path,
        "class OrderedSet(dict):\n    def __init__(self, items=()):\n        self |= dict.fromkeys(items)\n",
        "util.py",
    )
    source = """
        def pending():
            return set(ALL)  # made

        print([ALL.index(node) for node in pending()])  # blamed
        """
    after = best(tmp_path, source, NAMELESS)
    assert after.startswith("from util import OrderedSet\n")
    assert "return OrderedSet(ALL)  # made" in after


def test_pop_takes_the_smallest_where_the_set_must_stay(tmp_path):
    source = """
        def drain(names):
            while names:
                # The next one.
                print(names.pop())  # blamed

        drain(names)
        """
    lines = ["# The next one.", "smallest = min(names)", "names.remove(smallest)", "print(smallest)  # blamed"]
    assert "\n        ".join(lines) in best(tmp_path, source, NAMES)


def test_a_pop_whose_key_error_is_caught_stays(tmp_path):
    source = """
        def take(names):
            try:
                return names.pop()  # blamed
            except KeyError:
                return None

        print(take(names))
        """
    assert proposed(written(tmp_path, NAMES + textwrap.dedent(source))) == []


@pytest.mark.parametrize(("annotation", "edit"), [("", "emit(sorted(names))"), (": set[str]", "print(*sorted(items))")])
def test_the_caller_sorts_unless_the_helper_takes_only_sets(tmp_path, annotation, edit):
    source = f"""
        def emit(items{annotation}):
            print(*items)  # blamed

        emit(names)  # caller
        """
    assert edit in best(tmp_path, source, NAMES)


def test_a_helper_that_also_gets_lists_is_left_alone(tmp_path):
    source = """
        def emit(items):
            for item in items:  # blamed
                print(item)

        emit(["z", "y"])
        emit(names)  # caller
        """
    after = best(tmp_path, source, NAMES)
    assert "for item in items:" in after
    assert "emit(sorted(names))" in after


@pytest.mark.parametrize(
    "reading",
    [
        "print(os.listdir('data'))  # blamed",
        "print([entry.name for entry in os.scandir('data')])  # blamed",
        "with os.scandir('data') as entries:  # blamed\n    print([entry.name for entry in entries])",
        "files = pathlib.Path('data').glob('*')\nprint([file.name for file in files])  # blamed",
        "for _, _, files in os.walk('data'):  # blamed\n    print(files)",
        "print([name for _, _, files in os.walk('data') for name in files])  # blamed",
        "print(next(os.walk('data'))[2])  # blamed",
    ],
)
def test_a_directory_listing_is_sorted(tmp_path, reading):
    for name in "mzkaq":
        written(tmp_path, "", f"data/{name}")
    file = written(tmp_path, f"import os, pathlib\n{reading}\n")
    assert output_of(file, proposed(file)[0]) == "['a', 'k', 'm', 'q', 'z']\n"


@pytest.mark.parametrize(
    ("walking", "visited"),
    [
        ("print(*[top for top, _, _ in os.walk('d', topdown=False)])  # blamed", "d/c d/b d/a d"),
        ("for top, _, _ in os.walk('d', False):  # blamed\n    print(top)", "d/c d/b d/a d"),
        ("tree = os.walk('d')\nfor top, below, _ in tree:  # blamed\n    print(top)\n    del below[2:]", "d d/a d/b"),
        ("subfolders = 'd'\nfor _, _, _ in os.walk('d'):  # blamed\n    pass\nprint(subfolders)", "d"),
    ],
    ids=["bottom up", "bottom up in a loop", "pruned", "a name in use"],
)
def test_a_sorted_walk_does_what_the_walk_did(tmp_path, walking, visited):
    for name in "bca":
        (tmp_path / "d" / name).mkdir(parents=True)
    file = written(tmp_path, f"import os\n{walking}\n")
    assert output_of(file, proposed(file)[0]).split() == visited.split()


def test_a_walk_that_other_code_may_prune_is_left_alone(tmp_path):
    assert proposed(written(tmp_path, "import os\nfor step in os.walk('.'):  # blamed\n    step[1].clear()\n")) == []


@pytest.mark.parametrize(
    "content",
    [
        b'\xef\xbb\xbfnames = set("ba")\r\n\r\nprint(list(names))  # blamed\r\n',
        b'# coding: latin-1\nnames = set("\xe9a")\nprint(list(names))  # blamed',
        b'if True:\n\tnames = set( "ba" )\n\n\x0c\n\tprint(list(\n\t\tnames  # blamed\n\t))\n',
    ],
    ids=["bom and crlf", "latin-1 with no last newline", "tabs and a form feed"],
)
def test_the_diff_changes_one_word_of_a_file_however_it_was_saved(tmp_path, content):
    file = tmp_path / "my pass.py"
    file.write_bytes(content)
    diff = unified_diff({file: content}, {file: proposed(file)[0]}, tmp_path)
    subprocess.run(["patch", "-s", "-p1"], input=diff.encode(errors="surrogateescape"), cwd=tmp_path, check=True)
    assert file.read_bytes() == content.replace(b"list", b"sorted")


def test_a_file_that_is_no_python_is_refused(tmp_path):
    with pytest.raises(CannotEdit, match=r"main\.py cannot be read as Python"):
        proposed(written(tmp_path, "print(list(names)  # blamed\n"))
