"""How soon a campaign runs a program that needs each legality check: with each part of its feedback, and without.

Every arm runs the sound passes, so none can tell which check is asked about. Off the clock, each program is tried
without the checks that refused something in it. The baseline runs Hypothesis's programs once through each pass.
"""

from __future__ import annotations

import statistics
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from random import Random
from typing import Any

import click
import hypothesis
from meters import cpu_seconds

from anyorder import ir
from anyorder.fuzz.campaign.planner import Planner
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.settings import Settings
from anyorder.fuzz.campaign.state import CampaignState, Identity
from anyorder.fuzz.campaign.tasks import Corpus
from anyorder.fuzz.generate import programs
from anyorder.fuzz.judge.executor import Executor, Observation
from anyorder.fuzz.model import BASE, Case, PassStep, Subject, TargetSpec, Unusable
from anyorder.fuzz.registry import open_target
from anyorder.fuzz.targets.air.oracle import Oracle, parsed
from anyorder.passes import NAMED_PLANTS, Registry, transform

SOUND = Registry()
FAULTY = {plant: Registry([plant])[name] for plant, name in SOUND.plants().items() if plant not in NAMED_PLANTS}
ARMS: dict[str, dict[str, Any]] = {
    "campaign": {},
    "no scarcity": {"_scarcity": lambda *_: 1.0},
    "Hypothesis": {},
}
"""For each, the methods of the planner to replace."""
RAREST = 10


class Recorder(Executor):
    """Keeps every run."""

    seen: list[Observation]

    def observe_all(self, *arguments: Any, **options: Any) -> list[Observation]:
        observed = super().observe_all(*arguments, **options)
        self.seen += observed
        return observed


def breaks(step: Any, subject: Subject) -> bool:
    output = parsed(subject.text).copy()
    try:
        return bool(transform(output, step) and Oracle(subject, summaries=True).judge(ir.to_text(output)))
    except Unusable:
        return False
    except Exception:  # A pass that crashes without its check has been caught too.
        return True


def exposed(seen: Sequence[Observation], plant: str) -> bool:
    name, _, check = plant.partition(".")
    alone = (each for each in seen if each.variant == BASE and each.case.steps == (PassStep(name),))
    refused = (each for each in alone if f"{name} check {check} False" in each.result.coverage)
    return any(breaks(FAULTY[plant], each.case.subject) for each in refused)


def campaign_batches(executor: Executor, arm: str, seed: int) -> Iterator[None]:
    state = CampaignState(
        Identity("builtin", (), (), seed, (0, 1), ()), executor.target.describe(), program_limit=10**9
    )
    planner = type("Lacking", (Planner,), ARMS[arm])(state, Settings(), Corpus(), executor.target.effort)
    while True:
        yield planner.take_search(Searcher(executor, planner.next_search()).run())


def hypothesis_batches(executor: Executor, seed: int) -> Iterator[None]:
    """With the campaign's own batching. Hypothesis starts small, so it draws several batches in one go."""
    rng, batch, drawn = Random(seed), executor.target.effort.batch, []

    @hypothesis.settings(
        max_examples=4 * batch, database=None, deadline=None, suppress_health_check=hypothesis.HealthCheck
    )
    @hypothesis.given(programs())
    def draw(program: ir.Graph) -> None:
        drawn.append(Subject(ir.to_text(program)))

    while True:
        if not drawn:
            hypothesis.seed(rng.getrandbits(31))(draw)()
        subjects, drawn[:] = drawn[:batch], drawn[batch:]
        seen = executor.observe_all(
            [(Case(each, (PassStep(name),)), BASE) for each in subjects for name in SOUND.passes]
        )
        executor.target.audit(
            [executor.sample(each) for each in seen if each.is_correct and each.result.applications], rng
        )
        yield


def first_exposures(arm: str, seed: int, limit: float) -> dict[str, float]:
    """CPU seconds for each check, without start-up; the limit if it was never needed."""
    with closing(open_target(TargetSpec())) as target:
        executor, spent, first = Recorder(target), 0.0, dict.fromkeys(FAULTY, limit)
        target.describe()
        target.require_compiler()
        batches = hypothesis_batches(executor, seed) if arm == "Hypothesis" else campaign_batches(executor, arm, seed)
        while spent < limit:
            executor.seen, began = [], cpu_seconds()
            next(batches)
            spent += cpu_seconds() - began
            first |= {
                plant: min(spent, limit) for plant in first if first[plant] == limit and exposed(executor.seen, plant)
            }
    return first


@click.command()
@click.argument("arms", nargs=-1, type=click.Choice(list(ARMS)))
@click.option("--seeds", default=3, type=click.IntRange(1))
@click.option("--limit", default=30.0, help="CPU seconds for each run.")
def main(arms: tuple[str, ...], seeds: int, limit: float) -> None:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    runs = {arm: [first_exposures(arm, seed, limit) for seed in range(seeds)] for arm in arms or ARMS}
    # Ranked over all arms, so that no one arm's bad luck picks them.
    rarest = sorted(FAULTY, key=lambda plant: sum(run[plant] for done in runs.values() for run in done))[-RAREST:]
    print(f"| Arm | Mean s | Checks missed, by seed | Of the {RAREST} rarest, found |\n| --- | --- | --- | --- |")
    for arm, done in runs.items():
        mean = statistics.mean(seconds for run in done for seconds in run.values())
        missed = ", ".join(str(list(run.values()).count(limit)) for run in done)
        found = sum(run[plant] < limit for run in done for plant in rarest)
        print(f"| {arm} | {mean:.1f} | {missed} | {found} of {RAREST * seeds} |")


if __name__ == "__main__":
    main()
