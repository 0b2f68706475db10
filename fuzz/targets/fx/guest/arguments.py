"""Makes up the arguments of the passes that need more than a graph.

Every choice goes by the program's seed and a node's name, never by its place. Otherwise another listing would give the
pass another task, and reduction would change the task with each node that it removes.
"""

from __future__ import annotations

import hashlib
import operator
from typing import Any

from anyorder_guest import Declined

from .effects import effects_of, is_random, writers_in
from .programs import Program

_MOST_PARTITIONS, _MOST_PATTERN_NODES = 5, 5


def _chance(program: Program, *about: object) -> float:
    """From 0 up to 1."""
    digest = hashlib.blake2b(repr((program.seed, about)).encode(), digest_size=4).digest()
    return int.from_bytes(digest, "big") / 2**32


def _owner(node: Any) -> Any:
    """A tuple cannot cross between partitions, so each `getitem` goes with the node that it unpacks."""
    is_unpacking = node.target is operator.getitem and getattr(node.args[0], "op", "").startswith("call_")
    return _owner(node.args[0]) if is_unpacking else node


def split_arguments(program: Program) -> dict[str, Any]:
    """No node is in an earlier partition than one that it needs, so the partitions can be called in some order."""
    count = 2 + int(_chance(program, "partitions") * (_MOST_PARTITIONS - 1))
    ranks: dict[str, int] = {}
    for node in program.graph.nodes:
        if node.name in program.needs:
            own = int(_chance(program, "rank", node.name) ** 2 * count) if _owner(node) is node else 0
            ranks[node.name] = max([own, *(ranks[name] for name in program.needs[node.name])])
    numbers = sorted(range(count), key=lambda rank: _chance(program, "number", rank))
    odds = {
        "keep_original_order": 0.5,
        "keep_original_node_name": 0.3,
        "keep_original_input_name": 0.8,
        "tuple_return": 0.2,
    }
    flags = {name: _chance(program, name) < share for name, share in odds.items()}
    return {"partitions": {name: numbers[ranks[name]] for name in sorted(ranks)}, **flags}


def partitioner_arguments(program: Program) -> dict[str, Any]:
    share = 0.4 + 0.6 * _chance(program, "share")
    supported = [node.name for node in program.operations if _chance(program, "supported", _owner(node).name) < share]
    return {"supported": sorted(supported), "allows_single_node_partition": _chance(program, "single") < 0.8}


def pattern_arguments(program: Program) -> dict[str, Any]:
    """A few pure nodes that are joined by data, or by an operand that they share. Several may be its results."""
    usable = [node for node in program.operations if _can_be_in_pattern(node)]
    if not usable:
        raise Declined
    size = 1 + int(_chance(program, "pattern size") * _MOST_PATTERN_NODES)
    chosen: list[Any] = []
    near = usable
    while near and len(chosen) < size:
        chosen.append(min(near, key=lambda node: _chance(program, "pattern", node.name)))
        touched = dict.fromkeys(each for node in chosen for each in (node, *node.all_input_nodes))
        near = [
            node
            for node in usable
            if node not in chosen and any(each in touched for each in (node, *node.all_input_nodes))
        ]
    depths: dict[Any, int] = {}
    for node in program.graph.nodes:
        depths[node] = 1 + max((depths[each] for each in node.all_input_nodes), default=0)
    return {"pattern": [node.name for node in sorted(chosen, key=lambda node: (depths[node], node.name))]}


def _can_be_in_pattern(node: Any) -> bool:
    if node.op == "call_module":
        return False
    effects = effects_of(node)
    return not (effects.writes or effects.is_fixed or effects.changes_global_state)


def cse_arguments(program: Program) -> dict[str, Any]:
    """Only `fx_graph_cse` claims to know about mutation."""
    return {"using": "fx_graph_cse" if writers_in(program.graph) or _chance(program, "cse") < 0.5 else "CSEPass"}


def has_random_operator(program: Program) -> bool:
    return any(map(is_random, program.operations))
