"""From two orders that disagree to the lines that are to blame."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from anyorder.harness.engine.facts import Consumer
from anyorder.harness.engine.order import BASE, Order, Rule
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.session import Session
from anyorder.harness.findings import OrderClass, Place, SwappedPair
from anyorder.harness.guest.core.control import VISIT
from anyorder.harness.guest.core.sites import Source, salt_of
from anyorder.harness.guest.sources.addresses import HASH, ID

from .evidence import blamed_places, consumers, evidence_of, shown_orders
from .graph_order import blame_graphs
from .minimise import smallest_subset
from .trials import CONFIRMATIONS, Judge, Trials, Unsteady

__all__ = ["Cause", "Trials", "Unsteady", "explain", "fewest_sites", "find_causes"]

_MAX_NARROWED_SITES = 4  # A cause of more sites is not made readable by narrowing them.
_MAX_SIMPLER_ORDERS = 12  # Every swap in a set of five, and the neighbours in a larger one.
_MAX_SPELLED_OUT = 200  # Elements. A longer list of positions is no easier to read than a seed.
_QUICK_SECONDS = 1.0  # A run that takes longer is confirmed once, and few simpler orders are tried.
_TRACING_SLOWS = 3  # Tracing allocations may slow a run fiftyfold, and buys one line. It gets this much, and a second.
_OTHER_SEED = 0x5EED


@dataclass(frozen=True)
class Cause:
    """`failing` differs from `passing` at `sites` alone. `key` names the blamed code and has no line numbers."""

    failing: Order
    passing: Order
    order: OrderClass
    sites: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    places: tuple[Place, ...] = ()
    failing_order: str = ""
    passing_order: str = ""
    consumers: tuple[str, ...] = ()  # The sites at which the order leaks; often `sites` themselves.
    ranks_by_age: bool = False  # Some of the elements differ in nothing but when they were made.
    swap: SwappedPair | None = None
    sources: tuple[Source, ...] = ()  # What is arbitrary at each of `sites`.
    inside: tuple[str, ...] = ()  # The packages that take the order when chosen code calls them.
    modules: tuple[str, ...] = ()  # Those of the blamed lines.
    elements: tuple[str, ...] = ()  # Those that `failing_order` shows.

    def swapped(self) -> Cause:
        texts = {"failing_order": self.passing_order, "passing_order": self.failing_order}
        swap = self.swap and replace(self.swap, first=self.swap.second, second=self.swap.first)
        return replace(self, failing=self.passing, passing=self.failing, swap=swap, **texts)  # type: ignore[arg-type]


class _Bisection:
    """The steps of `find_causes`. `matches` says whether a run shows the effect that is being explained."""

    def __init__(self, trials: Trials, matches: Callable[[Run], bool], brief: bool) -> None:
        self.trials, self.matches, self.brief = trials, matches, brief
        self._elsewhere: Run | None = None

    def deviates(self, order: Order) -> bool:
        return self.matches(self.trials.run(order))

    def detail(self, order: Order, origins: bool = False) -> Run:
        """A run that dies leaves no evidence, so then the orders are decided and noted but shown to nobody."""
        if (plain := self.trials.run(order)).died:
            order = replace(order, seen_by=())
        if origins:
            limit = _QUICK_SECONDS + _TRACING_SLOWS * (0 if plain.died else plain.seconds)
            run = self.trials.run_again(order, detail=True, origins=True, timeout=limit)
            if not run.died:
                return run
        run = self.trials.run_again(order, detail=True)
        if run.died:
            run = self.trials.run_again(
                replace(order, rules=tuple((site, BASE) for site, _ in order.rules)), detail=True
            )
        return run

    def narrowed(self, order: Order, site: str, detail: Run) -> Order:
        """The same effect from as few of the site's collections as possible, each moved as little as possible."""
        rule, sizes = order.rule(site), evidence_of(detail, site).sizes
        changed = list(sizes)

        def only(occurrences: Sequence[int]) -> Order:
            return order.with_rules({site: rule._replace(only=tuple(sorted(occurrences)))})

        if not changed or _swaps_two_neighbours(rule) or not self.deviates(only(changed)):
            return order
        needed = smallest_subset(changed, lambda part: self.deviates(only(part)))
        if rule.kind == "native" or sum(sizes[at] for at in needed) > _MAX_SPELLED_OUT:
            return only(needed)
        # Spelled out, an order can be read, and still means the same if its site is renamed.
        positions = tuple((at, tuple(rule.permutation(salt_of(site), at, sizes[at]) or ())) for at in sorted(needed))
        spelled = order.with_rules({site: Rule("exact", positions=positions)})
        if len(needed) > 1:
            return spelled
        size = sizes[needed[0]]
        simpler = (order.with_rules({site: Rule("exact", positions=((needed[0], swap),))}) for swap in _swaps(size))
        tries = _MAX_SIMPLER_ORDERS if self.trials.run(order).cpu < _QUICK_SECONDS else 2
        return next(filter(self.deviates, itertools.islice(simpler, tries)), spelled)

    def leaks(self, order: Order, detail: Run, sites: Sequence[str]) -> list[list[str]]:
        """Which of the lines that walk the permuted sets let the order out: one list for each independent leak."""
        walkers = list(consumers(detail, sites))
        verdict = self.trials.verdict(order)

        def seen_by(part: Sequence[str]) -> Order:
            return replace(order, seen_by=tuple(sorted(part)))

        if len(walkers) <= 1 or self.trials.verdict(seen_by(walkers)) != verdict:
            return [walkers]
        needed = smallest_subset(walkers, lambda part: self.trials.verdict(seen_by(part)) == verdict)
        if len(sites) == 1 and len(needed) > 1 and all(self.deviates(seen_by([walker])) for walker in needed):
            return [[walker] for walker in needed]
        found = [needed]
        # Where only failing counts, as for a test, the first leak gives the whole effect and would hide any other.
        while (walkers := [each for each in walkers if each not in found[-1]]) and self.deviates(seen_by(walkers)):
            found.append(smallest_subset(walkers, lambda part: self.deviates(seen_by(part))))
        return found

    def visits_that_matter(self, order: Order, known: Mapping[str, Consumer], leak: Sequence[str]) -> dict[str, str]:
        """For each walker with several chains of callers, one without which the outcome would be another."""
        return {
            walker: visit
            for walker in leak[:_MAX_NARROWED_SITES]
            if not self.brief
            and len(visits := list(known[walker].visits)) > 1
            and (visit := self._needed_visit(order, [key for key in known if key != walker], walker, visits))
        }

    def _needed_visit(self, order: Order, others: Sequence[str], walker: str, visits: Sequence[str]) -> str | None:
        def verdict(count: int) -> Hashable:
            shown = (f"{walker}{VISIT}{visit}" for visit in ("none", *visits[:count]))
            return self.trials.verdict(replace(order, seen_by=tuple(sorted((*others, *shown)))))

        count = bisect.bisect_left(range(len(visits)), True, key=lambda count: verdict(count) == verdict(len(visits)))
        return visits[count - 1] if count else None

    def is_steady(self, site: str, detail: Run) -> bool:
        """Are the hashes at this site the same in every process? For a class's own `__hash__`, ask a second one."""
        evidence = evidence_of(detail, site)
        if evidence.follows != "unknown":
            return site in self.trials.known_sites and self.trials.known_sites[site].source == "steady set"
        if self.brief:
            return False
        if self._elsewhere is None:
            order = replace(detail.order, start="fresh", hash_seed=detail.order.hash_seed ^ _OTHER_SEED)
            # The engine's own random numbers and ids are the same in every process, which real ones are not.
            sources = [key for key, use in self.trials.known_sites.items() if use.source in (ID, "random")]
            order = order.with_rules(dict.fromkeys(sources, Rule("shuffle", _OTHER_SEED)))
            self._elsewhere = self.trials.run_again(order, detail=True)
        return set(evidence_of(self._elsewhere, site).hashes).issuperset(evidence.hashes)


