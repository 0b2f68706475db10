"""Over generated programs: every proposed edit parses, and gives a result that some order of the original gave."""

import ast
import contextlib
import io
import itertools
import random

import pytest
from fix_helpers import marked_finding

from anyorder.harness.patching.package import Sources
from anyorder.harness.patching.proposals import Proposer
from anyorder.harness.patching.source import apply_changes

HEAD = """\
import collections

class Node:
    def __init__(self, name):
        self.name = name
    def __repr__(self):
        return f"<{self.name}>"

class Box:
    pass
"""
ELEMENTS = ['["q", "b", "k", "e"]', '[Node(name) for name in "qbke"]', '[("q", 1), ("b", 2), ("b", 1), ("e", 0)]']
HOLDERS = [
    ("", "group"),
    ("box = Box()", "box.members"),
    ("table = {}", 'table["key"]'),
]
MAKERS = [
    ["{0} = set(pool[:3])"],
    ["{0} = {{each for each in pool[:3]}}"],
    ["{0} = {{pool[0], pool[1], pool[2]}}"],
    ["{0} = set()", "for each in pool[:3]:", "    {0}.add(each)"],
    ["{0}, size = set(pool[:3]), 3"],
    ["{0} = set(", "    pool[:3]  # The first three.", ")"],
]
CHANGES = [
    "{0}.add(pool[3])",
    "{0}.add(pool[0]); {0}.discard(pool[3])",
    "{0}.update(pool[2:])",
    "{0} |= {{pool[3]}}",
    "{0} -= {{pool[3]}}  # Not the last.",
    "print(len({0}), pool[1] in {0}, {0} == set(pool))",
    "print(len({0} - {{pool[0]}}), {0}.issubset(pool))",
]
WALKS = [
    ["print(list({0}))  # blamed"],
    ["print(*{0})  # blamed"],
    ["print([each for each in {0} if each is not pool[0]])  # blamed"],
    ["for number, each in enumerate({0}):  # blamed", "    print(number, each)"],
    ["print(next(iter({0})))  # blamed"],
    ["print(max({0}, key=lambda each: 0))  # blamed"],
    ["print(str({0}))  # blamed"],
    ['print(f"got {{{0}}}")  # blamed'],
    ["while {0}:", "    each = {0}.pop()  # blamed", "    print(each)"],
    ["first = [{0}.pop()]  # blamed", "print(first, len({0}))"],
    ["print(tuple(", "    {0}  # blamed", "))"],
    ["queue = collections.deque()", "queue.extend({0})  # blamed", "print(queue)"],
]


def program(rng):
    setup, holder = rng.choice(HOLDERS)
    walk = rng.choice(WALKS)
    holder = holder.replace('"', "'") if 'f"' in walk[0] else holder
    lines = [*rng.choice(MAKERS), *rng.sample(CHANGES, rng.randint(0, 2)), *walk]
    body = [f"pool = {rng.choice(ELEMENTS)}", setup, *(line.format(holder) for line in lines)]
    text = HEAD + "\ndef run():\n" + "".join(f"    {line}\n" for line in body) + "\nrun()\n"
    return text.replace("\n", rng.choice(["\n", "\r\n"])).encode()


def printed_by(code, **names):
    with contextlib.redirect_stdout(io.StringIO()) as stream:
        exec(code, names)
    return stream.getvalue()


class DisplaysAsCalls(ast.NodeTransformer):
    def visit_Set(self, node):
        return ast.Call(ast.Name("set", ast.Load()), [ast.List(node.elts, ast.Load())], [])

    def visit_SetComp(self, node):
        return ast.Call(ast.Name("set", ast.Load()), [ast.ListComp(node.elt, node.generators)], [])


def results_of_every_order(source):
    """By a model of a set that shares nothing with the engine: it gives its elements by their rank in a permutation."""
    code = compile(ast.fix_missing_locations(DisplaysAsCalls().visit(ast.parse(source))), "model", "exec")
    results = set()
    for ranks in itertools.permutations(range(4)):
        met = {}

        class Ranked(set):
            def __iter__(self, ranks=ranks, met=met):
                elements = sorted(set.__iter__(self), key=repr)
                return iter(sorted(elements, key=lambda each: ranks[met.setdefault(repr(each), len(met))]))

            def pop(self):
                self.remove(first := next(iter(self)))
                return first

            def __repr__(self):
                return "{" + ", ".join(map(repr, self)) + "}"

        results.add(printed_by(code, set=Ranked))
    return results


@pytest.mark.parametrize("seed", range(60))
def test_every_edit_gives_what_some_order_gave(tmp_path, seed):
    file, log = tmp_path / "main.py", tmp_path / "log"
    file.write_bytes(source := program(random.Random(seed)))
    finding = marked_finding(file)
    proposer = Proposer(Sources({}), [finding])
    printed_by(proposer.observed_files(log)[file])
    proposer.learn([log, log])
    edits, possible = proposer.edits_for(finding), results_of_every_order(source)
    assert edits and len(possible) > 1
    for edit in edits:
        patched = apply_changes(edit.changes)[file]
        assert printed_by(patched) in possible, patched.decode()
        assert patched.count(b"#") == source.count(b"#")
