"""What a run in the guest shows."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from anyorder import ir
from anyorder.fuzz.model import IR, SETUP, AppliedRewrite, Case, CaseVariant, Evidence, Failure, PassStep, RunResult
from anyorder.fuzz.targets.dace.host import corpus
from anyorder.fuzz.targets.dace.host.baseline import Baselines, text_of
from anyorder.fuzz.targets.dace.host.compiled import CompiledOracle
from anyorder.fuzz.targets.dace.host.marks import IN_A_PASS, IN_THE_MATCHER, SWALLOWED, UNSOUND
from anyorder.fuzz.targets.dace.host.planning import RAISING
from anyorder.fuzz.targets.dace.host.session import Data
from anyorder.fuzz.targets.runs import failure_of
from anyorder.harness.blame.swaps import presentation_from
from anyorder.harness.engine.outcome import Run
from anyorder.harness.findings import Place

LIFTED, UNLIFTED, COMPILED_UNLIFTED = "lifted", "not lifted", "compiled for want of lifting"

# The IR's rules that no meaningful SDFG breaks. Under its other rules it is merely narrower than DaCe.
RULES_OF_SENSE = frozenset(
    {"undefined-symbol", "out-of-bounds", "size-mismatch", "rank-mismatch", "output-unassigned", "symbol-mapping"}
)
_MACHINERY = ("transformation", "pass_pipeline", "pattern_matching", "simplify", "auto_optimize")
_MAX_REASON = 100
"""Characters. The rest of a message is mostly names from one program."""
_MAX_PLACES = 4


@dataclass(frozen=True)
class DaceResult(RunResult):
    """With what reduction and the telling of causes need of a DaCe run."""

    helpers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each pass, the transformations that it applied."""
    before: str | None = None
    """The input as IR text, after any set-up steps."""
    source: str = ""
    """The generated code, from a traced run."""
    last: Case | None = None
    """A case that has only the rewrite that never finished, from a traced run."""
    left: Data | None = None
    """An invalid output in the IR's plain-data form, or else its outline."""


@dataclass(frozen=True)
class Reader:
    """Turns the guest's reply into a `RunResult`, and compiles the output if the interpreter cannot judge it."""

    baselines: Baselines
    compiler: CompiledOracle | None

    def read(self, case: Case, run: Run) -> RunResult:
        if (death := failure_of(run, case.steps[-1].name if case.steps else "")) is not None:
            return RunResult(failure=death)
        reply = run.outcome.value
        if "unusable" in reply:
            reason = re.sub(r"\d+", "N", reply["unusable"])  # So that programs are counted together.
            return RunResult(skipped=f"DaCe refuses the untransformed program: {textwrap.shorten(reason, _MAX_REASON)}")
        is_idle = case.has_tested_steps and not (reply["rewrites"] or reply["failure"] or "source" in reply)
        oracle = None if is_idle else self.baselines.of(case.subject).oracle
        before = _text(reply["before"])
        if oracle is not None and (before is None or oracle.judge(before) is not None):
            return RunResult(skipped="converting the program to an SDFG changed its results, before any pass ran")
        if not case.has_tested_steps:
            return RunResult(program=before, listing=reply["listing"])
        result = DaceResult(
            listing=reply["listing"],
            applications=tuple(_application(case, rewrite) for rewrite in reply["rewrites"]),
            fingerprint=reply.get("fingerprint", ""),
            coverage=frozenset(reply["coverage"]),
            edit_sites=frozenset(reply["edit_sites"]),
            helpers=_helpers(reply),
            before=before,
            source=reply.get("source", ""),
            is_only_validated="source" in reply,
        )
        if reply["failure"] is not None:
            fault = reply["failure"]
            last = _repeat(case, {**fault, "name": fault["pass"]})
            return replace(result, failure=_failure(fault), last=last, left=fault.get("left"))
        if "source" in reply or not reply["rewrites"]:
            return result
        variant = CaseVariant(run.order, presentation_from(reply["presentation"]))
        return self._with_output(result, case, variant, reply, interprets=oracle is not None)

    def _with_output(
        self, result: DaceResult, case: Case, variant: CaseVariant, reply: Data, interprets: bool
    ) -> RunResult:
        after = text_of(reply["program"]) if "program" in reply else ir.IRError(reply["unliftable"])
        names = {each.pass_name for each in result.applications}
        only = names.pop() if len(names) == 1 else ""
        if interprets and isinstance(after, str):
            return replace(result, program=after, counters={LIFTED: 1})
        if interprets and isinstance(after, ir.ValidationError) and after.rule in RULES_OF_SENSE:
            failure = Failure("invalid", f"it passes validation, but {after.reason}", f"{UNSOUND} {after.rule}", only)
            failure = replace(failure, marks=frozenset({UNSOUND}))
            return replace(result, failure=failure, counters={LIFTED: 1}, left=reply["program"])
        obstacle = getattr(after, "rule", None) or (str(after)[:60] if interprets else "the input")
        counters = {UNLIFTED: 1, f"{UNLIFTED}: {obstacle}": 1}
        if self.compiler is None:
            return replace(
                result, skipped="anyorder cannot interpret the output, and compiling is off", counters=counters
            )
        compiled_before = self.compiler.count
        verdict = self.compiler.judge(case, variant, result.fingerprint, trusting=interprets)
        counters["compiled"] = counters[COMPILED_UNLIFTED] = self.compiler.count - compiled_before
        skipped = "the untransformed program does not compile and run as it should" if verdict.doubt else ""
        charged = None if verdict.failure is None else replace(verdict.failure, pass_name=only)
        return replace(result, failure=charged, skipped=skipped, counters=counters)


