# DaCe 2.0.0b2: CopyToMap raises ValueError on a valid SDFG.
#
# ValueError: Invalid dimensionality of input tuple (expected 1, got 2)
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.dataflow.copy_to_map import CopyToMap
    from dace.transformation.passes.pattern_matching import match_patterns
except Exception:
    traceback.print_exc()
    sys.exit(2)


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T16", [2, 2], dace.float64)
    sdfg.add_array("T17", [4], dace.float64)

    s20 = sdfg.add_state("s20", is_start_block=True)
    T16 = s20.add_access("T16")
    T17 = s20.add_access("T17")
    s20.add_edge(T16, None, T17, None, dace.Memlet(data="T16", subset="0:2, 0:2", other_subset="0:4"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [CopyToMap]))[0:1]:
        match.apply_pattern(append=False)
    return sdfg


ERROR = "ValueError"


def main():
    with not_the_bug():
        sdfg = build()
        sdfg.validate()
    with not_the_bug(unless=ERROR):
        sdfg = transform(sdfg)
    sdfg.validate()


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
