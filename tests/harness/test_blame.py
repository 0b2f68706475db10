import random

import pytest
from engine_helpers import blamed, check_source, marked, write

from anyorder.harness import check
from anyorder.harness.blame.minimise import smallest_subset


def test_a_cause_that_needs_two_sites():
    report = check_source("""
        def run():
            noise = sorted({"p", "q", "r"})
            left = next(iter({"a", "b"}))  # blame
            right = next(iter({"x", "y"}))  # blame
            assert (left, right) != ("b", "y")
            return noise
    """)
    (finding,) = report.findings
    assert finding.kind == "wrong"
    assert blamed(report, "iterated") == marked()


def test_two_reversals_that_cancel():
    report = check_source("""
        def run():
            names = list({"a", "b"})  # blame
            again = list({"b"} | {"a"})  # blame
            return names == again
    """)
    assert blamed(report) == marked()


def test_the_caller_of_a_helper_and_the_set_s_origin():
    report = check_source("""
        def add_all(into, items):
            for item in items:  # walks
                into.append(item)

        def run():
            safe, kept, also = [], [], []
            add_all(safe, {"a", "b"})
            names = {"c", "d"}  # made
            add_all(kept, names)  # blame
            add_all(also, {"e", "f"})  # blame # made
            return sorted(safe), kept, also
    """)
    assert len(report.findings) == 2
    assert blamed(report) == marked("# walks")
    assert blamed(report, "caller") == marked()
    assert blamed(report, "created") == marked("# made")


def test_the_line_that_leaks_is_blamed_not_the_first_to_walk_the_set():
    report = check_source("""
        def run():
            names = {"a", "b", "c"}
            total = sum(map(len, names))
            keys = list(names)
            values = [name.upper() for name in names]
            head = next(iter(names))  # blame
            return total, dict(zip(keys, values)), head
    """)
    assert blamed(report, "iterated") == marked()


def test_an_early_set_is_not_blamed_for_the_order_in_which_it_creates_objects():
    report = check_source("""
        class Node:
            def __init__(self, name):
                self.name = name

        def run():
            nodes = {Node(name) for name in {"a", "b", "c"}}
            return [node.name for node in nodes]  # blame
    """)
    assert blamed(report) == marked()


def test_nor_when_those_objects_look_alike():
    report = check_source("""
        class Node:
            pass

        def run():
            names = {Node(): name for name in {"a", "b", "c"}}
            return [names[node] for node in set(names)]  # blame
    """)
    assert blamed(report) == marked()


def test_the_two_orders_are_the_smallest():
    report = check_source("""
        def run():
            names = list({"a", "b", "c", "d"})
            assert names.index("b") < names.index("c")
    """)
    (finding,) = report.findings
    assert (finding.failing_order, finding.passing_order) == ("'a', 'c', 'b', 'd'", "'a', 'b', 'c', 'd'")


def test_a_base_order_that_fails_hides_nothing():
    report = check_source("""
        def run():
            first = next(iter({"a", "b"}))  # blame
            if first == "a":
                raise KeyError(first)
            return list({"x", "y", "z"})  # blame
    """)
    assert blamed(report) == marked()
    crash = next(finding for finding in report.findings if finding.kind == "crash")
    assert (crash.failing_order, crash.passing_order) == ("'a', 'b'", "'b', 'a'")
    assert blamed(report, "raised") == {5}


def test_a_rare_order_is_found_with_default_settings():
    write("""
        def run():
            pending = {f"job{number:02}" for number in range(40)}
            if pending.pop() == "job23":  # blame
                raise ValueError("unlucky")
    """)
    assert blamed(check("target.py::run")) == marked()


STEADY = """
    import dataclasses

    @dataclasses.dataclass(frozen=True)
    class Point:
        x: object

    def run():
        return list({elements})
"""


@pytest.mark.parametrize(
    ("elements", "order"),
    [
        ("{1, 2, 3}", "latent"),
        ("{(1, 2), (2, 1)}", "latent"),
        ("{Point(1), Point(2)}", "latent"),
        ("{Point('a'), Point('b')}", "varies"),
        ("{Point(Point), Point(run)}", "varies"),
        ("{(1, 'a'), (2, 'b')}", "varies"),
    ],
)
def test_hashes_tell_varies_from_latent(elements, order):
    (finding,) = check_source(STEADY.format(elements=elements), strict=True).findings
    assert finding.order == order


def test_a_latent_difference_is_a_note_but_a_latent_failure_is_a_finding():
    report = check_source("def run():\n    return list({1, 2, 3})\n")
    assert report.status == "clean"
    assert "target.py:2" in report.notes[0]
    (finding,) = check_source("def run():\n    assert next(iter({1, 2})) == 1\n").findings
    assert (finding.kind, finding.order) == ("wrong", "latent")


def test_few_orders_are_all_run_and_many_are_run_as_asked():
    few = check_source("def run():\n    return sorted({'a', 'b', 'c'})\n", orders=50)
    assert (few.variants, few.details["exhaustive"]) == (6, True)
    many = check_source("def run():\n    return sorted(set('abcdefgh'))\n", orders=50)
    assert (many.variants, many.details["exhaustive"]) == (50, False)


def test_findings_do_not_depend_on_jobs_or_line_numbers():
    source = "def run():\n    a = list(set('abcde'))\n    assert set('vwxyz').pop() != 'x'\n    return a\n"
    alone, shared = (check_source(source, seed=3, jobs=jobs) for jobs in (1, 2))
    assert alone.findings == shared.findings
    assert len(alone.findings) == 2
    moved = check_source("\n\n" + source.replace("'abcde'))", "'abcde'))  # why"), seed=4)
    assert {finding.id for finding in moved.findings} == {finding.id for finding in alone.findings}


@pytest.mark.parametrize("seed", range(20))
def test_smallest_subset_finds_exactly_the_needed_items(seed):
    rng = random.Random(seed)
    items = list(range(rng.randrange(1, 200)))
    needed = set(rng.sample(items, rng.randint(1, min(3, len(items)))))
    assert smallest_subset(items, lambda part: needed <= set(part)) == sorted(needed)


@pytest.mark.parametrize("draw", ["uuid.uuid4().hex", "random.random()", "list(NAMES)", "f'{id(run)}'"])
def test_the_caller_shown_is_the_one_that_mattered(draw):
    source = f"""
        import random, uuid

        NAMES = {{"a", "b"}}

        def fresh():
            return {draw}

        def run():
            before = fresh()
            label = fresh()  # blame
            after = fresh()
            return label
    """
    assert blamed(check_source(source, orders=2), "caller") == marked()


def test_a_target_that_stalls_while_allocations_are_traced_keeps_its_line():
    source = """
        import time, tracemalloc

        def run():
            time.sleep(300 * tracemalloc.is_tracing())
            return list({"a", "b"})  # blame
    """
    (finding,) = check_source(source, orders=2).findings
    assert (finding.kind, {finding.blame[0].line}) == ("divergent", marked())
