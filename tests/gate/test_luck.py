"""A rare bug that only one side's search meets is neither new nor fixed."""

import contextlib

import pytest

from anyorder.harness.checks.checking import CheckSpec, explore
from anyorder.harness.checks.matching import Side, counterpart
from anyorder.harness.checks.runner import Runner
from anyorder.harness.engine.target import Target

# Fails in one order of 120, which no single swap or reversal gives.
RARE = """
def spell(letters):
    return "".join(letter for letter in set(letters))

def run():
    assert spell("abcde") != "cadeb"
"""
MEETS_IT, MISSES_IT = 100, 2  # Orders; fewer than exist, so the search shuffles.


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    with contextlib.ExitStack() as guests:

        def run(name, source, orders, seeds=(0,)):
            folder = tmp_path_factory.mktemp("side")
            (folder / name).write_text(source)
            spec = CheckSpec(Target.parse(f"{name}::run", folder), folder)
            runner = guests.enter_context(Runner(spec.new_session))
            tries = (Side(spec, explore(spec, runner, seed, orders, None), folder) for seed in seeds)
            return next(side for side in tries if bool(side.found) == (orders == MEETS_IT))

        yield run


@pytest.fixture(scope="module")
def lucky(search):
    return search("case.py", RARE, MEETS_IT, range(20))


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("case.py", "\n\n" + RARE),
        ("renamed.py", RARE.replace("spell", "write").replace("letter ", "each ")),
        ("case.py", RARE.replace("    assert", '    spell("xy")\n    assert')),
    ],
    ids=["moved", "renamed and reworded", "called once more"],
)
def test_its_very_order_finds_it_on_the_other_side(search, lucky, name, source):
    twin = counterpart(lucky.found[0], lucky, search(name, source, MISSES_IT))
    assert (twin.finding.kind, twin.finding.blame[0].source[:14]) == ("wrong", 'return "".join')


def test_a_side_without_the_bug_has_no_counterpart(search, lucky):
    mended = search("case.py", RARE.replace("set(letters)", "sorted(set(letters))"), MISSES_IT)
    assert counterpart(lucky.found[0], lucky, mended) is None
