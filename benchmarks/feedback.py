"""How soon a campaign sees a dropped check fail, against plain Hypothesis generation with one order a program."""

from __future__ import annotations

import math
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from random import Random

import click
import hypothesis
import psutil

from anyorder import ir
from anyorder.fuzz.campaign.planner import Planner
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.settings import Settings
from anyorder.fuzz.campaign.state import Identity, State
from anyorder.fuzz.generate import generate, programs
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.registry import open_target
from anyorder.fuzz.targets import Case, Step, Subject, TargetSpec, Unusable, Variant
from anyorder.fuzz.targets.air.oracle import Oracle, parsed
from anyorder.harness.order import Order, Rule
from anyorder.passes import NAMED_PLANTS, Driver, Registry

SOUND = Registry()
FAULTY = {plant: Registry([plant])[name] for plant, name in SOUND.plants().items() if plant not in NAMED_PLANTS}
PRICED_PROGRAMS = 72


class Enough(BaseException):
    """Ends Hypothesis's run without looking like a failure to shrink."""


def cpu_seconds() -> float:
    """Of this process and all below it, living or ended."""
    me = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in [me, *me.children(recursive=True)])


def caught(program: ir.Graph, plants: Collection[str]) -> Iterator[str]:
    """The dropped checks that this program shows. Only a check that refuses something can matter."""
    for name in dict.fromkeys(FAULTY[plant].name for plant in plants):
        driver = Driver(program.copy())
        list(driver.run(SOUND[name]))
        refusing = {f"{name}.{check}" for _, check, verdict in driver.verdicts if not verdict}
        yield from (plant for plant in plants if plant in refusing and breaks(plant, Subject(ir.to_text(program))))


def breaks(plant: str, subject: Subject) -> bool:
    output = parsed(subject.text).copy()
    try:
        list(Driver(output).run(FAULTY[plant]))
    except Exception:
        return True
    with suppress(Unusable):
        return Oracle(subject, summaries=True).judge(ir.to_text(output)) is not None
    return False


def hardest(count: int, sample: int) -> list[str]:
    """Ranked on programs that neither side sees later, so that neither side's bad luck picks the checks."""
    hits = Counter(dict.fromkeys(FAULTY, 0))
    for seed in range(sample):
        hits.update(caught(generate(-1 - seed).program, [plant for plant in FAULTY if hits[plant] < 3 * count]))
    ranked = sorted(FAULTY, key=hits.__getitem__)[:count]
    print(f"failures in {sample} programs:", {plant: hits[plant] for plant in ranked})
    return ranked


def each_hypothesis_program(seed: int, take: Callable[[ir.Graph, float], None]) -> None:
    """Calls `take` with each program and the CPU seconds that making it took, until that raises `Enough`."""
    resumed = time.process_time()

    @hypothesis.seed(seed)
    @hypothesis.settings(max_examples=10**6, database=None, deadline=None, suppress_health_check=hypothesis.HealthCheck)
    @hypothesis.given(programs())
    def run(program: ir.Graph) -> None:
        nonlocal resumed
        take(program, time.process_time() - resumed)
        resumed = time.process_time()

    with suppress(Enough):
        run()


def price(sample: list[ir.Graph]) -> float:
    """CPU seconds a program to run each pass once, judge and compile, with the campaign's own batching."""
    with closing(open_target(TargetSpec())) as target:
        executor, rng = Executor(target), Random(0)
        target.describe()
        target.require_compiler()
        began = cpu_seconds()
        for first in range(0, len(sample), target.batch):
            jobs = []
            for program in sample[first : first + target.batch]:
                subject, variant = Subject(ir.to_text(program)), Variant(Order(default=Rule("shuffle", 1)), 0)
                jobs += [(Case(subject, (Step(name),)), variant) for name in SOUND.passes]
            seen = executor.observe_all(jobs)
            target.audit([executor.sample(each) for each in seen if each.is_correct and each.result.applications], rng)
        return (cpu_seconds() - began) / len(sample)


def plain_times(plants: list[str], seed: int, limit: float) -> dict[str, float]:
    """Without feedback the programs do not depend on the plant, so one stream of them serves every check."""
    stream: list[tuple[ir.Graph, float]] = []
    first_failure: dict[str, int] = {}
    rng, cost = Random(seed), 0.0

    def take(program: ir.Graph, seconds: float) -> None:
        nonlocal cost
        stream.append((ir.present(program, rng.randrange(2, 10_000)), seconds))
        open_plants = [plant for plant in plants if plant not in first_failure]
        first_failure.update(dict.fromkeys(caught(stream[-1][0], open_plants), len(stream)))
        if len(stream) == 4 * PRICED_PROGRAMS:
            cost = price([program for program, _ in stream[::4]])
        if cost and (not open_plants or spent(len(stream)) > limit):
            raise Enough

    def spent(count: int) -> float:
        return sum(seconds + cost for _, seconds in stream[:count])

    each_hypothesis_program(seed, take)
    print(f"Hypothesis: {len(stream)} programs at {1000 * spent(len(stream)) / len(stream):.0f} ms")
    return {plant: spent(first_failure[plant]) if plant in first_failure else math.inf for plant in plants}


def campaign_time(plant: str, seed: int, limit: float, feedback: bool) -> float:
    """The search of a plain `anyorder fuzz --plant`, up to its first failure. Start-up is left out on both sides."""
    with closing(open_target(TargetSpec(plants=(plant,)))) as target:
        state = State(Identity("builtin", (), (plant,), seed, (0, 1), ()), target.describe())
        planner, executor = Planner(state, Settings(feedback=feedback), (), target.batch), Executor(target)
        target.require_compiler()
        began = cpu_seconds()
        while cpu_seconds() - began < limit and (search := planner.next_search()):
            planner.take_search(Searcher(executor, search).run())
            if any(symptom.pass_name == FAULTY[plant].name for symptom in state.symptoms.values()):
                return cpu_seconds() - began
    return math.inf


@click.command()
@click.argument("plants", nargs=-1)
@click.option("--seeds", default=1)
@click.option("--sample", default=800, help="Programs on which to rank the checks, unless they are given.")
@click.option("--limit", default=90.0, help="CPU seconds for a campaign. The baseline gets five times that.")
@click.option("--without-feedback", is_flag=True, help="Also time campaigns with feedback switched off.")
def main(plants: tuple[str, ...], seeds: int, sample: int, limit: float, without_feedback: bool) -> None:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    chosen = list(plants) or hardest(10, sample)
    times: dict[str, list[float]] = {}
    for seed in range(seeds):
        for plant, plain in plain_times(chosen, seed, 5 * limit).items():
            row = {"Hypothesis": plain, "campaign": campaign_time(plant, seed, limit, feedback=True)}
            if without_feedback:
                row["no feedback"] = campaign_time(plant, seed, limit, feedback=False)
            print(f"{plant}, seed {seed}: " + ", ".join(f"{side} {seconds:.0f} s" for side, seconds in row.items()))
            for side, seconds in row.items():
                times.setdefault(side, []).append(seconds)
    medians = {side: statistics.median(each) for side, each in times.items()}
    ratio = min(medians["Hypothesis"], 5 * limit) / medians["campaign"]
    print(
        "medians: " + ", ".join(f"{side} {seconds:.0f} s" for side, seconds in medians.items()) + f"; {ratio:.1f} times"
    )
    sys.exit(ratio < 3)


if __name__ == "__main__":
    main()
