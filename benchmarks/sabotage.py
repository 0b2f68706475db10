"""Gives a target passes that are wrong on purpose, and counts what one turn of a campaign makes of each program.

An output that was judged and found right is run again with fresh inputs and compared exactly. If a result then
differs, the campaign missed a sabotage. A harmless pass runs too, and must be found right on some programs and
wrong on none. To add a target, add a `Suite`.
"""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import click
from sabotages.formulas import Formulas

from anyorder import ir
from anyorder.fuzz.backend import Backend
from anyorder.fuzz.campaign.corpus import load_corpus
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.tasks import Recipe, Search
from anyorder.fuzz.judge.executor import Executor, Observation
from anyorder.fuzz.judge.verdicts import applied_passes
from anyorder.fuzz.model import BASE, Case, CaseVariant, PassStep, Subject, TargetSpec, Unusable
from anyorder.fuzz.registry import open_target
from anyorder.harness.engine.outcome import Run

FOLDER = Path(__file__).with_name("sabotages")
FRESH_SEEDS = range(9_000_000, 9_000_800, 100)
OUTCOMES = ("wrong", "other failure", "no verdict", "not applied", "right", "missed")


def differs_by_the_oracle(executor: Executor, case: Case) -> bool:
    """For a target that has no comparison apart from its own. It cannot show what that one is blind to."""
    for seed in FRESH_SEEDS[:2]:
        with suppress(Unusable):
            if executor.observe(replace(case, subject=case.subject.with_seed(seed)), BASE).failure:
                return True
    return False


def differs_when_interpreted(executor: Executor, case: Case) -> bool:
    """With no tolerance, and with neither the controls nor the verdicts of the oracle."""
    if (output := executor.observe(case, BASE).result.program) is None:
        return differs_by_the_oracle(executor, case)
    after = ir.parse(output)
    for seed in FRESH_SEEDS:
        with suppress(Unusable):
            if (oracle := executor.target.oracle_for(case.subject.with_seed(seed))) is None:
                continue
            try:
                if ir.first_difference(oracle.expected, ir.interpret(after, oracle.inputs, oracle.budget)):
                    return True
            except ir.ExecutionError:
                return True
    return False


def formula_differs(executor: Executor, case: Case) -> bool:
    formulas = Formulas()
    before, after = formulas.parse(case.subject.text), formulas.parse(case.subject.text)
    formulas.passes()[case.steps[0].name](after)
    return any(repr(formulas.run(before, Random(n))) != repr(formulas.run(after, Random(n))) for n in FRESH_SEEDS)


def differs_exactly(executor: Executor, case: Case) -> bool:
    """Only the target's interpreter has its library, so the exact comparison runs there, as a pass that raises."""
    step = PassStep(case.steps[0].name.replace(":", ":EXACTLY."))
    return executor.observe(Case(case.subject, (step,)), BASE).run.outcome.status != "returned"


@dataclass(frozen=True)
class Suite:
    """One target's sabotages. Its passes are imported from `FOLDER`."""

    target: str
    passes: tuple[str, ...]
    """The last one is the harmless one."""
    differs: Callable[[Executor, Case], bool] = differs_by_the_oracle
    compiles: bool = False


_NAMES = ("negate_output", "drop_store", "swap_subtraction", "harmless")
_ONNX_NAMES = ("negate_output", "drop_activation", "swap_subtraction", "harmless")
_XDSL_NAMES = ("negate_output", "drop_store", "swap_subtraction", "use_before_definition", "harmless")
_EXPORT_NAMES = (
    "negate_output",
    "ignore_mask",
    "bake_batch_size",
    "swap_weights",
    "drop_bias",
    "wrong_axis",
    "harmless",
)
SUITES = {
    "builtin": Suite(
        "air_passes:PASSES", ("NegateOutput", "DropStore", "SwapSubtraction", "Harmless"), differs_when_interpreted
    ),
    "dace": Suite("dace", tuple(f"dace_passes:{name}" for name in _NAMES), differs_when_interpreted, compiles=True),
    "onnx": Suite("onnx", tuple(f"onnx_passes:{name}" for name in _ONNX_NAMES), differs_exactly),
    "onnx-exports": Suite("onnx", tuple(f"onnx_passes:{name}" for name in _EXPORT_NAMES), differs_exactly),
    "fx": Suite("fx", tuple(f"fx_passes:{name}" for name in _NAMES), differs_exactly),
    "xdsl": Suite("xdsl", tuple(f"xdsl_passes:{name}" for name in _XDSL_NAMES)),
    "class": Suite("formulas:Formulas", _NAMES, formula_differs),
}


