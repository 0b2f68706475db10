"""One variant: the steps of a case on its SDFG, under the order in force. Only the steps see that order."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from . import catalog, cutouts, faults, steps, subjects
from .observe import Observer, Rewrite, observing
from .subjects import Data

paused = sys.modules["anyorder_guest"].paused
branches = import_module(f"{__package__}.branches")


class Transformation:
    def __init__(self, sdfg: Any, request: Data) -> None:
        self.sdfg, self.request = sdfg, request
        self.observer = Observer(self._after_rewrite)
        self.records: list[Data] = []
        self.step = ""
        self.where = ""
        self.source: str | None = None
        self.breaker = ""
        """The rewrite since which the SDFG has been invalid. A driver may mend it later, so only the end counts."""
        self.earlier = subjects.saved(sdfg) if request.get("trace") else ""
        self.coverage: list[str] = []

    def run(self) -> Data | None:
        """The failure, if a step raised, hung or left an invalid SDFG."""
        limit = self.request.get("patience", 1) * (4 + cutouts.size(self.sdfg)[0] / 3)
        for step, match in self.request["steps"]:
            self.step = step
            try:
                with faults.time_limit(limit), observing(self.observer), self._covering():
                    self._apply(match)
            except (Exception, faults.OutOfTime) as error:
                running = self.observer.running
                failure = faults.describe(error, self.breaker or (running.name if running else self._short_name()))
                return {**failure, "helpers": running.helpers if running else []}
            if (invalid := self._invalidity()) is not None:
                return {**faults.describe(invalid, self.breaker or self._short_name()), "kind": "invalid"}
            if self.observer.swallowed and match is None:
                name, swallowed = self.observer.swallowed[0]
                return {**faults.describe(swallowed, name), "swallowed": True}
            self.observer.swallowed.clear()
        return None

    def _short_name(self) -> str:
        return self.step.rpartition(":")[2]

    def _apply(self, key: str | None) -> None:
        self.where = ""
        if self.step == catalog.CODEGEN:
            with observing(None):  # The passes that code generation runs on its copy are part of it.
                self.source = steps.source_code(self.sdfg)
            self.records.append({"name": self.step, "helpers": [], "where": ""})
        elif not catalog.needs_match(self.step):
            steps.apply_whole(self.sdfg, self.step)
        elif match := steps.choose(self.sdfg, self.step, key):
            self.where = match.label
            steps.apply_match(match)

    def _after_rewrite(self, rewrite: Rewrite) -> None:
        record = {"name": rewrite.name, "helpers": rewrite.helpers, "where": self.where, "step": self.step}
        self.records.append(record)
        if self.step not in catalog.DRIVERS:
            return
        is_valid = self._invalidity() is None
        self.breaker = "" if is_valid else self.breaker or rewrite.name
        if self.request.get("trace"):
            record["earlier"] = self.earlier
            with paused(), contextlib.suppress(Exception):  # What is invalid for a moment may not even be saved.
                record.update(subjects.lifted(self.sdfg) if is_valid else {})
                self.earlier = subjects.saved(self.sdfg)

    def _invalidity(self) -> Exception | None:
        try:
            with paused():
                self.sdfg.validate()
        except Exception as error:
            return error
        return None

    @contextlib.contextmanager
    def _covering(self) -> Iterator[None]:
        if not self.request.get("cover") or not catalog.is_class(self.step):
            yield
            return
        taken: dict[Any, int] = {}
        with branches.recording({catalog.file_of(self.step): self.step}, taken):
            yield
        self.coverage += [
            f"{self._short_name()} branch {code.co_firstlineno}:{start}:{end}" for code, start, end in taken
        ]


def transform(request: Data) -> tuple[Any, Data]:
    """The SDFG after the steps, and what happened."""
    with paused():
        try:
            sdfg = subjects.build(request)
        except Exception as error:
            return None, {"unusable": faults.summary(error)}
        before = subjects.lifted(sdfg)
        unchanged = subjects.fingerprint(sdfg, before)
        transformation = Transformation(sdfg, request)
    failure = transformation.run()
    with paused():
        reply = {"before": before.get("program"), "rewrites": transformation.records, "failure": failure}
        reply["coverage"] = transformation.coverage
        reply["presentation"] = request.get("presentation", 0)
        if failure is not None:
            return sdfg, reply
        if transformation.source is not None:
            source = {"source": transformation.source} if request.get("trace") else {}
            return sdfg, {**reply, **source, "generated": True, "fingerprint": subjects.digest(transformation.source)}
        after = subjects.lifted(sdfg)
        fingerprint = subjects.fingerprint(sdfg, after)
        if fingerprint != unchanged and not transformation.records:  # The pass changed it, and returned None.
            transformation.records.append({"name": request["steps"][-1][0], "helpers": [], "where": ""})
        return sdfg, {**reply, **after, "fingerprint": fingerprint, "changed": fingerprint != unchanged}
