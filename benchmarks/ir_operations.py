"""What the IR's operations cost on small programs, and how they grow with large ones."""

import copy
import time
import timeit
from collections.abc import Callable
from functools import partial

import networkx as nx

from anyorder import ir
from anyorder.fuzz.generate import generate

Operations = dict[str, Callable[[], object]]
PROGRAMS = 100
BASELINE = "deepcopy of its bare networkx graph"


def bare_graph(program: ir.Graph) -> "nx.MultiDiGraph[int]":
    graph: nx.MultiDiGraph[int] = nx.MultiDiGraph()
    graph.add_nodes_from((node.id, {"title": node.title}) for node in program.all_nodes())
    for edge in (edge for state in program.all_states() for edge in state.edges()):
        graph.add_edge(edge.src.id, edge.dst.id, memlet=str(edge.memlet))
    return graph


def operations(program: ir.Graph) -> Operations:
    text, data, inputs = ir.to_text(program), ir.to_data(program), ir.make_inputs(program)
    return {
        BASELINE: partial(copy.deepcopy, bare_graph(program)),
        "copy": program.copy,
        "present": partial(ir.present, program, 2),
        "validate": partial(ir.validate, program),
        "to_text": partial(ir.to_text, program),
        "parse": partial(ir.parse, text),
        "to_data": partial(ir.to_data, program),
        "from_data": partial(ir.from_data, data),
        "interpret": partial(ir.interpret, program, inputs),
        "cutout": partial(ir.cutout, program, [node.id for node in program.all_nodes()[:3]] or [program.start.id]),
    }


def pipeline(nodes: int, prefix: str) -> ir.Graph:
    """One state, in which each map reads what the one before wrote."""
    builder = ir.Builder()
    state = builder.state()
    source = builder.add_access(state, builder.array("A", [4]).name)
    for stage in range(nodes // 4):
        target = builder.add_access(state, builder.array(f"{prefix}_{stage}", [4], transient=True).name)
        ports = {"x": (source, f"{source.data}[i]")}, {"y": (target, f"{target.data}[i]")}
        builder.compute(state, "y = x + 1", *ports, over={"i": "0:4"})
        source = target
    return builder.program


def milliseconds(work: list[Operations]) -> dict[str, float]:
    """The mean CPU time of each operation: for each program, the best of three calls in a row, with no collector."""
    totals = dict.fromkeys(work[0], 0.0)
    for each in work:
        for name, operation in each.items():
            times = timeit.repeat(operation, timer=time.process_time, number=1, repeat=3)
            totals[name] += 1000 * min(times) / len(work)
    return totals


def together(work: list[Operations]) -> Operations:
    """Each operation on all programs in one call, so that many small programs strain caches as one large one does."""

    def on_all(name: str) -> list[object]:
        return [each[name]() for each in work]

    return {name: partial(on_all, name) for name in work[0]}


def main() -> None:
    programs = [generate(seed, size=16).program for seed in range(PROGRAMS)]
    print(f"{PROGRAMS} programs of {sum(each.node_count() for each in programs) / PROGRAMS:.0f} nodes on average\n")
    small = milliseconds([operations(each) for each in programs])
    tenfold = milliseconds([together([operations(pipeline(500, f"T{number}")) for number in range(10)])])
    large = milliseconds([operations(pipeline(5000, "T"))])
    print("| Operation | ms | Ratio to baseline | 5,000 nodes / 500 nodes |\n| --- | --- | --- | --- |")
    for name, cost in small.items():
        print(f"| {name} | {cost:.2f} | {cost / small[BASELINE]:.2f} | {10 * large[name] / tenfold[name]:.1f} |")


if __name__ == "__main__":
    main()
