"""Sets a campaign up, afresh or from its saved state, and runs it."""

from __future__ import annotations

import secrets
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from anyorder.fuzz.campaign.cluster import DaskPool
from anyorder.fuzz.campaign.folder import Folder, load_state
from anyorder.fuzz.campaign.loop import Loop, Observer
from anyorder.fuzz.campaign.planner import Planner
from anyorder.fuzz.campaign.pool import LocalPool, Lost, Pool
from anyorder.fuzz.campaign.settings import DEFAULT_SECONDS, Settings
from anyorder.fuzz.campaign.state import Identity, State
from anyorder.fuzz.campaign.summary import summarise
from anyorder.fuzz.campaign.tasks import Conclude, Prepare, Prepared
from anyorder.fuzz.html import with_page
from anyorder.fuzz.targets import TargetSpec
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Report

_UNSET = Identity(TargetSpec().name, (), (), -1, Settings().shard, ())
_FLAGS = {"target": "--target", "passes": "--passes", "plants": "--plant", "seed": "--seed", "shard": "--shard"}


def run_campaign(settings: Settings, observer: Observer | None = None) -> Report:
    """Fuzzes until the time, the programs or the wanted findings are reached, keeping all in `settings.out`."""
    began = time.monotonic()
    with ExitStack() as stack:
        folder = stack.enter_context(Folder(settings.out))
        state = _initial_state(settings, folder)
        identity = state.identity
        spec = TargetSpec(identity.target, identity.passes, identity.plants, state.python, state.compile)
        spec = replace(spec, path=settings.target.path)
        local = stack.enter_context(closing(LocalPool(spec, 1 if settings.scheduler else settings.jobs)))
        pool: Pool = stack.enter_context(closing(DaskPool(spec, settings.scheduler))) if settings.scheduler else local
        local.warm(Prepare())
        prepared = _prepare(local, state)
        if folder.has_state and not settings.resume:
            folder.set_state_aside()
        state.seconds += time.monotonic() - began
        folder.save_state(state)
        if not state.description.inconclusive:
            planner = Planner(state, settings, prepared.subjects, prepared.batch)
            Loop(state, settings, planner, pool, folder, observer or Observer()).run()
            local.abandon(state.pending)
            state.verdict_notes, state.inconclusive = _ask(local, Conclude(dict(state.tally.counters)))
            folder.save_state(state)
        return with_page(state, summarise(state, settings.out), settings.out)


def _initial_state(settings: Settings, folder: Folder) -> State:
    spec = settings.target
    seed = _UNSET.seed if settings.seed is None else settings.seed
    asked = Identity(spec.name, spec.passes, spec.plants, seed, settings.shard, tuple(map(str, settings.corpus)))
    if settings.resume and folder.has_state:
        state = load_state(folder.path)
        if state.is_merged:
            raise UsageError(f"{folder.path}: it holds merged shards; resume each in its own folder, then merge again")
        _require_same(asked, state.identity, folder.path)
        state.seconds_left = None if state.seconds_left is None else max(state.seconds_left, 0)
    else:
        state = State(replace(asked, seed=secrets.randbelow(10**6)) if settings.seed is None else asked)
        state.seconds_left = DEFAULT_SECONDS
    if settings.seconds is not None or settings.programs is not None:
        state.seconds_left = settings.seconds
    if settings.programs is not None:
        state.program_limit = settings.programs
    state.python = spec.python or state.python
    state.compile = spec.compile and state.compile
    state.strict = settings.strict or state.strict
    return state


def _require_same(asked: Identity, saved: Identity, folder: Path) -> None:
    for field, value in vars(asked).items():
        if value not in (getattr(saved, field), getattr(_UNSET, field)):
            flag = _FLAGS.get(field, f"--{field}")
            raise UsageError(f"{folder}: --resume cannot change {flag} from {getattr(saved, field)!r} to {value!r}")


def _prepare(pool: LocalPool, state: State) -> Prepared:
    corpus = tuple(map(Path, state.identity.corpus))
    prepared: Prepared = _ask(pool, Prepare(corpus))
    state.description = prepared.description
    state.note(*prepared.description.notes, *prepared.notes)
    if corpus and not prepared.subjects and not state.description.inconclusive:
        raise UsageError("; ".join(["--corpus holds no program that can be used", *prepared.notes]))
    return prepared


def _ask(pool: LocalPool, task: Prepare | Conclude) -> Any:
    outcome = pool.run(task)
    if isinstance(outcome, Lost):
        outcome = pool.run(task)
    if isinstance(outcome, Lost):
        raise UsageError(f"the target cannot be started: {outcome.reason}")
    if isinstance(outcome, UsageError):
        raise outcome
    return outcome
