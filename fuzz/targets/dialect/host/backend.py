"""The campaign's side of a plug-in's class. Programs are opaque text here, and every question goes to the guest."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import cached_property, lru_cache
from pathlib import Path
from random import Random
from typing import Any

from anyorder.fuzz.backend import Backend
from anyorder.fuzz.controls import Control
from anyorder.fuzz.model import (
    Case,
    Confirmation,
    Dependence,
    Description,
    Evidence,
    Failure,
    PassStep,
    RunResult,
    Subject,
    TargetSpec,
    Unusable,
)
from anyorder.fuzz.targets.dialect.host import replies
from anyorder.fuzz.targets.dialect.host.corpus import TEXT, read_text, subject_of, without_setup
from anyorder.fuzz.targets.dialect.host.report import bug_report
from anyorder.fuzz.targets.dialect.host.rules import RuleSets
from anyorder.fuzz.targets.runs import failure_of
from anyorder.fuzz.targets.sharing import SharingSession, ask, import_path
from anyorder.harness.blame.swaps import Presentation, presentation_data
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.plugins import find_plugin, guest_function, plugin_names
from anyorder.harness.errors import OptionError, unloadable
from anyorder.harness.findings import Place, first_of_each
from anyorder.harness.guest.core.loading import OWN_PREFIX, Plugin
from anyorder.harness.paths import project_root

_ADAPTER = guest_function("anyorder.fuzz.targets.dialect.guest.adapter:serve")
_GUEST_FOLDER = ("targets", "dialect", "guest")
_IN_EVERY_LISTING = "fails in every listing"
_UNRUNNABLE = "its check ends the process"
_CONTROL_ATTEMPTS = 3
_OUTPUTS_TRIED_FURTHER = 2
"""Of one case. Where an IR names its values by their place, every listing seems to have an output of its own."""
_LARGE_ADMISSION_SECONDS = 100.0
"""Finding inputs for a real network takes dozens of its runs. Two tries must end before a worker is taken for lost."""
_FAR_SLOWER = 10
"""An output whose check outlasts the time limit is wrong only if its input's check takes this small a part of that."""


