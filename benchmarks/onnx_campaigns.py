"""The ONNX target's speed against bare loops, its silence on functions that do no harm, and what its lessons gain."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

import click
import psutil
from meters import cpu_seconds

from anyorder.fuzz.campaign import Observer, Settings, run_campaign
from anyorder.fuzz.campaign.feedback import Feedback
from anyorder.fuzz.campaign.model_rows import model_rows
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.state import CampaignState
from anyorder.fuzz.campaign.tallies import Tally
from anyorder.fuzz.campaign.tasks import Recipe, Search
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.targets import TargetSpec
from anyorder.fuzz.targets.onnx.host.backend import OnnxBackend

HERE = Path(__file__).parent
BARE_LOOP = HERE / "onnx_scripts" / "bare_loop.py"
MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}
"""What the target sets for a large model."""
MODELS = {"onnxscript": 80, "onnxslim": 60, "onnxoptimizer": 240, "onnxsim": 80, "onnxruntime": 240}
"""About five CPU seconds' worth."""
TURNS = 4

python_option = click.option("--python", required=True, help="An interpreter with the tools.")
runs_option = click.option("--runs", default=3, show_default=True, help="Each figure is their median.")


@click.group()
def main() -> None:
    pass


def _median_and_range(ratios: Sequence[float]) -> str:
    return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


class Rates(NamedTuple):
    """Variants per CPU second."""

    search: float
    with_making_models: float
    bare: float
    rewritten: float
    """The share of the search's variants in which the tool changed the model."""


def _rates(python: str, tool: str, seeds: range) -> Rates:
    """The search and the bare loop take turns, each in a new fork, so a drift in the machine's speed meets both."""
    tally, seconds, making, bare_variants, bare_seconds = Tally(), 0.0, 0.0, 0, 0.0
    with closing(OnnxBackend(TargetSpec("onnx", (tool,), python=python, compile=False))) as target:
        target.describe()
        for turn in range(TURNS):
            began = cpu_seconds()
            target.begin_task()
            subjects = {seed: target.make_program(seed) for seed in seeds[turn::TURNS]}
            made = cpu_seconds()
            recipes = tuple(Recipe(seed, seed, subject) for seed, subject in subjects.items())
            searched = Searcher(Executor(target), Search(recipes, {tool: 1.0})).run().tally
            making, seconds = making + made - began, seconds + cpu_seconds() - made
            tally.add(searched)
            task = [tool, round(searched.variants / len(subjects)), [each.text for each in subjects.values()]]
            said = subprocess.check_output([python, BARE_LOOP], input=json.dumps(task), text=True)
            variants, spent = json.loads(said.splitlines()[-1])
            bare_variants, bare_seconds = bare_variants + variants, bare_seconds + spent
    count = tally.variants
    return Rates(count / seconds, count / (seconds + making), bare_variants / bare_seconds, tally.tested / count)


@main.command()
@python_option
@runs_option
@click.argument("tools", nargs=-1)
def speed(python: str, runs: int, tools: tuple[str, ...]) -> None:
    """Variants per CPU second on the same models. Only the search pays for learning and for naming rules."""
    for tool in tools or MODELS:
        count = MODELS[tool]
        rates = [_rates(python, tool, range(run * count, (run + 1) * count)) for run in range(runs)]
        middle = Rates(*map(median, zip(*rates, strict=True)))
        ratio = _median_and_range([each.search / each.bare for each in rates])
        with_making = median(each.with_making_models / each.bare for each in rates)
        click.echo(
            f"{tool:14} search {middle.search:4.0f}  bare {middle.bare:4.0f}  ratio {ratio}  "
            f"with making the models {with_making:.2f}  rewritten {middle.rewritten:.0%}"
        )


def _seconds_per_variant(python: str, tool: str, model: Path, listings: int) -> tuple[float, float]:
    """With the seconds that are paid once, for reading the weights and making up inputs."""
    with closing(OnnxBackend(TargetSpec("onnx", (tool,), python=python, compile=False))) as target:
        target.effort = replace(target.effort, listings_per_turn=listings - 1, orders=0)
        [subject], began = target.load(model), cpu_seconds()
        target.oracle_for(replace(subject, inputs={"seed": 1}))
        once = cpu_seconds() - began
        recipe = Recipe(0, 1, subject, rounds=((tool,),), entry=0, presents_idle=True)
        result = Searcher(Executor(target), Search((recipe,), {tool: 1.0}, turn=3600, cover=False)).run()
        if not result.programs[0].compared:
            raise click.ClickException(f"the outputs of {tool} were not compared: {result.programs[0]}")
        return (cpu_seconds() - began - once) / result.tally.variants, once