def _swaps_two_neighbours(rule: Rule) -> bool:
    """Such an order cannot be made simpler, and a saved one usually is such."""
    return sum(abs(at - position) for _, listed in rule.positions for at, position in enumerate(listed)) == 2


def _swaps(size: int) -> Iterator[tuple[int, ...]]:
    for gap in range(1, size):
        for left in range(size - gap):
            positions = list(range(size))
            positions[left], positions[left + gap] = positions[left + gap], positions[left]
            yield tuple(positions)


def fewest_sites(trials: Trials, reference: Order, deviant: Order, matches: Callable[[Run], bool]) -> list[str]:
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


def find_causes(
    trials: Trials, reference: Order, deviant: Order, matches: Callable[[Run], bool], brief: bool = False
) -> list[Cause]:
    """The smallest change of `reference` towards `deviant` whose run `matches`; one cause for each line it leaks at.

    Raises `Unsteady` if a rerun disagrees with itself. Returns nothing if no site explains the difference.
    A `brief` search only names the lines: it does not simplify the order, confirm it, or look for the set's origin.
    """
    sites = fewest_sites(trials, reference, deviant, matches)
    if not sites:
        return []
    search = _Bisection(trials, matches, brief)
    order = reference.following(deviant, sites)
    is_cheap = order.start == "warm" or trials.run(reference).seconds < _QUICK_SECONDS
    detail = search.detail(order)
    uses = {site: trials.known_sites[site] for site in sites}
    sources = {site: use.source for site, use in uses.items()}
    if graph_sites := [site for site in sites if uses[site].is_graph]:
        trials.confirm(order, reference, times=1)
        found = blame_graphs(trials.run_again, trials.judge, matches, detail, order, graph_sites)
        return [replace(Cause(order, reference, "latent", tuple(sites), sources=tuple(sources.values())), **found)]
    if is_cheap and not brief:
        for site in sites[:_MAX_NARROWED_SITES]:
            order = search.narrowed(order, site, detail)
    is_quick = is_cheap and (trials.run(reference).died or trials.run(reference).cpu < _QUICK_SECONDS)
    if not brief:
        trials.confirm(order, reference, times=CONFIRMATIONS if is_quick else 1)
    ordered = [site for site in sites if evidence_of(detail, site).examples]
    if ordered and not brief and (is_cheap or order.start != "fresh"):
        detail = search.detail(order, origins=not all(sources[site] == "completion" for site in ordered))
    steady = [site for site in sites if search.is_steady(site, detail)]
    failing_text, passing_text, elements = shown_orders(detail, sources, reference)
    raised = trials.run(order).raised
    causes = []
    for leak in search.leaks(order, detail, sites):
        known = consumers(detail, sites)
        cause = Cause(
            failing=order,
            passing=reference,
            order="latent" if steady else "varies",
            sites=tuple(sites),
            key=tuple(sorted({known[walker].cause for walker in leak} or sites)),
            places=blamed_places(detail, sites, leak, raised, search.visits_that_matter(order, known, leak)),
            failing_order=failing_text,
            passing_order=passing_text,
            elements=elements,
            consumers=tuple(leak),
            ranks_by_age=any(evidence_of(detail, site).ranks_by_age for site in sites),
            sources=tuple(sources.values()),
            inside=tuple(dict.fromkeys(use.inside for use in uses.values() if use.inside)),
            modules=tuple(known[walker].module for walker in leak),
        )
        # A hash that is the same in every process is not arbitrary at all, so varying it proved nothing.
        is_void = any(known[walker].source == HASH and search.is_steady(walker, detail) for walker in leak)
        # Nor did a second use of an id that nobody took for the first: only our false address can have mattered.
        is_void |= any(sources[site] == "id reuse" and not consumers(detail, [site]) for site in sites)
        causes.append(replace(cause, key=(), places=()) if is_void else cause)
    return causes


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
