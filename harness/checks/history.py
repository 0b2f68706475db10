"""`--vary history`: a later call in one process must give what the first gave. If not, which variable is to blame?"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from anyorder.harness.blame.bisection import Cause
from anyorder.harness.blame.minimise import fewest_variables
from anyorder.harness.blame.trials import CONFIRMATIONS, Trials
from anyorder.harness.blame.wording import Explained, explained_by, kind_of
from anyorder.harness.compare.difference import describe
from anyorder.harness.engine.order import MAX_CALLS_BEFORE, Order
from anyorder.harness.engine.outcome import Run
from anyorder.harness.findings import Place

from . import effort
from .runner import Runner

_MAX_NAMED = 8
_NEW_PROCESSES, _NEW_PROCESSES_IF_SLOW = 8, 3  # A choice of two passes the first for steady once in 256 times.


def _later_call(trials: Trials, first: Order) -> Order | None:
    """The earliest call that differs from the first."""
    verdict = trials.verdict(first)
    second = replace(first, calls_before=1)
    if trials.verdict(second) == verdict and not effort.is_slow(trials.run(second)):
        last = trials.run(replace(first, calls_before=MAX_CALLS_BEFORE))
        calls = [trials.judge(run) for run in (*last.earlier, last)]
        # The calls before the last draw other random numbers, so they are held against each other.
        count = next((at for at, each in enumerate(calls[:-1]) if each != calls[0]), MAX_CALLS_BEFORE)
        second = replace(first, calls_before=count)
    later = trials.run(second)
    # A random name that is drawn once and kept differs from another process's, but not from this one's first.
    repeats_itself = bool(later.earlier) and trials.judge(later.earlier[0]) == trials.judge(later)
    return None if trials.judge(later) == verdict or repeats_itself else second


def confirm_in_new_processes(trials: Trials, first: Order) -> None:
    """Raises `Unsteady` if first calls differ from process to process. Then earlier calls are not to blame.

    A native hash map that is seeded on import is the same in every fork, and may still differ from call to call.
    """
    times = _NEW_PROCESSES_IF_SLOW if effort.is_slow(trials.run(first)) else _NEW_PROCESSES
    trials.confirm(replace(first, start="fresh"), times=times)


def differs_in_second_call(trials: Trials, first: Order) -> bool:
    """Whether a real second call differs from the first. One that is forked after the first may differ by the fork."""
    if trials.verdict(replace(first, calls_before=1)) == trials.verdict(first):
        return False
    if trials.run(first).facts.native:
        confirm_in_new_processes(trials, first)
    return True


def findings(trials: Trials, runner: Runner, name: str, first: Order) -> list[Explained]:
    """One for each variable that carries something from call to call into the outcome."""
    compared_stderr, runner.compares_stderr = runner.compares_stderr, False  # A warning is shown once, by design.
    try:
        later = _later_call(trials, first)
        if later is None:
            return []
        times = 1 if effort.is_slow(trials.run(first)) else CONFIRMATIONS
        trials.confirm(first, later, times=times)
        seen = trials.run(replace(later, restored=())).facts.history

        def restoring(names: Sequence[str]) -> Order:
            return replace(later, restored=tuple(sorted(names)))

        changed, usual = seen.changed, trials.verdict(first)
        guilty = fewest_variables(changed, seen.counters, lambda names: trials.verdict(restoring(names)) == usual)
        if guilty:
            trials.confirm(restoring(guilty), times=times)
        else:
            confirm_in_new_processes(trials, first)
        places = runner.run(restoring(guilty), detail=True).facts.history.places if guilty else {}
        runs = [replace(run, outcome=runner.compared(run.outcome)) for run in map(trials.run, (later, first))]
    finally:
        runner.compares_stderr = compared_stderr
    if not guilty:
        return [_explained(name, None, [], changed, *runs)]
    return [_explained(name, each, places.get(each, ()), guilty, *runs) for each in guilty]


def _hints(variable: str | None, others: Sequence[str]) -> Iterator[str]:
    listed = ", ".join([other for other in others if other != variable][:_MAX_NAMED])
    if variable is None:
        yield "look for state in native code, in the standard library, or in a file that the first call wrote"
        if listed:
            yield f"the first call changed these variables, but resetting them did not help: {listed}"
    elif listed:
        yield f"the calls agree only if these variables are reset too: {listed}"


def _explained(
    name: str, variable: str | None, places: Sequence[Place], others: Sequence[str], later: Run, first: Run
) -> Explained:
    source = (
        f"the variable {variable}, which an earlier call changed" if variable else "earlier calls in the same process"
    )
    is_divergent = kind_of(later.outcome, first.outcome) == "divergent"
    summary = f"the outcome depends on {source}" if is_divergent else f"{describe(later.outcome)}, caused by {source}"
    blame = (*places, *later.facts.chosen_frames[:1], *(() if places else first.entry))
    call = f"call {later.order.calls_before + 1} in a process"
    cause = Cause(later.order, first.order, "varies", places=blame, failing_order=call, passing_order="call 1")
    return explained_by(cause, later, first, summary, ("history", variable or name), _hints(variable, others))
