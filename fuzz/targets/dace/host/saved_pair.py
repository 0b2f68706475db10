"""Judging one saved SDFG against another, where either may be the one at fault."""

from __future__ import annotations

from pathlib import Path

from anyorder import ir
from anyorder.fuzz.model import Failure, Subject, Unusable
from anyorder.fuzz.targets.air.oracle import STEP_BUDGET, parsed
from anyorder.fuzz.targets.dace.host import corpus, inputs
from anyorder.fuzz.targets.dace.host.baseline import Ask, Baselines, text_of
from anyorder.fuzz.targets.dace.host.reading import RULES_OF_SENSE
from anyorder.fuzz.targets.dace.host.session import Data
from anyorder.ir.errors import RaceError
from anyorder.ir.interpreter.machine import execute
from anyorder.ir.interpreter.memory import RunState


def judge_saved(reference_file: Path, suspect_file: Path, ask: Ask, baselines: Baselines) -> Failure | None:
    """As `OutputJudge.judge_saved`. The interpreter alone decides, and nothing is compiled."""
    reference, suspect = corpus.read_sdfg(reference_file), corpus.read_sdfg(suspect_file)

    def inspect(subject: Subject) -> Data:
        return ask("inspect", {**baselines.source(subject), "symbols": {}})

    if invalidity := ask("validate", baselines.source(reference))["invalid"]:
        raise Unusable(f"DaCe finds it invalid in both orders: {invalidity}")
    if invalidity := ask("validate", baselines.source(suspect))["invalid"]:
        return Failure("invalid", invalidity)
    seen_reference, seen_suspect = inspect(reference), inspect(suspect)
    reference_text, suspect_text = _lifted(seen_reference), _lifted(seen_suspect)
    if isinstance(reference_text, ir.IRError):
        raise Unusable(f"it is valid, but cannot be interpreted: {reference_text}")
    if isinstance(suspect_text, ir.ValidationError) and suspect_text.rule in RULES_OF_SENSE:
        return Failure("invalid", f"it passes validation, but {suspect_text.reason}")
    if isinstance(suspect_text, ir.IRError):
        raise Unusable(f"it is valid, but cannot be interpreted: {suspect_text}")
    guess, suspects_guess = seen_reference["guesses"][0], seen_suspect["guesses"][0]
    if any(guess[part] != suspects_guess[part] for part in ("arrays", "symbols")):
        raise Unusable("it is valid, but its arguments differ between the two orders")
    try:
        oracle = baselines.of(reference).oracle
    except Unusable as why:
        given = ir.Inputs.from_data(inputs.make_up(guess, {}))
        if read := _unset_read_behind_shared_race(reference_text, suspect_text, given):
            return Failure("wrong", read.reason)
        raise Unusable(f"it is valid, but its result is not defined: {why}") from None
    assert oracle is not None  # Only a campaign that may compile has baselines without one.
    return oracle.judge(suspect_text)


def _lifted(seen: Data) -> str | ir.IRError:
    return text_of(seen["program"]) if "program" in seen else ir.IRError(seen["unliftable"])


def _unset_read_behind_shared_race(reference: str, suspect: str, given: ir.Inputs) -> ir.ExecutionError | None:
    """A race between two writes, which both SDFGs have, does not explain why one reads memory that nothing set."""
    (container, references_read), (suspects_container, read) = (
        _run_until_race(each, given) for each in (reference, suspect)
    )
    return read if container and container == suspects_container and references_read is None else None


def _run_until_race(text: str, given: ir.Inputs) -> tuple[str, ir.ExecutionError | None]:
    """The container on which two writes race, if the run ends so, and its first read of unset memory."""
    run = RunState(STEP_BUDGET, summaries=False, poison=False)
    try:
        execute(parsed(text), given, run)
    except ir.ExecutionError as error:
        if isinstance(error, RaceError) and not error.has_read:
            return error.container, run.uninitialised
    return "", None
