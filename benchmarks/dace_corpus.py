"""The search of a DaCe campaign on saved SDFGs: its speed against a bare loop, and what its near misses find.

Failures are counted but not confirmed or reduced, so that the time is the search's alone.
"""

from __future__ import annotations

import copy
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from random import Random

import click
from meters import cpu_seconds

import anyorder.harness.guest
from anyorder.fuzz.campaign.corpus import load_corpus
from anyorder.fuzz.campaign.planner import Planner
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.settings import Settings
from anyorder.fuzz.campaign.state import CampaignState, Identity
from anyorder.fuzz.campaign.tasks import Corpus
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.model import Evidence, Subject, TargetSpec
from anyorder.fuzz.targets import dace

# It is told which pass applies to which graph, which the campaign has to find out, and it checks no values.
BARE = """
import json, runpy, sys, time, warnings
warnings.simplefilter("ignore")
loading = runpy.run_path(sys.argv[2] + "/boot.py")["load"]("core.loading", "bytecode")
loading.mount({"adapter": sys.argv[1] + "/__init__.py"})
import dace
from adapter import catalog, order, steps
from anyorder_guest import Arranger
catalog.installed()
began, done = time.process_time(), 0
for seed, (file, name) in enumerate(json.load(sys.stdin)):
    try:
        sdfg = dace.SDFG.from_file(file)
        order.present(sdfg, Arranger(-1 - seed))
        steps.source_code(sdfg) if name == catalog.CODEGEN else steps.apply(sdfg, name, None)
        sdfg.validate()
    except Exception:
        pass
    done += 1
print((time.process_time() - began) / done)
"""
BARE_VARIANTS = 300
MARK = 3


@contextmanager
def started(python: str, corpus: Path, *, compiles: bool) -> Iterator[tuple[Executor, list[Subject]]]:
    with closing(dace.DaceTarget(TargetSpec("dace", python=os.path.abspath(python), compile=compiles))) as target:
        target.describe()
        yield Executor(target), load_corpus(Executor(target), [corpus]).subjects


def new_state(executor: Executor, seed: int) -> CampaignState:
    return CampaignState(Identity("dace", (), (), seed, (0, 1), ()), executor.target.describe(), seconds_left=1)


def search(
    executor: Executor, state: CampaignState, subjects: Sequence[Subject], seconds: float, arm: str = "steered"
) -> list[Evidence]:
    corpus = Corpus(list(subjects), [""] * len(subjects))
    planner = Planner(state, Settings(feedback=arm != "unchanged"), corpus, executor.target.effort)
    end, failures = cpu_seconds() + seconds, []
    while cpu_seconds() < end and (task := planner.next_search()):
        if arm == "anywhere":
            task = replace(task, recipes=tuple(replace(each, edit_sites=()) for each in task.recipes))
        searched = Searcher(executor, task).run()
        planner.take_search(searched)
        failures += searched.failures
    return failures


@click.group(help=__doc__)
def main() -> None:
    pass


python_option = click.option("--python", required=True, help="An interpreter that has DaCe.")
corpus_argument = click.argument("corpus", type=click.Path(exists=True, path_type=Path))


@main.command()
@python_option
@corpus_argument
@click.option("--graphs", default=30, show_default=True, help="How many to draw from the corpus.")
@click.option("--seconds", default=75.0, show_default=True, help="Of CPU time.")
@click.option("--seed", default=1, show_default=True, help="Of the search. Every seed gets the same graphs.")
def speed(python: str, corpus: Path, graphs: int, seconds: float, seed: int) -> None:
    """CPU time for each checked variant in which a pass applied, with all else that the search does charged to them."""
    with started(python, corpus, compiles=True) as (executor, subjects):
        state, began = new_state(executor, seed), cpu_seconds()
        search(executor, state, Random(1).sample(subjects, min(graphs, len(subjects))), seconds)
        spent, tally = cpu_seconds() - began, state.tally
    files = {name: os.path.abspath(name.partition(" (")[0]) for name in state.corpus}
    pairs = [(files[name], each) for name, visit in state.corpus.items() for each in sorted(visit.applied)]
    folders = [Path(dace.__file__).with_name("guest"), Path(anyorder.harness.guest.__file__).parent]
    with tempfile.TemporaryDirectory() as scratch:
        drawn, words = json.dumps(Random(1).choices(pairs, k=BARE_VARIANTS)), [os.path.abspath(python), "-c", BARE]
        done = subprocess.run([*words, *folders], input=drawn, cwd=scratch, text=True, capture_output=True, check=True)
    bare, ours = float(done.stdout.split()[-1]), spent / tally.tested
    print(f"bare loop: {bare * 1000:.0f} ms a variant")
    print(f"search: {ours * 1000:.0f} ms for each of {tally.tested} checked variants in which a pass applied")
    print(f"it also ran {tally.variants - tally.tested} idle, failing or unjudged ones")
    print(f"and compiled {tally.counters['compiled']}")
    print(f"{ours / bare:.1f} times the bare loop")
    raise SystemExit(ours / bare > MARK)


@main.command()
@python_option
@corpus_argument
@click.option("--seed", "seeds", multiple=True, type=int, default=range(1, 6), help="[default: 1 to 5]")
@click.option("--graphs", default=12, show_default=True, help="How many each seed draws from the corpus.")
@click.option("--start", "start_seconds", default=12.0, show_default=True, help="CPU seconds for the shared start.")
@click.option("--seconds", default=45.0, show_default=True, help="CPU seconds for each arm.")
@click.option("--arm", "arms", multiple=True, type=click.Choice(["unchanged", "anywhere", "steered"]))
def ablation(
    python: str, corpus: Path, seeds: Sequence[int], graphs: int, start_seconds: float, seconds: float, arms: list[str]
) -> None:
    """New symptoms after a shared start: with graphs unchanged, with near misses anywhere, and at edit sites."""
    with started(python, corpus, compiles=False) as (executor, subjects):
        for seed in seeds:
            drawn, start = Random(seed).sample(subjects, min(graphs, len(subjects))), new_state(executor, seed)
            known = {each.failure.symptom for each in search(executor, start, drawn, start_seconds, "unchanged")}
            for arm in arms or ("anywhere", "steered"):
                failures = search(executor, state := copy.deepcopy(start), drawn, seconds, arm)
                new = [
                    each for each in failures if each.failure.symptom not in known and each.failure.kind != "divergent"
                ]
                symptoms = {each.failure.symptom for each in new}
                by_order = {each.failure.symptom for each in new if each.passing is not None}
                counts = f"{len(symptoms)} symptoms, {len(state.tally.sites - start.tally.sites)} new sites"
                print(f"seed {seed}, {arm}: {counts}; depend on order: {sorted(by_order)}", flush=True)


if __name__ == "__main__":
    main()
