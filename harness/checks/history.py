"""`--vary history`: a later call in one process must give what the first gave. If not, which variable is to blame?"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from anyorder.harness.blame.bisection import Cause, Trials
from anyorder.harness.blame.minimise import smallest_subset
from anyorder.harness.blame.wording import Explained, explained_by, kind_of
from anyorder.harness.compare.difference import describe
from anyorder.harness.engine.order import MAX_CALLS_BEFORE, Order
from anyorder.harness.engine.outcome import Run
from anyorder.harness.findings import Place

from . import effort
from .runner import Runner

_MAX_TRIED_ALONE = 24  # Each costs two calls. The likeliest come first.
_MAX_NAMED = 8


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


def _guilty(changed: Sequence[str], counters: Sequence[str], mends: Callable[[Sequence[str]], bool]) -> list[str]:
    """The fewest variables that must be put back. To put all back may break the target, so parts are tried too."""
    groups: Iterator[Sequence[str]] = iter([counters, changed, *([name] for name in changed[:_MAX_TRIED_ALONE])])
    enough = next((group for group in groups if group and mends(group)), ())
    return smallest_subset(enough, mends) if enough else []


def findings(trials: Trials, runner: Runner, name: str, first: Order) -> list[Explained]:
    """One for each variable that carries something from call to call into the outcome."""
    compared_stderr, runner.compares_stderr = runner.compares_stderr, False  # A warning is shown once, by design.
    try:
        later = _later_call(trials, first)
        if later is None:
            return []
        trials.confirm(first, later, times=1)
        seen = trials.run(replace(later, restored=())).facts.history

        def restoring(names: Sequence[str]) -> Order:
            return replace(later, restored=tuple(sorted(names)))

        changed, usual = seen.changed, trials.verdict(first)
        guilty = _guilty(changed, seen.counters, lambda names: trials.verdict(restoring(names)) == usual)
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
        yield from [f"putting these back did not help: {listed}"] * bool(listed)
    elif listed:
        yield f"the calls agree only if these are put back too: {listed}"


def _explained(
    name: str, variable: str | None, places: Sequence[Place], others: Sequence[str], later: Run, first: Run
) -> Explained:
    source = f"the variable {variable}, which an earlier call changed" if variable else "the calls made before it"
    is_divergent = kind_of(later.outcome, first.outcome) == "divergent"
    summary = f"the outcome depends on {source}" if is_divergent else f"{describe(later.outcome)}, by {source}"
    blame = (*places, *later.facts.chosen_frames[:1], *(() if places else first.entry))
    call = f"call {later.order.calls_before + 1} in a process"
    cause = Cause(later.order, first.order, "varies", places=blame, failing_order=call, passing_order="call 1")
    return explained_by(cause, later, first, summary, ("history", variable or name), _hints(variable, others))
