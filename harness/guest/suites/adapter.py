"""The requests of the host's `Collected`. The first collects the tests, and forks of that process answer the rest."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from .. import invoke
from ..core import control, evidence
from ..graphs import handover
from ..sources import workers
from .collected import CollectedTests, TestName
from .leftovers import Leftovers
from .lifetime import has_own_session_hooks, tearing_down
from .observer import FAILED

_collected: CollectedTests | None = None


def _with_followers(tests: Sequence[TestName], last: TestName | None = None) -> Iterator[tuple[TestName, Any]]:
    return zip(tests, [*tests[1:], last], strict=False)


def _walkers(evidence_by_site: Mapping[str, Any]) -> list[str]:
    consumers = (entry for site in evidence_by_site.values() for entry in site["consumers"].items())
    return [f"{site}: {operand}" for site, consumer in consumers for operand in consumer["operands"] or [""]]


def _sweep(collected: CollectedTests, request: Mapping[str, Any]) -> None:
    """Logs each test as it ends, so that a crash or a hang loses only the test that it happens in."""
    with open(request["log"], "w", encoding="utf-8", buffering=1) as log:
        log.write("\n")  # pytest has started.
        for (test, following), number in zip(_with_followers(request["tests"]), request["order_of"], strict=True):
            variant, began = control.begin(request["orders"][number], request["detail"]), time.monotonic()
            outcome = collected.run(test, following)
            control.settle()  # Wider fixtures live on, with lists made from the sets that this test ordered.
            met = variant.trace()
            met["evidence"] = {site: evidence.to_data(notes) for site, notes in variant.evidence.items()}
            workers.add_reports(variant, met)
            entry = {  # The fields of the host's `Swept`.
                "outcome": outcome,
                "seconds": time.monotonic() - began,
                "sites": met["sites"],
                "walkers": _walkers(met["evidence"]),
                "children": met.get("children"),
                "graph_failure": handover.watcher.take_failure() if handover.watcher else "",
                "only_order_differs": collected.observer.only_order_differs,
            }
            log.write(json.dumps(entry) + "\n")


def _run_last_after_others(collected: CollectedTests, request: Mapping[str, Any]) -> str:
    """Ends as the last test does. The variables in `restored` are put back before it, as if the others had not run."""
    *earlier, last = request["tests"]
    leftovers = Leftovers(collected.session) if "restored" in request and collected.session else None
    for test, following in _with_followers(earlier, last):
        collected.run(test, following)
    if leftovers:
        leftovers.restore(request["restored"])
        if request.get("watches"):
            leftovers.watch()
            for test, following in _with_followers(earlier, last):
                collected.run(test, following)
        invoke.adapter_facts["history"] = leftovers.finish()
    outcome = collected.run(last, None, **request.get("examples", {}))
    if outcome == FAILED:
        invoke.adapter_facts["only_order_differs"] = collected.observer.only_order_differs
        invoke.adapter_facts["is_collection_error"] = not collected.has(last)
        collected.observer.raise_failure()
    return outcome


def run(request: Mapping[str, Any]) -> object:
    """Collects, if no earlier call has. Then it does what `request["do"]` names.

    The files in `request["without"]` are first deleted from the private view.
    """
    global _collected
    settings, action = request["suite"], request["do"]
    deleted = list(map(Path, request["without"]))
    for path in deleted:
        path.unlink(missing_ok=True)
    try:
        collected = _collected = _collected or CollectedTests(settings, request["files"])
    except pytest.UsageError as error:
        if request["files"] is not None:
            raise
        return {"refusal": str(error).strip().rpartition("error: ")[2].partition("\n")[0]}
    if action == "collect":
        invoke.adapter_facts["has_session_hooks"] = bool(collected.session and has_own_session_hooks(collected.session))
        return collected.selection() if request["files"] is None else None
    with tearing_down(collected.session) if collected.session else contextlib.nullcontext():
        if action == "sweep":
            _sweep(collected, request)
            return None
        if action == "makes again":
            for test in request["tests"]:
                collected.run(test, None)
            return any(path.is_file() for path in deleted)
        return _run_last_after_others(collected, request)
