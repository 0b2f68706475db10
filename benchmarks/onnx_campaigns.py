"""The ONNX target's speed against bare loops, its silence on functions that do no harm, and what its lessons gain."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from random import Random

import click
import psutil
from meters import cpu_seconds

from anyorder.fuzz.campaign import Observer, Settings, run_campaign
from anyorder.fuzz.campaign.feedback import Feedback
from anyorder.fuzz.campaign.model_rows import model_rows
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.state import CampaignState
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

python_option = click.option("--python", required=True, help="An interpreter with the tools.")


@click.group()
def main() -> None:
    pass


@main.command()
@python_option
@click.argument("tools", nargs=-1)
def speed(python: str, tools: tuple[str, ...]) -> None:
    """Variants per CPU second on the same models. Only the search pays for learning from them and naming rules."""
    for tool in tools or MODELS:
        with closing(OnnxBackend(TargetSpec("onnx", (tool,), python=python, compile=False))) as target:
            target.describe()
            recipes, began = tuple(Recipe(seed, seed) for seed in range(MODELS[tool])), cpu_seconds()
            tally = Searcher(Executor(target), Search(recipes, {tool: 1.0})).run().tally
            seconds = cpu_seconds() - began
            texts = [target.make_program(each.seed).text for each in recipes]
            making = cpu_seconds() - began - seconds
        listings = round(tally.variants / len(texts))
        task = json.dumps([tool, listings, texts])
        said = subprocess.check_output([python, BARE_LOOP], input=task, text=True)
        variants, bare_seconds = json.loads(said.splitlines()[-1])
        ours, whole, bare = tally.variants / (seconds - making), tally.variants / seconds, variants / bare_seconds
        click.echo(
            f"{tool:14} search {ours:4.0f}  bare {bare:4.0f}  ratio {ours / bare:.2f}  "
            f"with making the models {whole / bare:.2f}  rewritten {tally.tested / tally.variants:.0%}"
        )


@main.command()
@python_option
@click.option("--listings", default=4, show_default=True)
@click.argument("model", type=click.Path(exists=True, path_type=Path))
@click.argument("tools", nargs=-1)
def whole(python: str, listings: int, model: Path, tools: tuple[str, ...]) -> None:
    """CPU seconds for one variant of a whole text model. A search also pays, once, for making up its inputs."""
    for tool in tools or MODELS:
        with closing(OnnxBackend(TargetSpec("onnx", (tool,), python=python, compile=False))) as target:
            target.effort = replace(target.effort, listings_per_turn=listings - 1, orders=0)
            [subject], began = target.load(model), cpu_seconds()
            target.oracle_for(replace(subject, inputs={"seed": 1}))
            once = cpu_seconds() - began
            recipe = Recipe(0, 1, subject, rounds=((tool,),), entry=0, presents_idle=True)
            result = Searcher(Executor(target), Search((recipe,), {tool: 1.0}, turn=3600, cover=False)).run()
            ours = (cpu_seconds() - began - once) / result.tally.variants
        command = [python, BARE_LOOP, tool, str(listings), model]
        bare, tuned = (
            float(subprocess.check_output(command, env=os.environ | env).split()[-1]) for env in ({}, MALLOC)
        )
        verdict = "compared" if result.programs[0].compared else f"NOT compared: {result.programs[0]}"
        click.echo(
            f"{tool:14} search {ours:.2f}  bare {bare:.2f}  ratio {ours / bare:.2f}  "
            f"to a bare loop that reuses memory {ours / tuned:.2f}  once {once:.1f}  {verdict}"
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
    """How long a campaign takes to give a model its row for each tool."""
    spec, observer = TargetSpec("onnx", tools, python=python), UntilEveryRow()
    with tempfile.TemporaryDirectory() as out:
        report = run_campaign(Settings(spec, seed=1, seconds=900, corpus=(model,), jobs=jobs, out=Path(out)), observer)
    click.echo(
        f"{report.status} after {report.details['seconds']} s; the largest process had {observer.megabytes:.0f} MiB"
    )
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
