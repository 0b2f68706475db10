"""The rule that `verify()` does not check. Exported scripts hold this source, so it imports nothing of ours."""

from __future__ import annotations

from typing import Any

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
