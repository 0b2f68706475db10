"""An IR that is not ours, through the public protocol."""

import shutil
import sys
import venv
from contextlib import closing
from pathlib import Path

import pytest
from fuzz_helpers import TESTS

from anyorder.fuzz.campaign import Settings, loop, run_campaign, start
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.tasks import Recipe, Search
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.judge.failures import failures_in
from anyorder.fuzz.model import BASE, Case, CaseVariant, PassStep
from anyorder.fuzz.registry import open_target
from anyorder.fuzz.replay import replay
from anyorder.fuzz.targets import TargetSpec
from anyorder.harness.errors import UsageError
from anyorder.harness.guest.graphs.presentation import REVERSED
from anyorder.harness.stored.reproducer import Reproducer

EXAMPLE = TESTS.parent / "examples" / "expressions.py"
VARIATIONS = """
from expressions import Expressions

class Sound(Expressions):
    def passes(self):
        return {"pad": lambda nodes: [*nodes, ("unused", "add", "x", "y")]}

class Scrambles(Sound):
    def present(self, nodes, arrange):
        return [(name, operator, *arrange("operands", operands)) for name, operator, *operands in nodes]

class Unrunnable(Sound):
    def generate(self, rng):
        return super().generate(rng)[: -1 if rng.random() < 0.5 else None]

class Drawn(Sound):
    generate = property()
    def strategy(self):
        from hypothesis import strategies
        return strategies.randoms(use_true_random=True).map(Expressions().generate)

class Counts(Sound):
    names = __import__("itertools").count()
    def passes(self):
        return {"pad": lambda nodes: [*nodes, (f"fresh{next(self.names)}", "add", "x", "y")]}

class Unsorted(Sound):
    def parse(self, text):
        nodes = super().parse(text)
        assert nodes[-1][0] in ("out", "unused")
        return nodes
    def present(self, nodes, arrange):
        return arrange("nodes", nodes)

def crashes_twice(nodes):
    known = {"x", "y"}
    for name, _, *operands in nodes:
        if not known.issuperset(operands):
            raise ValueError("undefined")
        known.add(name)
    raise ValueError("unfinished")

class UnsortedAndCrashes(Unsorted):
    def passes(self):
        return {"crashes_twice": crashes_twice}

class Slow(Expressions):
    def passes(self):
        return {"drop": lambda nodes: __import__("time").sleep(0.3) or nodes[:-1]}

class SlowOnLarge(Sound):
    effort = {"timeout": 0.6}
    def read(self, path):
        return {"text": open(path).read(), "large": True}
    def passes(self):
        pad = super().passes()["pad"]
        return {"pad": pad, "slow": lambda nodes: __import__("time").sleep(0.8) or pad(nodes)}

def needs_t0_first(nodes):
    for name, *_ in nodes:
        assert name != "t1"
        if name == "t0":
            return [*nodes, ("unused", "add", "x", "y")]

class Crashes(Sound):
    smaller = property()
    def passes(self):
        return {"needs_t0_first": needs_t0_first}

class Mutates(Crashes):
    def mutate(self, nodes, rng):
        return [("t1", "add", "x", "y"), *nodes]

class Incomplete:
    def passes(self):
        return {}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    shutil.copy(EXAMPLE, tmp_path)
    (tmp_path / "variations.py").write_text(VARIATIONS)
    monkeypatch.chdir(tmp_path)


def fuzz(name, python=sys.executable, **options):
    return run_campaign(Settings(TargetSpec(name, python=python), seed=1, **options))


def test_the_example_gets_its_swap_and_line_where_anyorder_is_not_installed(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    python = str(tmp_path / "bare" / "bin" / "python")
    [finding] = fuzz("expressions.py:Expressions", python, programs=400, max_findings=1).findings
    assert len(EXAMPLE.read_text().splitlines()) <= 60
    assert (finding.kind, finding.nodes, finding.swap.kind, finding.swap.second) == ("wrong", 2, "nodes", "out")
    assert finding.blame[0].source == "for name, operator, *operands in nodes:"
    assert Path("found/report.html").read_text().count('<div class="drawing">') == 4
    path = Path(finding.reproducer)
    assert [each.swap for each in replay(Reproducer.load(path), path, python).findings] == [finding.swap]
    mended = EXAMPLE.read_text().replace("if alias[name] == name:", "if alias[name] == name or name == 'out':")
    Path("expressions.py").write_text(mended)
    assert replay(Reproducer.load(path), path, python).status == "clean"


def test_a_corpus_is_read_as_people_save_it_and_a_bad_file_is_named():
    Path("mes données").mkdir()
    Path("mes données/good one.expr").write_bytes(b"\xef\xbb\xbft add x y\r\n\r\nout mul t t\r\n")
    Path("mes données/latin.expr").write_bytes(b"\xe9")
    Path("mes données/open.expr").write_text("t add x y\n")
    report = fuzz("variations:Sound", programs=2, corpus=(Path("mes données"),))
    why = {Path(row.name).name: row.why_unjudged for row in report.account if row.kind == "program"}
    assert why["good one.expr"] is None
    assert "it is not UTF-8" in why["latin.expr"] and "KeyError: 'out'" in why["open.expr"]


@pytest.mark.slow
@pytest.mark.parametrize(("first_node", "is_said"), [("t2", True), ("t1", False)])
def test_a_note_says_if_only_changed_copies_of_the_corpus_fail(first_node, is_said):
    Path("mine.expr").write_text(f"{first_node} add x y\nt0 mul x {first_node}\nout mul t0 t0\n")
    report = fuzz("variations:Mutates", seconds=30, max_findings=1, corpus=(Path("mine.expr"),))
    assert any("no `smaller` method" in hint for hint in report.findings[0].hints)
    assert any("give --programs 1" in note for note in report.notes) == is_said


def test_a_presentation_that_changes_the_program_is_not_charged_to_a_pass():
    report = fuzz("variations:Scrambles", programs=20)
    assert not report.findings and any("present() changed its meaning" in note for note in report.notes)


def test_a_crash_as_written_does_not_vouch_for_a_broken_listing_that_crashes_elsewhere():
    with closing(open_target(TargetSpec("variations:UnsortedAndCrashes"))) as target:
        executor, case = Executor(target), Case(target.make_program(1), (PassStep("crashes_twice"),))
        as_written, backwards = executor.observe_all([(case, BASE), (case, CaseVariant(BASE.order, REVERSED))])
        runs = target.session.runs
        [found] = failures_in(executor, [as_written, backwards])
        assert "unfinished" in found.failure.message and target.session.runs == runs
    assert backwards.failure is None and "changed its meaning" in backwards.result.skipped


def test_a_campaign_that_drops_many_programs_is_inconclusive():
    report = fuzz("variations:Unrunnable", programs=20)
    assert report.details["dropped"] > 2 and "could not be run even untransformed" in report.inconclusive


def test_programs_may_come_from_a_hypothesis_strategy():
    report = fuzz("variations:Drawn", programs=3)
    assert (report.status, report.programs) == ("clean", 3)


@pytest.mark.parametrize(("name", "message"), [("Incomplete", "lacks the method parse"), ("Absent", "Absent")])
def test_a_class_that_cannot_serve_is_refused(name, message):
    with pytest.raises(UsageError, match=message):
        fuzz(f"variations:{name}", programs=1)


def test_what_earlier_runs_left_in_a_shared_process_is_no_finding():
    report = fuzz("variations:Counts", programs=60)
    assert report.status == "clean" and any("did not happen again in a new process" in note for note in report.notes)


def test_a_presentation_that_cannot_be_parsed_is_not_charged_to_a_pass():
    assert not fuzz("variations:Unsorted", programs=8).findings


def test_a_crash_gets_the_line_that_read_the_order():
    [finding] = fuzz("variations:Crashes", programs=8).findings
    assert (finding.kind, finding.blame[0].source) == ("crash", "for name, *_ in nodes:")


def test_a_slow_pass_is_given_one_case_at_a_time():
    with closing(open_target(TargetSpec("variations:Slow"))) as target:
        recipes = tuple(Recipe(number, number) for number in range(12))
        searched = Searcher(Executor(target), Search(recipes, {"drop": 1.0}, turn=0.1)).run()
    assert (searched.tally.programs, len(searched.failures)) == (1, 1)


@pytest.mark.slow
def test_by_default_a_large_program_gets_the_time_that_its_slow_passes_need(monkeypatch):
    monkeypatch.setattr(start, "DEFAULT_SECONDS", 0.01)
    monkeypatch.setattr(loop, "_LATE_SEARCH_SECONDS", 0.0)
    Path("large.expr").write_text("a add x y\nb mul x y\nc add x x\nd mul a b\nout add c d\n")
    report = fuzz("variations:SlowOnLarge", corpus=(Path("large.expr"),))
    assert [(row["verdict"], row["listings"] >= 4) for row in report.details["models"]] == [("same", True)] * 2
    assert report.status == "clean"
    hurried = fuzz("variations:SlowOnLarge", corpus=(Path("large.expr"),), seconds=0.01, out=Path("hurried"))
    assert hurried.status == "inconclusive"
