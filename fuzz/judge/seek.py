"""Looks for a known symptom in a case. The reducer, triage and replay all ask this one question."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from anyorder.fuzz.judge.prober import BASE, Observation, Prober
from anyorder.fuzz.judge.witness import Dependence, Witness, witnesses
from anyorder.fuzz.targets import Case, Variant

_TRIES_ALONE = 4


def variants_of(witness: Witness) -> list[Variant]:
    return [witness.failing] if witness.passing is None else [witness.failing, witness.passing]


def matching(found: Iterable[Witness], known: Witness) -> Witness | None:
    return next((witness for witness in found if witness.failure.symptom == known.failure.symptom), None)


def widened(prober: Prober, case: Case, seen: Sequence[Observation], effort: int) -> list[Observation]:
    """Some runs of a case, and more in other presentations and orders."""
    base = next((each for each in seen if each.variant == BASE), None) or prober.observe(case, BASE)
    more = prober.observe_all(prober.presentations([base], effort) + prober.orders([base], effort))
    presented = [each for each in more if each.variant.presentation]
    return [*seen, base, *more, *prober.observe_all(prober.orders(presented, effort / 2))]


def seek(prober: Prober, case: Case, known: Witness) -> Witness | None:
    """The known symptom in another case, depending on order at least as much as it did."""
    seen = prober.observe_all([(case, variant) for variant in variants_of(known)], trace=True)
    found = matching(witnesses(prober, seen), known)
    if found is not None and found.dependence <= known.dependence:
        return found
    # An edit shifts what a recorded order means, so where the pass still had a choice, others deserve a try.
    if found is not None or any(each.run.sites and each.is_correct for each in seen):
        effort = 2 if known.dependence is Dependence.PRESENTATION else 1
        found = matching(witnesses(prober, widened(prober, case, seen, effort)), known)
    return found if found is not None and found.dependence <= known.dependence else None


def again(prober: Prober, known: Witness) -> Witness | None:
    """The same variants, each in a process of its own. Runs that share one may have affected each other."""
    for _ in range(_TRIES_ALONE):
        seen = [prober.observe(known.case, variant, trace=True) for variant in variants_of(known)]
        if (found := matching(witnesses(prober, seen), known)) is not None:
            return replace(found, met_choice=known.met_choice)
    return None
