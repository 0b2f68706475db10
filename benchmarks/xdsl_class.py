"""xDSL as a user would bring it to anyorder, and the bare loop that `plugin_speed.py` holds a campaign against.

It runs in an interpreter that has xDSL. As a script, it takes a number of listings and lit files, and prints the
variants that it finished, and the CPU seconds that it took.
"""

import contextlib
import random
import re
import sys
import time

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.ir import OpResult
from xdsl.parser import Parser
from xdsl.traits import IsTerminator, is_side_effect_free
from xdsl.transforms import get_all_passes

CONTEXT = Context()
for dialect_name, load_dialect in get_all_dialects().items():
    CONTEXT.register_dialect(dialect_name, load_dialect)
RUN_LINE = re.compile(r"^// RUN: xdsl-opt (?:%s )?-p ([\w-]+) (?:%s )?\|", re.MULTILINE)


def apply_pass(name, module):
    get_all_passes()[name]()().apply(CONTEXT, module)


def needs_of(ops):
    """For each operation, the positions of those that must come before it."""
    positions, needs, last_effect = {op: position for position, op in enumerate(ops)}, [], None
    for position, op in enumerate(ops):
        makers = (value.op for inner in op.walk() for value in inner.operands if isinstance(value, OpResult))
        earlier = [positions[maker] for maker in makers if maker in positions]
        if op.has_trait(IsTerminator, value_if_unregistered=False):
            earlier = list(range(position))
        elif not is_side_effect_free(op):
            earlier += [] if last_effect is None else [last_effect]
            last_effect = position
        needs.append(earlier)
    return needs


def relist(module, choose):
    """`choose` takes a block's number and the needs of its operations, and gives their new order."""
    blocks = [block for op in module.walk() for region in op.regions for block in region.blocks]
    for number, block in enumerate(blocks):
        ops = list(block.ops)
        for position in choose(number, needs_of(ops)):
            block.detach_op(ops[position])
            block.add_op(ops[position])


class Xdsl:
    suffix = ".mlir"
    package = "xdsl"
    returns = "in place"
    declines = (Exception,)

    def passes(self):
        return {name: lambda module, name=name: apply_pass(name, module) for name in get_all_passes()}

    def read(self, path):
        with open(path, encoding="utf-8") as file:
            text = file.read()
        yield {"text": text, "passes": RUN_LINE.findall(text)}

    def parse(self, text):
        return Parser(CONTEXT, text).parse_module()

    def copy(self, module):
        return module.clone()

    def print(self, module):
        return str(module)

    def present(self, module, arrange):
        def choose(block, needs):
            return arrange("operations", range(len(needs)), where=f"block {block}", needs=needs.__getitem__)

        relist(module, choose)

    def validate(self, module):
        module.verify()

    def damage(self, module, rng):
        for position, op in enumerate(module.walk()):
            if op.operands:
                damaged = module.clone()
                list(damaged.walk())[position].operands = []
                yield damaged


def shuffled(_, needs):
    order, waiting = {}, list(range(len(needs)))
    while waiting:
        ready = [each for each in waiting if all(need in order or need >= each for need in needs[each])]
        order[chosen := random.choice(ready)] = None
        waiting.remove(chosen)
    return order


def bare_loop(listings, files):
    """Parses, reorders, applies the file's own pass and verifies. It cannot tell a change, so all variants count."""
    done, began = 0, time.process_time()
    for path in files:
        [example] = Xdsl().read(path)
        for name in example["passes"] * listings:
            with contextlib.suppress(Exception):
                relist(module := Xdsl().parse(example["text"]), shuffled)
                apply_pass(name, module)
                module.verify()
                done += 1
    print(done, time.process_time() - began)


if __name__ == "__main__":
    bare_loop(int(sys.argv[1]), sys.argv[2:])
