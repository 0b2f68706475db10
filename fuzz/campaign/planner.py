"""Decides what to do next from the state alone. It reads no clock, so timing decides nothing here."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

from anyorder.fuzz.campaign.settings import Settings
from anyorder.fuzz.campaign.state import State, Symptom
from anyorder.fuzz.campaign.tasks import Recipe, Search, Searched, Suspect
from anyorder.fuzz.judge.witness import Dependence, Witness
from anyorder.fuzz.targets import Subject
from anyorder.fuzz.triage import Triaged

SMALL_ENOUGH = 12
_FIRST_BATCH = 8
_FEWEST_BESIDE_NEAR_MISSES, _PROGRAMS_PER_STEP = 3, 30
_NEAR_MISSES_PER_PROGRAM = 1.5
"""For each program of a full batch. They are small, so they come on top of it."""
_SPECIMENS_PER_BATCH, _FEW_SPECIMENS = 5, 4
_TRIES_FOR_A_SPECIMEN = 150
_APPLIED_SHARE, _PRIOR_TRIES = 0.15, 10
_LEAST_SHARE, _NEGLECT_GAIN, _PROGRAMS_TO_JUDGE = 0.07, 150, 500
_FAVOUR = 8.0
_LEAST_WEIGHT = 0.15
_MAX_RETRIES = 3
_RETRY_GROWTH = 4
# In batches: how long a failure waits for a more telling form of itself before it is reduced as it is.
_WAIT_FOR_ORDER, _WAIT_FOR_WORSE = 4, 30


def key_of(witness: Witness) -> str:
    return " | ".join(witness.failure.symptom)


def best_first(suspect: Suspect) -> tuple[bool, bool, int]:
    """Least is best. Failing in some presentations only is mostly an accident, and costs nodes to keep."""
    dependence = suspect.witness.dependence
    return dependence != Dependence.ORDER, dependence != Dependence.NOTHING, len(suspect.witness.case.subject.text)


class Planner:
    def __init__(self, state: State, settings: Settings, corpus: Sequence[Subject], batch: int) -> None:
        self._state, self._settings, self._corpus, self._batch = state, settings, corpus, batch

    def next_search(self) -> Search | None:
        state = self._state
        shard, shards = state.identity.shard
        size, extra = self._batch_sizes()
        numbers = [(state.planned + step) * shards + shard for step in range(size + extra)]
        numbers = [number for number in numbers if state.program_limit is None or number < state.program_limit]
        if not numbers:
            return None
        state.planned += len(numbers)
        rng = Random(f"{state.identity.seed} {numbers[0]}")
        weights = {name: self._weight(name) for name in state.description.passes}
        needs = {name: weight * self._need(name) for name, weight in weights.items()}
        made, nudged = numbers[:size], numbers[size:]
        recipes = [self._recipe(number, "", rng) for number in made]
        if chased := [name for name in self._chased() if name in needs]:
            recipes += [self._recipe(number, rng.choice(chased), rng) for number in nudged]
        else:
            recipes += [self._near_miss(number, needs, rng) for number in nudged]
        sought = tuple(name for name in needs if nudged and self._is_sought(name))
        return Search(tuple(recipes), weights, wanted_specimens=self._wanted_specimens(needs, rng), sought=sought)

    def _batch_sizes(self) -> tuple[int, int]:
        """How many programs to make, and how many near misses.

        The first batches are small, since nothing is known yet of where the time is best spent. With specimens they
        grow more slowly: the first near misses of a pass find the most, so they get more of the early time.
        """
        state = self._state
        if not any(name in state.feedback.specimens for name in state.description.passes):
            return min(self._batch, _FIRST_BATCH + state.planned // 2), 0
        size = min(self._batch, _FEWEST_BESIDE_NEAR_MISSES + state.planned // _PROGRAMS_PER_STEP)
        return size, int(self._batch * _NEAR_MISSES_PER_PROGRAM)

    def _chased(self) -> list[str]:
        """The passes whose failure waits for a form that depends on order. That takes a program with several matches,
        which a near miss seldom is."""
        return [
            symptom.pass_name
            for symptom in self._state.symptoms.values()
            if symptom.waiting
            and not _diverges(symptom)
            and self._is_young(symptom, _patience(symptom.waiting.witness))
        ]

    def _near_miss(self, number: int, needs: dict[str, float], rng: Random) -> Recipe:
        """A pass that is sought gets a new program, which may yield a specimen. A pipeline with none borrows any."""
        specimens = self._state.feedback.specimens
        names = [name for name in needs if self._is_sought(name) or not self._lacks_specimens(name)]
        [name] = rng.choices(names, [needs[each] for each in names])
        if self._is_sought(name):
            return self._recipe(number, name, rng)
        choice = specimens.get(name) or rng.choice(list(specimens.values()))
        [specimen] = rng.choices(choice, [1 / len(each.text) for each in choice])
        return Recipe(number, rng.getrandbits(31), focus=name, specimen=specimen)

    def _lacks_specimens(self, name: str) -> bool:
        return name in self._state.description.checks and name not in self._state.feedback.specimens

    def _is_sought(self, name: str) -> bool:
        """For a while only: a pass that never yields a specimen must not take the others' near misses for good."""
        tally = self._state.tally.passes.get(name)
        return self._lacks_specimens(name) and (tally is None or tally.tried < _TRIES_FOR_A_SPECIMEN)

    def _wanted_specimens(self, needs: dict[str, float], rng: Random) -> tuple[str, ...]:
        """Two for each pass that has few, and more by need. Pipelines count only if there is nothing else."""
        names = [name for name in needs if name in self._state.description.checks] or list(needs)
        if not names or self._corpus or not self._settings.feedback:
            return ()
        lacking = [name for name in names if len(self._state.feedback.specimens.get(name, ())) < _FEW_SPECIMENS]
        return (*lacking, *lacking, *rng.choices(names, [needs[name] for name in names], k=_SPECIMENS_PER_BATCH))

    def _recipe(self, number: int, focus: str, rng: Random) -> Recipe:
        seed = rng.getrandbits(31)
        if not self._corpus:
            return Recipe(number, seed, focus=focus)
        return Recipe(number, seed, self._corpus[number % len(self._corpus)], is_revisit=number >= len(self._corpus))

    def _need(self, name: str) -> float:
        return self._neglect(name) * self._state.feedback.need(name, self._state.description.checks.get(name, ()))

    def _neglect(self, name: str) -> float:
        """Above 1 for a pass that has applied in few of all programs, since a clean campaign says little of it."""
        tally = self._state.tally
        if name not in tally.passes or tally.programs < _PROGRAMS_TO_JUDGE:
            return 1.0
        return 1 + _NEGLECT_GAIN * max(_LEAST_SHARE - tally.passes[name].programs / tally.programs, 0)

    def _weight(self, name: str) -> float:
        """A pass that keeps failing for a known cause runs less, for it costs time and cuts short what follows it."""
        state = self._state
        known = sum(each.hits for each in state.symptoms.values() if each.pass_name == name and each.triages)
        damping = max(1 / (1 + 10 * known / max(state.tally.programs, 1)), _LEAST_WEIGHT)
        return _FAVOUR * damping if name in self._settings.favour else damping * self._scarcity(name)

    def _scarcity(self, name: str) -> float:
        """Finding that a pass does not apply costs little, and judging an output much. So a pass that applies to most
        programs is tried on fewer, and the time goes to more programs for those that seldom do."""
        tally = self._state.tally.passes.get(name)
        if tally is None or not self._settings.feedback:
            return 1.0
        return min(_APPLIED_SHARE * (tally.tried + _PRIOR_TRIES) / (tally.hits + _APPLIED_SHARE * _PRIOR_TRIES), 1.0)

    def next_suspect(self, *, is_closing: bool) -> Witness | None:
        """A failure to reduce now. A divergence comes last, as it may prove a mere sign of a worse fault."""
        state = self._state
        busy = {key_of(each.triage.witness) for each in state.pending.values() if each.triage}
        limit = self._settings.max_findings
        if limit is not None and len(state.findings) + len(busy) >= limit:
            return None
        for key, symptom in sorted(state.symptoms.items(), key=lambda item: _diverges(item[1])):
            if symptom.waiting is None or key in busy or (busy and _diverges(symptom)):
                continue
            if is_closing or not self._is_young(symptom, _patience(symptom.waiting.witness)):
                witness, symptom.waiting = symptom.waiting.witness, None
                symptom.triages += 1
                return witness
        return None

    def _is_young(self, symptom: Symptom, batches: int) -> bool:
        return self._state.searches - symptom.waiting_since < batches

    def take_search(self, searched: Searched) -> None:
        state = self._state
        state.searches += 1
        state.tally.add(searched.tally)
        state.feedback.hits.update(searched.reached)
        state.feedback.keep(searched.specimens)
        state.note(*searched.notes)
        for suspect in searched.suspects:
            symptom = state.symptoms.setdefault(key_of(suspect.witness), Symptom(suspect.witness.failure.pass_name))
            symptom.hits += 1
            if not _is_wanted(symptom, suspect.witness):
                continue
            if symptom.waiting is None:
                symptom.waiting_since = state.searches
            symptom.waiting = min(filter(None, (symptom.waiting, suspect)), key=best_first)

    def take_triage(self, witness: Witness, triaged: Triaged) -> bool:
        """Whether its finding is to be saved: it is new, or a better form of an earlier one."""
        state, found = self._state, triaged.found
        symptom = state.symptoms[key_of(witness)]
        state.tally.counters.update(triaged.counters)
        state.note(triaged.note)
        symptom.is_dismissed = found is None and not triaged.is_lost
        if found is None:
            return False
        finding = found.finding
        symptom.has_finer_causes = triaged.has_finer_cause
        symptom.nodes = min(symptom.nodes or finding.nodes or 0, finding.nodes or 0)
        symptom.reported = min(found.dependence, Dependence.NOTHING if symptom.reported is None else symptom.reported)
        if symptom.waiting is not None and not _is_wanted(symptom, symptom.waiting.witness):
            symptom.waiting = None
        if (earlier := state.findings.get(finding.id)) is not None:
            return found.merit < earlier.merit
        if finding.kind != "divergent":
            return True
        if finding.order == "latent" and not state.strict:
            state.note(f"{finding.summary}; the order is steady in today's runs, so it is a finding with --strict only")
            return False
        return not (found.blamed and any(other.blamed == found.blamed for other in state.findings.values()))


def _diverges(symptom: Symptom) -> bool:
    return symptom.waiting is not None and symptom.waiting.witness.failure.kind == "divergent"


def _patience(witness: Witness) -> int:
    if witness.failure.kind == "divergent":
        return _WAIT_FOR_WORSE
    return _WAIT_FOR_ORDER if witness.met_choice and witness.dependence != Dependence.ORDER else 0


def _is_wanted(symptom: Symptom, witness: Witness) -> bool:
    """Reducing a known symptom again must promise something, and happens ever more rarely."""
    if symptom.triages == 0:
        return True
    is_due: bool = symptom.hits >= _RETRY_GROWTH**symptom.triages
    if symptom.reported is None or symptom.has_finer_causes:
        return is_due
    if symptom.triages > _MAX_RETRIES:
        return False
    if witness.dependence == Dependence.ORDER and symptom.reported != Dependence.ORDER:
        return True
    is_as_good = witness.dependence == Dependence.ORDER or symptom.reported != Dependence.ORDER
    return is_as_good and symptom.nodes > SMALL_ENOUGH
