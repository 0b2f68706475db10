"""The campaign's side of a `Dialect`. Programs are text here, and every question goes to the guest."""

from __future__ import annotations

import math
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from random import Random
from typing import Any, ClassVar

from anyorder.fuzz.backend import Backend
from anyorder.fuzz.controls import Control
from anyorder.fuzz.model import (
    LESSON,
    Application,
    Case,
    Dependence,
    Description,
    Evidence,
    Failure,
    Result,
    Step,
    Subject,
    TargetSpec,
    Unusable,
)
from anyorder.fuzz.targets.dialect.host.rules import RuleSets
from anyorder.fuzz.targets.runs import failure_of
from anyorder.fuzz.targets.sharing import SharingSession, ask
from anyorder.harness.blame.swaps import Presentation, presentation_data
from anyorder.harness.compare.difference import value_difference
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.outcome import Outcome, Run
from anyorder.harness.engine.plugins import find_plugin, guest_function, plugin_names
from anyorder.harness.engine.session import Session
from anyorder.harness.errors import UsageError, unloadable
from anyorder.harness.findings import Place
from anyorder.harness.guest.core.loading import Plugin

_GUEST = Path(__file__).parents[1] / "guest" / "adapter.py"
_ADAPTER = guest_function("anyorder.fuzz.targets.dialect.guest.adapter:serve")
TEXT = "text"
_IN_EVERY_LISTING = "fails in every listing"
MAX_BYTES = 64 << 20
_RELISTED, _ONLY_RELISTED = "runs in another listing", "outputs that only put their input's lines in another order"
_PRESENTED, _PERMUTED, _MISREPRESENTED, _CHOSE = "_presented", "_permuted", "_misrepresented", "_met a set"
_BLANK = "_blank"
_ENOUGH_PRESENTED = 5
"""Fewer may all be the program as written, by chance."""
_TOLERATED = 0.1
"""Of the presentations, as for programs that are dropped."""
_ROUNDING = 1e-6
"""A few steps of single precision."""


