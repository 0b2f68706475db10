"""A user's DaCe transformation that depends on the order of a state's edges."""

from dace import nodes
from dace.sdfg.utils import node_path_graph
from dace.transformation.transformation import PatternNode, SingleStateTransformation


class NegateAndAdd(SingleStateTransformation):
    tasklet = PatternNode(nodes.Tasklet)

    @classmethod
    def expressions(cls):
        return [node_path_graph(cls.tasklet)]

    def can_be_applied(self, state, expr_index, sdfg, permissive=False):
        return " - " in self.tasklet.code.as_string and state.in_degree(self.tasklet) == 2

    def apply(self, state, sdfg):
        node = self.tasklet
        left = state.in_edges(node)[0]
        right = next(name for name in node.in_connectors if name != left.dst_conn)
        node.code.as_string = f"y = {left.dst_conn} + -{right}"
