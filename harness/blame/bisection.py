"""From two orders that disagree to the lines that are to blame."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from anyorder.harness.engine.facts import Consumer
from anyorder.harness.engine.order import BASE, Order, Rule
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.session import Session
from anyorder.harness.findings import Place
from anyorder.harness.guest.core.control import VISIT

from .cause import Cause
from .details import detailed_run, run_with_origins
from .evidence import blamed_places, consumers, evidence_of, shown_orders
from .graph_order import blame_graphs
from .minimise import smallest_subset
from .narrowing import narrowed, occurrences_by_operand, only_at, with_fewest_operands
from .trials import CONFIRMATIONS, Judge, Trials, Unsteady

__all__ = ["Cause", "Trials", "Unsteady", "causes_on_same_line", "explain", "fewest_sites", "find_causes"]

_MAX_NARROWED_SITES = 4  # A cause of more sites is not made readable by narrowing them.
_SWAPS, _SWAPS_IF_SLOW = 12, 2  # The first is every swap in a set of five, and the neighbours in a larger one.
_ORDERS_PER_OPERAND, _ORDERS_PER_OPERAND_IF_SLOW = 24, 3
_OTHER_SEED = 0x5EED

Matches = Callable[[Run], bool]
"""Says whether a run shows the effect that is being explained."""


def fewest_sites(trials: Trials, reference: Order, deviant: Order, matches: Matches) -> list[str]:
    """The smallest set of sites at which `reference` must follow `deviant` for its run to match."""

    def suffice(sites: Sequence[str]) -> bool:
        return matches(trials.run(reference.following(deviant, sites)))

    run = trials.run(deviant)
    met = trials.known_sites if run.died else run.sites
    differing = [site for site in met if deviant.rule(site) != reference.rule(site)]
    changed = [site for site in differing if run.died or run.sites[site].changed or reference.rule(site) != BASE]
    if not changed or not suffice(changed):
        trials.confirm(deviant, reference)
        return []
    # Late sites first: of an early site that only feeds a later one, the later is nearer to the fault.
    return smallest_subset(changed[::-1], suffice)[::-1]


class _Bisection:
    """The steps of `find_causes`, once the sites are known. `order` is the failing order, and gets simpler."""

    def __init__(self, trials: Trials, reference: Order, order: Order, sites: Sequence[str], matches: Matches) -> None:
        self.trials, self.reference, self.order, self.sites, self.matches = trials, reference, order, sites, matches
        self.uses = {site: trials.known_sites[site] for site in sites}
        self.detail = detailed_run(trials, order)
        self.origins: list[Place] = []
        self._in_second_process: Run | None = None

    def _shows_effect(self, order: Order) -> bool:
        return self.matches(self.trials.run(order))

    def graph_cause(self) -> Cause:
        trials, graph_sites = self.trials, [site for site, use in self.uses.items() if use.is_graph]
        trials.confirm(self.order, self.reference, times=1)
        found = blame_graphs(trials.run_again, trials.judge, self.matches, self.detail, self.order, graph_sites)
        sources = tuple(use.source for use in self.uses.values())
        return replace(Cause(self.order, self.reference, "latent", tuple(self.sites), sources=sources), **found)

    def simplify_and_confirm(self) -> None:
        """Then `detail` is a run of the simpler order, and `origins` says where its sets were made."""
        trials, usual = self.trials, self.trials.run(self.reference)
        is_cheap = self.order.start == "warm" or usual.seconds < trials.quick_seconds
        for site in self.sites[:_MAX_NARROWED_SITES]:
            evidence = evidence_of(self.detail, site)
            if is_cheap:
                swaps = _SWAPS if trials.run(self.order).cpu < trials.quick_seconds else _SWAPS_IF_SLOW
                self.order = narrowed(self.order, site, evidence, self._shows_effect, swaps)
            else:
                self.order = with_fewest_operands(self.order, site, evidence, self._shows_effect)
        is_quick = is_cheap and (usual.died or usual.cpu < trials.quick_seconds)
        trials.confirm(self.order, self.reference, times=CONFIRMATIONS if is_quick else 1)
        reordered = [site for site in self.sites if evidence_of(self.detail, site).examples]
        if with_sets := [site for site in reordered if self.uses[site].source in ("set", "steady set")]:
            self.detail, self.origins = run_with_origins(trials, self.order, with_sets)
        elif reordered and is_cheap:
            self.detail = detailed_run(trials, self.order)

    def leaks(self) -> list[list[str]]:
        """Which of the lines that walk the reordered sets let the order out: one list for each independent leak."""
        walkers = list(consumers(self.detail, self.sites))
        verdict = self.trials.verdict(self.order)

        def seen_by(part: Sequence[str]) -> Order:
            return replace(self.order, seen_by=tuple(sorted(part)))

        def has_effect(part: Sequence[str]) -> bool:
            return self._shows_effect(seen_by(part))

        if len(walkers) <= 1 or self.trials.verdict(seen_by(walkers)) != verdict:
            return [walkers]
        needed = smallest_subset(walkers, lambda part: self.trials.verdict(seen_by(part)) == verdict)
        if len(self.sites) == 1 and len(needed) > 1 and all(has_effect([walker]) for walker in needed):
            return [[walker] for walker in needed]
        found = [needed]
        # Where only failing counts, as for a test, the first leak gives the whole effect and would hide any other.
        while (walkers := [each for each in walkers if each not in found[-1]]) and has_effect(walkers):
            found.append(smallest_subset(walkers, has_effect))
        return found

    def _stacks_that_matter(self, known: Mapping[str, Consumer], leak: Sequence[str]) -> dict[str, str]:
        """For each walker with several chains of callers, one without which the outcome would be another."""
        several = [walker for walker in leak[:_MAX_NARROWED_SITES] if len(known[walker].visits) > 1]
        return {walker: visit for walker in several if (visit := self._needed_visit(known, walker))}

    def _needed_visit(self, known: Mapping[str, Consumer], walker: str) -> str | None:
        visits, others = list(known[walker].visits), [key for key in known if key != walker]

        def verdict(count: int) -> Hashable:
            shown = (f"{walker}{VISIT}{visit}" for visit in ("none", *visits[:count]))
            return self.trials.verdict(replace(self.order, seen_by=tuple(sorted((*others, *shown)))))

        count = bisect.bisect_left(range(len(visits)), True, key=lambda count: verdict(count) == verdict(len(visits)))
        return visits[count - 1] if count else None

    def _has_steady_hashes(self, site: str, brief: bool) -> bool:
        """Whether they are the same in every process. For a class's own `__hash__`, a second process is asked."""
        evidence, known_sites = evidence_of(self.detail, site), self.trials.known_sites
        if evidence.follows != "unknown":
            return site in known_sites and known_sites[site].source == "steady set"
        if brief:
            return False
        if self._in_second_process is None:
            order = replace(self.detail.order, start="fresh", hash_seed=self.detail.order.hash_seed ^ _OTHER_SEED)
            # The engine's own random numbers and ids are the same in every process, which real ones are not.
            numbers = [key for key, use in known_sites.items() if use.source in ("id()", "random")]
            order = order.with_rules(dict.fromkeys(numbers, Rule("shuffle", _OTHER_SEED)))
            self._in_second_process = self.trials.run_again(order, detail=True)
        return set(evidence_of(self._in_second_process, site).hashes).issuperset(evidence.hashes)

    def _is_our_own_doing(self, walkers: Mapping[str, Consumer], brief: bool) -> bool:
        """Whether the engine varied something that never varies in a real run."""
        # A hash that is the same in every process is not arbitrary.
        if any(each.source == "hash()" and self._has_steady_hashes(key, brief) for key, each in walkers.items()):
            return True
        # If no code compared a reused id with the dead object's, only our false address can have mattered.
        return any(use.source == "id reuse" and not consumers(self.detail, [site]) for site, use in self.uses.items())

    def _other_operands(self) -> tuple[tuple[int, ...], ...]:
        if len(self.sites) > 1:
            return ()
        evidence = evidence_of(self.detail, self.sites[0])
        groups = occurrences_by_operand(evidence).values()
        return tuple(tuple(group) for group in groups if evidence.sizes.keys().isdisjoint(group))

    def cause_of(self, leak: Sequence[str], brief: bool) -> Cause:
        detail, sites = self.detail, self.sites
        known = consumers(detail, sites)
        walkers = {key: known[key] for key in leak}
        sources = {site: use.source for site, use in self.uses.items()}
        shown = shown_orders(detail, sources, self.reference)
        visits = {} if brief else self._stacks_that_matter(known, leak)
        operands = {operand for walker in walkers.values() for operand in walker.operands}
        cause = Cause(
            failing=self.order,
            passing=self.reference,
            order="latent" if any(self._has_steady_hashes(site, brief) for site in sites) else "varies",
            sites=tuple(sites),
            key=tuple(sorted({walker.cause for walker in walkers.values()} or sites)),
            places=blamed_places(walkers, visits, self.origins, self.trials.run(self.order).raised),
            failing_order=shown.failing,
            passing_order=shown.passing,
            elements=shown.elements,
            consumers=tuple(leak),
            ranks_by_age=any(evidence_of(detail, site).ranks_by_age for site in sites),
            sources=tuple(sources.values()),
            inside=tuple(dict.fromkeys(use.inside for use in self.uses.values() if use.inside)),
            modules=tuple(walker.module for walker in walkers.values()),
            operand=operands.pop() if len(operands) == 1 else "",
            other_operands=self._other_operands(),
        )
        return replace(cause, key=(), places=()) if self._is_our_own_doing(walkers, brief) else cause


