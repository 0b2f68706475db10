# DaCe 2.0.0b2: ControlFlowRaising turns a valid SDFG into an invalid one, depending on the order in which the graph
# was built.
#
# InvalidSDFGError: Unreachable state
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.pass_pipeline import Pipeline
    from dace.transformation.passes.simplification.control_flow_raising import ControlFlowRaising
except Exception:
    traceback.print_exc()
    sys.exit(2)


def build(swapped):
    sdfg = dace.SDFG("program")
    sdfg.add_symbol("N", dace.int32)
    sdfg.add_symbol("i", dace.int64)
    sdfg.add_symbol("switch", dace.int32)
    sdfg.add_array("result", [1], dace.float64)

    side_0 = sdfg.add_state("side_0")
    result = side_0.add_access("result")
    symbol_0 = side_0.add_tasklet("symbol_0", {}, {"_to": None}, "_to = 1")
    side_0.add_edge(symbol_0, "_to", result, None, dace.Memlet("result[0]"))

    join_0 = sdfg.add_state("join_0")

    again_0 = sdfg.add_state("again_0")

    exitstate = sdfg.add_state("exitstate")

    latch = sdfg.add_state("latch")

    body = sdfg.add_state("body")

    entry = sdfg.add_state("entry", is_start_block=True)

    block = sdfg.add_state("block")

    sdfg.add_edge(side_0, join_0, dace.InterstateEdge())
    sdfg.add_edge(join_0, exitstate, dace.InterstateEdge("(i >= N)"))
    sdfg.add_edge(block, body, dace.InterstateEdge(assignments={"i": "i + 2"}))
    sdfg.add_edge(join_0, block, dace.InterstateEdge("(i < N)"))
    sdfg.add_edge(exitstate, again_0, dace.InterstateEdge())
    sdfg.add_edge(entry, body, dace.InterstateEdge(assignments={"i": "0"}))
    sdfg.add_edge(body, latch, dace.InterstateEdge())
    if swapped:
        sdfg.add_edge(latch, side_0, dace.InterstateEdge("(switch < 0)"))
    sdfg.add_edge(latch, join_0, dace.InterstateEdge("(not (switch < 0))"))
    if not swapped:
        sdfg.add_edge(latch, side_0, dace.InterstateEdge("(switch < 0)"))
    return sdfg


def transform(sdfg, swapped):
    step = ControlFlowRaising()
    Pipeline([step]).apply_pass(sdfg, {})
    return sdfg


ERROR = "InvalidSDFGError"


def check(swapped):
    with not_the_bug():
        sdfg = build(swapped)
        sdfg.validate()
    with not_the_bug(unless=ERROR):
        sdfg = transform(sdfg, swapped)
    sdfg.validate()


def main():
    print("With latch -> side_0 before latch -> join_0 among the edges:", file=sys.stderr)
    check(swapped=True)
    print("    passes", file=sys.stderr)
    print("With latch -> join_0 before latch -> side_0 among the edges:", file=sys.stderr)
    check(swapped=False)
    print("    passes", file=sys.stderr)


@contextlib.contextmanager
def not_the_bug(unless=""):
    """An exception in here, unless its class has this name, says nothing of the bug."""
    try:
        yield
    except Exception as error:
        if type(error).__name__ == unless:
            raise
        traceback.print_exc()
        print("This script could not run as far as the bug.", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
