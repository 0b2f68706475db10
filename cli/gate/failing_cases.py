"""Running a campaign's failing cases again. The gate calls these functions in a process of one side."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from anyorder.fuzz.campaign.storage.folder import Folder
from anyorder.fuzz.judge.executor import Executor, Observation
from anyorder.fuzz.judge.seek import with_more_variants
from anyorder.fuzz.model import Evidence, TargetSpec, Unusable
from anyorder.fuzz.registry import open_target
from anyorder.fuzz.stored import to_reproducer
from anyorder.fuzz.triage import triage
from anyorder.harness.findings import Finding

_EFFORT = 2  # Times a campaign's. An old fault may need another order here, since changed lines shuffle differently.


class CaseOutcome(NamedTuple):
    """What one side makes of a case that failed in the campaign."""

    is_right: bool
    wrong_result: str = ""  # The oracle's description, if the result is wrong.


def _are_right(seen: Sequence[Observation], must_agree: bool) -> bool:
    outputs = {(each.variant.presentation, each.result.fingerprint) for each in seen if each.is_correct}
    agree = len(outputs) == len({presentation for presentation, _ in outputs})
    return not any(each.failure for each in seen) and (agree or not must_agree)


def _outcome(executor: Executor, failure: Evidence) -> CaseOutcome:
    executor.audits, must_agree = failure.audited, failure.failure.kind == "divergent"
    try:
        seen = executor.observe_all([(failure.case, variant) for variant in failure.variants])
        if seen[0].is_correct and _are_right(seen, must_agree):
            # Two outputs are told apart by their line, so another order that gives two shows nothing about these.
            return CaseOutcome(
                must_agree or _are_right(with_more_variants(executor, failure.case, seen, _EFFORT), False)
            )
    except Unusable:
        return CaseOutcome(False)
    fault = seen[0].failure
    return CaseOutcome(False, fault.message if fault and fault.kind == "wrong" else "")


def run_cases(spec: TargetSpec, failures: Sequence[Evidence]) -> list[CaseOutcome]:
    passes = dict.fromkeys(step.name for each in failures for step in each.case.steps)
    with closing(open_target(replace(spec, passes=tuple(passes)))) as target:
        executor = Executor(target)
        return [_outcome(executor, each) for each in failures]


def save_case(spec: TargetSpec, failure: Evidence, out: Path) -> Finding | None:
    """Confirms and blames a failure, or gives None. It is not reduced, since that could turn it into an older one."""
    with closing(open_target(spec)) as target:
        triaged = triage(Executor(target), failure, seconds=0)
        if triaged.found is None:
            return None
        name = Folder(out).save_finding(to_reproducer(spec, triaged.found, target.describe().versions), triaged.files)
    return replace(triaged.found.reported, reproducer=str(out / name))
