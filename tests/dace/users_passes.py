"""A user's own DaCe transformations, each with a fault."""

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
