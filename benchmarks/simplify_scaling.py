"""How the CPU time of `simplify` grows from 500 nodes to 5,000, on several shapes of program."""

from __future__ import annotations

import gc
import sys
import time
from itertools import count

from anyorder.fuzz.generate import generate
from anyorder.ir import Access, Builder, Graph, State, first_difference, interpret, make_inputs, validate
from anyorder.passes import Registry, transform

SMALL, LARGE, LIMIT, REPEATS = 500, 5000, 20, 2


class Pieces(Builder):
    """Each piece gives work to several passes."""

    def __init__(self) -> None:
        super().__init__("scaling")
        self.numbers = count()

    def vector(self, stem: str, transient: bool = False) -> str:
        return self.array(f"{stem}{next(self.numbers)}", [4], "int64", transient=transient).name

    def step(self, state: State, source: Access, target: str) -> Access:
        """A map into a redundant buffer that is copied to the target, and a dead write beside it."""
        buffer, dead = (self.add_access(state, self.vector(stem, transient=True)) for stem in ("buffer", "dead"))
        result = self.add_access(state, target)
        outputs = {"y": (buffer, f"{buffer.data}[i]"), "z": (dead, f"{dead.data}[i]")}
        self.compute(state, "y = (3 * x + 1) % 97\nz = x", {"x": (source, f"{source.data}[i]")}, outputs, {"i": "0:4"})
        self.add_edge(buffer, None, result, None, f"{buffer.data}[0:4] -> [0:4]")
        return result

    def call(self, state: State, source: Access, target: str) -> Access:
        """A nested graph that copies the source to the target."""
        inner = Builder("inner")
        for name in "xy":
            inner.array(name, [4], "int64")
        body = inner.state()
        inner.add_edge(inner.add_access(body, "x"), None, inner.add_access(body, "y"), None, "x[0:4] -> [0:4]")
        node, result = self.add_nested(state, inner.program, "x", "y"), self.add_access(state, target)
        self.add_edge(source, None, node, "x", f"{source.data}[0:4]")
        self.add_edge(node, "y", result, None, f"{target}[0:4]")
        return result


def many_states(nodes: int) -> Graph:
    """A chain of states that pass values back and forth between two arrays. All fuse into one."""
    b = Pieces()
    source, target = b.vector("A"), b.vector("A")
    state = None
    for _ in range(nodes // 7):
        state = b.state(after=state)
        b.step(state, b.add_access(state, source), target)
        source, target = target, source
    return b.program


def branching_loop(nodes: int) -> Graph:
    """A loop round a chain of branches. Every second branch is never taken."""
    b = Pieces()
    source, target = b.vector("A"), b.vector("A")
    before, last = b.state(), b.state()
    first = last
    for number in range(nodes // 7):
        arm, join = b.state(), b.state()
        b.step(arm, b.add_access(arm, source), target)
        condition = "1 < 0" if number % 2 else f"{source}[0] > 40"
        b.add_transition(last, arm, condition)
        b.add_transition(last, join, f"not {condition}")
        b.add_transition(arm, join)
        last, source, target = join, target, source
    b.loop(before, first, last, b.state(), "k", 0, 2)
    return b.program


def wide_state(nodes: int) -> Graph:
    """One state in which many independent pieces read one access node."""
    b = Pieces()
    state = b.state()
    source = b.add_access(state, b.vector("A"))
    for _ in range(nodes // 10):
        b.call(state, b.step(state, source, b.vector("T", transient=True)), b.vector("B"))
    return b.program


def deep_state(nodes: int) -> Graph:
    """One state with one long path, which writes the same two arrays in turn."""
    b = Pieces()
    state = b.state()
    first, second = b.vector("A"), b.vector("A")
    node = b.add_access(state, first)
    for _ in range(nodes // 10):
        node = b.call(state, b.step(state, node, second), first)
    return b.program


def gather(nodes: int) -> Graph:
    """One state in which many pieces each copy their result into another row of one access node."""
    b = Pieces()
    state = b.state()
    source, rows = b.add_access(state, b.vector("A")), nodes // 6
    table = b.add_access(state, b.array("table", [rows, 4], "int64").name)
    for row in range(rows):
        result = b.step(state, source, b.vector("T", transient=True))
        b.add_edge(result, None, table, None, f"{result.data}[0:4] -> [{row}, 0:4]")
    return b.program


def wide_map(nodes: int) -> Graph:
    """One map with many independent pieces in its body, each on connectors of its own."""
    b = Pieces()
    state = b.state()
    source, (entry, end) = b.add_access(state, b.vector("A")), b.add_map(state, "i", "0:4")
    for _ in range(nodes // 3):
        tasklet = b.add_tasklet(state, "x", "y", "y = x + 1")
        local, result = b.add_access(state, b.vector("T", transient=True)), b.add_access(state, b.vector("B"))
        b.path([source, entry, tasklet], f"{source.data}[i]", dst_conn="x")
        b.add_edge(tasklet, "y", local, None, f"{local.data}[0]")
        b.path([local, end, result], f"{local.data}[0] -> [i]")
    return b.program


def generated(nodes: int) -> Graph:
    """A program from the fuzzer's generator."""
    return generate(1, size=nodes).program


SHAPES = many_states, branching_loop, wide_state, deep_state, gather, wide_map, generated


def measure(program: Graph) -> tuple[float, int]:
    """The least CPU time of several runs, and the number of applications. The result must compute the same."""
    simplify, times = Registry()["simplify"], []
    for _ in range(REPEATS):
        result = program.copy()
        gc.collect()
        start = time.process_time()
        applications = len(transform(result, simplify))
        times.append(time.process_time() - start)
    validate(result)
    inputs = make_inputs(program, 0)
    if difference := first_difference(interpret(program, inputs), interpret(result, inputs)):
        sys.exit(f"simplify changed the result: {difference}")
    return min(times), applications


def main() -> int:
    print("| shape | nodes | applications | CPU seconds | ratio |\n| --- | --- | --- | --- | --- |")
    ratios = []
    for shape in SHAPES:
        small, large = shape(SMALL), shape(LARGE)
        (fast, few), (slow, many) = measure(small), measure(large)
        # The generator only comes near a size, so the ratio is scaled to ten times the nodes.
        ratios.append(slow / fast * (LARGE / SMALL) * small.node_count() / large.node_count())
        sizes = f"{small.node_count()}, {large.node_count()}"
        print(f"| `{shape.__name__}` | {sizes} | {few}, {many} | {fast:.3f}, {slow:.3f} | {ratios[-1]:.1f} |")
    return int(max(ratios) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
