# DaCe 2.0.0b2: codegen crashes.
#
# RuntimeError: Missing branch condition for non-final conditional branch
#
# This script fails while the bug is there.

import dace


def build():
    sdfg = dace.SDFG("program")

    s22 = sdfg.add_state("s22")

    s17 = sdfg.add_state("s17")

    s0 = sdfg.add_state("s0", is_start_block=True)

    sdfg.add_edge(s0, s17, dace.InterstateEdge())
    sdfg.add_edge(s0, s22, dace.InterstateEdge("0"))
    return sdfg


def transform(sdfg):
    return "".join(code.clean_code for code in sdfg.generate_code())


def main():
    sdfg = build()
    transform(sdfg)
    sdfg.validate()


if __name__ == "__main__":
    main()
