"""What controls cost: the same searches with them and without, in turn, as a share of the throughput without."""

from __future__ import annotations

import os
from contextlib import ExitStack, closing
from pathlib import Path
from unittest import mock

import click
from meters import cpu_seconds

from anyorder.fuzz.campaign.corpus import load_corpus
from anyorder.fuzz.campaign.planner import Planner
from anyorder.fuzz.campaign.search import Searcher
from anyorder.fuzz.campaign.settings import Settings
from anyorder.fuzz.campaign.state import CampaignState, Identity
from anyorder.fuzz.controls import Control
from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.model import TargetSpec
from anyorder.fuzz.registry import open_target

MOST_COST = 0.1


@click.command(help=__doc__)
@click.option("--target", "name", default="builtin", show_default=True)
@click.option("--passes", default="", metavar="A,B")
@click.option("--python")
@click.option("--corpus", multiple=True, type=Path)
@click.option("--seconds", default=30.0, show_default=True, help="Of CPU time, for both arms together.")
def main(name: str, passes: str, python: str | None, corpus: tuple[Path, ...], seconds: float) -> None:
    spec = TargetSpec(name, tuple(filter(None, passes.split(","))), python=python, path=(os.getcwd(),))
    with ExitStack() as stack:
        # Each arm has a target of its own, so that neither finds its answers in a cache that the other has filled.
        controlled, bare = (Executor(stack.enter_context(closing(open_target(spec)))) for _ in range(2))
        stack.enter_context(mock.patch.object(bare.target, "controls", lambda _: [Control("nothing", True)]))
        bare.target.describe()
        state = CampaignState(Identity(name, (), (), 1, (0, 1), ()), controlled.target.describe(), program_limit=10**9)
        planner = Planner(state, Settings(), load_corpus(controlled, corpus), controlled.target.effort)
        spent = {controlled: 0.0, bare: 0.0}
        while sum(spent.values()) < seconds and (task := planner.next_search()):
            for executor in (controlled, bare) if state.searches % 2 else (bare, controlled):
                began = cpu_seconds()
                result = Searcher(executor, task).run()
                spent[executor] += cpu_seconds() - began
                if executor is controlled:
                    counted = result
            planner.take_search(counted)
    cost = 1 - spent[bare] / spent[controlled]
    print(f"{state.planned} programs: {spent[controlled]:.1f} s with controls, {spent[bare]:.1f} s without: {cost:.1%}")
    raise SystemExit(cost > MOST_COST)


if __name__ == "__main__":
    main()
