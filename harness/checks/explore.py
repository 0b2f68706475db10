"""The search behind `check`: run many orders, blame each difference, pin its sites, and go on."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from anyorder.harness.blame.bisection import Cause, causes_on_same_line, fewest_sites, find_causes
from anyorder.harness.blame.look_alikes import without_mere_makers
from anyorder.harness.blame.trials import Trials, Unsteady
from anyorder.harness.blame.wording import (
    Explained,
    for_cause,
    for_hash_seed,
    for_unfinished,
    for_unsteady,
    in_second_call,
    severity,
    told_apart,
)
from anyorder.harness.compare.difference import first_difference
from anyorder.harness.engine.order import BASE, MAX_HASH_SEED, STARTS, Order, Rule, Start
from anyorder.harness.engine.outcome import Run, file_named
from anyorder.harness.engine.search import every_order, sampled_orders
from anyorder.harness.engine.session import PastDeadline
from anyorder.harness.findings import WORST_FIRST, first_of_each
from anyorder.harness.guest.sources.addresses import HASH, ID
from anyorder.harness.reports.diagnostic import plural

from . import effort, history
from .divergence import located
from .logs import MAX_NOISE_ROUNDS, LogFilter
from .runner import Runner
from .spec import CheckSpec

MAX_CAUSES = 25  # More than anyone mends at once, and each costs some ten runs.

_CHUNK = 8  # Pins change between chunks only, so the findings do not depend on how many jobs share a chunk.
_MAX_KEPT_DEVIANTS, _MAX_KEPT_ALIKE = 12, 6  # Each is run again after a cause is pinned, and most then agree.
_MAX_ENUMERATED = 50_000  # All orders are listed in memory first.
_SALTS_TO_CONFIRM = 3  # A colder process numbers its objects anew, so the same rule may not show the effect there.
_HISTORY_ADVICE = "add --vary history to find the variable responsible"
_STAGES = {"warm": "trying orders", "cold": "trying orders in a first call", "fresh": "trying orders in new processes"}
_REPEAT_SECONDS, _REPEAT_SLOWDOWN = 3.0, 3  # A second call that takes longer than this is no faster to fork from.

Progress = Callable[[str, int, int], None]


class Exploration:
    """One search of one target. Its fields hold what it has found at every moment, so it may be stopped at any time.

    Each order is compared with a reference: the base order at the same start, with the pins. A pin holds a blamed site
    in its passing order, so that a cause which is known neither shows again nor hides another. A deviant is a run whose
    verdict is not the reference's.
    """

    def __init__(
        self, runner: Runner, spec: CheckSpec, seed: int, orders: int | None, progress: Progress | None
    ) -> None:
        self.runner, self.spec, self.name, self.seed, self.orders = runner, spec, spec.name, seed, orders
        self.progress: Progress = progress or (lambda *_: None)
        self.trials = Trials(runner.run, runner.verdict, runner.known_sites)
        self.explained: list[Explained] = []
        self._notes: list[str] = []
        self.variants = 0
        self.hash_seeds = 1
        self.exhaustive = False
        self.compares_results = True  # False if runs in one order differ too widely to set the difference aside.
        self.uncompared: dict[str, None] = {}  # What differed between orders but is no part of the outcome.
        self.unwatched_files: list[str] = []  # The project's files among those, if one order always gives one content.
        self.stopped: str | None = None  # Why the search did not come to its end.
        self.unsettled: str | None = None  # Why, having been stopped, it cannot say "clean".
        self.blamed_elsewhere: Iterable[str] = ()  # Sites that another search has explained already.
        self.met_again: list[str] = []  # Those of them that change this target's outcome too.
        self.base: Run
        self.bare_numbers = False
        self._pins: dict[str, Rule] = {}
        self._pins_in_forks: dict[str, Rule] = {}  # For ids and hashes, which only a new process can vary soundly.
        self._unexplained: list[Run] = []  # Runs that differed from the reference, and await blame.
        self._later_call: Run | None = None  # In the base order, from a warm fork.
        self._last_unblamed: Explained | None = None
        self._is_base_confirmed = False
        self._has_tried_history = False
        self._logs = LogFilter(runner)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys([*self._logs.notes, *self._notes]))

    def _blank(self, start: Start) -> Order:
        return Order(start=start, bare_numbers=self.bare_numbers)

    def _pinned(self, order: Order) -> Order:
        return order.with_rules(self._pins if order.start == "fresh" else self._pins | self._pins_in_forks)

    def _reference(self, start: Start) -> Order:
        return self._pinned(self._blank(start))

    def _first_runs(self) -> tuple[Start, Run]:
        """The cheapest start that behaves as a new process does, and a run that stands for a new process."""
        session = self.runner.session
        if session.server("cold", self.bare_numbers) is None:
            return "fresh", self.trials.run(self._blank("fresh"))
        cold = self._blank("cold")
        if self.orders is not None and self.orders <= effort.FEW_ORDERS:
            return "cold", self.trials.run(cold)
        is_script = session.target.function is None  # Its warm-up cannot run its exit handlers.
        if is_script and self.trials.run(cold).died:
            return "cold", self.trials.run(cold)
        can_warm = session.server("warm", self.bare_numbers) is not None
        if session.server("cold", self.bare_numbers) is None:  # The first run hung for want of the import's threads.
            return "fresh", self.trials.run(self._blank("fresh"))
        if not is_script:
            self.trials.remember(session.first_runs["cold"])
        self.base = first = self.trials.run(cold)
        self.variants = max(self.variants, 1)
        warm = self._second_call(first) if can_warm else None
        if warm is None or session.server("warm", self.bare_numbers) is None:
            return "cold", first
        self._logs.sets_aside(first, warm)
        is_like_first = self.runner.verdict(warm) == self.runner.verdict(first)
        self._later_call = warm
        return "warm" if is_like_first and not effort.is_mostly_cached(first, warm) else "cold", first

    def _second_call(self, first: Run) -> Run:
        """A run in the base order, forked after a first call. It hangs if it needs a thread that the fork has lost."""
        order = self._blank("warm")
        if order not in self.trials.runs:
            limit = min(self.runner.session.timeout, _REPEAT_SECONDS + _REPEAT_SLOWDOWN * first.seconds)
            self.trials.remember(self.runner.run(order, timeout=limit))
        return self.trials.run(order)

    def run(self) -> None:
        """Leaves what it found in `explained`."""
        try:
            self._search_past_noise()
            self._find_unwatched_files()
        except PastDeadline:
            self.stop("the time ran out")
        else:
            self.explained = _one_for_each_id(self.explained)

    def _search_past_noise(self) -> None:
        """Each time that runs in one order differ, that part is set aside and the search begins again."""
        unblamed = self._attempt()
        if unblamed is not None and not self.bare_numbers:
            unblamed = self._retry_with_bare_numbers(unblamed)
        if unblamed is None:
            return
        self._add_unblamed(unblamed)
        for _ in range(MAX_NOISE_ROUNDS):
            if unblamed.finding.order != "uncontrolled" or not self.runner.set_aside(
                unblamed.failing, unblamed.passing
            ):
                break
            if (unblamed := self._attempt()) is None:
                return
        self._add_unblamed(unblamed)
        if unblamed.finding.order != "uncontrolled":
            return
        self.compares_results = False
        if unblamed.finding.kind == "divergent":
            # An order that makes the target fail can still be blamed.
            self.runner.failures_only = True
            self._attempt()
            self.runner.failures_only = False

    def _add_unblamed(self, unblamed: Explained) -> None:
        """Adds a difference that no site accounts for. One with a line replaces an earlier one of its kind without."""
        if unblamed is self._last_unblamed:
            return
        self._last_unblamed = unblamed
        earlier = [each for each in self.explained if unblamed.finding.id in each.finding.aliases]
        self.explained.append(unblamed)  # In case the time runs out.
        found = self.explained[-1] = located(unblamed, self.runner, self.spec.portable_arguments)
        same_kind = [each for each in earlier if each.finding.kind == found.finding.kind]
        if not found.finding.blame and same_kind:
            self.explained.pop()
        elif found.finding.blame:
            self.explained = [each for each in self.explained if each.finding.blame or each not in same_kind]

    def _attempt(self) -> Explained | None:
        """Search, and return the difference that no site accounts for, if there is one."""
        try:
            return self._search()
        except Unsteady as unsteady:
            if self._logs.sets_aside(*unsteady.runs):
                return self._attempt()
            return for_unsteady(self.name, *unsteady.runs)

    def _retry_with_bare_numbers(self, unblamed: Explained) -> Explained | None:
        """`hex()`, `%d` and native code read the real number out of an id() or hash(). Try giving them stand-ins."""
        before = len(self.explained), self.base, dict(self._pins), self.variants
        self.bare_numbers = True
        bare = self.trials.run(self._blank("fresh"))
        takes_numbers = ID in bare.sites or HASH in bare.sites
        ends_alike = bare.outcome.error in (unblamed.failing.outcome.error, unblamed.passing.outcome.error)
        self._pins = {site: rule for site, rule in self._pins.items() if site not in (ID, HASH)}
        if takes_numbers and ends_alike and self._attempt() is None and len(self.explained) > before[0]:
            return None
        self.bare_numbers = False
        del self.explained[before[0] :]
        _, self.base, self._pins, self.variants = before
        return unblamed

    def _search(self) -> Explained | None:
        self.progress("starting", 0, 0)
        start, first = self._first_runs()
        self.base = base = self.trials.run(self._blank(start))
        self.variants, self.hash_seeds, self._unexplained, self._is_base_confirmed = 1, 1, [], False
        if not effort.is_slow(base):  # For a slow target, other orders that agree with the base are proof enough.
            self._confirm_base()
        main = self.orders or effort.main_orders(self.runner, base)
        doubled = effort.doubled_runs(main, base, is_command=bool(self.spec.target.program))
        self._sweep(base, main - 1 - doubled)
        if start == "warm" and (cold := effort.cold_orders(main, first, base, self._has_findings)):
            self._sweep(first, cold)
        elif start == "warm" and first.sites and not self._has_findings:
            self._confirm_in_first_calls(first, effort.confirming_orders(main))
        imported = self.runner.session.first_runs.get("fresh")
        count = effort.fresh_processes(main, first, imported, self._has_findings)
        if self.spec.target.program:  # Where there were few orders to try, hash seeds get the runs that are left.
            count = 1 if self._has_findings else max(doubled, main - self.variants)
        self.exhaustive &= start == "fresh" or imported is None or not imported.sites
        unblamed = self._fresh_processes(first, count, start == "fresh", reorders=doubled > 0)
        self.explained = without_mere_makers(self.trials, self.explained)
        if unblamed is None or unblamed.finding.order != "uncontrolled":
            self._look_at_history(first, main)
        return unblamed

    def _confirm_base(self) -> None:
        if not self._is_base_confirmed:
            is_costly = self.base.died or self.base.order.start == "fresh" or effort.is_slow(self.base)
            self.trials.confirm(self.base.order, times=1 if is_costly else 2)
            self._is_base_confirmed = True

    def _look_at_history(self, first: Run, count: int) -> None:
        start: Start = "fresh" if self.base.order.start == "fresh" else "cold"
        if "history" in self.runner.session.vary:
            self.progress("comparing repeated calls", 0, 0)
            self.variants += 1
            self.explained += history.findings(self.trials, self.runner, self.name, self._reference(start))
            self._vary_later_call(first, count)
            self._has_tried_history = True
            return
        # Random numbers and addresses are new in each call, and have their own finding.
        draws_anew = any(self.runner.known_sites[site].source in (ID, "random") for site in self._pins)
        later = None if draws_anew else self._later_call
        is_suspect = later is not None and self.runner.verdict(first) != self.runner.verdict(later)
        if later and is_suspect and history.differs_in_second_call(self.trials, first.order):
            where = self._where(first, later)
            self._notes.append(f"a second call in one process differs from the first ({where}); {_HISTORY_ADVICE}")

    def _vary_later_call(self, first: Run, count: int) -> None:
        """What a first call leaves behind may give a second one ties, or sets, that the first never met."""
        if self.base.order.start == "warm":  # Every order so far was a second call.
            return
        can_fork = self.runner.session.server("warm", self.bare_numbers) is not None
        later = self._second_call(first) if can_fork else None
        if later is None or later.died or self.runner.session.server("warm", self.bare_numbers) is None:
            self._notes.append(
                "repeated calls were tried in one order only, since the target's process cannot be forked after a call"
            )
            return
        self.trials.confirm(later.order, times=1)
        self._sweep(later, count - 1)

    def _where(self, one: Run, other: Run) -> str:
        left, right = (self.runner.compared(run.outcome) for run in (one, other))
        return first_difference(left, right).where

    def stop(self, why: str) -> None:
        """Wind up a search that was cut short. A difference that it had no time to blame is still reported."""
        self.runner.close()
        self.runner.limit_time(math.inf)
        self.stopped, self.exhaustive = why, False
        self._notes.append(f"{why} after {plural(self.variants, 'order')}; the search was not finished")
        if self.variants == 1 and self.hash_seeds == 1:
            self.unsettled = f"{why} before a second order had run"
        elif "history" in self.spec.vary and not self._has_tried_history:
            self.unsettled = f"{why} before later calls were compared with the first"
        if self.runner.cut_a_hang:
            self.unsettled = (
                f"{why} while one order was taking far longer than the others; the target may hang in that order"
            )
        if self._unexplained and not self._has_findings:
            run = self._unexplained[0]
            reference = self.trials.runs.get(self._reference(run.order.start)) or self.base
            may_be_latent = any(use.source == "steady set" and use.changed for use in run.sites.values())
            if self._is_base_confirmed and not (may_be_latent and _ending(run) == _ending(reference)):
                one, other = (replace(each, outcome=self.runner.compared(each.outcome)) for each in (run, reference))
                self.explained.append(for_unfinished(self.name, one, other, why))
            self.unsettled = (
                f"two orders differed ({self._where(run, reference)}), but {why} before the cause was found"
            )
        self.explained = _one_for_each_id(self.explained)

    @property
    def _has_findings(self) -> bool:
        return any(each.finding.order != "latent" for each in self.explained)

    def follow_up(self, orders: Iterable[Order]) -> None:
        """Also try these, after the search."""
        try:
            for order in orders:
                self._explain(replace(order, start=max(order.start, self.base.order.start, key=STARTS.index)))
        except Unsteady:
            if not any(each.finding.order == "uncontrolled" for each in self.explained):
                self.unsettled = "an order like the recorded one changed the outcome, but only in some of its runs"

    def _confirm_in_first_calls(self, first: Run, count: int) -> None:
        """A later call may take every order again, and still return what the first call stored.

        These runs repeat orders that were counted already, so they are no new variants unless they find something.
        """
        counted = self.variants, self.exhaustive
        self._sweep(first, count)
        if not self._has_findings:
            self.variants, self.exhaustive = counted

    def _sweep(self, base: Run, count: int) -> None:
        """Run all orders, if they are few and all meet the same choices; otherwise a sample."""
        everything = every_order(base, min(count, _MAX_ENUMERATED))
        is_complete = everything is not None and self._try(iter(everything), len(everything), base)
        if not is_complete:
            self._try(sampled_orders(base.order, base.sites, self.seed), count - len(everything or ()), base)
        self.exhaustive = is_complete and (base is self.base or self.exhaustive)

    def _try(self, orders: Iterator[Order], count: int, base: Run) -> bool:
        """Returns whether every run met the choices that `base` did."""
        deviants, is_hurried = self._unexplained, effort.is_slow(base) and self.runner.session.deadline < math.inf
        same_choices = True
        for done in range(0, count, _CHUNK):
            if len(self.explained) >= MAX_CAUSES:
                break
            chunk = list(itertools.islice(orders, min(_CHUNK, count - done)))
            for number, run in enumerate(self.runner.run_all([self._pinned(order) for order in chunk]), done + 1):
                same_choices &= run.choices == base.choices and run.facts.graphs.needs == base.facts.graphs.needs
                self.variants += 1
                self._keep_if_deviant(run, deviants)
                self.progress(_STAGES[base.order.start], number, count)
                if is_hurried:
                    self._explain_all(deviants)
            # Blame waits for half the orders, so that a rare crash is seen before a mere difference pins its site.
            if 2 * (done + _CHUNK) >= count or any(run.died for run in deviants):
                self._explain_all(deviants)
        return same_choices

    def _deviates(self, run: Run) -> bool:
        return self.runner.verdict(run) != self.trials.verdict(self._reference(run.order.start))

    def _note_uncompared(self, run: Run) -> None:
        reference = self.trials.run(self._reference(run.order.start))
        ours, theirs = run.outcome.uncompared, reference.outcome.uncompared
        for name in {**ours, **theirs}:
            is_in_both = name in ours and name in theirs
            if ours.get(name) != theirs.get(name) and (is_in_both or file_named(name)):
                self.uncompared[name] = None
        left, right = (self.runner.compared(each.outcome) for each in (run, reference))
        if left.value_digest != right.value_digest:
            self.uncompared[f"{self._where(run, reference)}, which the object's own __eq__ ignores"] = None

    def _find_unwatched_files(self) -> None:
        """A rerun tells a file that follows the order from a log with timestamps."""
        files = {name: file for name in self.uncompared if (file := file_named(name))}
        if files and not self.explained:
            first, again = self.base.outcome.uncompared, self.trials.run_again(self.base.order).outcome.uncompared
            self.unwatched_files = [file for name, file in files.items() if first.get(name) == again.get(name)]

    def _keep_if_deviant(self, run: Run, deviants: list[Run]) -> None:
        if not self._deviates(run):
            self._note_uncompared(run)
            return
        is_new_kind = all(_ending(run) != _ending(other) for other in deviants)
        # Two causes can give one outcome, so a few runs of each outcome are kept.
        verdict = self.runner.verdict(run)
        alike = sum(self.runner.verdict(other) == verdict for other in deviants)
        if is_new_kind or (len(deviants) < _MAX_KEPT_DEVIANTS and alike < _MAX_KEPT_ALIKE):
            deviants.append(run)

    def _explain_all(self, deviants: list[Run]) -> None:
        for run in sorted(deviants, key=lambda run: severity(run.outcome)):
            self.trials.remember(run)
            self._confirm_base()
            self._explain(run.order)
            deviants.remove(run)

    def _explain(self, order: Order) -> None:
        """Blame and pin one cause after another, until this order agrees with the reference."""
        while len(self.explained) < MAX_CAUSES:
            order, reference = self._pinned(order), self._reference(order.start)
            run = self.trials.run(order)
            if not self._deviates(run):
                return
            self.progress("finding the line to blame", 0, 0)

            def matches(trial: Run, ending: tuple[str, str] = _ending(run)) -> bool:
                return _ending(trial) == ending and self._deviates(trial)

            if self._pin_if_blamed_elsewhere(run, reference, matches):
                continue
            sites = fewest_sites(self.trials, reference, order, matches)
            if not sites:
                raise Unsteady(run, self.trials.run(reference))
            smallest = reference.following(order, sites)
            start = self._warmest_start_for(sites)
            if STARTS.index(start) > STARTS.index(order.start):
                self._explain_colder(smallest, sites, start)
            else:
                self._accept(find_causes(self.trials, reference, smallest, matches))

    def _explained(self, cause: Cause) -> Explained:
        runs = (self.trials.run(cause.failing), self.trials.run(cause.passing))
        failing, passing = (replace(run, outcome=self.runner.compared(run.outcome)) for run in runs)
        explained = replace(for_cause(cause, failing, passing), ignores_result=self.runner.failures_only)
        return in_second_call(explained) if self._needs_earlier_call(cause) else explained

    def _needs_earlier_call(self, cause: Cause) -> bool:
        """A warm run is a second call. Mostly it stands for a first one, but not if it meets other sites."""
        first = self.trials.runs.get(self._blank("cold"))
        if cause.failing.start != "warm" or first is None:
            return False
        if self.base.order.start != "warm":
            return True
        is_met_in_base_order = any(site in self.base.sites for site in cause.sites)
        return is_met_in_base_order and not any(site in first.sites for site in cause.sites)

    def _pin_if_blamed_elsewhere(self, run: Run, reference: Order, matches: Callable[[Run], bool]) -> bool:
        """One run shows whether a known line has this effect by itself, where blaming it again would take a dozen."""
        for site in self.blamed_elsewhere:
            alone = replace(reference.following(run.order, [site]), seen_by=(site,))
            if site in run.sites and site not in self._pins and matches(self.trials.run(alone)):
                self.met_again.append(site)
                self._pins[site] = BASE
                return True
        return False

    def _accept(self, causes: list[Cause]) -> None:
        """Records the causes that one order showed, and pins their sites so that the search can go past them."""
        cause = causes[0]
        self.explained += [self._explained(each) for each in causes if each.key]
        failing, passing = (self.trials.run(order).outcome for order in (cause.failing, cause.passing))
        # If the base order is the one that fails, pin the order that does not, or the failure would hide the rest.
        is_base_worse = severity(passing) < severity(failing)
        self._pins |= {site: cause.failing.rule(site) if is_base_worse else BASE for site in cause.sites}
        if not is_base_worse:
            self.explained += [self._explained(each) for each in causes_on_same_line(self.trials, cause) if each.key]

    def _warmest_start_for(self, sites: Iterable[str]) -> Start:
        """The warmest start at which these sites can be varied.

        In a fork, other ids and hashes would break any table that was filled from them before the fork.
        """
        sources = [site for site in sites if site in (ID, HASH)]
        if not sources:
            return "warm"
        imported = self.runner.session.first_runs["fresh"]
        return "fresh" if any(source in imported.sites for source in sources) else "cold"

    def _explain_colder(self, order: Order, sites: Sequence[str], start: Start) -> None:
        """Blames a difference in ids or hashes only if it shows at `start` too, and then keeps them fixed in forks."""
        sources = [site for site in sites if site in (ID, HASH)]
        moved = replace(order, start=start)
        salts = (Rule("reverse"), *(Rule("shuffle", value) for value in range(1, _SALTS_TO_CONFIRM)))
        for trial in (moved, *(moved.with_rules(dict.fromkeys(sources, salt)) for salt in salts)):
            if self._deviates(self.trials.run(self._pinned(trial))):
                self._explain(trial)
                break
        self._pins_in_forks |= dict.fromkeys(sources, BASE)

    def _fresh_processes(self, first: Run, count: int, already_swept: bool, reorders: bool) -> Explained | None:
        """Varies the orders taken on import, and the hash seed. Each run does both, until one differs."""
        blank = self._blank("fresh")
        imported = self.runner.session.first_runs.get("fresh")
        sites: Mapping[str, object] = {} if already_swept or imported is None else imported.sites
        if not first.died and imported is not None and not imported.died:
            self.trials.remember(replace(first, order=blank, sites={**imported.sites, **first.sites}))
        rng = random.Random(self.seed)
        sample: Iterable[Order] = (
            sampled_orders(blank, {}, self.seed)
            if sites or self._pins_in_forks or reorders
            else itertools.repeat(blank)
        )
        swept = self.variants - 1 if reorders else 0  # The sample begins with the orders that have been run.
        for done, order in enumerate(itertools.islice(sample, swept, swept + count), 1):
            self.progress(_STAGES["fresh"], done, count)
            seed = rng.randrange(2, MAX_HASH_SEED)
            run = self.trials.run(replace(self._pinned(order), hash_seed=seed))
            self.variants += order != blank
            self.hash_seeds += 1
            if not self._deviates(run):
                self._note_uncompared(run)
                continue
            self._unexplained = [run]
            if reorders:  # Blame is cheaper, and says more, in a fork.
                self._confirm_base()
                self._explain(replace(order, start=self.base.order.start))
                if not self._deviates(self.trials.run(replace(self._pinned(order), hash_seed=seed))):
                    self._unexplained = []
                    continue
            reference = self._reference("fresh")
            self.trials.runs.pop(blank, None)  # What was remembered for it is really the first cold run.
            self.trials.confirm(reference, times=1)
            seeded = replace(reference, hash_seed=seed)
            if self._deviates(self.trials.run(seeded)):
                self.trials.confirm(seeded, reference, times=2)
                return for_hash_seed(self.name, self.trials.run(seeded), self.trials.run(reference))
            self._explain(order)
            self._unexplained = []
        return None


def _one_for_each_id(found: Sequence[Explained]) -> list[Explained]:
    """The worst of each, worst first."""
    ranked = sorted(
        told_apart(found), key=lambda each: (each.finding.order == "latent", WORST_FIRST.index(each.finding.kind))
    )
    return first_of_each(ranked, lambda each: each.finding.id)


def _ending(run: Run) -> tuple[str, str]:
    return ("unending", "") if run.outcome.status in ("hung", "exhausted") else (run.outcome.status, run.outcome.error)