def helpers_of(evidence: Evidence) -> tuple[str, ...]:
    """The transformations that the guilty pass applied."""
    result = evidence.result
    return result.helpers.get(evidence.failure.pass_name, ()) if isinstance(result, DaceResult) else ()


def _application(case: Case, rewrite: Data) -> AppliedRewrite:
    return AppliedRewrite(rewrite["name"], rewrite["where"], _text(rewrite.get("program")), _repeat(case, rewrite))


def _text(lifted: Data | None) -> str | None:
    text = None if lifted is None else text_of(lifted)
    return text if isinstance(text, str) else None


def _repeat(case: Case, rewrite: Data) -> Case | None:
    """A case that has only this rewrite, and starts from the SDFG that it met."""
    stage, step = rewrite.get("stage", {}), PassStep(rewrite["name"], rewrite.get("where") or None)
    if case.subject.format == corpus.PYTHON:
        return None
    if "sdfg" in stage:
        return Case(replace(case.subject, text=stage["sdfg"], format=corpus.SDFG), (step,))
    if (text := _text(stage.get("program"))) is None:
        return None
    steps = (PassStep(RAISING, SETUP), step) if stage["regions"] else (step,)
    return Case(replace(case.subject, text=text, format=IR), steps)


def _helpers(reply: Data) -> dict[str, tuple[str, ...]]:
    used: dict[str, set[str]] = {}
    for rewrite in reply["rewrites"]:
        used.setdefault(rewrite["name"], set()).update(rewrite["helpers"])
    return {name: tuple(sorted(helpers)) for name, helpers in used.items()}


def _failure(fault: Data) -> Failure:
    if fault["kind"] == "hang":
        return Failure("hang", fault["message"], pass_name=fault["pass"])
    if fault["kind"] == "invalid":
        # Where validation raises says nothing of where the graph was broken.
        return Failure(
            "invalid", fault["message"], fault["rule"] or fault["error"], fault["pass"], error=fault["error"]
        )
    frames = fault["frames"]
    own = [frame for frame in frames if _belongs_to_a_pass(frame["module"])]
    chosen = [*own[:1], *(frame for frame in frames[:1] if frame not in own[:1]), *own[1:]] or frames
    places = tuple(
        Place(
            f["file"], f["function"], f["line"], "raised" if f is frames[0] or f is chosen[0] else "caller", f["source"]
        )
        for f in chosen[:_MAX_PLACES]
    )
    where = f" in {chosen[0]['module']}.{chosen[0]['function']}" if chosen else ""
    is_asked = any(frame["function"] == "can_be_applied" for frame in frames) or own
    message, marks = fault["message"], set()
    if chosen and chosen[0]["module"].startswith("dace.transformation."):
        marks.add(IN_A_PASS)
    if fault.get("swallowed"):
        marks.update({SWALLOWED} if is_asked else {SWALLOWED, IN_THE_MATCHER})
        when = "" if is_asked else "; the error comes before can_be_applied is called"
        message += f" (DaCe's matcher prints this as a warning, and reports no match{when})"
    error = fault["error"]
    return Failure("crash", message, error + where, fault["pass"], places, error, marks=frozenset(marks))


def _belongs_to_a_pass(module: str) -> bool:
    return module.startswith(("dace.transformation.", "dace.codegen.")) and not module.endswith(_MACHINERY)
