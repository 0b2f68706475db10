"""Exits 1 while the defect is there, 0 once it is gone, and 2 if it cannot run."""

from __future__ import annotations

import importlib
import signal
import sys
import traceback

try:
    from xdsl.context import Context
    from xdsl.ir import Block, Operation, SSAValue, Use
    from xdsl.parser import Parser
    from xdsl.passes import ModulePass
    from xdsl.universe import Universe
    from xdsl.utils.arg_spec import ArgSpec
    from xdsl.utils.exceptions import DiagnosticException
    from typing import Any
except ImportError as error:
    print("cannot run:", error)
    sys.exit(2)

PASS, OPTIONS, KIND = 'convert-stencil-to-ll-mlir', {}, 'invalid'
PROGRAM = r'''
builtin.module {
  func.func @f(%x: f64, %hi: !stencil.temp<[4,8]xf64>) {
    %lo = stencil.apply(%xlo = %x : f64) -> (!stencil.temp<[0,4]xf64>) {
      stencil.return %xlo : f64
    }
    %field = "test.op"() : () -> !stencil.field<[0,8]xf64>
    %t = stencil.combine 0 at 4 lower = (%lo : !stencil.temp<[0,4]xf64>) upper = (%hi : !stencil.temp<[4,8]xf64>) : !stencil.temp<[0,8]xf64>
    stencil.store %t to %field(<[0], [8]>) : !stencil.temp<[0,8]xf64> to !stencil.field<[0,8]xf64>
    func.return
  }
}
'''


def load_pass():
    if ":" in PASS:
        module, _, name = PASS.partition(":")
        sys.path.append(".")
        found = importlib.import_module(module)
        for part in name.split("."):
            found = getattr(found, part)
    else:
        found = Universe.get_multiverse().all_passes[PASS]()
    if isinstance(found, type):
        found = found.from_spec(ArgSpec(found.name, OPTIONS))
    return found.apply if isinstance(found, ModulePass) else lambda context, module: found(module, **{})


def load_program():
    context = Context(allow_unregistered=True)
    for name, load in Universe.get_multiverse().all_dialects.items():
        context.register_dialect(name, load)
    module = Parser(context, PROGRAM).parse_module()
    module.verify()
    return context, module


def time_out(*_):
    raise TimeoutError("the pass has not ended after 10 seconds")


def main():
    signal.signal(signal.SIGALRM, time_out)
    apply, outputs = load_pass(), []
    # Sets of these are ordered by address. Scrambled, the addresses of several copies show more of those orders.
    for owner in (Block, Operation, SSAValue, Use):
        owner.__hash__ = lambda self: hash(str(id(self)))
    for context, module in [load_program() for _ in range(20)]:
        try:
            signal.alarm(10)
            apply(context, module)
        except Exception as error:
            print("the pass raises", type(error).__name__, error)
            return 0 if KIND != "crash" and isinstance(error, DiagnosticException) else 1
        finally:
            signal.alarm(0)
        try:
            module.verify()
            check_dominance(module)
        except Exception as error:
            print(f"{module}\nthe output is invalid: {error}")
            return 1
        outputs.append(str(module))
    if KIND == "divergent" and len(set(outputs)) > 1:
        print("the pass gives several outputs:", *sorted(set(outputs))[:2], sep="\n")
        return 1
    print("the defect does not show")
    return 0


# The rest judges the output. It is the same for every defect of this kind.


GRAPH_DIALECTS = ("equivalence.", "eqsat.", "hw.", "builtin.unregistered")
"""In the regions of these, and beside an e-class, a value may be used before its definition on purpose."""


class DominanceError(Exception):
    """A value is used where its definition may not have run."""

    def __init__(self, message: str, user: Any, value: Any) -> None:
        super().__init__(message)
        self.user, self.value = user, value


def check_dominance(op: Any, visible: set[Any] | None = None) -> None:
    """`visible` holds the values that `op` may use."""
    visible = set() if visible is None else visible
    for value in op.operands:
        if value not in visible and not is_global_in_csl(value, op):
            maker = getattr(value.owner, "name", "a block")
            is_attached = op.get_toplevel_object().is_ancestor(value.owner)
            fault = "whose definition does not dominate it" if is_attached else "which is no longer in the module"
            raise DominanceError(f"{op.name} uses %{value.name_hint or '_'} of {maker}, {fault}", op, value)
    for region in op.regions:
        blocks = list(region.blocks)
        defined = {block: [*block.args, *(each for inner in block.ops for each in inner.results)] for block in blocks}
        is_graph = op.name.startswith(GRAPH_DIALECTS) or any(
            inner.name.startswith(GRAPH_DIALECTS[:2]) for block in blocks for inner in block.ops
        )
        strict_dominators = {} if is_graph else dominators_of(blocks)
        for block in blocks:
            # Code that is never reached may use any value of its region.
            given = [*block.args, *(each for above in strict_dominators.get(block, blocks) for each in defined[above])]
            visible.update(given)
            for inner in block.ops:
                check_dominance(inner, visible)
                visible.update(inner.results)
            visible.difference_update(given, defined[block])


def is_global_in_csl(value: Any, user: Any) -> bool:
    """A CSL callback uses the buffers of the function that set it up, until a later pass hoists them."""
    function = user
    while function is not None and function.name not in ("csl.func", "csl.task"):
        function = function.parent_op()
    is_outside = function is not None and not function.is_ancestor(value.owner)
    return is_outside and user.get_toplevel_object().is_ancestor(value.owner)


def dominators_of(blocks: list[Any]) -> dict[Any, set[Any]]:
    """For each block that the first one leads to, the others that lie on every path to it."""
    dominators: dict[Any, set[Any]] = {block: set() for block in blocks[:1]}
    waiting = blocks[:1]
    while waiting:
        block = waiting.pop()
        for successor in block.last_op.successors if block.last_op else ():
            on_this_path = dominators[block] | {block}
            narrowed = dominators.get(successor, on_this_path) & on_this_path
            if narrowed != dominators.get(successor):
                dominators[successor] = narrowed
                waiting.append(successor)
    return dominators


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception:
        traceback.print_exc()
        sys.exit(2)
