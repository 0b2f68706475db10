"""What differs within one order is set aside, and hides neither a bug nor the lack of a fix."""

import pytest
from engine_helpers import blamed, check_source, marked, write

from anyorder.harness import replay
from anyorder.harness.compare.noise import Noise
from anyorder.harness.engine.outcome import Outcome

STAMPED = """
    import datetime, hashlib, os, time

    def run():
        names = {walk}({{"i", "tmp"}})  # blame
        return {result}
"""


@pytest.mark.parametrize(
    "result",
    [
        "'\\n'.join([f'// at {time.time_ns()}', *names])",
        "f'{datetime.datetime.now()} {names} in {time.perf_counter():.7f} s'",
        "[f'{name} {time.time()}' for name in names]",
        "{'pid': os.getpid(), 'sizes': [len(name) + ord(name[0]) for name in names]}",
        "names, ['x'] * (os.getpid() % 1000), hashlib.md5(b'%d' % os.getpid()).hexdigest()",
    ],
)
def test_a_bug_beside_a_timestamp_is_blamed(result):
    report = check_source(STAMPED.format(walk="list", result=result), orders=2)
    assert sorted(finding.order for finding in report.findings) == ["uncontrolled", "varies"]
    assert blamed(report) == marked()
    assert any("were ignored" in note for note in report.notes)


@pytest.mark.parametrize(
    ("one", "other", "same", "different"),
    [
        ("t=101 n=1 n=2", "t=102 n=1 n=2", "t=7 n=1 n=2", "t=101 n=2 n=1"),
        ("5 1 2", "6 1 2", "7 1 2", "5 2 1"),
        ("by ann: a b", "by bob: a b", "by eve: a b", "by ann: b a"),
        ("a\nx\nb", "a\ny\nz\nb", "a\nb", "b\nx\na"),
    ],
)
def test_no_steady_part_is_set_aside(one, other, same, different):
    noise = Noise()
    assert noise.learn(Outcome("returned", one), Outcome("returned", other))
    cleaned = [noise.removed_from(Outcome("returned", text)).value for text in (one, same, different)]
    assert cleaned[0] == cleaned[1] != cleaned[2]


@pytest.mark.parametrize(
    ("before", "walk", "after", "status"),
    [
        ("names", "list", "[time.time_ns(), *names]", 1),
        ("names", "sorted", "[time.time_ns(), *names]", 0),
        ("names", "list", "hashlib.md5(str([time.time_ns(), names]).encode()).hexdigest()", 3),
        ("names", "list", "None", 3),
        ("time.time_ns(), names", "list", "time.time_ns(), names", 1),
        ("time.time_ns(), names", "sorted", "time.time_ns(), [name.upper() for name in names]", 0),
    ],
)
def test_replay_says_fixed_only_of_what_it_compared(before, walk, after, status):
    report = check_source(STAMPED.format(walk="list", result=before), orders=2, out="found")
    (finding,) = (finding for finding in report.findings if finding.blame)
    write(STAMPED.format(walk=walk, result=after))
    assert replay(finding.reproducer).exit_code == status
