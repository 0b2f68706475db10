"""`--vary history`: a later call gives what the first gave, or the variable responsible is named."""

import pytest
from engine_helpers import blamed, check_source, marked, write

from anyorder.harness import replay

LIBRARY = """
    import functools, itertools

    CALLS, LOG = 0, []
    NUMBERS, NAMES = itertools.count(), {}

    class Node:
        made = 0

    class Leaf(Node):
        pass

    class Namer:
        def __init__(self):
            self.state = {"next": 0}

    NAMER = Namer()

    def counter():
        count = 0
        def step():
            nonlocal count
            count += 1  # closure
            return count
        return step

    step = counter()

    @functools.cache
    def harmless(name):
        return name.upper()

    def fresh():
        global CALLS
        CALLS += 1  # global
        LOG.append(harmless("x"))
        Leaf.made += 1  # inherited
        NAMER.state["next"] += 1  # singleton
        NAMES[f"n{len(NAMES)}"] = None  # registry
        number = next(NUMBERS)  # count
        kinds = {"global": CALLS, "inherited": Leaf.made, "singleton": NAMER.state["next"], "registry": list(NAMES)}
        return {**kinds, "count": number, "closure": step()}
"""
TARGET = "def run():\n    import names\n    return names.fresh()[{!r}]\n"


def test_each_variable_that_leaks_is_named_with_the_line_that_changes_it():
    write(LIBRARY, "names.py")
    report = check_source("import names\n\ndef run():\n    return names.fresh()\n", vary="history", orders=2)
    named = {finding.summary.split()[6].rstrip(","): finding.blame[0].source for finding in report.findings}
    assert {name: source.rpartition("# ")[2] for name, source in named.items()} == {
        "names.CALLS": "global",
        "names.Leaf.made": "inherited",
        "names.NAMER": "singleton",
        "names.NAMES": "registry",
        "names.NUMBERS": "count",
        "names.step": "closure",
    }


def test_it_replays_until_the_leak_is_mended_and_is_a_note_without_the_flag():
    write(LIBRARY, "names.py")
    (finding,) = check_source(TARGET.format("count"), vary="history", out="found").findings
    assert "names.NUMBERS" in finding.summary
    assert replay(finding.reproducer).exit_code == 1
    report = check_source(TARGET.format("count"))
    assert report.status == "clean"
    assert "--vary history" in report.notes[0]
    write("def run():\n    return 1\n")
    assert replay(finding.reproducer).exit_code == 0


def test_a_counter_that_shows_only_when_it_gains_a_digit():
    source = """
        import itertools

        NUMBERS = itertools.count(1)

        def run():
            names = {f"t{next(NUMBERS)}": role for role in ("load", "store")}  # blame
            return [names[name] for name in sorted(names)]
    """
    report = check_source(source, vary="history", orders=2)
    assert blamed(report) == marked()
    assert report.findings[0].failing_order == "call 5 in a process"


@pytest.mark.parametrize("result", ["1", "[len(SEEN) > 0, sorted({'a', 'b'})]"])
def test_state_that_does_not_reach_the_outcome_is_clean(result):
    source = f"""
        import uuid, warnings

        SEEN = set()

        def run():
            warnings.warn("shown once")
            name = uuid.uuid4()
            assert name not in SEEN
            SEEN.add(name)
            return {result}
    """
    assert check_source(source, vary="history", orders=2).status == "clean"


def test_a_leak_that_has_become_a_crash_still_fails_its_replay():
    leak = "calls = []\ndef run():\n    calls.append(1)\n    return {}\n"
    (finding,) = check_source(leak.format("len(calls)"), vary="history", orders=2, out="found").findings
    write(leak.format("[0, 1][len(calls)]"))
    assert [each.kind for each in replay(finding.reproducer).findings] == ["crash"]
