"""Passes on our own IR, whether built in or a user's."""

from __future__ import annotations

import hashlib
import os
import platform
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from random import Random
from typing import Any

from anyorder.fuzz.backend import Effort
from anyorder.fuzz.model import (
    IR,
    AppliedRewrite,
    Audit,
    AuditSample,
    Case,
    Confirmation,
    Description,
    Evidence,
    Failure,
    PassStep,
    RunResult,
    Subject,
    TargetSpec,
    Unusable,
)
from anyorder.fuzz.targets.air.backend import IRBackend
from anyorder.fuzz.targets.native.guest import adapter
from anyorder.fuzz.targets.native.host.compiled import BACK_END, compare_compiled, find_compiler
from anyorder.fuzz.targets.runs import failure_of
from anyorder.fuzz.targets.sharing import SharingSession, import_path
from anyorder.harness.blame.swaps import Presentation, presentation_data
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.session import Session
from anyorder.harness.engine.target import Target
from anyorder.harness.errors import MissingPackage, OptionError, UsageError, unloadable
from anyorder.harness.findings import Place
from anyorder.harness.guest.tracing.branches import count_branches

_TIMEOUT = 10.0
# Over 100 times what `simplify` needs on a small program, and room for a quadratic pass on a large one.
CPU_SECONDS, _LINES_PER_ROOT_SECOND = 1.5, 150
_PATIENCE = 10
_SEQUENCE_SHARE, _FOCUSED_SEQUENCE_SHARE = 0.3, 0.06
"""A sequence costs as much as several programs that are made for one pass."""
_REIMPORTED_SHARE = 0.05


