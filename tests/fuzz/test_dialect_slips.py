"""A slip in a user's `Dialect` is named. It is neither charged to a pass nor taken for "clean"."""

import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest
from fuzz_helpers import TESTS

from anyorder.fuzz.campaign import Settings, run_campaign
from anyorder.fuzz.campaign.single import reduce_file
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.model import BASE, Case, PassStep
from anyorder.fuzz.registry import open_target
from anyorder.fuzz.replay import replay
from anyorder.fuzz.targets import TargetSpec
from anyorder.harness.errors import UsageError
from anyorder.harness.stored.reproducer import Reproducer

SLIPS = """
import itertools, os, random
from expressions import Expressions

def pad(nodes):
    return [*nodes, ("unused", "add", "x", "y")]

def with_passes(**passes):
    return type("Target", (Expressions,), {"passes": lambda self: passes})

Sound = with_passes(pad=pad)
Counts = with_passes(pad=lambda nodes: nodes.append(("unused", "add", "x", "y")) or 1)
Pairs = with_passes(pad=lambda nodes: (pad(nodes), True))
NeedsContext = with_passes(pad=lambda context, nodes: nodes)
Relists = with_passes(relist=sorted)
Adds = with_passes(add=lambda nodes: [(name, "add", *operands) for name, _, *operands in nodes])

class Listed(Sound):
    def passes(self): return [pad]

class Misspelt(Sound):
    accessors = [(Sound, "nodez")]

class Silent(Adds):
    def run(self, nodes, rng): super().run(nodes, rng)

class Opaque(Adds):
    def run(self, nodes, rng): return object()

class Lazy(Adds):
    def run(self, nodes, rng): yield Expressions.run(self, nodes, rng)

class OwnChance(Sound):
    def run(self, nodes, rng): return random.random()

class Stamps(Sound):
    stamps = itertools.count()
    def print(self, nodes): return f"stamp{next(self.stamps)} add x y\\n" + super().print(nodes)

class Prints(Sound):
    def print(self, nodes): print(super().print(nodes))

class Raises(Sound):
    def run(self, nodes, rng): return {}["out"]

class Forgets(Sound):
    def present(self, nodes, arrange): super().present(nodes, arrange)

class NeverArranges(Sound):
    def present(self, nodes, arrange): return nodes

class NoNeeds(Sound):
    def present(self, nodes, arrange): return arrange("nodes", nodes)

class SaysFalse(with_passes(drop=lambda nodes: [each for each in nodes if each[0] != "out"])):
    run = property()
    def validate(self, nodes): return any(name == "out" for name, *_ in nodes)

class Rounds(Sound):
    def run(self, nodes, rng): return 1 + len(nodes) * 1e-12

class Unordered(Relists):
    def run(self, nodes, rng): return sorted(nodes)

class Schedules(Unordered):
    def is_rewritten(self, before, after): return True

class Numbers(Sound):
    def print(self, nodes):
        names = {name: f"v{at}" for at, (name, *_) in enumerate(nodes) if name != "out"}
        return super().print([[names.get(word, word) for word in node] for node in nodes])

def breaks_if_b_is_first(nodes):
    return [(name, "sub", *operands) for name, _, *operands in nodes] if nodes[0][0] == "b" else None

Hidden = with_passes(pad=pad, hidden=breaks_if_b_is_first)

class Cursor:
    def __init__(self, nodes): self._left = list(nodes)
    def __iter__(self): return self
    def __next__(self):
        if not self._left: raise StopIteration
        return self._left.pop(0)

class Block:
    def __init__(self, nodes): self._nodes = list(nodes)
    def __iter__(self): return Cursor(self._nodes)
    def __len__(self): return len(self._nodes)
    @property
    def nodes(self): return list(self._nodes)

class Names:
    def __iter__(self): return map(str, itertools.count())

class Work(list):
    def __iter__(self): yield from list.__iter__(self)

def walks(block):
    work = Work([next(iter(Names()))])
    for _ in work:
        work += [0] * (len(work) < 3)
    assert len(work) == 3
    return Block(breaks_if_b_is_first([node for node in block]) or block)

def asks(block):
    return Block(breaks_if_b_is_first(block.nodes) or block)

class Blocks(with_passes(walks=walks, asks=asks)):
    accessors = [(Block, "nodes")]
    def parse(self, text): return Block(super().parse(text))
    def present(self, block, arrange): return Block(super().present(block, arrange))

class Sums:
    def passes(self): return {"fold": lambda terms: sum(terms[:-1])}
    def parse(self, text): return eval(text)
    def print(self, terms): return repr(terms)
    def present(self, terms, arrange): return terms if isinstance(terms, int) else arrange("terms", terms)
    def run(self, terms, rng): return terms if isinstance(terms, int) else sum(terms)
    def generate(self, rng): return rng.sample(range(1, 9), 3)

class Halved(list):
    def __iter__(self): raise ValueError("half a program")

Malformed = with_passes(halve=Halved)

class SometimesVoid(with_passes(pad=lambda nodes: pad(nodes) if len(nodes) > 3 else [][0])):
    def run(self, nodes, rng): return super().run(nodes, rng) if len(nodes) > 3 else None

made = []

def dumps(nodes):
    made or (os.mkdir("dump"), made.append(True))
    return pad(nodes)

Dumps = with_passes(dumps=dumps)
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    shutil.copy(TESTS.parent / "examples" / "expressions.py", tmp_path)
    (tmp_path / "slips.py").write_text(SLIPS)
    (tmp_path / "two.expr").write_text("a add x y\nb mul x y\nout add a b\n")
    monkeypatch.chdir(tmp_path)


def spec(name):
    return TargetSpec(f"slips:{name}", python=sys.executable)


def fuzz(name, programs=16, **options):
    return run_campaign(Settings(spec(name), seed=1, programs=programs, **options))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Listed", "must give a dict"),
        ("NeedsContext", "of the program alone"),
        ("Misspelt", "no method or property"),
        ("Prints", r"print\(\) must return the text"),
    ],
)
def test_a_member_that_cannot_serve_is_refused(name, message):
    with pytest.raises(UsageError, match=message):
        fuzz(name)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("Pairs", "the pass returned a tuple"),
        ("Silent", "nothing to compare"),
        ("Opaque", "nothing to compare"),
        ("OwnChance", "run() gives different results"),
        ("Stamps", "print() gives two texts"),
        ("Raises", "KeyError: 'out', in run() at slips.py:"),
        ("Forgets", "present() must use what `arrange` returns"),
        ("NeverArranges", "no order was varied"),
        ("NoNeeds", "present() often changed"),
        ("Unordered", "define is_rewritten() to count them"),
    ],
)
def test_a_campaign_that_could_show_nothing_says_why(name, reason):
    report = fuzz(name)
    assert report.status == "inconclusive" and reason in " ".join(report.to_data()["notes"])


@pytest.mark.parametrize("name", ["Counts", "Schedules", "Numbers"])
def test_a_correct_pass_is_clean_even_under_strict(name):
    report = fuzz(name, strict=True)
    assert report.status == "clean" and all(row["presented"] for row in report.details["passes"].values())


@pytest.mark.parametrize(
    ("name", "difference"), [("Lazy", "result[0] is"), ("SaysFalse", "returned False"), ("Rounds", "only rounding")]
)
def test_every_form_of_an_answer_is_heard(name, difference):
    [finding] = fuzz(name, programs=4).findings
    assert difference in finding.difference


@pytest.mark.parametrize(("name", "kind"), [("Sums", "wrong"), ("Malformed", "invalid"), ("SometimesVoid", "crash")])
def test_a_fault_of_a_pass_is_not_taken_for_a_slip(name, kind):
    assert [each.kind for each in fuzz(name).findings] == [kind]


def test_a_run_alone_does_not_meet_the_files_of_earlier_runs():
    with closing(open_target(spec("Dumps"))) as target:
        executor, case = Executor(target), Case(target.make_program(1), (PassStep("dumps"),))
        ways = executor.observe, executor.observe_alone, executor.observe
        assert [observe(case, BASE).failure for observe in ways] == [None] * 3


def test_a_target_that_runs_nothing_does_not_use_up_its_time():
    assert fuzz("Raises", programs=5000).programs < 300


def test_a_pass_that_applies_in_another_listing_only_is_not_hidden_by_one_that_always_does():
    [finding] = fuzz("Hidden", programs=30, corpus=(Path("two.expr"),)).findings
    assert (finding.swap.first, finding.swap.second) == ("b", "a")
    assert reduce_file(Path("two.expr"), spec("Hidden"), Path("reduced"), 5)[0].findings


def test_the_line_is_found_through_an_iterator_of_the_ir_and_through_a_named_property():
    findings = fuzz("Blocks", programs=30, corpus=(Path("two.expr"),)).findings
    assert {each.pass_name: each.blame[0].function for each in findings} == {"walks": "walks", "asks": "asks"}


@pytest.mark.parametrize("python", [None, sys.executable])
def test_a_replay_without_the_irs_package_is_inconclusive(python, monkeypatch):
    path = Path(fuzz("Adds", programs=4).findings[0].reproducer)
    Path("elsewhere.py").write_text("import not_installed\n")
    path.write_text(path.read_text().replace("slips:Adds", "elsewhere:Adds"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert "not_installed" in replay(Reproducer.load(path), path, python).inconclusive
