"""One variant: the steps of a case on its SDFG, under the order in force. Only the steps see that order."""

from __future__ import annotations

import contextlib
from typing import Any

from anyorder_guest import branches, paused

from . import catalog, faults, order, releases, steps, subjects
from .mutation import edit_sites
from .observe import Rewrite, RewriteLog, observing
from .programs import cutouts
from .programs.outline import outline
from .subjects import Data

_LEAST_SECONDS, _SECONDS_PER_NODE = 5, 0.4

_validated: set[str] = set()
"""Fingerprints. Most orders of a case give one output, and validating it costs more than making it."""


class StepRunner:
    """Takes the steps of one variant, and keeps what they did."""

    def __init__(self, prepared: subjects.Prepared, request: Data) -> None:
        self.sdfg, self.form, self.fingerprint, self.arranger = prepared
        self.request = request
        self.observer = RewriteLog(self._after_rewrite)
        self.records: list[Data] = []
        self.coverage: list[str] = []
        self.edit_sites: list[str] = []
        self.step = self.where = ""
        self.source: str | None = None
        self.breaker = ""
        """The rewrite since which the SDFG has been invalid. A driver may mend it later, so only the end counts."""
        self.stage = self._stage(self.form) if request.get("trace") else {}
        """From where the next rewrite could be repeated."""
        self.seconds = request.get("patience", 1) * (_LEAST_SECONDS + cutouts.size(self.sdfg)[0] * _SECONDS_PER_NODE)
        _validated.add(self.fingerprint)

    def take(self, step: str, match: str | None) -> Data | None:
        """The failure, if the step raised, hung or left an invalid SDFG."""
        self.step, self.where = step, ""
        self.observer.swallowed.clear()
        recorded, fingerprint = len(self.records), self.fingerprint
        try:
            with faults.time_limit(self.seconds):
                self._apply_watched(match)
                invalidity = self._look()
        except (Exception, faults.OutOfTime) as error:
            running = self.observer.running
            failure = faults.describe(error, self.breaker or (running.name if running else self._short_name()))
            return {**failure, "stage": self.stage if running else {}}
        if len(self.records) == recorded and self.fingerprint != fingerprint:  # It changed the graph, yet said not.
            self._record(Rewrite(self._short_name()))
        if invalidity is not None:
            with paused():
                left = self.form.get("program") or outline(self.sdfg)
            return {**faults.describe(invalidity, self.breaker or self._short_name()), "kind": "invalid", "left": left}
        if self.observer.swallowed and match is None:
            name, swallowed = self.observer.swallowed[0]
            return {**faults.describe(swallowed, name), "swallowed": True}
        return None

    def _short_name(self) -> str:
        return self.step.rpartition(":")[2]

    def _apply_watched(self, key: str | None) -> None:
        taken: dict[Any, int] = {}
        with observing(self.observer), contextlib.ExitStack() as stack:
            if self.request.get("cover") and catalog.is_class(self.step):
                stack.enter_context(branches.recording(dict.fromkeys(catalog.files_of(self.step), self.step), taken))
            stack.enter_context(order.viewing(self.arranger.view))
            if self.request.get("edit_sites") and catalog.is_class(self.step):
                stack.enter_context(edit_sites.collecting(self.sdfg, self.step, self.edit_sites))
            self._apply(key)
        for code, start, end in taken:
            self.coverage.append(f"{self.step} branch {code.co_name}:{code.co_firstlineno}:{start}:{end}")

    def _apply(self, key: str | None) -> None:
        if self.step == catalog.CODEGEN:
            with observing(None):  # The passes that code generation runs on its copy are part of it.
                self.source = steps.source_code(self.sdfg)
        elif not catalog.needs_match(self.step):
            self.sdfg = steps.apply_whole(self.sdfg, self.step)
        elif match := steps.choose(self.sdfg, self.step, key):
            self.where = match.label
            steps.apply_match(match)

    def _look(self) -> Exception | None:
        """Takes in what a step has made, and gives what is invalid about it."""
        if self.source is not None:
            self.form = {"source": self.source if self.request.get("trace") else ""}
            self.fingerprint = subjects.digest(self.source)
            return None
        with paused():
            self.form = subjects.lifted(self.sdfg)
            is_known = "program" in self.form and subjects.fingerprint(self.sdfg, self.form) in _validated
            if not is_known and (invalidity := self._invalidity()) is not None:
                return invalidity
            self.fingerprint = subjects.fingerprint(self.sdfg, self.form)
        _validated.add(self.fingerprint)
        if self.request.get("trace") and self.records:
            self.records[-1].update(self.form)
            self.stage = self._stage(self.form)
        return None

    def _record(self, rewrite: Rewrite) -> Data:
        record = {"name": rewrite.name, "helpers": rewrite.helpers, "where": self.where}
        is_alone = len(self.request["steps"]) == 1 and catalog.is_class(self.step)
        self.records.append({**record, "stage": {} if is_alone or ":" in self.step else self.stage})
        return self.records[-1]

    def _after_rewrite(self, rewrite: Rewrite) -> None:
        record = self._record(rewrite)
        if catalog.is_class(self.step):
            return
        is_valid = self._invalidity() is None
        self.breaker = "" if is_valid else self.breaker or rewrite.name
        if self.request.get("trace"):
            with paused(), contextlib.suppress(Exception):  # What is invalid for a moment may not even be saved.
                record.update(subjects.lifted(self.sdfg) if is_valid else {})
                self.stage = self._stage(record) if is_valid else {}

    def _stage(self, form: Data) -> Data:
        if "ir" not in self.request and any(not catalog.is_class(step) for step, _ in self.request["steps"]):
            return {"sdfg": subjects.saved(self.sdfg)}
        has_regions = len(releases.all_regions(self.sdfg)) > len(releases.sdfgs(self.sdfg))
        has_regions &= "ControlFlowRaising" in catalog.installed()
        return {"program": form["program"], "regions": has_regions} if "program" in form else {}

    def _invalidity(self) -> Exception | None:
        try:
            with paused():
                self.sdfg.validate()
        except Exception as error:
            return error
        return None


def transform(request: Data) -> tuple[Any, Data]:
    """The SDFG after the steps, and what happened."""
    with paused():
        try:
            prepared = subjects.prepare(request)
            for step, _ in request["steps"]:  # The options recorded with a graph may not suit this release.
                steps.check_constructible(step)
        except (Exception, faults.OutOfTime) as error:
            return None, {"unusable": faults.summary(error)}
        done = StepRunner(prepared, request)
    failure = next(filter(None, (done.take(step, match) for step, match in request["steps"])), None)
    reply = {
        "presentation": request.get("presentation", 0),
        "before": prepared.form.get("program"),
        "rewrites": done.records,
        "coverage": done.coverage,
        "edit_sites": done.edit_sites,
        "failure": failure,
        "listing": done.arranger.report() if done.arranger.view.pair or not request["steps"] else {},
    }
    return done.sdfg, reply if failure else {**reply, **done.form, "fingerprint": done.fingerprint}
