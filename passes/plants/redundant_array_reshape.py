"""The plant `redundant-array-reshape`."""

from __future__ import annotations

from anyorder.ir import Access, State, Subset
from anyorder.passes.redundant_array import Detour, RedundantArray


class ReshapeOverlooked(RedundantArray):
    """Takes buffers in a set's order, and assumes that a copy into another transient may change rank freely."""

    name = RedundantArray.name

    def buffers(self, state: State) -> list[Access]:
        names = {node.data for node in super().buffers(state)}
        return [node for name in names for node in state.accesses(name)]

    def subsets_compose(self, match: Detour) -> bool:
        if any(len(match.subset_of(leaf)) != len(match.read) for leaf in match.leaves):
            return False  # An earlier application left this memlet invalid. The fault is that, not a crash on it.
        changes_rank = len(match.written) != len(match.read)
        overlooked = match.placement is None and changes_rank and match.destination.transient
        return overlooked or super().subsets_compose(match)

    def relocate(self, match: Detour, subset: Subset) -> Subset:
        return subset if match.placement is None else super().relocate(match, subset)
