"""The failures that wait to be confirmed or reduced, and what becomes of them."""

from __future__ import annotations

from dataclasses import replace

from anyorder.fuzz.campaign.settings import Settings
from anyorder.fuzz.campaign.state import CampaignState, Symptom
from anyorder.fuzz.campaign.tasks import Triage
from anyorder.fuzz.causes import SMALL_ENOUGH, count_new_traits, explains, record_finding, with_same_cause
from anyorder.fuzz.judge.failures import BY_PRESENTATION
from anyorder.fuzz.model import Dependence, Evidence
from anyorder.fuzz.triage import REDUCTION_SECONDS, TriageResult
from anyorder.harness.findings import finding_id

_MAX_RETRIES, _RETRY_GROWTH = 3, 4
"""A symptom is taken up again after 4, 16, 64... sightings, so that a common one cannot take all the time."""
# In batches: how long a failure waits for a more telling form of itself before it is reduced as it is.
_WAIT_FOR_ORDER, _WAIT_FOR_WORSE = 4, 30
_MOST_UNEXPLAINED = 32
"""For each symptom. They are saved with the state, every few seconds."""
_FREE_EXAMINATIONS = 4
"""After so many further reductions of a symptom, a failure must bring a trait that none of those had."""


def best_first(evidence: Evidence, next_best: Dependence = Dependence.NOTHING) -> tuple[bool, bool, int]:
    """A sort key: failures that depend on a set's order come first, and then the shortest programs."""
    return evidence.dependence != Dependence.ORDER, evidence.dependence != next_best, len(evidence.case.subject.text)


def _next_best(symptom: Symptom) -> Dependence:
    """Failing in some presentations only is often an accident, and costs nodes to keep; but not if most failures do."""
    return Dependence.PRESENTATION if 2 * symptom.listed_hits > symptom.hits else Dependence.NOTHING


