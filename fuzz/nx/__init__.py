"""One networkx graph in many node and edge orders, for testing code that must not depend on them."""

from anyorder.fuzz.nx.sampling import graph_orders, reorderings
from anyorder.fuzz.nx.swaps import Swap, smallest_swap

__all__ = ["Swap", "graph_orders", "reorderings", "smallest_swap"]
