"""One variant: a program in one listing, through one pass, under the order in force. Only the pass sees that order."""

from __future__ import annotations

import contextlib
import functools
import traceback
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

from anyorder_guest import Arranger, Declined, View, paused, place_in, viewing

from .members import CheckedDialect, Data, Unfit, summary
from .oracle import DialectOracle, Source, oracle_for
from .steps import PassFunction, pass_named

Steps = tuple[tuple[str, tuple[tuple[str, str], ...]], ...]
"""Each pass's name, with its options as Python literals."""


class PassSequence:
    """The steps of a case, ready to run."""

    def __init__(self, dialect: CheckedDialect, steps: Steps, folders: tuple[str, ...]) -> None:
        self._dialect = dialect
        passes = [(pass_named(dialect, name, folders), dict(options)) for name, options in steps]
        self._steps: Sequence[tuple[PassFunction, Callable[[Any], Any]]] = [
            (each, each.with_options(options)) for each, options in passes
        ]
        self.guessed: tuple[PassFunction, Any] | None = None
        """The last pass and its input, if its output is a guess: a plain list, say, may be a report instead."""

    def apply_passes(self, program: Any, view: View) -> Any:
        """The host looks for this method in the stack of a run that died, to tell whether a pass was running."""
        with viewing(self._dialect.raw, program, view):
            for step, function in self._steps:
                try:
                    given, returned = program, function(program)
                except SystemExit as leave:  # The engine would take a status of 0 for success.
                    raise RuntimeError(f"it called sys.exit({leave.code!r})").with_traceback(
                        leave.__traceback__
                    ) from None
                with paused():
                    program = step.output(given, returned)
                is_guess = step.returns is None and program is not given and type(program).__module__ == "builtins"
                self.guessed = (step, given) if is_guess else None
        return program


def run_variant(
    dialect: CheckedDialect, source: Source, steps: Steps, folders: tuple[str, ...], presentation: Any
) -> Data:
    """What a pass raises goes to the engine, which knows the lines."""
    arrange = Arranger(presentation)
    with paused():
        try:
            oracle = oracle_for(dialect, source)
            program = dialect.present(dialect.fresh(source.text), arrange)
            before = dialect.print(program)
        except (Exception, SystemExit) as error:
            return {"unusable": dialect.describe_error(error)}
        try:
            pipeline = PassSequence(dialect, steps, folders)
        except Unfit as reason:
            return _undecided(reason)
    try:
        output = pipeline.apply_passes(program, arrange.view)
    except Declined:
        reply: Data = {"declined": True}
    except Unfit as reason:
        reply = _undecided(reason)
    except Exception as error:
        with paused():
            crash = steps, type(error), _stack_of(error)
            if not presentation:
                oracle.crashes_as_written[crash] = None
            if _is_declined(oracle, steps, folders, error):
                reply = {"declined": True}
            elif crash not in oracle.crashes_as_written and (fault := oracle.fault_of_listing(before)):
                return {"misrepresented": fault}
            else:
                raise
    else:
        with paused():
            reply = check_output(oracle, pipeline, before, output, learns=not presentation)
            if _is_rejected(oracle, steps, folders, reply):
                reply = {"declined": True}
            if reply.get("failure") and presentation and (fault := oracle.fault_of_listing(before)):
                return {"misrepresented": fault}
    if presentation:
        listings = ((each["labels"], each["order"]) for each in arrange.sequences.values())
        reply["is_permuted"] = any(labels != [labels[at] for at in order] for labels, order in listings)
        reply["is_relisted"] = before != oracle.as_written
    # A generated program that was changed is listed in other ways next, so this saves the host a run without steps.
    is_listed_next = not presentation and reply.get("changed") and dialect.has("generate")
    return {**reply, "listing": arrange.report() if arrange.view.pair or not steps or is_listed_next else {}}


def _undecided(reason: Unfit | str) -> Data:
    return {"undecided": str(reason)}


def _stack_of(error: Exception) -> tuple[tuple[str, int], ...]:
    return tuple((frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__))


def _is_declined(oracle: DialectOracle, steps: Steps, folders: tuple[str, ...], error: Exception) -> bool:
    """A pass that takes a program as written must take it in every listing."""
    return isinstance(error, oracle.dialect.declines) and _declines_as_written(oracle, steps, folders)


