"""What real IRs need of a plug-in's class: controls, declared outputs, declining, and files that name their passes."""

import json
import sys
from pathlib import Path

import pytest

from anyorder.fuzz.campaign import Settings, run_campaign
from anyorder.fuzz.controls import why_blind
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.model import BASE, Case, CaseVariant, PassStep, Subject, TargetSpec
from anyorder.fuzz.replay import replay
from anyorder.harness.engine.order import Order
from anyorder.harness.errors import UsageError
from anyorder.harness.guest.graphs.presentation import REVERSED
from anyorder.harness.stored.reproducer import Reproducer

SUMS = """
import collections, math, os, sys
import anyorder_guest

Outcome = collections.namedtuple("Outcome", "numbers changed")

def refuse(error):
    raise error

class Sums:
    def passes(self): return {"pad": lambda numbers: [*numbers, 0], "add": lambda numbers: [*numbers, -1]}
    def parse(self, text): return [int(word) for word in text.split()]
    def print(self, numbers): return "".join(f"{each}\\n" for each in numbers)
    def present(self, numbers, arrange): return arrange("items", numbers)
    def run(self, numbers, rng): return sum(numbers)

class Target(Sums):
"""
PROGRAM = Subject("1\n2\n3\n", "text")
REVERSAL = CaseVariant(Order(), REVERSED)


def sums(*members):
    return SUMS + "".join(f"    {member}\n" for member in members)


def only_pass(function):
    return f"def passes(self): return {{'it': {function}}}"


def observe(target, name="it", variant=BASE):
    return Executor(target).observe(Case(PROGRAM, (PassStep(name),)), variant)


@pytest.mark.parametrize(
    ("member", "why"),
    [
        ("def run(self, numbers, rng): return []", "nothing to compare"),
        ("def run(self, numbers, rng): return [math.nan] * len(numbers)", "nothing to compare"),
        ("def run(self, numbers, rng): return 'ok'", "run() showed no difference"),
        ("def run(self, numbers, rng): return rng.random()", "run() showed no difference"),
        (
            "def run(self, numbers, rng): return 1 if numbers == [1, 2, 3] else refuse(KeyError())",
            "run() showed no difference",
        ),
        ("run = property(); compare = lambda self, before, after, rng: None", "compare() showed no difference"),
        ("run = property(); validate = lambda self, numbers: True", "validate() accepted every"),
    ],
)
def test_an_oracle_that_cannot_object_fails_its_control(opened, member, why):
    assert why in why_blind(opened(sums(member)).controls(PROGRAM))


@pytest.mark.parametrize(
    "member",
    [
        "pass",
        "def run(self, numbers, rng, buffer=[0]): buffer[0] = sum(numbers) * rng.random(); return buffer",
        "run = property(); compare = lambda self, before, after, rng: sum(before) != sum(after)",
        "def run(self, numbers, rng): return sum(numbers) if len(numbers) == 3 else os.abort()",
        "def run(self, numbers, rng): return [0 for _ in iter(int, 1) if 0] if 0 in numbers else sum(numbers)",
    ],
)
def test_a_sound_oracle_passes_its_control_even_if_some_damage_ends_or_stalls_it(opened, member):
    assert why_blind(opened(sums(member)).controls(PROGRAM)) is None


@pytest.mark.parametrize("run", ["run = property()", "def run(self, numbers, rng): raise anyorder_guest.Declined"])
def test_what_cannot_be_run_is_only_validated(opened, run):
    target = opened(sums(run, "def validate(self, numbers): return min(numbers) >= 0"))
    assert target.controls(PROGRAM) is None and observe(target, "pad").result.is_only_validated


def test_a_false_of_numpy_means_invalid(opened):
    target = opened(sums("def validate(self, numbers): return (__import__('numpy').array(numbers) >= 0).all()"))
    assert observe(target, "pad").is_correct and observe(target, "add").failure.kind == "invalid"


@pytest.mark.parametrize(
    ("member", "named"),
    [
        ("def validate(self, numbers): return [each for each in numbers if each < 0]", "validate"),
        ("def validate(self, numbers): return 'negative' if -1 in numbers else None", "validate"),
        ("def validate(self, numbers): yield", "validate"),
        ("def compare(self, before, after, rng): return {'sum': 1} if before != after else None", "compare"),
        ("def compare(self, before, after, rng): return abs(sum(before) - sum(after))", "compare"),
        ("def present(self, numbers, arrange): return iter(numbers)", "present"),
        ("def size(self, numbers): return str(len(numbers))", "size"),
        ("def smaller(self, numbers): pass", "smaller"),
        ("def picture(self, numbers): return {}", "picture"),
        ("def copy(self, numbers): return numbers", "copy"),
    ],
)
def test_a_member_that_returns_something_unexpected_is_named(opened, member, named):
    target = opened(sums(member))
    with pytest.raises(UsageError, match=rf"{named}\(\) must"):
        target.oracle_for(PROGRAM)
        observe(target, "pad")
        observe(target, "add")


