"""Random ATen programs.

Each program uses only a few operators from a few families. So calls repeat, which gives passes something to match, and
a feature on which a pass always crashes is missing from most programs, where the pass's other faults can show.
"""

from __future__ import annotations

import contextlib
from random import Random
from typing import Any

import torch

from .builder import DTYPES, GraphBuilder, UnfitCall
from .effects import writers_in
from .operators import ARITHMETIC, FAMILY_SHARES, Recipe
from .programs import Program

_REFUSALS = (UnfitCall, RuntimeError, IndexError, ValueError, TypeError)
_FEWEST_CALLS, _MOST_CALLS = 4, 16
_SHARE_WITH_STORED_TENSORS, _SHARE_WITH_EPILOGUE, _SHARE_WITH_OTHER_DTYPES = 0.35, 0.15, 0.3


def generate(rng: Random) -> Program:
    dtypes = [torch.float32, *rng.sample(DTYPES, 2)] if rng.random() < _SHARE_WITH_OTHER_DTYPES else [torch.float32]
    builder = GraphBuilder(rng, dtypes)
    builder.add_input(builder.dtype(), [builder.side, builder.side])
    for _ in range(rng.randrange(3)):
        builder.add_input(builder.dtype(), builder.any_shape())
    _add_calls(builder, _chosen_operators(rng))
    epilogue = _epilogue(builder) if rng.random() < _SHARE_WITH_EPILOGUE and not writers_in(builder.graph) else []
    builder.graph.output(_outputs(builder, [node for node in builder.tensors if node not in epilogue]))
    return builder.program


def _chosen_operators(rng: Random) -> list[tuple[Any, Recipe]]:
    families = [family for family, share in FAMILY_SHARES if rng.random() < share] or [ARITHMETIC]
    return [each for family in families for each in rng.choices(list(family.items()), k=rng.randint(1, 3))]


def _add_calls(builder: GraphBuilder, operators: list[tuple[Any, Recipe]]) -> None:
    rng, recipes = builder.rng, dict(operators)
    wanted, has_stored = rng.randint(_FEWEST_CALLS, _MOST_CALLS), rng.random() < _SHARE_WITH_STORED_TENSORS
    made: list[Any] = []
    for _ in range(4 * wanted):
        if len(made) == wanted:
            return
        if has_stored and rng.random() < 0.25:
            builder.add_stored(builder.dtype(), builder.any_shape())
        with contextlib.suppress(*_REFUSALS):
            if made and rng.random() < 0.15:
                made.append(_add_twin(builder, rng.choice(made), recipes))
            else:
                target, recipe = rng.choice(operators)
                made.append(builder.add(target, *recipe(builder, builder.operand())))


def _add_twin(builder: GraphBuilder, node: Any, recipes: dict[Any, Recipe]) -> Any:
    """An earlier call again: as it is, or with the same first operand and the other arguments drawn anew."""
    if node.all_input_nodes and builder.rng.random() < 0.5:
        return builder.add(node.target, *recipes[node.target](builder, node.all_input_nodes[0]))
    return builder.add(node.target, *node.args, *([dict(node.kwargs)] if node.kwargs else []))


def _epilogue(builder: GraphBuilder) -> list[Any]:
    """Writes to inputs and buffers in the form that functionalisation gives them: as a `copy_` after all else."""
    written = {node.target: node for node in builder.tensors if node.op in ("placeholder", "get_attr")}
    sources = {}
    for node in builder.rng.sample(list(written.values()), min(len(written), builder.rng.randint(1, 2))):
        with contextlib.suppress(*_REFUSALS):
            source = builder.like(builder.value(node))
            is_computed = source.op == "call_function"
            sources[node] = source if is_computed else builder.add(torch.ops.aten.copy.default, node, source)
    copies = []
    for node, source in sources.items():
        with contextlib.suppress(*_REFUSALS):
            copies.append(builder.add(torch.ops.aten.copy_.default, node, source))
    return copies


def _outputs(builder: GraphBuilder, tensors: list[Any]) -> tuple[Any, ...]:
    """Most values that nothing uses, and a few of the others. The rest is dead code."""
    rng, computed = builder.rng, [node for node in tensors if node.op == "call_function"]
    outputs = [node for node in computed if rng.random() < (0.08 if node.users else 0.8)]
    if rng.random() < 0.1:
        outputs.append(rng.choice(tensors))
    return tuple(outputs or tensors[-1:])
