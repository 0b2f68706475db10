"""The line that read an order is found, however an IR hands out its items."""

import pytest

from anyorder.fuzz.diagnosis import diagnose
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.judge.failures import failures_in
from anyorder.fuzz.model import BASE, Case, CaseVariant, PassStep, Subject
from anyorder.harness.engine.order import Order
from anyorder.harness.guest.graphs.presentation import REVERSED

SOURCE = """
import copy

class Op:
    __slots__ = ("name", "next", "prev")
    def __init__(self, name): self.name, self.next, self.prev = name, None, None

class OpList:
    def __init__(self, block): self._block = block
    def __iter__(self): return self._block.walk()
    def __reversed__(self): return reversed(list(self._block._in_order()))

class Block:
    def __init__(self, names):
        self.first, self.users = None, {}
        for name in reversed(names):
            op = Op(name)
            op.next, self.first = self.first, op
        self.users = dict.fromkeys(self._in_order())
    def _in_order(self):
        op = self.first
        while op:
            yield op
            op = op.next
    def walk(self): yield from self._in_order()
    @property
    def ops(self): return OpList(self)
    def erase(self, gone):
        if self.first is gone: self.first = gone.next
        for op in self._in_order():
            if op.next is gone: op.next = gone.next

def verdict(names):
    return Block(["a", "b", "c", "0"] if names.index("a") < names.index("b") else ["c"])

def generator(block):
    assert len([op for op in block.walk()]) == 3
    return verdict([op.name for op in block.walk()])  # generator

def view(block):
    ops = block.ops
    return verdict([op.name for op in ops])  # view

def backwards(block):
    return verdict([op.name for op in reversed(block.ops)][::-1])  # backwards

def dictionary(block):
    return verdict([op.name for op in block.users])  # dictionary

def copies(block):
    twin = copy.deepcopy(block)
    return verdict([op.name for op in twin.walk()])  # copies

def edits(block):
    names = []
    for op in block.walk():  # edits
        names.append(op.name)
        block.erase(op)
    assert block.first is None
    return verdict(names)

def links(block):
    names, op = [], block.first  # links
    while op:
        names.append(op.name)
        op = op.next  # links
    return verdict(names)

class Target:
    accessors = [(Block, "walk"), (Block, "ops"), (Block, "users")]
    links = [(Block, "first"), (Op, "next")]
    def passes(self):
        return {each.__name__: each for each in (generator, view, backwards, dictionary, copies, edits, links)}
    def parse(self, text): return Block(text.split())
    def print(self, block): return "".join(f"{op.name}\\n" for op in block._in_order())
    def run(self, block, rng): return sorted(op.name for op in block._in_order() if op.name != "0")
    def present(self, block, arrange):
        ops = [*arrange("ops", block._in_order(), label=lambda op: op.name)]
        for op, following in zip(ops, [*ops[1:], None]):
            op.next = following
        block.first, block.users = ops[0], dict.fromkeys(ops)
"""


@pytest.mark.parametrize("name", ["generator", "view", "backwards", "dictionary", "copies", "edits", "links"])
def test_the_line_is_found(opened, name):
    executor, case = Executor(opened(SOURCE)), Case(Subject("a\nb\nc\n", "text"), (PassStep(name),))
    [found] = failures_in(executor, executor.observe_all([(case, BASE), (case, CaseVariant(Order(), REVERSED))]))
    finding = diagnose(executor, found).finding
    assert (finding.swap.first, finding.swap.second) == ("b", "a")
    assert [place.source.rpartition("# ")[2] for place in finding.blame if place.function == name] == [name]