class DialectBackend(Backend):
    """Every package outside the standard library has its sets permuted, while a pass runs."""

    timeout = 10.0
    has_traces = False
    may_rename = True
    is_users = True
    packages: tuple[str, ...] = ()
    """If any, only these have their sets permuted."""

    def __init__(self, spec: TargetSpec, plugin: Plugin | None = None) -> None:
        super().__init__(spec)
        if (plugin := plugin or find_plugin(spec.name, spec.path)) is None:
            known = ", ".join(["builtin", *plugin_names()])
            raise OptionError(
                "target", f"{spec.name}: expected {known}, MODULE:ATTR, or a plug-in installed beside anyorder"
            )
        settings = {"folders": [*spec.path, os.getcwd()], "root": str(project_root()), "options": dict(spec.options)}
        self._is_built_in = plugin["reference"].startswith(OWN_PREFIX)
        self._settings = json.dumps({"plugin": plugin, **settings})
        self._recall = lru_cache(maxsize=1024)(lambda question: self._ask(**json.loads(question)))
        self._rule_sets, self._last_candidate = RuleSets(), 0

    def begin_task(self) -> None:
        super().begin_task()
        self._rule_sets, self._last_candidate = RuleSets(), 0

    def new_session(self) -> SharingSession:
        warm_up = {"settings": self._settings, **self._describe_request()}
        settings: dict[str, Any] = {"python": self.spec.python, "timeout": self.timeout, "packages": self.packages}
        return SharingSession(_ADAPTER, plain=True, warm_up=warm_up, path=import_path(self.spec), **settings)

    def _ask(self, op: str, timeout: float | None = None, **arguments: Any) -> dict[str, Any]:
        return self._checked(ask(self.session, op, {"settings": self._settings, **arguments}, timeout=timeout))

    def _ask_once(self, op: str, **arguments: Any) -> dict[str, Any]:
        """For a question that comes up again and again."""
        return self._recall(json.dumps({"op": op, **arguments}))

    def _checked(self, reply: dict[str, Any]) -> dict[str, Any]:
        if "protocol_error" in reply:
            raise OptionError("target", f"{self.spec.name}: {reply['protocol_error']}")
        return reply

    def call(self, method: str, *arguments: Any) -> Any:
        """A method of the class's own, which takes and gives plain data."""
        return self._ask("call", method=method, arguments=arguments)["value"]

    def _describe_request(self) -> dict[str, Any]:
        options: dict[str, dict[str, str]] = {}
        for key, text in self.spec.options:
            pass_name, _, name = key.rpartition(".")
            options.setdefault(pass_name, {})[name] = text
        return {"op": "describe", "passes": self.spec.passes, "recorded": self.spec.recorded, "options": options}

    @cached_property
    def _offer(self) -> dict[str, Any]:
        """Empty if the target's name stands for passes on anyorder's own IR."""
        try:
            offer = self._ask(**self._describe_request())
        except Unusable as reason:
            raise unloadable(self.spec.name, str(reason).removeprefix("LookupError: "), reason.missing_module) from None
        if offer and self.spec.plants:
            raise OptionError("target", f"{self.spec.name} takes no --plant")
        if offer:
            self.text_suffix = offer["suffix"]
            self._set_effort(dict(offer["effort"]))
        return offer

    def _set_effort(self, wanted: dict[str, Any]) -> None:
        known = ["timeout", *(each.name for each in fields(self.effort))]
        if unknown := [key for key, value in wanted.items() if key not in known or not isinstance(value, int | float)]:
            raise OptionError(
                "target",
                f"{self.spec.name}: `effort` has a bad entry, {unknown[0]}; give numbers for any of {', '.join(known)}",
            )
        self.session.timeout = self.timeout = wanted.pop("timeout", self.timeout)
        self.effort = replace(self.effort, **wanted)

    def is_dialect(self) -> bool:
        return bool(self._offer)

    def _has(self, member: str) -> bool:
        return member in self._offer["members"]

    def describe(self) -> Description:
        offer = self._offer
        versions = self.session.versions([offer["package"]]) if offer["package"] else {}
        return Description(
            tuple(offer["passes"]), versions, tuple(self.session.blind_spots), left_out=offer["left_out"]
        )

    def make_program(self, seed: int, lessons: Sequence[str] = ()) -> Subject:
        if not (self._has("generate") or self._has("strategy")):
            raise OptionError("target", f"{self.spec.name} has neither generate nor strategy, so it needs a --corpus")
        return Subject(self._ask("generate", seed=seed, lessons=lessons)["text"], TEXT, inputs={"seed": seed})

    def corpus_suffixes(self) -> tuple[str, ...]:
        return tuple(self._offer["suffixes"])

    def load(self, path: Path) -> list[Subject]:
        if not self._has("read"):
            return [Subject(read_text(path), TEXT)]
        examples = self._ask("read", path=str(path.resolve()))["examples"]
        if not examples:
            raise Unusable("it holds no program")
        return [subject_of(example, path) for example in examples]

    def original_text(self, subject: Subject) -> str:
        """As the earlier passes of its file's pipeline leave it."""
        if not (setup := subject.options.get("setup")):
            return subject.text
        return str(self._ask_once("set_up", text=subject.text, steps=json.loads(setup))["text"])

    def with_inputs(self, subject: Subject) -> Subject:
        return without_setup(subject, self.original_text(subject))

    def _source(self, subject: Subject) -> list[Any]:
        return [self.original_text(subject), subject.seed, subject.options.get("inputs")]

    def _options(self, subject: Subject, pass_name: str) -> dict[str, str]:
        """Those of the command come before those of the program's file. A rule has the options of its pass."""
        given = {**subject.options.get("options", {}), **dict(self.spec.options)}
        whole = pass_name.partition(":")[0]
        owners = (pass_name, whole) if whole in self._offer["rules"] else (pass_name,)
        return {key.rpartition(".")[2]: text for key, text in given.items() if key.rpartition(".")[0] in owners}

    def size(self, subject: Subject) -> tuple[int, ...]:
        text = self.original_text(subject)
        return *self._ask_once("size", text=text)["size"], len(text)

    def oracle_for(self, subject: Subject, like: Subject | None = None) -> None:
        self._admit(subject)

    def _admit(self, subject: Subject) -> float:
        """Has the guest work out what the program computes, and gives the seconds that this took."""
        timeout = max(self.timeout, _LARGE_ADMISSION_SECONDS) if subject.is_large else None
        return float(self._ask_once("admit", timeout=timeout, source=self._source(subject))["seconds"])

    def judge_saved(self, reference: Path, suspect: Path) -> Failure | None:
        source, text = self._source(self.load(reference)[0]), self.load(suspect)[0].text
        return replies.saved_programs_failure(self._ask("judge_saved", source=source, text=text))

    def controls(self, subject: Subject) -> Sequence[Control] | None:
        for attempt in range(_CONTROL_ATTEMPTS):
            with suppress(Unusable):  # A damaged program may end the process.
                control = self._ask_once("control", source=self._source(subject), attempt=attempt)["control"]
                return control and [Control(**control)]
        return [Control("damage to the program", False, explanation="each damaged program ended the process")]

    def failing_seed(self, subject: Subject, outputs: Mapping[str, RunResult]) -> tuple[str, int] | None:
        if not self._has("run"):  # `compare` chooses for itself how many inputs to try.
            return None
        distinct = first_of_each(outputs, key=lambda text: tuple(sorted(text.splitlines())))[:_OUTPUTS_TRIED_FURTHER]
        with suppress(Unusable):  # The input itself may end the process with other inputs.
            if found := self._ask("failing_seed", source=self._source(subject), outputs=distinct)["found"]:
                return distinct[found[0]], found[1]
        return None

    def plan(self, subject: Subject, weights: Mapping[str, float], rng: Random) -> list[tuple[PassStep, ...]]:
        heaviest = max(weights.values())
        return [(PassStep(name),) for name, weight in weights.items() if rng.random() * heaviest < weight]

    def adapter_argument(
        self, case: Case, presentation: Presentation, *, trace: bool = False, cover: bool = False
    ) -> Any:
        return {
            "settings": self._settings,
            "op": "run",
            "source": self._source(case.subject),
            "steps": [(step.name, self._options(case.subject, step.name)) for step in case.steps],
            "presentation": presentation_data(presentation),
        }

    def read(self, case: Case, run: Run) -> RunResult:
        name = case.steps[-1].name if case.steps else ""
        if (failure := failure_of(run, name)) is None:
            return replies.result_of(self._checked(run.outcome.value), name, met_a_set=bool(run.sites))
        return RunResult(failure=failure) if run.outcome.status == "raised" else self._after_death(case, run, failure)

    def _after_death(self, case: Case, run: Run, failure: Failure) -> RunResult:
        """The process died or hung. That is the pass's fault if it was running, or if only its output does that."""
        outcome, program = run.outcome, case.subject.origin or "a generated program"
        if outcome.status in ("hung", "exhausted") and case.subject.is_large:
            return RunResult(skipped=f"{program} is too large to try {failure.pass_name} on: {outcome.failure()}")
        own = [frame.function for frame in outcome.frames if Path(frame.file).parts[-4:-1] == _GUEST_FOLDER]
        if "apply_passes" in own:
            return RunResult(failure=failure)
        unfinished = (
            f"no verdict on {failure.pass_name} for {program}, since its check did not finish: {outcome.failure()}"
        )
        if own and "check_output" not in own:
            return RunResult(skipped=unfinished)
        try:
            seconds = self._admit(case.subject)
        except Unusable:
            return RunResult(skipped=unfinished)
        if not own:  # It left no stack, as after `os._exit`.
            return RunResult(failure=failure)
        if outcome.status == "hung" and seconds * _FAR_SLOWER > self.timeout:
            return RunResult(skipped=unfinished)
        message = f"checking the pass's output crashed or hung, though checking its input did not: {outcome.failure()}"
        return RunResult(failure=Failure("wrong", message, _UNRUNNABLE, failure.pass_name))

    def confirm(self, evidence: Evidence) -> Confirmation:
        """A listing that itself ends the process is a slip in `present`."""
        if evidence.failure.signature != _UNRUNNABLE:
            return Confirmation()
        presentation = presentation_data(evidence.failing.presentation)
        try:
            self._ask("check_listing", source=self._source(evidence.case.subject), presentation=presentation)
        except Unusable as reason:
            return Confirmation(
                False, f"the program as present() reordered it fails before any pass runs: {reason}", is_left_open=True
            )
        return Confirmation()

    def conclude(self, counters: Mapping[str, int]) -> tuple[list[str], str]:
        return replies.notes(counters), replies.why_untested(counters) if self.is_users else ""

    def narrowed_to_rules(self, found: Evidence, observe: Callable[[Case], RunResult]) -> Evidence:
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
        subject, name = evidence.case.subject, evidence.case.steps[-1].name
        own: list[str] = []
        if self._has("hints") and evidence.is_reduced:
            with suppress(Unusable):
                options = self._options(subject, name)
                own = self._ask("hints", text=self.original_text(subject), pass_name=name, options=options)["hints"]
        if evidence.is_reduced and not self._has("smaller"):
            own = [*own, "the program was not shrunk, since the class has no `smaller` method"]
        return [*own, *self._general_hints(evidence)]

    def _general_hints(self, evidence: Evidence) -> list[str]:
        name = evidence.case.steps[-1].name
        if evidence.rules:
            return [f"the smallest set of rules that still fails: --passes {name}:{'+'.join(evidence.rules)}"]
        is_narrowed = self._offer["rules"].get(name) and evidence.failure.kind != "hang"
        if is_narrowed:
            return [f"it still fails with all of {name}'s optional rules turned off"]
        if not self._is_built_in and "failing" in evidence.texts and not evidence.blamed:
            return [
                "no line could be blamed; list the methods or attributes through which passes "
                "read these items in the class's `accessors` or `links`"
            ]
        return []

    def near_miss(self, subject: Subject, edit_sites: Sequence[str], rng: Random) -> Subject | None:
        if self._has("mutate"):
            with suppress(Unusable):
                text = self._ask("mutate", text=self.original_text(subject), seed=rng.getrandbits(31))["text"]
                self.oracle_for(changed := without_setup(subject, text))
                return changed
        return None

    def smaller(self, case: Case, result: RunResult) -> Iterator[Case]:
        """It goes on from the place of the last one that was accepted, since those before it were just refused."""
        with suppress(Unusable):
            text = self.original_text(case.subject)
            count, first = self._ask("smaller", text=text)["count"], self._last_candidate
            for position in sorted(range(count), key=lambda each: each < first):
                self._last_candidate = position
                with suppress(Unusable):
                    if candidate := self._ask("candidate", text=text, position=position)["text"]:
                        yield replace(case, subject=without_setup(case.subject, candidate))

    def shown(self, program: str) -> str:
        if self._has("show"):
            with suppress(Unusable):  # A pass may have left what cannot be parsed.
                return str(self._ask_once("show", text=program)["text"])
        return program

    def listing_free(self, program: str) -> object:
        return super().listing_free(self.shown(program))

    def graph_of(self, program: str) -> Any:
        if self._has("picture"):
            with suppress(Unusable):
                return self._ask("picture", text=program)
        return None

    def listed(self, subject: Subject, presentation: Presentation) -> str:
        case = Case(subject, ())
        [run] = self.session.run_batch([(Order(), self.adapter_argument(case, presentation))])
        return self.read(case, run).program or self.original_text(subject)

    def export(self, evidence: Evidence) -> Mapping[str, str | bytes]:
        """The class's own files, and a report that quotes the one named `reproduce`."""
        if not self._has("export"):
            return {}
        subject, failure, step = evidence.case.subject, evidence.failure, evidence.case.steps[-1].name
        failing, given = self.listed(subject, evidence.failing.presentation), subject.options.get("inputs")
        passing = evidence.passing if evidence.dependence is Dependence.PRESENTATION else None
        finding = {
            "kind": failure.kind,
            "message": failure.message,
            "options": self._options(subject, step),
            "seed": subject.seed,
            "inputs": given and json.loads(given),
            "passing": passing and self.listed(subject, passing.presentation),
        }
        made = self._ask("export", text=failing, pass_name=failure.pass_name, finding=finding)
        report = bug_report(evidence, self.shown(failing), made["texts"], self.describe().versions)
        return {
            "report.md": report,
            **made["texts"],
            **{name: base64.b64decode(data) for name, data in made["data"].items()},
        }
