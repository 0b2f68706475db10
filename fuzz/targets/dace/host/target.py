"""DaCe behind the fuzzer's interface."""

from __future__ import annotations

import contextlib
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from random import Random
from typing import Any

from anyorder.fuzz.backend import Effort
from anyorder.fuzz.controls import Control
from anyorder.fuzz.generate import ALL_FEATURES, Feature
from anyorder.fuzz.model import (
    IR,
    SETUP,
    Audit,
    AuditSample,
    Case,
    CaseVariant,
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
from anyorder.fuzz.targets.air.oracle import Oracle
from anyorder.fuzz.targets.air.traits import traits
from anyorder.fuzz.targets.dace.host import corpus, reading, saved_pair, session
from anyorder.fuzz.targets.dace.host.baseline import Baselines
from anyorder.fuzz.targets.dace.host.compiled import CompiledOracle
from anyorder.fuzz.targets.dace.host.export import Export
from anyorder.fuzz.targets.dace.host.marks import IN_A_PASS, IN_THE_MATCHER, needs_compiler
from anyorder.fuzz.targets.dace.host.planning import RAISING, CasePlanner, Steps, split
from anyorder.fuzz.targets.dace.host.reading import DaceResult, Reader
from anyorder.fuzz.targets.dace.host.session import Data
from anyorder.fuzz.targets.sharing import ask
from anyorder.harness.blame.swaps import Presentation
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.session import Session
from anyorder.harness.errors import UsageError
from anyorder.harness.guest.tracing.branches import count_branches
from anyorder.harness.isolation.settings import exchange_folder

# What DaCe's generated code does not do as the IR defines it, so that its compiled results would be no oracle.
_NOT_DACES = frozenset(
    {
        Feature.BACKWARD_MAP,
        Feature.CONVERTING_COPY,
        Feature.EARLY_EXIT,
        Feature.NESTED_LAYOUT,
        Feature.OFFSET,
        Feature.REGROUP,
        Feature.SIDE_EFFECT,
        Feature.UNREACHABLE_STATE,
    }
)
_OUTPUTS_PER_AUDIT = 200
"""Compiling one costs as much as checking 20, so the samples take a tenth of the time."""
_PATIENCE = 8
"""How many times its usual limit a pass gets before it is said to hang."""
_MUTATION_TRIES = 3
"""About one near miss in five has a race."""
_RUN_USERS_CODE = ("programs", "convert")
_REFUSALS = ("raise NotImplementedError", "raise ValueError")
_SAMPLED, _DISAGREED, _CONFIRMING = "compiled as a sample", "samples not trusted", "compiled to confirm"


class DaceTarget(IRBackend):
    """SDFGs are lifted to our IR and interpreted. DaCe's own compiler has the last word."""

    effort = Effort(
        orders=3,
        shuffles=0.3,
        listings_per_turn=3,  # Building an SDFG in a new listing costs ten times what a pass does.
        own_pass_share=0,  # A graph that was written for one pass matches many others.
        reduction_runs=500,
        batch=8,
        cases_per_fork=1,  # Its fork is kept anyway, and one case can take seconds.
    )
    costly_features = frozenset({Feature.SYMBOLIC_SHAPE})  # DaCe then spends its time in SymPy.

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        if spec.plants:
            raise UsageError("--plant is for the built-in passes; the target dace runs DaCe as it is")
        self._cache = tempfile.TemporaryDirectory(prefix="dace-", dir=exchange_folder())
        self._baselines = Baselines(self._ask, spec.compile)
        self._compiler = CompiledOracle(self._run, self._baselines)
        self._reader = Reader(self._baselines, self._compiler if spec.compile else None)

    def new_session(self) -> Session:
        return session.open_session(self.spec, Path(self._cache.name))

    def close(self) -> None:
        super().close()
        self._cache.cleanup()

    def _ask(self, op: str, request: Data) -> Data:
        return ask(self.session, op, request, alone=op in _RUN_USERS_CODE)

    @cached_property
    def _offer(self) -> Data:
        offer = self._ask("describe", {"passes": list(self.spec.passes), "recorded": list(self.spec.recorded)})
        if "problems" in offer:
            raise UsageError(("--passes: " if self.spec.passes else "") + "; ".join(offer["problems"]))
        return offer

    def describe(self) -> Description:
        return self._description

    @cached_property
    def _description(self) -> Description:
        try:
            offer = self._offer
        except Unusable as reason:
            advice = "name an interpreter that has it with --python, or install anyorder[dace]"
            missing = f"DaCe cannot be loaded in {self.session.python} ({reason}); {advice}"
            return Description(self.spec.passes, inconclusive=missing)
        counted = cache(count_branches)  # Many passes share a file.
        branches = {name: sum(map(counted, files)) for name, files in offer["files"].items()}
        passes, inert = tuple(offer["passes"]), offer["inert"]
        return Description(passes, offer["versions"], inconclusive=inert, branches=branches, left_out=offer["left_out"])

    def features(self) -> frozenset[str]:
        return ALL_FEATURES - _NOT_DACES

    def corpus_suffixes(self) -> tuple[str, ...]:
        return *super().corpus_suffixes(), *corpus.SUFFIXES

    def load(self, path: Path) -> list[Subject]:
        return self._baselines.with_saved_inputs(self._programs_in(path), path)

    def _programs_in(self, path: Path) -> list[Subject]:
        if path.suffix.lower() not in corpus.SUFFIXES:
            return super().load(path)
        if path.suffix.lower() != ".py":
            return [corpus.read_sdfg(path)]
        source = corpus.read_python(path)
        functions = self._ask("programs", {"source": source, "folder": str(path.resolve().parent)})["programs"]
        if not functions:
            raise Unusable("it has no @dace.program function")
        return [corpus.function_subject(source, function, path) for function in functions]

    def oracle_for(self, subject: Subject, like: Subject | None = None) -> Oracle | None:
        return super().oracle_for(subject, like) if subject.format == IR else self._baselines.of(subject).oracle

    def converted_input(self, result: RunResult) -> str | None:
        return result.before if isinstance(result, DaceResult) else None

    def controls(self, subject: Subject) -> Sequence[Control] | None:
        oracle = self.oracle_for(subject)
        return oracle.controls() if oracle else self._compiler.controls(subject)

    def judge_saved(self, reference: Path, suspect: Path) -> Failure | None:
        return saved_pair.judge_saved(reference, suspect, self._ask, self._baselines)

    def near_miss(self, subject: Subject, edit_sites: Sequence[str], rng: Random) -> Subject | None:
        """The interpreter refuses one that races or reads unset memory. Without it, only sound edits are made."""
        # Under one seed, the near misses of a turn share one reading of their parent.
        is_interpreted = self.oracle_for(replace(subject, inputs={**subject.inputs, "seed": 0})) is not None
        meant = [site for site in edit_sites if site.split()[0] in subject.options.get("passes", ())]
        request = {**self._baselines.source(subject), "edit_sites": meant, "interpreted": is_interpreted}
        for _ in range(_MUTATION_TRIES):
            if not (made := self._ask("mutate", {**request, "seed": rng.getrandbits(32)})):
                continue
            changed = replace(subject, text=made["sdfg"], format=corpus.SDFG)
            with contextlib.suppress(Unusable):
                if (self.oracle_for(changed) is not None) == is_interpreted:
                    return changed
        return None

    def plan(self, subject: Subject, weights: Mapping[str, float], rng: Random) -> list[Steps]:
        def survey(first: Steps, names: Sequence[str]) -> Any:
            return self._ask("survey", {**self._baselines.source(subject), **split(first), "passes": names})["matches"]

        offer = self._offer
        planner = CasePlanner(survey, weights, rng, offer["pattern_sizes"], len(offer["passes"]))
        if subject.format == IR and not subject.origin:
            return planner.for_generated(has_regions=RAISING in offer["installed"])
        return planner.for_corpus(subject)

    def adapter_argument(
        self, case: Case, presentation: Presentation, *, trace: bool = False, cover: bool = False
    ) -> Data:
        source = self._baselines.source(case.subject, presentation)
        # An edit site names a node by its position in the corpus program as it was written.
        is_written = not presentation and len(case.steps) == 1 and not case.subject.is_near_miss
        wanted = {"trace": trace, "cover": cover, "lists": not case.has_tested_steps}
        wanted["edit_sites"] = is_written and bool(case.subject.origin)
        return {"op": "run", **source, **split(case.steps), **wanted}

    def _run(self, case: Case, variant: CaseVariant, changes: Data) -> Run:
        """In a process of its own, with these changes to the usual request."""
        return self.session.run(variant.order, self.adapter_argument(case, variant.presentation) | changes)

    def read(self, case: Case, run: Run) -> RunResult:
        return self._reader.read(case, run)

    def size(self, subject: Subject) -> tuple[int, ...]:
        written = corpus.source_size(subject.text) if subject.format == corpus.PYTHON else 0
        return (*self._baselines.of(subject).size, written)

    def smaller(self, case: Case, result: RunResult) -> Iterator[Case]:
        subject, tested = case.subject, tuple(step for step in case.steps if step.match != SETUP)
        if subject.format == corpus.PYTHON:  # It stays source, as another release's front end may leave no bug.
            sources = corpus.smaller_sources(subject.text, subject.options["function"])
            yield from (replace(case, subject=replace(subject, text=source)) for source in sources)
            return
        if isinstance(result, DaceResult) and result.last is not None:
            yield result.last
        if isinstance(result, DaceResult) and result.before is not None:
            as_ir = replace(subject, text=result.before, format=IR)
            yield Case(as_ir, tested)
            if RAISING in self._offer["installed"]:
                yield Case(as_ir, (PassStep(RAISING, SETUP), *tested))
        if subject.format == corpus.SDFG:
            yield from (Case(replace(subject, text=text), tested) for text in self._cutouts(case))

    def _cutouts(self, case: Case) -> Iterator[str]:
        request = {**self._baselines.source(case.subject), **split(case.steps), "start": 0}
        with contextlib.suppress(Unusable):
            while cutout := self._ask("cut", request):
                request["start"] = cutout["next"]
                yield cutout["sdfg"]

    def audit(self, samples: Sequence[AuditSample], rng: Random) -> Audit:
        lifted = [position for position, sample in enumerate(samples) if sample.result.program is not None]
        may_pass_over = len(samples) > 1 or any(sample.is_optional for sample in samples)
        if not lifted or (may_pass_over and rng.random() > len(lifted) / _OUTPUTS_PER_AUDIT):
            return Audit()
        position, earlier = rng.choice(lifted), self._compiler.count
        sample = samples[position]
        verdict = self._compiler.judge(sample.case, sample.variant, sample.result.fingerprint, trusting=True)
        counters = {**self._compiled_since(earlier, _SAMPLED), _DISAGREED: int(bool(verdict.doubt))}
        return Audit({position: verdict.failure} if verdict.failure else {}, counters)

    def _compiled_since(self, earlier: int, purpose: str) -> dict[str, int]:
        return dict.fromkeys(("compiled", purpose), self._compiler.count - earlier)

    def confirm(self, evidence: Evidence) -> Confirmation:
        case, failure = evidence.case, evidence.failure
        if failure.kind == "divergent" and evidence.passing is not None:
            return self._differs_alone(case, evidence.failing, evidence.passing)
        if _is_refusal(evidence):
            return Confirmation(False, f"DaCe's code generator refuses the program as given: {failure.message}")
        if not needs_compiler(failure):
            return self._fails_alone(evidence)
        if not self.spec.compile:
            note = "not checked against DaCe's compiled code; drop --no-compile to check it"
            return Confirmation(failure.kind == "race", note, is_left_open=True)
        earlier = self._compiler.count
        verdict = self._compiler.judge(case, evidence.failing)
        counters = self._compiled_since(earlier, _CONFIRMING)
        if verdict.doubt:
            return Confirmation(
                False, f"the untransformed program cannot serve as a reference: {verdict.doubt}", counters
            )
        if verdict.failure is not None:
            note = f"confirmed with DaCe's compiler: {verdict.failure.message}"
            # Replay does not compile, and under any other new kind it would not know the failure again.
            is_shown = (failure.kind, verdict.failure.kind) == ("race", "wrong")
            return Confirmation(True, note, counters, "wrong" if is_shown else None)
        if failure.kind == "race":
            return Confirmation(True, "DaCe's compiled code, run on one thread, happens to hide the race", counters)
        return Confirmation(
            False,
            f"DaCe's compiled code gives the right result, though the interpreter found: {failure.message}",
            counters,
        )

    def _differs_alone(self, case: Case, *variants: CaseVariant) -> Confirmation:
        one, other = results = [self.read(case, self._run(case, each, {"trace": True})) for each in variants]
        if one.fingerprint == other.fingerprint:
            return Confirmation(False, "the outputs are the same when each run has a new process")
        lines = [(getattr(result, "source", "") or result.program or "").splitlines() for result in results]
        differing = ((ours.strip(), theirs.strip()) for ours, theirs in zip(*lines, strict=False) if ours != theirs)
        return Confirmation(
            note=next((f"the outputs first differ where one has {a!r} and the other {b!r}" for a, b in differing), "")
        )

    def _fails_alone(self, evidence: Evidence) -> Confirmation:
        """Rules out a pass that is only slow, what earlier runs left behind, and the pickling of its input."""
        # A newly built graph may have another base order, so it serves only where the order does not matter.
        run = self._run(evidence.case, evidence.failing, {"patience": _PATIENCE, "fresh": evidence.passing is None})
        if self.read(evidence.case, run).failure is None:
            return Confirmation(False, "it passes when run again in a new process, with more time")
        earlier = [step.name for step in evidence.case.steps[:-1]]
        if earlier and _is_matchers(evidence.failure):
            return Confirmation(
                note=f"DaCe's pattern matcher raises on this SDFG for any transformation, so {earlier[-1]}, "
                "which made it, "
                "is the likely cause"
            )
        return Confirmation()

    def cause(self, evidence: Evidence) -> tuple[str, ...]:
        failure = evidence.failure
        if IN_A_PASS in failure.marks or _is_matchers(failure):
            return ("crash", failure.signature, failure.places[0].source)  # Whichever pass led there.
        # A pass that applies one transformation, as FuseStates does, has that transformation's faults.
        return ("+".join(reading.helpers_of(evidence)) or failure.pass_name, *failure.symptom[1:])

    def traits_of(self, evidence: Evidence) -> frozenset[str]:
        """The input is taken as lifted and set up, so that neither passes for the work of the pass."""
        result = evidence.result
        if not isinstance(result, DaceResult):
            return frozenset()
        before, after = evidence.texts_around(result.before)
        return traits(before, after or result.left, evidence.failure)

    def export(self, evidence: Evidence) -> Mapping[str, str]:
        case, failure = evidence.case, evidence.failure
        compiled = None
        if needs_compiler(failure) and self.spec.compile:
            compiled = self._compiler.judge(case, evidence.failing).failure  # Remembered from `confirm`.

        def query(variant: CaseVariant, request: Data) -> Data:
            outcome = self._run(case, variant, request).outcome
            if outcome.status != "returned" or "unusable" in outcome.value:
                raise Unusable("DaCe failed while exporting the finding's SDFG")
            return dict(outcome.value)

        difference = ""
        if failure.kind == "divergent" and evidence.passing is not None:
            difference = self._differs_alone(case, evidence.failing, evidence.passing).note
        baseline = self._baselines.of(case.subject)
        return Export(evidence, query, baseline, self._offer["versions"], compiled, difference).files()

    def conclude(self, counters: Mapping[str, int]) -> tuple[list[str], str]:
        count = Counter(counters)
        outputs = count[reading.LIFTED] + count[reading.UNLIFTED]
        notes = []
        if outputs:
            compiled = (
                f"{count[_CONFIRMING]} to confirm failures, {count[_SAMPLED]} as spot checks, "
                f"{count[reading.COMPILED_UNLIFTED]} that could not be interpreted"
            )
            share = f"{count[reading.LIFTED]} of {outputs} outputs ({count[reading.LIFTED] / outputs:.1%})"
            notes.append(f"{share} were run in anyorder's interpreter; compiled by DaCe: {compiled}")
        if count[_DISAGREED]:
            notes.append(
                f"on {count[_DISAGREED]} sampled programs, DaCe's compiled code failed or disagreed with the "
                "interpreter before any pass ran; no pass was blamed for them"
            )
        return notes, ""


def _is_refusal(evidence: Evidence) -> bool:
    """Whether code generation says, in every order, that it does not support a program that no tested pass made."""
    failure = evidence.failure
    is_alone = [step.name for step in evidence.case.steps if step.match != SETUP] == ["codegen"]
    is_stated = any(place.role == "raised" and place.source.startswith(_REFUSALS) for place in failure.places)
    return is_alone and is_stated and evidence.passing is None


def _is_matchers(failure: Failure) -> bool:
    """Whether DaCe's matcher raised before any code of the transformation ran."""
    return IN_THE_MATCHER in failure.marks and bool(failure.places)