@main.command()
@python_option
@runs_option
@click.option("--listings", default=4, show_default=True)
@click.argument("model", type=click.Path(exists=True, path_type=Path))
@click.argument("tools", nargs=-1)
def whole(python: str, runs: int, listings: int, model: Path, tools: tuple[str, ...]) -> None:
    """CPU seconds for one variant of a whole model whose inputs are tokens."""
    for tool in tools or MODELS:
        command, times = [python, str(BARE_LOOP), tool, str(listings), str(model)], []
        for _ in range(runs):
            searched = _seconds_per_variant(python, tool, model, listings)
            said = (subprocess.check_output(command, env=os.environ | settings) for settings in ({}, MALLOC))
            times.append((*searched, *(float(each.split()[-1]) for each in said)))
        ours, once, bare, _ = map(median, zip(*times, strict=True))
        ratio = _median_and_range([search / loop for search, _, loop, _ in times])
        to_tuned = _median_and_range([search / tuned for search, _, _, tuned in times])
        click.echo(
            f"{tool:14} search {ours:.2f}  bare {bare:.2f}  ratio {ratio}  "
            f"to a bare loop that reuses memory {to_tuned}  once {once:.1f}"
        )


class UntilEveryRow(Observer):
    """Ends a campaign once each model has met each pass, and notes when each row came and the largest process."""

    def __init__(self) -> None:
        self.is_done, self.megabytes = False, 0.0
        self._shown: set[tuple[str, str]] = set()

    def progress(self, state: CampaignState) -> None:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                self.megabytes = max(self.megabytes, process.memory_info().rss / 2**20)
        rows = [row for row in model_rows(state) if row["listings"]]
        for row in (row for row in rows if (row["model"], row["pass"]) not in self._shown):
            self._shown.add((row["model"], row["pass"]))
            click.echo(f"{state.seconds:4.0f} s: {row}")
        self.is_done = len(rows) == len(state.corpus) * len(state.description.passes) > 0

    def wants_stop(self) -> bool:
        return self.is_done


@main.command()
@python_option
@click.option("--jobs", default=2, show_default=True)
@click.argument("model", type=click.Path(exists=True, path_type=Path))
@click.argument("tools", nargs=-1)
def rows(python: str, jobs: int, model: Path, tools: tuple[str, ...]) -> None:
    """How long a campaign with the default time takes to give a model its row for each tool."""
    spec, observer = TargetSpec("onnx", tools, python=python), UntilEveryRow()
    with tempfile.TemporaryDirectory() as out:
        report = run_campaign(Settings(spec, seed=1, corpus=(model,), jobs=jobs, out=Path(out)), observer)
    click.echo(f"stopped after {report.details['seconds']} s; the largest process had {observer.megabytes:.0f} MiB")
    for line in (*(f"{each.summary}: {each.difference}" for each in report.findings), *report.notes):
        click.echo(line)


@main.command()
@python_option
@click.option("--seconds", default=50.0, show_default=True, help="CPU seconds for each seed, with and without.")
@click.argument("tool")
def lessons(python: str, seconds: float, tool: str) -> None:
    """The rules seen to fail and their distinct symptoms, in searches with no other listings and no reduction."""
    for seed, is_learning in ((seed, is_learning) for seed in range(1, 6) for is_learning in (True, False)):
        with closing(OnnxBackend(TargetSpec("onnx", (tool,), python=python, compile=False))) as target:
            target.describe()
            executor, rng, feedback, began = Executor(target), Random(seed), Feedback(), cpu_seconds()
            executor.sampled_listings = lambda *_: []
            symptoms = set()
            while cpu_seconds() - began < seconds:
                given = feedback.lessons(rng)
                recipes = [
                    Recipe(1, rng.getrandbits(31), lessons=next(given) if is_learning else ()) for _ in range(60)
                ]
                result = Searcher(executor, Search(tuple(recipes), {tool: 1.0})).run()
                feedback.hits.update(result.reached)
                symptoms.update(each.failure.symptom for each in result.failures)
        rules = {rule for rule, _, _ in symptoms}
        click.echo(f"seed {seed}, {'with' if is_learning else 'without'}: {len(rules)} rules, {len(symptoms)} symptoms")


@main.command()
@python_option
@click.option("--programs", default=5000)
@click.option("--seed", default=1)
def quiet(python: str, programs: int, seed: int) -> None:
    """Findings for a function that renames values and sorts nodes."""
    passes = ("users_passes:renamed_and_sorted",)
    spec = TargetSpec("onnx", passes, python=python, path=(str(HERE.parent / "tests" / "onnx"),))
    with tempfile.TemporaryDirectory() as out:
        report = run_campaign(Settings(spec, seed=seed, programs=programs, out=Path(out)))
    click.echo(f"{len(report.findings)} findings in {report.variants} variants, {report.details['tested']} changed")
    click.echo(f"{report.status}: {report.compared}")
    for line in (*(f"{each.summary}: {each.difference}" for each in report.findings), *report.notes):
        click.echo(line)


if __name__ == "__main__":
    main()