class DialectBackend(Backend):
    """Every package outside the standard library has its sets permuted, while a pass runs."""

    timeout: ClassVar[float] = 10.0
    may_rename = True
    is_users: ClassVar[bool] = True
    packages: tuple[str, ...] = ()
    """If any, only these have their sets permuted."""

    def __init__(self, spec: TargetSpec, plugin: Plugin | None = None) -> None:
        super().__init__(spec)
        if (plugin := plugin or find_plugin(spec.name, spec.path)) is None:
            raise UsageError(f"--target {spec.name}: expected builtin, {', '.join(plugin_names())} or MODULE:ATTR")
        self._dialect = {"dialect": plugin, "path": [*spec.path, os.getcwd()]}
        self._size_of = lru_cache(maxsize=256)(lambda text: self._ask("size", text=text)["size"])
        self._admit = lru_cache(maxsize=256)(lambda text, seed: self._ask("admit", text=text, seed=seed))
        self._rule_sets, self._last_candidate = RuleSets(), 0

    def begin_task(self) -> None:
        super().begin_task()
        self._rule_sets, self._last_candidate = RuleSets(), 0

    def new_session(self) -> Session:
        warm_up = {**self._dialect, "op": "describe", "passes": self.spec.passes}
        settings: dict[str, Any] = {"python": self.spec.python, "timeout": self.timeout, "packages": self.packages}
        # In our own interpreter, the guest must find whatever we found, also through a path added at run time.
        path = [] if self.spec.python else [Path(entry).resolve() for entry in sys.path]
        return SharingSession(_ADAPTER, plain=True, warm_up=warm_up, path=path, **settings)

    def is_dialect(self) -> bool:
        try:
            return bool(self._ask("kind")["is_dialect"])
        except Unusable as reason:
            raise unloadable(self.spec.name, str(reason).removeprefix("LookupError: ")) from None

    def _ask(self, op: str, **request: Any) -> dict[str, Any]:
        return ask(self.session, op, {**self._dialect, **request})

    def call(self, method: str, *arguments: Any) -> Any:
        """A method of the dialect's own, which takes and gives plain data."""
        return self._ask("call", method=method, arguments=arguments)["value"]

    @cached_property
    def _offer(self) -> dict[str, Any]:
        if self.spec.plants or self.spec.options:
            raise UsageError(f"--target {self.spec.name} takes no {'--plant' if self.spec.plants else '--option'}")
        try:
            offer = self._ask("describe", passes=self.spec.passes)
        except Unusable as reason:
            raise unloadable(self.spec.name, str(reason).removeprefix("LookupError: ")) from None
        self.text_suffix = offer["suffix"]
        return offer

    def describe(self) -> Description:
        return Description(tuple(self._offer["passes"]), notes=tuple(self.session.blind_spots))

    def make_program(self, seed: int, lessons: Sequence[str] = ()) -> Subject:
        if not self._offer["generates"]:
            raise UsageError(f"--target {self.spec.name} has neither generate nor strategy, so it needs a --corpus")
        return Subject(self._ask("generate", seed=seed, lessons=lessons)["text"], TEXT, inputs={"seed": seed})

    def corpus_suffixes(self) -> tuple[str, ...]:
        return (self._offer["suffix"],)

    def load(self, path: Path) -> list[Subject]:
        if path.stat().st_size > MAX_BYTES:
            raise Unusable(f"it holds more than {MAX_BYTES >> 20} MiB")
        try:
            return [Subject(path.read_text(encoding="utf-8-sig"), TEXT)]
        except UnicodeDecodeError as error:
            raise Unusable(f"it is not UTF-8 text (byte {error.start})") from None

    def size(self, subject: Subject) -> tuple[int, ...]:
        return *self._size_of(subject.text), len(subject.text)

    def oracle_for(self, subject: Subject, like: Subject | None = None) -> None:
        self._admit(subject.text, subject.inputs.get("seed", 0))

    def controls(self, subject: Subject) -> Sequence[Control] | None:
        """No damage is made for a class yet, so its results do not count as compared."""
        return None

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
        name, outcome = case.steps[-1].name if case.steps else "", run.outcome
        if failure := failure_of(run, name):
            excuse = self._excuse(case.subject, name, outcome)
            return Result(skipped=excuse) if excuse else Result(failure=failure)
        reply = outcome.value
        if "unusable" in reply:
            return Result(skipped=f"a program fails before any pass runs: {reply['unusable']}")
        if kind := reply.get("misrepresented"):
            advice = "does `needs` give the labels of all that must come earlier?"
            return Result(skipped=f"present() changed its meaning ({kind}); {advice}", counters={_MISREPRESENTED: 1})
        if (verdict := reply["failure"]) and verdict["kind"] == "undecided":
            return Result(skipped=f"no verdict, since {verdict['message']}")
        if verdict and "results" in verdict:
            verdict = {"kind": "wrong", "message": _difference(*verdict["results"])}
        counters = {_ONLY_RELISTED: reply.get("only_relisted", False)}
        if "is_permuted" in reply:
            counters |= {_PRESENTED: True, _PERMUTED: reply["is_permuted"], _CHOSE: bool(run.sites)}
            counters |= {_RELISTED: reply["is_relisted"], _BLANK: reply["is_blank"]}
        return Result(
            (Application(name),) * reply["changed"],
            reply["text"],
            reply["text"] or "",
            Failure(**verdict, pass_name=name) if verdict else None,
            counters={counter: 1 for counter, counts in counters.items() if counts},
            coverage=frozenset(LESSON + each for each in reply.get("lessons", ())),
            listing=reply["listing"],
            traits=frozenset(reply.get("traits", ())),
        )

    def conclude(self, counters: Mapping[str, int]) -> tuple[list[str], str]:
        count = Counter(counters)
        notes = ["an output with its input's lines in another order is no application, unless is_rewritten() says so"]
        return notes * bool(count[_ONLY_RELISTED]), _why_untested(count) if self.is_users else ""

    def _excuse(self, subject: Subject, name: str, outcome: Outcome) -> str:
        """Why a run that did not return is not the pass's fault, if it is not."""
        program = subject.origin or "a generated program"
        own = [frame.function for frame in outcome.frames if Path(frame.file).name == _GUEST.name]
        if outcome.status != "raised" and own and "_apply" not in own:
            return f"no verdict on {name} for {program}, since its check did not finish: {outcome.failure()}"
        if outcome.status in ("hung", "exhausted") and subject.options.get("large"):
            return f"{program} is too large to try {name} on: {outcome.failure()}"
        return ""

    def narrowed_to_rules(self, found: Evidence, observe: Callable[[Case], Result]) -> Evidence:
        name, failure = found.case.steps[-1].name, found.failure
        rules, result = self._offer["rules"].get(name, {}), found.result
        needed: list[str] = []
        if rules and failure.kind != "hang":  # Each trial of a hang would take the whole time limit.
            needed, narrowed = self._rule_sets.smallest(found, list(rules), observe)
            result = narrowed or result
        if needed:
            places = [Place.from_data(rules[each]) for each in reversed(needed) if rules[each]]
            failure = replace(failure, pass_name=f"{name}:{needed[-1]}", places=(*failure.places, *places))
        traits = result.traits | {f"fails by {failure.signature}"} if result.traits else frozenset()
        return replace(found, failure=failure, rules=tuple(needed), traits=traits)

    def traits_of(self, evidence: Evidence) -> frozenset[str]:
        """With one trait fewer, the form of a cause that depends on the listing is the one that is kept."""
        traits = evidence.traits - {_IN_EVERY_LISTING}
        return traits | {_IN_EVERY_LISTING} if traits and evidence.dependence is Dependence.NOTHING else traits

    def finding_hints(self, evidence: Evidence) -> list[str]:
        name = evidence.case.steps[-1].name
        if evidence.rules:
            return [f"the smallest set of rules that still fails: --passes {name}:{'+'.join(evidence.rules)}"]
        is_narrowed = self._offer["rules"].get(name) and evidence.failure.kind != "hang"
        if is_narrowed:
            return [f"it also fails with every rule off that {name} lets one turn off"]
        if self.is_users and "failing" in evidence.texts and not evidence.blamed:
            return ["no line was seen to read this order; `accessors` names the methods that hand out the same items"]
        return []

    def near_miss(self, subject: Subject, edit_sites: Sequence[str], rng: Random) -> Subject | None:
        with suppress(Unusable):  # Also if the dialect has no `mutate`.
            changed = replace(subject, text=self._ask("mutate", text=subject.text, seed=rng.getrandbits(31))["text"])
            self.oracle_for(changed)
            return changed
        return None

    def smaller(self, case: Case, result: Result) -> Iterator[Case]:
        """It goes on from the place of the last one that was accepted, since those before it were just refused."""
        with suppress(Unusable):
            count, first = self._ask("smaller", text=case.subject.text)["count"], self._last_candidate
            for position in sorted(range(count), key=lambda each: each < first):
                self._last_candidate = position
                if text := self._ask("candidate", text=case.subject.text, position=position)["text"]:
                    yield replace(case, subject=replace(case.subject, text=text))

    def graph_of(self, program: str) -> Any:
        with suppress(Unusable):  # A pass may have left what cannot be parsed.
            return self._ask("picture", text=program)

    def listed(self, subject: Subject, presentation: Presentation) -> str:
        case = Case(subject, ())
        [run] = self.session.run_batch([(Order(), self.adapter_argument(case, presentation))])
        return self.read(case, run).program or subject.text

    def export(self, evidence: Evidence) -> Mapping[str, str | bytes]:
        text = evidence.texts.get("failing", evidence.case.subject.text)
        return self._ask("export", text=text, name=evidence.failure.pass_name)


def _difference(new: Any, old: Any) -> str:
    where, ours, theirs = value_difference(new, old)
    said = f"{where} is {ours} in place of {theirs}"
    with suppress(ValueError, OverflowError):
        if "." in ours + theirs and math.isclose(float(ours), float(theirs), rel_tol=_ROUNDING, abs_tol=_ROUNDING):
            return f"{said}; if that is only rounding, judge with compare() in place of run()"
    return said


def _why_untested(count: Counter[str]) -> str:
    if count[_MISREPRESENTED] > _TOLERATED * max(count[_PRESENTED], _ENOUGH_PRESENTED):
        return "present() often changed what a program computes, so few other orders were tested"
    if count[_BLANK] > (1 - _TOLERATED) * count[_PRESENTED]:
        return "run() gave None, or objects that show nothing of what they hold, so there was nothing to compare"
    if count[_RELISTED] or count[_PRESENTED] < _ENOUGH_PRESENTED:
        return ""
    if count[_PERMUTED]:
        return "no other listing was seen: present() must use what `arrange` returns, and print() must show it"
    return "" if count[_CHOSE] else "no order was varied: no set was walked, and no case had a second listing"