@pytest.mark.parametrize("ending", ["os.abort()", "os._exit(0)", "sys.exit(0)", "[0 for _ in iter(int, 1) if 0]"])
def test_an_output_that_ends_or_stalls_the_runtime_is_a_failure(opened, ending):
    run = f"def run(self, numbers, rng): return {ending} if -1 in numbers else sum(numbers)"
    assert observe(opened(sums(run, "effort = {'timeout': 0.4}")), "add").failure is not None


@pytest.mark.parametrize("ending", ["os.abort()", "os._exit(0)", "sys.exit(0)"])
def test_an_input_that_ends_the_runtime_is_charged_to_no_pass(opened, ending):
    assert observe(opened(sums(f"def run(self, numbers, rng): {ending}")), "pad").result.skipped


@pytest.mark.parametrize(
    ("function", "returns", "expected"),
    [
        ("lambda numbers: Outcome([*numbers, 0], True)", None, "no verdict"),
        ("lambda numbers: numbers.append(0) or 'done'", None, "no verdict"),
        ("lambda numbers: numbers.append(0) or [0]", None, "no verdict"),
        ("lambda numbers: numbers.append(0) or [0]", "'in place'", "1\n2\n3\n0\n"),
        ("lambda numbers: Outcome([*numbers, 0], True)", "{'it': lambda outcome: outcome.numbers}", "1\n2\n3\n0\n"),
        ("lambda numbers: Outcome([*numbers, 0], True)", "lambda outcome: outcome.numbers", "1\n2\n3\n0\n"),
        ("lambda numbers: Outcome([*numbers, 0], True)", "lambda outcome: outcome.misspelt", "no verdict"),
        ("lambda numbers: numbers.append(0) or [0]", "'program'", "wrong"),
        ("lambda numbers: sys.exit(0)", None, "crash"),
    ],
)
def test_a_pass_declares_what_it_returns_or_the_guess_is_safe(opened, function, returns, expected):
    seen = observe(opened(sums(only_pass(function), f"returns = {returns}")))
    assert (seen.failure.kind if seen.failure else seen.result.skipped[:10] or seen.result.program) == expected


@pytest.mark.parametrize(
    ("refusal", "as_written", "reversed_"),
    [
        ("numbers[0] == 3 and refuse(anyorder_guest.Declined())", None, None),
        ("refuse(KeyError())", None, None),
        ("numbers[0] == 3 and refuse(KeyError())", None, "crash"),
        ("refuse(ValueError())", "crash", "crash"),
    ],
)
def test_a_pass_may_decline_but_not_one_listing_alone_by_an_error(opened, refusal, as_written, reversed_):
    target = opened(sums(only_pass(f"lambda numbers: {refusal}"), "declines = (KeyError,)"))
    seen = [observe(target, variant=variant) for variant in (BASE, REVERSAL)]
    assert [each.failure and each.failure.kind for each in seen] == [as_written, reversed_]
    assert not any(each.result.applications for each in seen)


@pytest.mark.parametrize(
    ("function", "rejections", "as_written", "reversed_"),
    [
        ("lambda numbers: [*numbers, -1]", "KeyError", None, None),
        ("lambda numbers: [*numbers, -1]", "IndexError", "invalid", "invalid"),
        ("lambda numbers: [*numbers, 1 - numbers[0]]", "KeyError", None, "invalid"),
    ],
)
def test_a_verifier_may_refuse_a_program_but_not_one_listing_alone(opened, function, rejections, as_written, reversed_):
    validate = "def validate(self, numbers): min(numbers) < 0 and refuse(KeyError()); return True"
    target = opened(sums(only_pass(function), validate, f"rejections = {rejections}"))
    seen = [observe(target, variant=variant) for variant in (BASE, REVERSAL)]
    assert [each.failure and each.failure.kind for each in seen] == [as_written, reversed_]


