"""`--vary history`: a later call gives what the first gave, or the variable responsible is named."""

import pytest
from engine_helpers import blamed, check_source, marked, write

from anyorder.harness import replay
from anyorder.harness.engine.process import Process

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


def test_a_set_that_matters_only_in_a_later_call_gets_its_line():
    source = """
        SLOTS = []
        class Slot:
            def __init__(self, number, name):
                self.number, self.name = number, name
        def run():
            SLOTS.append(Slot(0, f"call {len(SLOTS)}"))
            return sorted(set(SLOTS), key=lambda slot: slot.number)[0].name  # blame
    """
    (finding,) = check_source(source, vary=["history"], out="found").findings
    assert finding.blame[0].line in marked()
    assert "a second time" in finding.hints[0]
    assert replay(finding.reproducer).exit_code == 1
    write(source.replace("set(SLOTS)", "SLOTS"))
    assert replay(finding.reproducer).exit_code == 0


# As a native library's pool, its thread is unknown to `threading`, and is lost in a fork.
POOL = """
    import _thread, functools, queue
    @functools.cache
    def pool():
        tasks, results = queue.SimpleQueue(), queue.SimpleQueue()
        _thread.start_new_thread(lambda: [results.put(each) for each in iter(tasks.get, None)], ())
        return tasks, results
    {on_import}
    def run():
        tasks, results = pool()
        tasks.put(1)
        return results.get()
"""


@pytest.mark.slow
@pytest.mark.parametrize("on_import", ["", "pool()"])
def test_a_fork_that_hangs_for_want_of_a_native_thread_is_no_finding_and_no_history(on_import):
    report = check_source(POOL.format(on_import=on_import), timeout=0.5)
    assert (report.status, report.notes) == ("clean", [])


@pytest.mark.slow
def test_a_search_that_starts_again_does_not_wait_for_the_same_hang(monkeypatch):
    hangs, stop = [], Process._stop
    monkeypatch.setattr(Process, "_stop", lambda process, outcome: hangs.append(outcome) or stop(process, outcome))
    unsteady = "results.get(), time.time_ns(), id(tasks) * 0"  # With an id(), the search restarts its processes.
    source = POOL.format(on_import="import time").replace("results.get()", unsteady)
    report = check_source(source, timeout=2)
    assert [finding.order for finding in report.findings] == ["uncontrolled"]
    assert len(hangs) == 1


@pytest.mark.slow
def test_native_code_that_is_seeded_on_import_is_no_history_and_gets_its_line():
    source = """
        import ctypes, os
        libc = ctypes.CDLL(None)
        libc.srand(os.getpid())
        def run():
            first = libc.rand()  # blame
            return ["layout", first]
    """
    for vary in ([], ["history"]):
        report = check_source(source, vary=vary)
        assert [finding.order for finding in report.findings] == ["uncontrolled"]
        assert blamed(report) == marked()
        assert not any("second call" in note for note in report.notes)
