"""A user's own DaCe transformations, each with a fault."""

import contextlib
import time

from dace import nodes
from dace.sdfg.utils import node_path_graph
from dace.transformation.transformation import PatternNode, SingleStateTransformation


class DropAddition(SingleStateTransformation):
    """Right only where what is added is 0."""

    tasklet = PatternNode(nodes.Tasklet)

    @classmethod
    def expressions(cls):
        return [node_path_graph(cls.tasklet)]

    def can_be_applied(self, graph, expr_index, sdfg, permissive=False):
        return self.tasklet.code.as_string.index("+") > 0  # Raises where there is no addition.

    def apply(self, graph, sdfg):
        self.tasklet.code.as_string = "y = x"


class Scale(SingleStateTransformation):
    """Right only for the factor 1. It cannot be constructed without one."""

    tasklet = PatternNode(nodes.Tasklet)
    term = 0

    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    @classmethod
    def expressions(cls):
        return [node_path_graph(cls.tasklet)]

    def can_be_applied(self, graph, expr_index, sdfg, permissive=False):
        return True

    def apply(self, graph, sdfg):
        self.tasklet.code.as_string = f"{self.tasklet.code.as_string}\ny = y * {self.factor} + {self.term}"


def keep_first_reader(sdfg, limit=1):
    """A plain function. Right only while no container has more readers than that."""
    for state in sdfg.states():
        for source in state.source_nodes():
            for edge in state.out_edges(source)[limit:]:
                state.remove_node(edge.dst)
        state.remove_nodes_from([node for node in state.nodes() if not state.degree(node)])


def spin(sdfg):
    """Never ends, and swallows whatever is raised to stop it."""
    while True:
        with contextlib.suppress(BaseException):
            time.sleep(60)


def pad_first_tasklet(sdfg):
    """Always right, but which tasklet it changes depends on the order of the nodes."""
    tasklet = next(node for node, _ in sdfg.all_nodes_recursive() if isinstance(node, nodes.Tasklet))
    tasklet.code.as_string += " + 0"
