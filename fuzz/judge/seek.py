"""Looks for a known symptom in a case. The reducer, triage and replay all ask this one question."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from anyorder.fuzz.judge.executor import Executor, Observation
from anyorder.fuzz.judge.failures import failures_in
from anyorder.fuzz.model import BASE, Case, Dependence, Evidence

_TRIES_ALONE = 4
"""A failure that the engine does not control may skip a run."""


def same_failure_in(executor: Executor, seen: Sequence[Observation], known: Evidence) -> Evidence | None:
    """A failure that needs only some of the known rules is the same one: the others merely prepared its ground."""

    def is_same(found: Evidence) -> bool:
        ours, theirs = found.failure.symptom, known.failure.symptom
        return ours == theirs or (ours[1:] == theirs[1:] and set() < {*found.rules} < {*known.rules})

    return next(filter(is_same, failures_in(executor, seen, known)), None)


def with_more_variants(executor: Executor, case: Case, seen: Sequence[Observation], effort: int) -> list[Observation]:
    """Some runs of a case, and more in other presentations and orders."""
    base = next((each for each in seen if each.variant == BASE), None) or executor.observe(case, BASE)
    more = executor.observe_all(executor.sampled_listings([base], effort) + executor.orders([base], effort))
    presented = [each for each in more if each.variant.presentation]
    return [*seen, base, *more, *executor.observe_all(executor.orders(presented, effort / 2))]


def seek(executor: Executor, case: Case, known: Evidence) -> Evidence | None:
    """The known symptom in another case, depending on order at least as much as it did."""
    variants = [executor.carried(variant, known.case, case) for variant in known.variants]
    seen = executor.observe_all([(case, variant) for variant in variants], trace=True)
    found = same_failure_in(executor, seen, known)
    if found is not None and found.dependence <= known.dependence:
        return found
    # An edit shifts what a recorded order means, so where the pass still had a choice, others deserve a try.
    by_listing = known.dependence is Dependence.PRESENTATION
    by_sets = known.dependence is Dependence.ORDER or executor.target.effort.orders > 1
    if found or any(
        each.is_correct and ((by_sets and each.run.sites) or (by_listing and each.result.applications)) for each in seen
    ):
        found = same_failure_in(executor, with_more_variants(executor, case, seen, 2 if by_listing else 1), known)
    return found if found is not None and found.dependence <= known.dependence else None


def reproduce_alone(executor: Executor, known: Evidence) -> Evidence | None:
    """The same variants, each in a process of its own. Runs that share one may have affected each other."""
    for _ in range(_TRIES_ALONE):
        seen = [executor.observe_alone(known.case, variant) for variant in reversed(known.variants)]
        if (found := same_failure_in(executor, seen, known)) is not None:
            return replace(found, met_choice=known.met_choice)
    return None
