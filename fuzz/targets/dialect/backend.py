"""The campaign's side of a `Dialect`. Programs are text here, and every question goes to the guest."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from random import Random
from typing import Any

from anyorder.fuzz.backend import Backend
from anyorder.fuzz.model import (
    Application,
    Case,
    Description,
    Evidence,
    Failure,
    Result,
    Step,
    Subject,
    TargetSpec,
    Unusable,
)
from anyorder.fuzz.targets.runs import failure_of
from anyorder.fuzz.targets.sharing import SharingSession, ask
from anyorder.harness.errors import UsageError
from anyorder.harness.outcome import Run
from anyorder.harness.session import Session
from anyorder.harness.swaps import Presentation, presentation_data
from anyorder.harness.target import Target

_ADAPTER = Target("anyorder_dialect", "serve", Path(__file__).with_name("guest.py"))
_FORMAT = "text"
_TIMEOUT = 10.0
MAX_BYTES = 64 << 20


class DialectBackend(Backend):
    """Every package outside the standard library has its sets permuted, while a pass runs."""

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        if spec.plants or spec.options:
            raise UsageError(f"--target {spec.name} takes no {'--plant' if spec.plants else '--option'}")
        self._dialect = {"dialect": spec.name, "path": [*spec.path, os.getcwd()]}
        self._size_of = lru_cache(maxsize=256)(lambda text, seed: self._ask("admit", text=text, seed=seed)["size"])

    def new_session(self) -> Session:
        warm_up = {**self._dialect, "op": "describe"}
        return SharingSession(_ADAPTER, python=self.spec.python, plain=True, timeout=_TIMEOUT, warm_up=warm_up)

    def _ask(self, op: str, **request: Any) -> dict[str, Any]:
        return ask(self.session, op, {**self._dialect, **request})

    @cached_property
    def _offer(self) -> dict[str, Any]:
        try:
            offer = self._ask("describe")
        except Unusable as reason:
            raise UsageError(f"--target {self.spec.name}: {reason}") from None
        self.text_suffix = offer["suffix"]
        return offer

    def describe(self) -> Description:
        known = self._offer["passes"]
        if unknown := [name for name in self.spec.passes if name not in known]:
            raise UsageError(f"--passes: there is no pass {unknown[0]}; the target has {', '.join(known)}")
        return Description(self.spec.passes or tuple(known), notes=tuple(self.session.blind_spots))

    def make_program(self, seed: int) -> Subject:
        if not self._offer["generates"]:
            raise UsageError(f"--target {self.spec.name} has neither generate nor strategy, so it needs a --corpus")
        return Subject(self._ask("generate", seed=seed)["text"], _FORMAT, inputs={"seed": seed})

    def corpus_suffixes(self) -> tuple[str, ...]:
        return (self._offer["suffix"],)

    def load(self, path: Path) -> list[Subject]:
        if path.stat().st_size > MAX_BYTES:
            raise Unusable(f"it holds more than {MAX_BYTES >> 20} MiB")
        try:
            return [Subject(path.read_text(encoding="utf-8-sig"), _FORMAT)]
        except UnicodeDecodeError as error:
            raise Unusable(f"it is not UTF-8 text (byte {error.start})") from None

    def size(self, subject: Subject) -> tuple[int, ...]:
        return self._size_of(subject.text, subject.inputs.get("seed", 0)), len(subject.text)

    def oracle_for(self, subject: Subject, like: Subject | None = None) -> None:
        self.size(subject)

    def plan(self, subject: Subject, weights: Mapping[str, float], rng: Random) -> list[tuple[Step, ...]]:
        heaviest = max(weights.values())
        return [(Step(name),) for name, weight in weights.items() if rng.random() * heaviest < weight]

    def adapter_argument(
        self, case: Case, presentation: Presentation, *, trace: bool = False, cover: bool = False
    ) -> Any:
        program = {"text": case.subject.text, "seed": case.subject.inputs.get("seed", 0)}
        steps = [step.name for step in case.steps]
        return {
            **self._dialect,
            **program,
            "op": "run",
            "steps": steps,
            "presentation": presentation_data(presentation),
        }

    def read(self, case: Case, run: Run) -> Result:
        name = case.steps[-1].name if case.steps else ""
        if failure := failure_of(run, name):
            return Result(failure=failure)
        reply = run.outcome.value
        if "unusable" in reply:
            return Result(skipped=f"a program fails before any pass runs: {reply['unusable']}")
        failure = Failure(**reply["failure"], pass_name=name) if reply["failure"] else None
        applications = (Application(name),) * reply["changed"]
        return Result(applications, reply["text"], reply["text"] or "", failure, listing=reply["listing"])

    def excerpt(self, case: Case, result: Result, rng: Random) -> Subject | None:
        return case.subject if self._offer["mutates"] else None

    def near_miss(self, subject: Subject, hints: Sequence[str], rng: Random) -> Subject | None:
        with suppress(Unusable):  # Also if the dialect has no `mutate`.
            changed = replace(subject, text=self._ask("mutate", text=subject.text, seed=rng.getrandbits(31))["text"])
            self.oracle_for(changed)
            return changed
        return None

    def smaller(self, case: Case, result: Result) -> Iterator[Case]:
        with suppress(Unusable):
            for text in self._ask("smaller", text=case.subject.text)["texts"]:
                yield replace(case, subject=replace(case.subject, text=text))

    def graph_of(self, program: str) -> Any:
        with suppress(Unusable):  # A pass may have left what cannot be parsed.
            return self._ask("picture", text=program)

    def export(self, evidence: Evidence) -> Mapping[str, str]:
        text = evidence.texts.get("failing", evidence.case.subject.text)
        return self._ask("export", text=text, name=evidence.failure.pass_name)
