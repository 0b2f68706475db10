"""What the runs of one program are worth: for which passes they were a comparison that could have failed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from anyorder.fuzz.controls import Control, over_all_inputs, why_blind
from anyorder.fuzz.judge.executor import Executor, Observation
from anyorder.fuzz.model import PassStep, Subject, Unusable
from anyorder.harness.findings import first_of_each

_OTHER_INPUTS = 3
"""How many further sets of inputs are tried when some damage goes unnoticed."""


@dataclass
class ProgramVerdict:
    """What became of each pass on one program. A pass that left the program alone, or that failed, is in none."""

    compared: set[str] = field(default_factory=set)
    """Its outputs compute what the input does, by an oracle that passed its controls."""
    validated: set[str] = field(default_factory=set)
    """Its outputs were checked, but what they compute was not compared."""
    unjudged: dict[str, str] = field(default_factory=dict)
    """With the reason."""
    why_unusable: str = ""
    """Set if no run tested anything, through no fault of a pass."""

    def with_trouble(self, trouble: ProgramVerdict) -> ProgramVerdict:
        """Together with what was left unjudged for reasons that the runs do not show.

        One listing or order without a verdict leaves a pass unjudged, since it may be the very one that goes wrong.
        """
        unjudged = self.unjudged | trouble.unjudged
        compared = self.compared - unjudged.keys()
        validated = self.validated - unjudged.keys() - compared
        return ProgramVerdict(compared, validated, unjudged, trouble.why_unusable or self.why_unusable)


def applied_passes(seen: Observation) -> list[str]:
    """One name for each application. A pipeline applies whenever one of its passes does."""
    if seen.result.skipped:
        return []
    full_names = {step.name.rpartition(":")[2]: step.name for step in seen.case.steps}  # A class omits its module.
    names = [full_names.get(each.pass_name, each.pass_name) for each in seen.result.applications]
    step = seen.case.steps[0].name
    return names + [step] * len(names) if len(seen.case.steps) == 1 and step not in names else names


def judge_program(
    executor: Executor, seen: Sequence[Observation], on_rerun: Callable[[Observation], None]
) -> ProgramVerdict:
    """`seen` are all the runs of one program. `on_rerun` gets each further run that other inputs call for."""
    verdict = ProgramVerdict()
    _note_skipped_runs(executor, seen, verdict)
    changes = [each for each in seen if each.is_correct_change]
    run_changes = [each for each in changes if not each.result.is_only_validated]
    controls = _controls(executor, run_changes, on_rerun) if run_changes else None
    blindness = None if controls is None else why_blind(controls)
    if controls is not None:
        for rerun in _runs_with_further_inputs(executor, run_changes):
            on_rerun(rerun)
            if rerun.result.skipped:
                verdict.unjudged.setdefault(rerun.case.steps[-1].name, rerun.result.skipped)
    for each in changes:
        for name in applied_passes(each):
            if controls is None or each.result.is_only_validated:
                verdict.validated.add(name)
            elif blindness:
                verdict.unjudged.setdefault(name, blindness)
            else:
                verdict.compared.add(name)
    return verdict.with_trouble(ProgramVerdict())


def _note_skipped_runs(executor: Executor, seen: Sequence[Observation], verdict: ProgramVerdict) -> None:
    skipped = first_of_each((each for each in seen if each.result.skipped), key=lambda each: each.case.steps)
    for each, program in zip(skipped, executor.untransformed([each.case for each in skipped]), strict=True):
        if not program.why_unusable:
            verdict.unjudged.setdefault(each.case.steps[-1].name, each.result.skipped)
    if skipped and not verdict.unjudged and all(each.result.skipped for each in seen):
        verdict.why_unusable = skipped[0].result.skipped


def _controls(
    executor: Executor, changes: Sequence[Observation], on_rerun: Callable[[Observation], None]
) -> list[Control] | None:
    """Where other inputs make the oracle notice more, the outputs are judged again with those."""
    subject = changes[0].case.subject
    try:
        first = executor.target.controls(subject)
    except Unusable as reason:
        first = [Control("damage to its results", False, explanation=str(reason))]
    if first is None:
        return None
    controls = list(first)
    for attempt in range(1, _OTHER_INPUTS + 1):
        if controls and all(each.is_noticed for each in controls):
            break
        other = subject.with_seed(subject.seed + attempt)
        try:
            executor.show_life()
            executor.target.oracle_for(other)
            united = over_all_inputs([*controls, *(executor.target.controls(other) or ())])
        except Unusable:
            continue
        if _count_noticed(united) == _count_noticed(controls) or _judged_again(executor, changes, other, on_rerun):
            controls = united
    return controls


def _runs_with_further_inputs(executor: Executor, changes: Sequence[Observation]) -> Iterator[Observation]:
    """Controls show that each result is watched, but a fault may still show only for some values."""
    cases: dict[tuple[PassStep, ...], dict[str, Observation]] = {}
    for each in changes:
        if each.result.program is not None:
            cases.setdefault(each.case.steps, {}).setdefault(each.result.program, each)
    subject = changes[0].case.subject
    for by_output in cases.values():
        executor.show_life()
        if found := executor.target.failing_seed(subject, {text: each.result for text, each in by_output.items()}):
            seen, other = by_output[found[0]], subject.with_seed(found[1])
            yield executor.observe(replace(seen.case, subject=other), seen.variant)


def _count_noticed(controls: Sequence[Control]) -> int:
    return sum(each.is_noticed for each in controls)


def _judged_again(
    executor: Executor, changes: Sequence[Observation], other: Subject, on_rerun: Callable[[Observation], None]
) -> bool:
    """Whether every distinct output got a verdict with the inputs of `other`."""
    distinct = first_of_each(changes, key=lambda each: (each.case.steps, each.result.program or each.variant))
    reruns = executor.observe_all([(replace(each.case, subject=other), each.variant) for each in distinct])
    for each in reruns:
        on_rerun(each)
    return not any(each.result.skipped for each in reruns)