class CaseRecorder(Executor):
    """Keeps the cases whose last pass changed the program. A target may put other steps before that pass."""

    def __init__(self, target: Backend) -> None:
        super().__init__(target)
        self.changed: set[tuple[PassStep, ...]] = set()

    def judge(self, case: Case, variant: CaseVariant, run: Run) -> Observation:
        seen = super().judge(case, variant, run)
        if seen.is_correct_change and case.steps[-1].name in applied_passes(seen):
            self.changed.add(case.steps)
        return seen


def outcomes(executor: CaseRecorder, suite: Suite, subject: Subject, number: int) -> Iterator[tuple[str, str, str]]:
    """For each pass: its name, one of `OUTCOMES`, and the reason or the failure."""
    recipe = Recipe(number, number, subject, rounds=(suite.passes,), entry=0)
    executor.changed.clear()
    result = Searcher(executor, Search((recipe,), dict.fromkeys(suite.passes, 1.0), cover=False)).run()
    program, cases = result.programs[0], [Case(subject, steps) for steps in executor.changed]
    for name in suite.passes:
        if name in program.symptoms:
            failure = next(each.failure for each in result.failures if each.case.steps[-1].name == name)
            yield name, "wrong" if failure.kind == "wrong" else "other failure", failure.message
        elif name in program.compared:
            own = (case for case in cases if case.steps[-1].name == name != suite.passes[-1])
            is_missed = any(suite.differs(executor, case) for case in own)
            yield name, "missed" if is_missed else "right", ""
        elif why := program.unjudged.get(name) or program.why_unusable:
            yield name, "no verdict", why
        else:
            yield name, "no verdict" if name in program.validated else "not applied", ""


def _subjects(executor: Executor, corpus: tuple[Path, ...], seeds: range) -> Iterator[tuple[str, Subject]]:
    if corpus:
        yield from ((each.origin, each) for each in load_corpus(executor, corpus).subjects)
    yield from ((f"generated {seed}", executor.target.make_program(seed)) for seed in seeds)


@click.command(help=__doc__)
@click.argument("name", type=click.Choice(list(SUITES)))
@click.option("--corpus", multiple=True, type=click.Path(exists=True, path_type=Path))
@click.option("--generated", default=200, show_default=True, help="How many programs to generate besides.")
@click.option("--seed", default=0, show_default=True, help="That of the first generated program, and of its inputs.")
@click.option("--python", help="The interpreter that has the target's library.")
@click.option("--log", type=Path, required=True, help="One line for each program. A second run goes on from there.")
def main(name: str, corpus: tuple[Path, ...], generated: int, seed: int, python: str | None, log: Path) -> None:
    suite = SUITES[name]
    done = dict(map(json.loads, log.read_text().splitlines())) if log.exists() else {}
    spec = TargetSpec(suite.target, suite.passes, python=python, compile=suite.compiles, path=(os.fspath(FOLDER),))
    with closing(open_target(spec)) as target, log.open("a", buffering=1) as lines:
        # A sabotage is wrong in every listing and order, so one of each will do.
        target.effort = replace(target.effort, listings_per_turn=0, orders=0)
        executor = CaseRecorder(target)
        for number, (origin, subject) in enumerate(_subjects(executor, corpus, range(seed, seed + generated)), seed):
            if origin not in done:
                done[origin] = list(outcomes(executor, suite, subject, number))
                print(json.dumps([origin, done[origin]]), file=lines)
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for rows in done.values():
        for step, outcome, _ in rows:
            counts[step][outcome] += 1
    print("| Pass | " + " | ".join(OUTCOMES) + " |\n|" + " --- |" * (1 + len(OUTCOMES)))
    for step, count in counts.items():
        print(f"| {step} | " + " | ".join(str(count[each]) for each in OUTCOMES) + " |")
    harmless = counts[suite.passes[-1]]
    false_alarms, is_inconclusive = harmless["wrong"] + harmless["other failure"], not harmless["right"]
    raise SystemExit(false_alarms > 0 or is_inconclusive or any(count["missed"] for count in counts.values()))


if __name__ == "__main__":
    main()