class NativeTarget(IRBackend):
    """Outputs are interpreted, and the distinct ones compiled to C as well."""

    trusts_summaries = True
    effort = Effort(shuffles=0.25, listings_per_turn=16, batch=24)

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        if spec.options:
            raise OptionError("option", f"{spec.options[0][0]}: passes on anyorder's IR take no options")
        self._settings = {"target": spec.name, "plants": spec.plants, "path": [*spec.path, os.getcwd()]}
        self._is_users = spec.name != "builtin"
        self._packages = ["anyorder.passes"]
        try:
            self._offer = self._ask_guest_for_offer() if self._is_users else adapter.offer(self._settings, spec.passes)
            if "option" in self._offer:
                error_type = MissingPackage if self._offer["lacks_package"] else OptionError
                raise error_type(self._offer["option"], self._offer["refusal"])
            if "refusal" in self._offer:
                raise UsageError(self._offer["refusal"])
        except BaseException:
            self.close()
            raise

    def _ask_guest_for_offer(self) -> dict[str, Any]:
        """Importing a user's module runs it, so only a guest may. Its packages must be chosen before that starts."""
        module = self.spec.name.replace("::", ":").rpartition(":")[0]
        self._packages.append(Path(module).stem if module.endswith(".py") else module.partition(".")[0])
        run = self.session.run(Order(), {**self._settings, "wanted": self.spec.passes})
        if trouble := failure_of(run):
            raise unloadable(self.spec.name, trouble.message, run.outcome.missing_module)
        offer: dict[str, Any] = run.outcome.value
        if others := [name for name in offer.get("packages", ()) if name not in self._packages]:
            self._packages += others
            self.close()
        return offer

    def new_session(self) -> Session:
        apply = Target(adapter.__name__, adapter.apply.__name__)
        # A user's pass may keep state, which a fork that lives on would carry into reductions.
        return (Session if self._is_users else SharingSession)(
            apply,
            python=self.spec.python,
            packages=self._packages,
            plain=True,
            timeout=_TIMEOUT,
            warm_up=self._settings,
            path=import_path(self.spec),
        )

    def describe(self) -> Description:
        return self._description

    @cached_property
    def _description(self) -> Description:
        trouble = failure_of(self.session.run(Order(), self._settings))
        branches: Counter[str] = Counter()
        for file, name in self._offer["files"].items():
            branches[name] += count_branches(file)
        return Description(
            passes=tuple(self._offer["names"]),
            versions={"anyorder": version("anyorder"), "python": platform.python_version()},
            notes=tuple(self.session.blind_spots),
            inconclusive=f"the passes cannot be loaded in {self.session.python}: {trouble.message}" if trouble else "",
            checks={name: tuple(checks) for name, checks in self._offer["checks"].items()},
            branches=dict(branches),
        )

    def plan(self, subject: Subject, weights: Mapping[str, float], rng: Random) -> list[tuple[PassStep, ...]]:
        """Each pass alone, and at times a few in a row: many matches exist only in what another pass has left."""
        names, heaviest = list(weights), max(weights.values())
        plans: list[tuple[str, ...]] = [(name,) for name in names if rng.random() * heaviest < weights[name]]
        if rng.random() < (_SEQUENCE_SHARE if len(plans) > 1 else _FOCUSED_SEQUENCE_SHARE):
            sequence = [*rng.choices(names, k=rng.choice((1, 2))), *rng.choices(names, list(weights.values()))]
            plans.append(tuple(dict.fromkeys(sequence)))
        return [tuple(map(PassStep, plan)) for plan in dict.fromkeys(plans)]

    def reimported_share(self) -> float:
        # A user's module is imported in the warm-up.
        warm_up = self.session.first_runs.get("cold")
        return _REIMPORTED_SHARE if warm_up and warm_up.sites else super().reimported_share()

    def adapter_argument(
        self, case: Case, presentation: Presentation, *, trace: bool = False, cover: bool = False
    ) -> Any:
        steps = [step.name for step in case.steps]
        asked = {
            "text": case.subject.text,
            "presentation": presentation_data(presentation),
            "trace": trace,
            "cover": cover,
        }
        seconds = CPU_SECONDS + (case.subject.text.count("\n") / _LINES_PER_ROOT_SECOND) ** 2
        return {**self._settings, **asked, "steps": steps, "cpu_seconds": seconds}

    def read(self, case: Case, run: Run) -> RunResult:
        if failure := failure_of(run):
            return RunResult(failure=failure)
        reply = run.outcome.value
        program = reply.get("program")
        places = tuple(Place(*fields) for fields in reply.get("places", ()))
        return RunResult(
            applications=_applications(case, reply["applications"]),
            program=program,
            fingerprint=hashlib.sha256(program.encode()).hexdigest() if program else "",
            failure=Failure(**reply["failure"], places=places) if "failure" in reply else None,
            coverage=frozenset(reply.get("coverage", ())),
            listing=reply.get("listing", {}),
        )

    def reference(self, subject: Subject) -> Subject:
        if subject.format != IR:
            raise Unusable(f"its format is {subject.format!r}, and these passes take {IR!r}")
        return subject

    def confirm(self, evidence: Evidence) -> Confirmation:
        """A pass that is merely slow must not be said to hang."""
        if evidence.failure.kind != "hang" or evidence.failure.pass_name == BACK_END:
            return Confirmation()
        request = self.adapter_argument(evidence.case, evidence.failing.presentation)
        request["cpu_seconds"] *= _PATIENCE
        run = self.session.run(evidence.failing.order, request, timeout=_TIMEOUT + 4 * request["cpu_seconds"])
        failure = self.read(evidence.case, run).failure
        if failure is not None and failure.kind == "hang":
            return Confirmation()
        return Confirmation(
            False,
            "the pass is slow, but finishes when given more time; "
            f"runs over {CPU_SECONDS} s of CPU time were not compared",
        )

    def require_compiler(self) -> None:
        find_compiler()

    def audit(self, samples: Sequence[AuditSample], rng: Random) -> Audit:
        return compare_compiled(samples)


def _applications(case: Case, listed: list[list[Any]]) -> tuple[AppliedRewrite, ...]:
    applications = []
    subject = case.subject
    for name, *traced in listed:
        if not traced:
            applications.append(AppliedRewrite(name))
            continue
        where, text, changes = traced
        applications.append(AppliedRewrite(name, where, text, Case(subject, (PassStep(name),)), changes))
        subject = Subject(text, inputs=subject.inputs, origin=subject.origin)
    return tuple(applications)
