"""Runs that gather evidence on the sites of an order, and on where their sets were made."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from anyorder.harness.engine.order import BASE, STARTS, Order, Rule
from anyorder.harness.engine.outcome import Run
from anyorder.harness.findings import Place

from .evidence import evidence_of
from .trials import Trials

# Tracing allocations costs more with each frame that it keeps. One is enough unless a library made the set.
_ONE_FRAME, _MANY_FRAMES = 1, 48
_TRACED_SECONDS, _TRACING_SLOWS = 1.0, 10  # A traced run is given up after the first plus the second times its usual.


def _survivable(trials: Trials, order: Order) -> Order:
    """A run that dies leaves no evidence, so then the orders are decided and noted but shown to nobody."""
    return replace(order, seen_by=()) if trials.run(order).died else order


def detailed_run(trials: Trials, order: Order) -> Run:
    run = trials.run_again(_survivable(trials, order), detail=True)
    if run.died:
        in_base_order = replace(run.order, rules=tuple((site, BASE) for site, _ in order.rules))
        run = trials.run_again(in_base_order, detail=True)
    return run


def run_with_origins(trials: Trials, order: Order, sites: Sequence[str]) -> tuple[Run, list[Place]]:
    """A detailed run of `order`, and the line that made the reordered set at each of `sites`, where it can be found."""
    plain = trials.run(order)
    limit = _TRACED_SECONDS + (0 if plain.died else _TRACING_SLOWS * plain.seconds)

    def traced(order: Order, frames: int) -> Run:
        return trials.run_again(order, detail=True, origins=frames, timeout=limit)

    detail = traced(_survivable(trials, order), _ONE_FRAME)
    if detail.died:
        return detailed_run(trials, order), []
    shown = {site: examples[0] for site in sites if (examples := evidence_of(detail, site).examples)}
    found: dict[str, Place] = {}

    def finds_all(run: Run) -> bool:
        for site, example in shown.items():
            if place := evidence_of(run, site).origins.get(example.fingerprint):
                found.setdefault(site, place)
        return len(found) == len(shown)

    if not finds_all(detail) and any(shown[site].was_traced for site in shown if site not in found):
        finds_all(traced(detail.order, _MANY_FRAMES))
    # A set that is older than the run was made by an earlier call or on import. A colder start numbers the site's
    # collections anew, so all of them are noted there, and none is shown.
    for start in STARTS[STARTS.index(order.start) + 1 :]:
        older = [site for site in shown if site not in found and not shown[site].was_traced]
        if older:
            colder = replace(order, start=start, seen_by=()).with_rules(dict.fromkeys(older, Rule("reverse")))
            run = traced(colder, _ONE_FRAME)
            if not finds_all(run) and any(each.was_traced for each in evidence_of(run, older[0]).examples):
                finds_all(traced(colder, _MANY_FRAMES))
    return detail, [found[site] for site in sites if site in found]
