"""The plant `dead-dataflow-array-output`."""

from __future__ import annotations

from anyorder.ir import Edge, Tasklet
from anyorder.passes.analysis.placement import index_counts
from anyorder.passes.dead_dataflow import DeadDataflowElimination, Unread


class ArrayOutputMadeLocal(DeadDataflowElimination):
    """Turns any dead output into a local variable, and crashes on an array, which has no scalar type."""

    name = DeadDataflowElimination.name

    def only_scalars_become_local(self, match: Unread) -> bool:
        return True

    def local_dtype(self, tasklet: Tasklet, edge: Edge) -> str:
        scalars = [each for each in tasklet.state.out_edges(tasklet) if each.src_conn and not index_counts(each)]
        dtypes = {each.src_conn: tasklet.state.graph.containers[each.memlet.data].dtype for each in scalars}
        return dtypes[edge.src_conn]