class Backlog:
    """A new symptom is confirmed and saved first. Reducing it is a second task, which improves the same file."""

    def __init__(self, state: CampaignState, settings: Settings) -> None:
        self._reduces_last = bool(settings.aim)
        """For an aimed campaign: most of what it meets is old, and reducing that must not take its search time."""
        self._state, self._limit, self._prefers_swaps = state, settings.max_findings, settings.prefers_swaps

    @property
    def is_full(self) -> bool:
        return self._limit is not None and len(self._state.findings) >= self._limit

    @property
    def unreduced(self) -> int:
        """How many saved findings still wait for their reduction, or are in it."""
        return sum(bool(symptom.unreduced) for symptom in self._state.symptoms.values())

    def add(self, found: Evidence) -> None:
        symptom = self._state.symptoms.setdefault(found.failure.key, Symptom(found.failure.pass_name))
        symptom.hits += 1
        symptom.listed_hits += self._prefers_swaps and found.dependence == Dependence.PRESENTATION and not found.traits
        if symptom.unreduced or _is_wanted(symptom, found):
            self._queue(symptom, found)
        alike = [each for each in symptom.unexplained if each.traits == found.traits]
        others = [each for each in symptom.unexplained if each.traits != found.traits]
        symptom.unexplained = [*others, min([*alike, found], key=best_first)]
        self._sift(symptom)

    def _sift(self, symptom: Symptom) -> None:
        """Keeps the failures that may have a new cause, the least like those already reduced first."""
        examined, findings = symptom.examined, [each for each in self._state.findings.values() if each.is_reduced]
        # A broken rule tells more than the traits do. Only a wrong result has no signature.
        named = {each.failure.symptom for each in findings if each.failure.signature}

        def is_promising(found: Evidence) -> bool:
            is_new = count_new_traits(found, examined) or (
                len(examined) < _FREE_EXAMINATIONS and found.traits not in examined
            )
            is_explained = found.failure.symptom in named or any(explains(each, found) for each in findings)
            return bool(found.traits and is_new) and not is_explained

        ranked = sorted(symptom.unexplained, key=lambda each: (not count_new_traits(each, examined), len(each.traits)))
        symptom.unexplained = list(filter(is_promising, ranked))[:_MOST_UNEXPLAINED]

    def _queue(self, symptom: Symptom, found: Evidence) -> None:
        if symptom.waiting is None:
            symptom.waiting_since = self._state.searches
        known = filter(None, (symptom.waiting, found))
        symptom.waiting = min(known, key=lambda each: best_first(each, _next_best(symptom)))

    def chased(self) -> list[str]:
        """The passes whose failure waits for a form that depends on order."""
        symptoms = self._state.symptoms.values()
        return [each.pass_name for each in symptoms if each.waiting and not _diverges(each) and self._is_young(each)]

    def _is_young(self, symptom: Symptom) -> bool:
        found = symptom.waiting
        assert found is not None
        patience = _WAIT_FOR_ORDER if found.met_choice and found.dependence != Dependence.ORDER else 0
        if _diverges(symptom):  # It may prove a mere sign of a worse fault.
            patience = _WAIT_FOR_WORSE if symptom.reported is None and found.dependence == Dependence.ORDER else 0
        return self._state.searches - symptom.waiting_since < patience

    def next_triage(self, *, is_closing: bool, may_reduce: bool) -> Triage | None:
        state, may_reduce = self._state, may_reduce and (is_closing or self.is_full or not self._reduces_last)
        tasks = [each.triage for each in state.pending.values() if each.triage]
        busy = {task.evidence.failure.key for task in tasks}
        has_room = self._limit is None or len(state.findings) + sum(not task.improves for task in tasks) < self._limit
        for key, symptom in sorted(state.symptoms.items(), key=lambda item: _urgency(item[1])):
            if symptom.waiting is None or key in busy or not (has_room or symptom.unreduced):
                continue
            is_new = symptom.reported is None
            is_ripe = (is_closing and not (busy and is_new)) or not self._is_young(symptom)
            if (is_new and (is_ripe or not _diverges(symptom))) or (not is_new and is_ripe and may_reduce):
                found, symptom.waiting = symptom.waiting, None
                symptom.triages += not symptom.unreduced
                return Triage(found, None if is_new else REDUCTION_SECONDS, symptom.unreduced)
        return self._next_unexplained(busy) if may_reduce and has_room and not self.unreduced else None

    def _next_unexplained(self, busy: set[str]) -> Triage | None:
        for key, symptom in sorted(self._state.symptoms.items(), key=lambda item: len(item[1].examined)):
            self._sift(symptom)
            if symptom.unexplained and symptom.reported is not None and key not in busy:
                found = symptom.unexplained.pop(0)
                symptom.examined.append(found.traits)
                return Triage(found, REDUCTION_SECONDS, "")
        return None

    def take(self, task: Triage, triaged: TriageResult) -> Evidence | None:
        """The finding to save, if there is a new one or a better form of an earlier one."""
        state, found = self._state, triaged.found
        symptom = state.symptoms[task.evidence.failure.key]
        state.tally.counters.update(triaged.counters)
        state.note(triaged.note)
        symptom.is_dismissed, symptom.unreduced = found is None and not triaged.is_lost, ""
        symptom.left_open = triaged.note if triaged.is_left_open else ""
        if found is None:
            return None
        finding = found.reported
        symptom.has_finer_causes = found.cause != finding_id("fuzz", *found.failure.symptom)
        symptom.nodes = min(filter(None, (symptom.nodes, finding.nodes)), default=0)
        symptom.reported = min(found.dependence, Dependence.NOTHING if symptom.reported is None else symptom.reported)
        if found.is_reduced and symptom.waiting is not None and not _is_wanted(symptom, symptom.waiting):
            symptom.waiting = None
        is_mild = (
            finding.kind == "divergent" and finding.order == "latent" and found.failure.signature != BY_PRESENTATION
        )
        if is_mild and not state.strict:
            state.note(f"{finding.summary}; the order is stable in today's runs, so it is a finding with --strict only")
            return None
        kin = () if found.is_reduced else with_same_cause(found, state.findings.values())
        if any(each.failure.kind != "divergent" or finding.kind == "divergent" for each in kin):
            return None
        found = replace(found, seconds=state.seconds, programs=state.tally.programs)
        earlier = [each.reported for each in state.findings.values()]
        saved = record_finding(state.findings, found, task.improves)
        for folded in (each for each in earlier if each.id not in state.findings):
            heir = next(name for name, each in state.findings.items() if folded.id in each.reported.aliases)
            state.note(
                f"{folded.id} has the same cause as {heir}, so it is not counted; {folded.reproducer} still replays"
            )
        if saved is not None and not saved.is_reduced and task.seconds is None:
            symptom.unreduced = saved.reported.id
            self._queue(symptom, task.evidence)
        return saved


def _diverges(symptom: Symptom) -> bool:
    return symptom.waiting is not None and symptom.waiting.failure.kind == "divergent"


def _urgency(symptom: Symptom) -> tuple[bool, bool, bool]:
    return symptom.reported is not None, not symptom.unreduced, _diverges(symptom)


def _is_wanted(symptom: Symptom, found: Evidence) -> bool:
    """Reducing a known symptom again must promise something, and happens ever more rarely."""
    if symptom.reported is None and symptom.triages < _MAX_RETRIES:  # The first sighting may have been a fluke.
        return True
    is_due: bool = symptom.hits >= _RETRY_GROWTH**symptom.triages
    if symptom.reported is None or symptom.has_finer_causes:
        return is_due
    if symptom.triages > _MAX_RETRIES:
        return False
    if found.dependence < symptom.reported and found.dependence in (Dependence.ORDER, _next_best(symptom)):
        return True
    is_as_good = found.dependence == Dependence.ORDER or symptom.reported != Dependence.ORDER
    return is_as_good and symptom.nodes > SMALL_ENOUGH