def find_causes(trials: Trials, reference: Order, deviant: Order, matches: Matches, brief: bool = False) -> list[Cause]:
    """The smallest change of `reference` towards `deviant` whose run `matches`; one cause for each line it leaks at.

    Raises `Unsteady` if a rerun disagrees with itself. Returns nothing if no site explains the difference.
    A `brief` search only names the lines: it does not simplify the order, confirm it, or look for the set's origin.
    """
    sites = fewest_sites(trials, reference, deviant, matches)
    if not sites:
        return []
    search = _Bisection(trials, reference, reference.following(deviant, sites), sites, matches)
    if any(use.is_graph for use in search.uses.values()):
        return [search.graph_cause()]
    if not brief:
        search.simplify_and_confirm()
    return [search.cause_of(leak, brief) for leak in search.leaks()]


def causes_on_same_line(trials: Trials, cause: Cause) -> Iterator[Cause]:
    """The causes in the other sets on a blamed line, which holding its site in the passing order would hide.

    Each has a failing order of its own. `wording.told_apart` gives their findings distinct ids.
    """
    reference = cause.passing
    if not cause.other_operands or reference.rule(site := cause.sites[0]) != BASE:
        return
    count = _ORDERS_PER_OPERAND if trials.run(reference).cpu < trials.quick_seconds else _ORDERS_PER_OPERAND_IF_SLOW
    rules = [Rule("reverse"), *(Rule("shuffle", seed) for seed in range(1, count))]
    if trials.known_sites[site].largest == 2:
        del rules[_ORDERS_PER_OPERAND_IF_SLOW:]  # A pair has only one other order.

    def differs(run: Run) -> bool:
        return trials.judge(run) != trials.verdict(reference)

    for occurrences in cause.other_operands:
        orders = (only_at(reference.with_rules({site: rule}), site, occurrences) for rule in rules)
        for run in itertools.islice(filter(differs, map(trials.run, orders)), 1):
            yield from find_causes(trials, reference, run.order, differs)


def explain(session: Session, argument: object, judge: Judge, failing: Order, passing: Order) -> Cause | None:
    """Why `failing` and `passing` get different verdicts. None if they do not, or no site accounts for it."""
    trials = Trials(lambda order, **options: session.run(order, argument, **options), judge, session.known_sites)
    bad, good = trials.verdict(failing), trials.verdict(passing)
    if bad == good:
        return None
    try:
        if failing.default == BASE and not failing.rules:
            found = find_causes(trials, failing, passing, lambda run: judge(run) == good)
            raised = trials.run(failing).facts.chosen_frames[:1]
            found = [replace(cause.swapped(), places=(*cause.places, *raised)) for cause in found]
        else:
            reference = passing.spelled_out(trials.run(passing).sites)
            found = find_causes(trials, reference, failing, lambda run: judge(run) == bad)
    except Unsteady:
        return Cause(failing, passing, "uncontrolled")
    return next((cause for cause in found if cause.key), None)
