"""A pass of your own. Fuzz it with `anyorder fuzz --target examples.merge_reads:MergeReads --time 20`."""

from collections.abc import Iterator
from itertools import permutations

from anyorder.ir import Access, Editor, Graph
from anyorder.passes import Pass, check

Pair = tuple[Access, Access]


class MergeReads(Pass[Pair]):
    """Lets two readers of one container share an access node."""

    def match(self, graph: Graph) -> Iterator[Pair]:
        for state in graph.states():
            for name in graph.containers:
                read = [node for node in state.accesses(name) if state.out_degree(node) and not node.setzero]
                yield from permutations(read, 2)

    @check
    def nothing_comes_before(self, match: Pair) -> bool:
        """Neither node waits for a write or for a map's entry."""
        return not any(node.state.in_degree(node) for node in match)

    def apply(self, editor: Editor, match: Pair) -> None:
        kept, spare = match
        editor.merge_nodes(spare, into=kept)
