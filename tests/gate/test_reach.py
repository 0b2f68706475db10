"""Which changed lines ran, and which of them met a real choice."""

from anyorder.harness.guest.reach import MET_CHOICE, RAN, TOOK_ORDER
from anyorder.harness.order import Order
from anyorder.harness.session import Session
from anyorder.harness.target import Target

TRACED = """\
import collections

def walk(items):
    return [item for item in items]

def run():
    one = set()  # TOOK_ORDER
    two = set()  # MET_CHOICE
    table = collections.defaultdict(set)  # MET_CHOICE
    one.add(1), two.update("ab"), table[0].update("ab")  # RAN
    first = list(one)  # TOOK_ORDER
    walk(set("xy"))  # MET_CHOICE
    if not first:  # RAN
        return list(two)  # None
    return walk(two), walk(table[0])  # RAN
"""


def test_a_line_meets_a_choice_if_a_set_that_it_walks_or_makes_has_two_elements(tmp_path):
    file = tmp_path / "case.py"
    file.write_text(TRACED)
    levels = {"RAN": RAN, "TOOK_ORDER": TOOK_ORDER, "MET_CHOICE": MET_CHOICE, "None": None}
    marked = {at: levels[line.split("# ")[1]] for at, line in enumerate(TRACED.split("\n"), 1) if "#" in line}
    with Session(Target.parse("case.py::run", tmp_path), folder=tmp_path) as session:
        run = session.run(Order(), lines={str(file): list(marked)})
        assert run.outcome.value == session.run(Order()).outcome.value
    reached = {line: level for _, line, level in run.facts["reached"]}
    assert {line: reached.get(line) for line in marked} == marked
