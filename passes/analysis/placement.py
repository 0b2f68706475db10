"""Where the elements of one container land when it stands for a part of another."""

from __future__ import annotations

from dataclasses import dataclass

from anyorder.ir import Container, Edge, Range, Subset, Tasklet, simplify
from anyorder.ir.code import subscripts


def _extents(subset: Subset) -> list[int]:
    return [dimension for dimension, part in enumerate(subset) if not part.is_index]


@dataclass(frozen=True)
class Placement:
    """Lays `inner` over `outer`, dimension by dimension. Dimensions of one element are skipped on both sides."""

    inner: Subset
    outer: Subset
    pairs: dict[int, int]
    """The inner dimension of each outer one that has more than one element."""

    @staticmethod
    def of(inner: Subset, outer: Subset) -> Placement | None:
        """None for a reshape, which no map from dimension to dimension describes."""
        ours, theirs = _extents(inner), _extents(outer)
        if [inner.shape[each] for each in ours] != [outer.shape[each] for each in theirs]:
            return None
        if any(outer[each].step.integer is None for each in theirs):
            return None
        return Placement(inner, outer, dict(zip(theirs, ours, strict=True)))

    def __call__(self, subset: Subset) -> Subset:
        return Subset(self._place(subset, dimension) for dimension in range(len(self.outer)))

    def _place(self, subset: Subset, dimension: int) -> Range:
        span = self.outer[dimension]
        if dimension not in self.pairs:
            return Range(span.start)
        part, first = subset[self.pairs[dimension]], self.inner[self.pairs[dimension]].start
        if part.is_index:
            return Range(span.at(part.start - first))
        return Range(span.at(part.start - first), span.at(part.stop - first), part.step * span.step)

    def keeps_strides(self, inner: Container, outer: Container) -> bool:
        """Whether neighbours lie as far apart in the outer container as in the inner."""
        return all(
            simplify(outer.strides[theirs] * self.outer[theirs].step) == inner.strides[ours]
            for theirs, ours in self.pairs.items()
        )


def same_subscripts(edge: Edge, old: Subset, new: Subset) -> bool:
    """Whether a tasklet's subscripts mean the same when its edge has the new subset, which has the same elements."""
    if len(old) == len(new) and _extents(old) == _extents(new):
        return True
    return all(count == len(_extents(old)) == len(_extents(new)) for count in index_counts(edge))


def index_counts(edge: Edge) -> list[int]:
    """How many indices a tasklet gives in each subscript of the connector that an edge uses."""
    ends = ((edge.src, edge.src_conn), (edge.dst, edge.dst_conn))
    tasklets = [(node, connector) for node, connector in ends if isinstance(node, Tasklet)]
    return [len(part.args) for node, connector in tasklets for part in subscripts(node.code) if part.name == connector]
