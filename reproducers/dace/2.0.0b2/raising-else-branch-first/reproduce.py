# DaCe 2.0.0b2: ControlFlowRaising makes generate_code raise RuntimeError on a valid SDFG, depending on the order in
# which the graph was built.
#
# RuntimeError: Missing branch condition for non-final conditional branch
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
except Exception:
    traceback.print_exc()
    sys.exit(2)


def build(swapped):
    sdfg = dace.SDFG("program")

    s22 = sdfg.add_state("s22")

    s17 = sdfg.add_state("s17")

    s0 = sdfg.add_state("s0", is_start_block=True)

    if swapped:
        sdfg.add_edge(s0, s22, dace.InterstateEdge("0"))
    sdfg.add_edge(s0, s17, dace.InterstateEdge())
    if not swapped:
        sdfg.add_edge(s0, s22, dace.InterstateEdge("0"))
    return sdfg


def transform(sdfg, swapped):
    return "".join(code.clean_code for code in sdfg.generate_code())


ERROR = "RuntimeError"


def check(swapped):
    with not_the_bug():
        sdfg = build(swapped)
        sdfg.validate()
    with not_the_bug(unless=ERROR):
        sdfg = transform(sdfg, swapped)


def main():
    print("With s0 -> s22 before s0 -> s17 among the edges:", file=sys.stderr)
    check(swapped=True)
    print("    passes", file=sys.stderr)
    print("With s0 -> s17 before s0 -> s22 among the edges:", file=sys.stderr)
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
