"""The ONNX target's speed against a bare loop, and its silence on functions that do no harm."""

from __future__ import annotations

import json
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import click
from meters import cpu_seconds

from anyorder.fuzz.campaign import Settings, run_campaign
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.tasks import Recipe, Search
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.targets import TargetSpec
from anyorder.fuzz.targets.onnx.host.backend import OnnxBackend

HERE = Path(__file__).parent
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
        task = json.dumps([tool, target.presentations, texts])
        said = subprocess.check_output([python, HERE / "onnx_bare_loop.py"], input=task, text=True)
        variants, bare_seconds = json.loads(said.splitlines()[-1])
        ours, whole, bare = tally.variants / (seconds - making), tally.variants / seconds, variants / bare_seconds
        click.echo(
            f"{tool:14} search {ours:4.0f}  bare {bare:4.0f}  ratio {ours / bare:.2f}  "
            f"with making the models {whole / bare:.2f}  rewritten {tally.tested / tally.variants:.0%}"
        )


@main.command()
@python_option
@click.option("--programs", default=5000)
@click.option("--seed", default=1)
def quiet(python: str, programs: int, seed: int) -> None:
    """Findings for a function that changes nothing, and for one that renames values and sorts nodes."""
    passes = ("users_passes:unchanged", "users_passes:renamed_and_sorted")
    spec = TargetSpec("onnx", passes, python=python, path=(str(HERE.parent / "tests" / "onnx"),))
    with tempfile.TemporaryDirectory() as out:
        report = run_campaign(Settings(spec, seed=seed, programs=programs, out=Path(out)))
    click.echo(f"{len(report.findings)} findings in {report.variants} variants, {report.details['tested']} changed")
    for line in (*(f"{each.summary}: {each.difference}" for each in report.findings), *report.notes):
        click.echo(line)


if __name__ == "__main__":
    main()
