"""A failure that depends on how a graph is listed comes down to one swap and one line."""

import json
from pathlib import Path
from random import Random

import pytest
from fuzz_helpers import campaign, corpus

from anyorder.fuzz.replay import replay
from anyorder.harness.blame.swaps import explain_order, presentation_data
from anyorder.harness.guest.graphs.presentation import REVERSED, Arranger
from anyorder.harness.stored.reproducer import Reproducer


def test_the_first_of_the_incoming_edges_gets_its_line_and_both_edges(tmp_path):
    report = campaign("LeftOperand", tmp_path, programs=1, corpus=corpus(tmp_path))
    [finding], [data] = report.findings, report.to_data()["findings"]
    assert (finding.kind, finding.order) == ("wrong", "latent") and "graph was built" in finding.summary
    assert data["swap"] == {"kind": "edges", "first": "n1 -> n2.x1: A[1]", "second": "n1 -> n2.x0: A[0]"}
    assert finding.blame[0].role == "iterated" and "The line that reads the graph" in finding.blame[0].source
    path = Path(finding.reproducer)
    failing, passing = (path.with_suffix("").joinpath(f"{name}.air").read_text() for name in ("failing", "passing"))
    assert failing.index("n2.x1") < failing.index("n2.x0") and passing.index("n2.x0") < passing.index("n2.x1")
    page = (tmp_path / "report.html").read_text()
    assert "Failing listing" in page and page.count('<div class="drawing">') == 4
    again = replay(Reproducer.load(path), path)
    assert (again.notes, again.findings[0].swap) == ([], finding.swap)


def test_two_correct_outputs_are_a_counted_note_and_with_strict_a_finding(tmp_path):
    options = {"programs": 1, "corpus": corpus(tmp_path)}
    lenient = campaign("NamesFirstOperand", tmp_path / "lenient", **options)
    assert lenient.status == "clean" and any(note.startswith("1 time, a pass gave two") for note in lenient.notes)
    [finding] = campaign("NamesFirstOperand", tmp_path / "strict", strict=True, **options).findings
    assert (finding.kind, finding.swap.kind) == ("divergent", "edges") and "in_edges" in finding.blame[0].source
    assert replay(Reproducer.load(Path(finding.reproducer)), Path(finding.reproducer)).status == "findings"
    assert campaign("Relabel", tmp_path / "steady", strict=True, **options).status == "clean"


def listed(needs, presentation):
    arrange = Arranger(json.loads(json.dumps(presentation_data(presentation))))
    order = list(arrange("nodes", needs, needs=needs.get))
    assert all(order.index(need) < order.index(name) for name in needs for need in needs[name])
    return order, arrange.report()


@pytest.mark.parametrize("seed", range(40))
def test_the_swap_is_the_pair_that_matters_and_every_listing_on_the_way_is_topological(seed):
    rng = Random(seed)
    names = [f"n{number}" for number in range(rng.randint(4, 30))]
    needs = {name: [each for each in names[:at] if at > 1 and rng.random() < 0.1] for at, name in enumerate(names)}
    other = rng.choice([REVERSED, -rng.randrange(2, 99)])
    order, _ = listed(needs, other)
    inverted = [(a, b) for at, a in enumerate(order) for b in order[at + 1 :] if names.index(a) > names.index(b)]
    first, second = rng.choice(inverted)

    def run(presentation):
        order, report = listed(needs, presentation)
        return order.index(first) < order.index(second), report

    cause = explain_order(run, other, 0)
    assert (cause.swap.first, cause.swap.second, cause.places) == (first, second, ())


def test_a_verdict_that_does_not_hold_on_a_rerun_accuses_no_swap():
    needs, runs = {name: [] for name in "abcd"}, []

    def run(presentation):
        runs.append(presentation)
        return len(runs) == 1, listed(needs, presentation)[1]

    assert explain_order(run, REVERSED, 0) is None


def test_an_arrangement_for_another_program_leaves_this_one_as_written():
    assert Arranger({"orders": {"nodes": [2, 0, 1]}})("nodes", "ab") == ["a", "b"]
