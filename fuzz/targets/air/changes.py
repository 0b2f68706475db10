"""What differs between two programs whose ids mean nothing to each other, for targets that record no changes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator

from anyorder.ir import Access, Graph, Nested, Node, State
from anyorder.ir.formats.printer import transition_clauses
from anyorder.ir.graph import contents

_Part = Node | State
_NODE_FIELDS = ("code", "params", "ranges", "symbol_mapping", "setzero")


def _name(part: _Part) -> tuple[type, str]:
    """What a node or a state is, which a pass that only modifies it leaves alone."""
    if isinstance(part, Nested):
        return Nested, part.graph.name
    return type(part), part.data if isinstance(part, Access) else getattr(part, "label", "")


def _description(part: _Part) -> Hashable:
    """Its name, its own fields, and what its transitions or edges carry in each direction."""
    if isinstance(part, State):
        links = [(each.src is part, each.dst is part, transition_clauses(each)) for each in part.graph.all_edges(part)]
    else:
        links = [(each.src is part, each.dst is part, str(each.memlet)) for each in part.state.all_edges(part)]
    return _name(part), repr([getattr(part, field, None) for field in _NODE_FIELDS]), *sorted(links)


def _unpaired(parts: list[_Part], others: list[_Part], key: Callable[[_Part], Hashable]) -> Iterator[_Part]:
    """The parts that are left over when each is paired with one of the others that has its key."""
    left = Counter(map(key, others))
    for part in parts:
        if left[shared := key(part)]:
            left[shared] -= 1
        else:
            yield part


def _marks(changed: list[_Part], others: list[_Part], lone: str) -> dict[int, str]:
    without_namesake = set(_unpaired(changed, others, _name))
    return {part.id: lone if part in without_namesake else "modified" for part in changed}


def compared(before: Graph, after: Graph) -> tuple[dict[int, str], dict[int, str]]:
    """The marks for each of the two."""
    old, new = contents(before), contents(after)
    old, new = list(_unpaired(old, new, _description)), list(_unpaired(new, old, _description))
    return _marks(old, new, "removed"), _marks(new, old, "added")