def _is_rejected(oracle: DialectOracle, steps: Steps, folders: tuple[str, ...], reply: Data) -> bool:
    """Whether an invalid output is only how the library refuses this program."""
    is_invalid = (reply.get("failure") or {}).get("kind") == "invalid"
    return is_invalid and _may_be_rejected(oracle.dialect, steps) and _declines_as_written(oracle, steps, folders)


def _may_be_rejected(dialect: CheckedDialect, steps: Steps) -> bool:
    """A user's `module:function` is meant for the programs that it is given."""
    return bool(dialect.rejections) and all(name in dialect.passes for name, _ in steps)


@functools.lru_cache(maxsize=256)
def _declines_as_written(oracle: DialectOracle, steps: Steps, folders: tuple[str, ...]) -> bool:
    dialect = oracle.dialect
    try:
        program = dialect.present(dialect.fresh(oracle.source.text), Arranger())
        output = PassSequence(dialect, steps, folders).apply_passes(program, View(None))
    except Exception as error:
        return isinstance(error, (Declined, *dialect.declines))
    try:
        if _may_be_rejected(dialect, steps):
            dialect.validate(output)
    except Exception as error:
        return isinstance(error, dialect.rejections)
    return False


def check_output(oracle: DialectOracle, pipeline: PassSequence, before: str, output: Any, learns: bool) -> Data:
    """The host looks for this function in the stack of a run that died, to tell whether an output was being checked."""
    reply = _verdict(oracle, before, output)
    if reply["failure"] and reply["failure"]["kind"] == "undecided":
        return _undecided(reply["failure"]["message"])
    if reply["failure"] and pipeline.guessed:
        step, given = pipeline.guessed
        in_place = _verdict(oracle, before, given)
        if in_place["changed"] and not in_place["failure"]:
            return _undecided(step.unclear(output))
    if oracle.dialect.has("summary") and not reply["failure"]:
        reply["summary"] = dict(oracle.dialect.raw.summary(output))
    if reply["text"] not in (None, before):
        # What is learnt from an output is never worth a verdict, and the output may be malformed.
        with contextlib.suppress(Exception):
            reply.update(_learnt(oracle.dialect, reply, before, output, learns))
            if reply["failure"] and oracle.dialect.has("faulty_edit"):
                reply["faulty_edit"] = _faulty_edit(oracle, pipeline, before)
    return reply


def _verdict(oracle: DialectOracle, before: str, output: Any) -> Data:
    try:
        after = oracle.dialect.print(output)
    except Exception as error:
        failure = {"kind": "invalid", "message": summary(error), "signature": "print"}
        return {"text": None, "changed": True, "failure": failure}
    if after == before:
        return {"text": after, "changed": False, "failure": None}
    judgement = oracle.judge(output)
    changed = bool(judgement.failure) or sorted(after.splitlines()) != sorted(before.splitlines())
    only_relisted = not (changed or oracle.dialect.has("is_rewritten"))
    return {"text": after, "changed": changed, "only_relisted": only_relisted, **judgement._asdict()}


def _faulty_edit(oracle: DialectOracle, pipeline: PassSequence, before: str) -> Data | None:
    apply = functools.partial(pipeline.apply_passes, view=View(None))
    found = oracle.dialect.faulty_edit(oracle.dialect.parse(before), apply, Random(oracle.source.seed))
    if found is None:
        return None
    code, line = found
    return place_in(code.co_filename, line, getattr(code, "co_qualname", code.co_name), "changed")


def _learnt(dialect: CheckedDialect, verdict: Data, before: str, output: Any, learns: bool) -> Data:
    given = functools.cache(lambda: dialect.parse(before))
    if verdict["failure"]:
        return {"traits": dialect.strings("traits", given(), output)} if dialect.has("traits") else {}
    changed = dialect.is_rewritten(given, output) if dialect.has("is_rewritten") else verdict["changed"]
    teaches = learns and changed and dialect.has("lessons")
    return {"changed": changed, "lessons": dialect.strings("lessons", given(), output) if teaches else []}
