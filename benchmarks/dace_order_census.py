"""The ground truth of gate_dace.py, with nothing of anyorder: which of DaCe's ordered containers give an order.

It runs in DaCe's interpreter, on a copy in which each such container is made through `at`. Every graph meets the
passes that DaCe's tests hand it to, and `simplify`. It prints a level for each place that was walked.
"""

import contextlib
import functools
import json
import os
import signal
import sys
from pathlib import Path

WALKED, CHOICE, VARIES = "walked", "met a choice", "varies"
SECONDS, TRIES = 5, 6

largest: dict[int, int] = {}
turned_round: list[int] = []


def seen(place, items):
    if items:
        largest[place] = max(len(items), largest.get(place, 0))
    return items[::-1] if place in turned_round else items


@functools.cache
def at(place, original):
    if original is sorted:
        return lambda items, **how: (
            seen(place, sorted(items, **how)) if isinstance(items, set | frozenset) else sorted(items, **how)
        )

    class Watched(original):
        def __iter__(self):
            is_own = sys._getframe(1).f_globals["__name__"] in (original.__module__, "collections.abc")
            return super().__iter__() if is_own else iter(seen(place, list(super().__iter__())))

    return Watched


def apply(sdfg, name):
    from dace.transformation import pass_pipeline, transformation

    classes, known = [pass_pipeline.Pass], {}
    for each in classes:
        classes += each.__subclasses__()
        known[each.__name__] = each
    if name == "simplify":
        sdfg.simplify(validate=False)
    elif issubclass(known[name], transformation.PatternTransformation):
        sdfg.apply_transformations(known[name], validate=False)
    else:
        pass_pipeline.Pipeline([known[name]()]).apply_pass(sdfg, {})


def in_a_fork(sdfg, name, *places):
    """The output's hash and the places met, or nothing if the pass cannot be run so."""
    reading, writing = os.pipe()
    if not os.fork():
        signal.alarm(SECONDS)
        turned_round.extend(places)
        with contextlib.suppress(Exception):
            apply(sdfg, name)
            os.write(writing, json.dumps([sdfg.hash_sdfg(), list(largest.items())]).encode())
        os._exit(0)
    os.close(writing)
    with open(reading) as stream:
        said = stream.read()
    os.wait()
    return json.loads(said) if said else (None, [])


def main(graphs):
    import dace
    import dace.transformation.auto.auto_optimize
    import dace.transformation.passes

    levels, tries = {}, {}
    for file, passes in json.loads((graphs / "dace-tests-passes.json").read_text()).items():
        with contextlib.suppress(Exception):
            sdfg = dace.SDFG.from_file(graphs / "dace-tests" / file)
            for name in (*passes, "simplify"):
                output, met = in_a_fork(sdfg, name)
                for place, size in met:
                    levels.setdefault(place, WALKED)
                    if size > 1 and levels[place] != VARIES and tries.get((place, name), 0) < TRIES:
                        tries[place, name] = tries.get((place, name), 0) + 1
                        differs = in_a_fork(sdfg, name, place)[0] != output and in_a_fork(sdfg, name)[0] == output
                        levels[place] = VARIES if differs else CHOICE
    print(json.dumps(levels))


if __name__ == "__main__":
    sys.modules["dace_order_census"] = sys.modules[__name__]
    main(Path(sys.argv[1]))
