"""Sets a campaign up, afresh or from its saved state, and runs it."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from anyorder.fuzz.campaign.loop import Loop, Observer
from anyorder.fuzz.campaign.planner import Planner
from anyorder.fuzz.campaign.settings import DEFAULT_SECONDS, Settings
from anyorder.fuzz.campaign.state import CampaignState, Identity
from anyorder.fuzz.campaign.storage.folder import STATE_FILE, Folder, load_state
from anyorder.fuzz.campaign.summary import summarise, unusable_notes
from anyorder.fuzz.campaign.tasks import Conclude, Prepare, PrepareResult
from anyorder.fuzz.campaign.workers.cluster import DaskPool
from anyorder.fuzz.campaign.workers.pool import LocalPool, Lost, Pool
from anyorder.fuzz.html import with_page
from anyorder.fuzz.model import TargetSpec
from anyorder.fuzz.records import with_recorded_passes
from anyorder.harness.errors import OptionError, UsageError
from anyorder.harness.findings import Report
from anyorder.harness.guest.tracing.reach import Reached, as_triples

_UNSET = Identity(TargetSpec().name, (), (), -1, Settings().shard, ())
_FLAGS = {"plants": "--plant", "options": "--option"}


def run_campaign(settings: Settings, observer: Observer | None = None) -> Report:
    """Fuzzes until the time, the programs or the wanted findings are reached, keeping all in `settings.out`."""
    began, observer = time.monotonic(), observer or Observer()
    if settings.resume and not (settings.out / STATE_FILE).exists():
        raise UsageError(
            f"{settings.out}: there is no campaign to resume; name its folder with --out, or drop --resume"
        )
    with ExitStack() as stack:
        folder = stack.enter_context(Folder(settings.out))
        state = _initial_state(settings, folder)
        corpus, earlier = tuple(map(Path, state.identity.corpus)), state.seconds
        spec = with_recorded_passes(replace(state.spec, path=settings.target.path), corpus)
        local = stack.enter_context(closing(LocalPool(spec, 1 if settings.scheduler else settings.jobs)))
        pool: Pool = stack.enter_context(closing(DaskPool(spec, settings.scheduler))) if settings.scheduler else local

        def starting() -> None:
            state.seconds = earlier + time.monotonic() - began
            observer.progress(state)

        local.warm(Prepare())
        prepared: PrepareResult = _ask(local, Prepare(corpus), starting)
        state.description = prepared.description
        state.note(*prepared.description.notes)
        state.corpus.update(prepared.corpus.unreadable)
        if not state.description.inconclusive:
            _require_programs(state, bool(prepared.corpus.subjects))
        if folder.has_state and not settings.resume:
            folder.set_state_aside()
        state.seconds = earlier + time.monotonic() - began
        folder.save_state(state)
        reached: Reached = {}
        if not state.description.inconclusive:
            planner = Planner(state, settings, prepared.corpus, prepared.effort)
            reached = planner.aiming.reached
            Loop(state, planner, pool, folder, observer, spec).run()
            _require_programs(state, not all(program.is_unusable for program in state.corpus.values()))
            local.abandon(state.pending)
            state.verdict_notes, state.inconclusive = _ask(local, Conclude(dict(state.tally.counters)))
            if 0 < len(prepared.corpus.subjects) <= state.identity.shard[0]:
                state.inconclusive = ""  # No program fell to this shard, so the others may have had every listing.
            folder.save_state(state)
        report = summarise(state, settings.out, is_aimed=bool(settings.aim), is_interrupted=observer.wants_stop())
        if settings.aim:
            report.details["reached"] = as_triples(reached)
        return with_page(state, report, settings.out)


def _require_programs(state: CampaignState, has_any: bool) -> None:
    if state.identity.corpus and not has_any and not state.findings:
        raise OptionError("corpus", "; ".join(["holds no program that can be used", *unusable_notes(state)]))


def _initial_state(settings: Settings, folder: Folder) -> CampaignState:
    spec = settings.target
    seed = _UNSET.seed if settings.seed is None else settings.seed
    asked = Identity(
        spec.name, spec.passes, spec.plants, seed, settings.shard, tuple(map(str, settings.corpus)), spec.options
    )
    if settings.resume:
        state = load_state(folder.path)
        if state.is_merged:
            raise UsageError(f"{folder.path}: it holds merged shards; resume each in its own folder, then merge again")
        _require_same(asked, state.identity, folder.path)
        # A file that could not be used may have been mended since.
        state.corpus = {name: program for name, program in state.corpus.items() if not program.is_unusable}
        state.seconds_left = None if state.seconds_left is None else max(state.seconds_left, 0)
    else:
        state = CampaignState(replace(asked, seed=secrets.randbelow(10**6)) if settings.seed is None else asked)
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


def _ask(pool: LocalPool, task: Prepare | Conclude, meanwhile: Callable[[], None] = lambda: None) -> Any:
    outcome = pool.run(task, meanwhile)
    if isinstance(outcome, Lost):
        outcome = pool.run(task, meanwhile)
    if isinstance(outcome, Lost):
        raise UsageError(f"the target cannot be started: {outcome.reason}")
    if isinstance(outcome, UsageError):
        raise outcome
    return outcome