PIPELINES = """
    suffixes = (".sums",)
    def passes(self):
        idle = {f"idle{number}": lambda numbers: None for number in range(30)}
        return {**idle, "push": lambda numbers, *, value: [value, *numbers], "trim": trim}
    def parse(self, data): return list(data) if isinstance(data, bytes) else super().parse(data)
    def print(self, numbers): return bytes(numbers)
    def show(self, numbers): return super().print(numbers)
    def run(self, numbers, rng, inputs): return sum(numbers) * inputs["factor"]
    def smaller(self, numbers): return [numbers[:at] + numbers[at + 1 :] for at in range(len(numbers))]
    def export(self, numbers, name, finding): return {"reproduce.py": f"{name}({numbers}, {finding['options']})"}
    def read(self, path):
        numbers = list(open(path, "rb").read())
        setup, passes = [("push", {"value": 9})], {"trim": {"above": 8}}
        yield {"program": numbers, "name": "second stage", "setup": setup, "passes": passes, "inputs": {"factor": 2}}

def trim(numbers, above=100):
    return numbers[:-1] if numbers[-1] > above else [*numbers, 0]
"""


def test_a_binary_file_names_its_pipeline_options_and_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(SUMS + PIPELINES)
    Path("a.sums").write_bytes(bytes([1, 2, 3]))
    spec = TargetSpec("mine:Target", python=sys.executable)
    report = run_campaign(Settings(spec, seed=1, programs=1, corpus=(Path("a.sums"),)))
    [finding] = report.findings
    assert (finding.pass_name, finding.kind, finding.swap.second, finding.nodes) == ("trim", "wrong", "9", 2)
    assert "found in a.sums::second stage" in finding.hints
    path = Path(finding.reproducer)
    assert (path.with_suffix("") / "failing.txt").read_text().endswith("\n9\n")
    assert "9], {'above': 8})" in (path.with_suffix("") / "report.md").read_text()
    Path("a.sums").unlink()
    assert [each.id for each in replay(Reproducer.load(path), path).findings] == [finding.id]


def test_a_record_beside_a_file_gives_options_and_inputs_and_the_command_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    passes = only_pass("lambda numbers, extra=0: [*numbers, extra]")
    Path("mine.py").write_text(sums(passes, "def run(self, numbers, rng, inputs): return sum(numbers) * inputs"))
    Path("a.txt").write_text(PROGRAM.text)
    record = {"format": 1, "passes": [{"name": "it", "options": {"extra": "4"}}], "inputs": 10}
    Path("a.passes.json").write_text(json.dumps(record))

    def fuzz(*options):
        spec = TargetSpec("mine:Target", python=sys.executable, options=options)
        return run_campaign(Settings(spec, seed=1, programs=1, corpus=(Path("a.txt"),)))

    assert "100 in place of 60" in fuzz().findings[0].difference
    assert fuzz(("it.extra", "0")).status == "clean"
    with pytest.raises(UsageError, match="does not take these options"):
        fuzz(("it.extar", "0"))


@pytest.mark.parametrize(("folder", "is_lowered"), [("site-packages", True), ("source", False)])
def test_fewer_new_processes_are_started_only_for_a_librarys_import(opened, tmp_path, folder, is_lowered):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "rules.py").write_text("NAMES = list({'a', 'b'})\n")
    imports = f"import sys; sys.path.append({str(tmp_path / folder)!r}); import rules\n"
    target = opened(imports + sums("effort = {'reimported_share': 0.0001}"))
    target.describe()
    assert (target.reimported_share() == 0.0001) == is_lowered


def test_a_pass_is_not_blamed_for_a_name_that_the_users_import_drew(opened, tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    imports = f"import uuid\nFOLDER = {str(folder)!r} + '/' + uuid.uuid4().hex\n"
    target = opened(imports + sums(only_pass("lambda numbers: os.mkdir(FOLDER) or [*numbers, 0]")))
    case = Case(PROGRAM, (PassStep("it"),))
    assert [Executor(target).observe_alone(case, BASE).failure for _ in range(2)] == [None, None]


def test_a_finding_says_so_if_its_export_failed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(sums("def export(self, numbers, name): raise KeyError('no template')"))
    Path("a.txt").write_text(PROGRAM.text)
    spec = TargetSpec("mine:Target", ("add",), python=sys.executable)
    [finding] = run_campaign(Settings(spec, programs=1, corpus=(Path("a.txt"),), jobs=1)).findings
    assert any("no script or bug report could be written" in hint and "no template" in hint for hint in finding.hints)
