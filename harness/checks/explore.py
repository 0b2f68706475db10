"""The search behind `check`: run many orders, blame each difference, pin its sites, and go on."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from anyorder.harness.blame.bisection import Cause, causes_on_same_line, fewest_sites, find_causes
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
from anyorder.harness.engine.outcome import STDERR, STDOUT, Run, file_named
from anyorder.harness.engine.search import every_order, sampled_orders
from anyorder.harness.engine.session import PastDeadline
from anyorder.harness.engine.timings import without_timings
from anyorder.harness.findings import WORST_FIRST, first_of_each
from anyorder.harness.guest.sources.addresses import HASH, ID
from anyorder.harness.reports.diagnostic import plural

from . import effort, history
from .divergence import located
from .runner import Runner
from .spec import CheckSpec

MAX_CAUSES = 25  # More than anyone mends at once, and each costs some ten runs.

_CHUNK = 8  # Pins change between chunks only, so the findings do not depend on how many jobs share a chunk.
_MAX_KEPT_DEVIANTS, _MAX_KEPT_ALIKE = 12, 6  # Each is run again after a cause is pinned, and most then agree.
_MAX_ENUMERATED = 50_000  # All orders are listed in memory first.
_SALTS_TO_CONFIRM = 3  # A colder process numbers its objects anew, so the same rule may not show the effect there.
_UNDO_ATTEMPTS = 16  # Likely to meet any one order of three or four look-alikes.
_HISTORY_ADVICE = "--vary history names the variable responsible"
_MAX_LESSONS = 8  # Searches begun again with more set aside. A clock needs one or two; a race may never be done.
_REPEAT_SECONDS, _REPEAT_SLOWDOWN = 3.0, 3  # A second call that takes longer than this is no faster to fork from.

Progress = Callable[[str, int, int], None]


class Exploration:
    """One search of one target. What it has found stands in its fields at every moment, so it may be stopped."""

    def __init__(
        self, runner: Runner, spec: CheckSpec, seed: int, orders: int | None, progress: Progress | None
    ) -> None:
        self.runner, self.spec, self.name, self.seed, self.orders = runner, spec, spec.name, seed, orders
        self.progress: Progress = progress or (lambda *_: None)
        self.trials = Trials(runner.run, runner.verdict, runner.known_sites)
        self.explained: list[Explained] = []
        self.notes: list[str] = []
        self.variants = 0
        self.hash_seeds = 1
        self.exhaustive = False
        self.compares_results = True  # False if runs in one order differ too widely to set the difference aside.
        self.uncompared: dict[str, None] = {}  # What differed between orders but is no part of the outcome.
        self.stopped: str | None = None  # Why the search did not come to its end.
        self.unsettled: str | None = None  # Why, having been stopped, it cannot say "clean".
        self.blamed_elsewhere: Iterable[str] = ()  # Sites that another search has explained already.
        self.met_again: list[str] = []  # Those of them that change this target's outcome too.
        self.base: Run
        self.bare_numbers = False
        self._pins: dict[str, Rule] = {}
        self._artefacts: dict[str, Rule] = {}  # Pinned in forks only.
        self._unexplained: list[Run] = []  # Runs that differed from the reference, and await blame.
        self._later_call: Run | None = None  # In the base order, from a warm fork.
        self._last_unblamed: Explained | None = None
        self._is_base_confirmed = False
        self._lessons = 0

    def _blank(self, start: Start) -> Order:
        return Order(start=start, bare_numbers=self.bare_numbers)

    def _pinned(self, order: Order) -> Order:
        return order.with_rules(self._pins if order.start == "fresh" else self._pins | self._artefacts)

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
        self._overlook_logs(first, warm)
        is_faithful = self.runner.verdict(warm) == self.runner.verdict(first)
        self._later_call = warm
        return "warm" if is_faithful and not effort.is_mostly_cached(first, warm) else "cold", first

    def _second_call(self, first: Run) -> Run:
        """A run in the base order, forked after a first call. It hangs if it needs a thread that the fork has lost."""
        order = self._blank("warm")
        if order not in self.trials.runs:
            limit = min(self.runner.session.timeout, _REPEAT_SECONDS + _REPEAT_SLOWDOWN * first.seconds)
            self.trials.remember(self.runner.run(order, timeout=limit))
        return self.trials.run(order)

    def _overlook_logs(self, one: Run, other: Run) -> bool:
        """What a script prints to standard error, or a function at all, may be a log. Its timestamps are no finding."""
        runner, is_script = self.runner, self.runner.session.target.function is None
        left, right = (runner.compared(run.outcome) for run in (one, other))
        if self._overlook_timings(one, other):
            return True
        log = STDERR if is_script else STDOUT
        if left.outputs.get(log) == right.outputs.get(log) or left.status != right.status:
            return False
        kept = {name: text for name, text in one.outcome.outputs.items() if name != log}
        kept |= {name: text for name, text in other.outcome.outputs.items() if name == log}
        but_for_the_log = replace(one, outcome=replace(one.outcome, outputs=kept))
        self._lessons += 1
        may_learn = self._lessons <= _MAX_LESSONS and (is_script or one.order == other.order)
        if may_learn and runner.set_aside(one, but_for_the_log, finely=is_script):
            return True
        if not is_script:
            return False
        self.runner.compares_stderr = False
        self.notes.append("standard error differs between runs in one order (logs, warnings), so it was not compared")
        return True

    def _overlook_timings(self, one: Run, other: Run) -> bool:
        """A command's standard output is its result, but a timing that is seen to vary there is no finding."""
        left, right = (self.runner.compared(run.outcome).outputs.get(STDOUT, "") for run in (one, other))
        if not self.spec.target.program or left == right or without_timings(left) != without_timings(right):
            return False
        self._lessons += 1
        return self._lessons <= _MAX_LESSONS and self.runner.set_aside(one, other, finely=True)

    def run(self) -> None:
        """Leaves what it found in `explained`."""
        try:
            self._search_past_noise()
        except PastDeadline:
            self.stop("the time ran out")
        else:
            self.explained = _one_for_each_id(self.explained)

    def _search_past_noise(self) -> None:
        """Each time that runs in one order differ, that part is set aside and the search begins again."""
        residue = self._attempt()
        if residue is not None and not self.bare_numbers:
            residue = self._retry_with_bare_numbers(residue)
        if residue is None:
            return
        self._add_unblamed(residue)
        for _ in range(_MAX_LESSONS):
            if residue.finding.order != "uncontrolled" or not self.runner.set_aside(residue.failing, residue.passing):
                break
            if (residue := self._attempt()) is None:
                return
        self._add_unblamed(residue)
        if residue.finding.order != "uncontrolled":
            return
        self.compares_results = False
        if residue.finding.kind == "divergent":
            # An order that makes the target fail can still be blamed.
            self.runner.failures_only = True
            self._attempt()
            self.runner.failures_only = False

    def _add_unblamed(self, residue: Explained) -> None:
        """Adds a difference that no site accounts for. One with a line replaces an earlier one of its kind without."""
        if residue is self._last_unblamed:
            return
        self._last_unblamed = residue
        earlier = [each for each in self.explained if residue.finding.id in each.finding.aliases]
        self.explained.append(residue)  # In case the time runs out.
        found = self.explained[-1] = located(residue, self.runner, self.spec.portable_arguments)
        same_kind = [each for each in earlier if each.finding.kind == found.finding.kind]
        if not found.finding.blame and same_kind:
            self.explained.pop()
        for each in same_kind if found.finding.blame else ():
            if not each.finding.blame:
                self.explained.remove(each)

    def _attempt(self) -> Explained | None:
        """Search, and return the difference that no site accounts for, if there is one."""
        try:
            return self._search()
        except Unsteady as unsteady:
            if self._overlook_logs(*unsteady.runs):
                return self._attempt()
            return for_unsteady(self.name, *unsteady.runs)

    def _retry_with_bare_numbers(self, residue: Explained) -> Explained | None:
        """`hex()`, `%d` and native code read the real number out of an id() or hash(). Try giving them stand-ins."""
        before = len(self.explained), self.base, dict(self._pins), self.variants
        self.bare_numbers = True
        bare = self.trials.run(self._blank("fresh"))
        takes_numbers = ID in bare.sites or HASH in bare.sites
        ends_alike = bare.outcome.error in (residue.failing.outcome.error, residue.passing.outcome.error)
        self._pins = {site: rule for site, rule in self._pins.items() if site not in (ID, HASH)}
        if takes_numbers and ends_alike and self._attempt() is None and len(self.explained) > before[0]:
            return None
        self.bare_numbers = False
        del self.explained[before[0] :]
        _, self.base, self._pins, self.variants = before
        return residue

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
        imported = self.runner.session.first_runs.get("fresh")
        count = effort.fresh_processes(main, first, imported, self._has_findings)
        if self.spec.target.program:  # Where there were few orders to try, hash seeds get the runs that are left.
            count = 1 if self._has_findings else max(doubled, main - self.variants)
        self.exhaustive &= start == "fresh" or imported is None or not imported.sites
        residue = self._fresh_processes(first, count, start == "fresh", reorders=doubled > 0)
        self._demote_feeders()
        if residue is None or residue.finding.order != "uncontrolled":
            self._look_at_history(first, main)
        return residue

    def _confirm_base(self) -> None:
        if not self._is_base_confirmed:
            is_dear = self.base.died or self.base.order.start == "fresh" or effort.is_slow(self.base)
            self.trials.confirm(self.base.order, times=1 if is_dear else 2)
            self._is_base_confirmed = True

    def _look_at_history(self, first: Run, count: int) -> None:
        start: Start = "fresh" if self.base.order.start == "fresh" else "cold"
        if "history" in self.runner.session.vary:
            self.progress("later calls", 0, 0)
            self.variants += 1
            self.explained += history.findings(self.trials, self.runner, self.name, self._reference(start))
            self._vary_later_call(count)
            return
        # Random numbers and addresses are new in each call, and have their own finding.
        draws_anew = any(self.runner.known_sites[site].source in (ID, "random") for site in self._pins)
        later = None if draws_anew else self._later_call
        is_suspect = later is not None and self.runner.verdict(first) != self.runner.verdict(later)
        if later and is_suspect and history.differs_in_second_call(self.trials, first.order):
            where = self._where(first, later)
            self.notes.append(f"a second call in one process differs from the first ({where}); {_HISTORY_ADVICE}")

    def _vary_later_call(self, count: int) -> None:
        """What a first call leaves behind may give a second one ties, or sets, that the first never met."""
        if self.base.order.start == "warm":  # Every order so far was a second call.
            return
        later = self._later_call
        if later is None or later.died:
            self.notes.append("the target cannot be forked after a call, so later calls ran in the base order only")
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
        self.notes.append(f"{why} after {plural(self.variants, 'order')}; the search was not finished")
        if self.variants == 1 and self.hash_seeds == 1:
            self.unsettled = f"{why} before a second order had run"
        if self.runner.cut_a_hang:
            self.unsettled = f"{why} during an order that ran far longer than the others, and may never end"
        for run in self._unexplained[:1] if not self._has_findings else ():
            reference = self.trials.runs.get(self._reference(run.order.start)) or self.base
            may_be_latent = any(use.source == "steady set" and use.changed for use in run.sites.values())
            if self._is_base_confirmed and not (may_be_latent and _ending(run) == _ending(reference)):
                one, other = (replace(each, outcome=self.runner.compared(each.outcome)) for each in (run, reference))
                self.explained.append(for_unfinished(self.name, one, other, why))
            self.unsettled = f"two orders differed ({self._where(run, reference)}), but {why} before that was explained"
        self.explained = _one_for_each_id(self.explained)

    @property
    def _has_findings(self) -> bool:
        return any(each.finding.order != "latent" for each in self.explained)

    def _demote_feeders(self) -> None:
        """Look-alike objects are ranked by when they were made, so the site that makes them seems to matter as well.

        It does not if the site that walks those objects can undo its effect.
        """
        for walker in [each for each in self.explained if each.cause.ranks_by_age]:
            for other in list(self.explained):
                if walker in self.explained and self._can_undo(walker.cause, other.cause):
                    self.explained.remove(other)

    def _can_undo(self, walker: Cause, feeder: Cause) -> bool:
        if set(walker.sites) & set(feeder.sites) or not feeder.sites:
            return False
        met = list(self.trials.run(feeder.failing).sites)
        if not all(site in met for site in (walker.sites[0], feeder.sites[0])):
            return False
        if met.index(feeder.sites[0]) > met.index(walker.sites[0]):
            return False
        rules = (Rule("reverse"), *(Rule("shuffle", value) for value in range(1, _UNDO_ATTEMPTS)))
        undone = (feeder.failing.with_rules(dict.fromkeys(walker.sites, rule)) for rule in rules)
        return any(self.trials.verdict(order) == self.trials.verdict(feeder.passing) for order in undone)

    def follow_up(self, orders: Iterable[Order]) -> None:
        """Also try these, after the search."""
        try:
            for order in orders:
                self._explain(replace(order, start=max(order.start, self.base.order.start, key=STARTS.index)))
        except Unsteady:
            if not any(each.finding.order == "uncontrolled" for each in self.explained):
                self.unsettled = "an order like the recorded one gave another outcome, but not each time that it ran"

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
                same_choices &= run.choices == base.choices
                self.variants += 1
                self._keep_if_deviant(run, deviants)
                self.progress(f"{base.order.start} orders", number, count)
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
            self.uncompared[f"{self._where(run, reference)}, which its object's own == overlooks"] = None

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
            self.progress("blaming", 0, 0)

            def matches(trial: Run, ending: tuple[str, str] = _ending(run)) -> bool:
                return _ending(trial) == ending and self._deviates(trial)

            known = (site for site in self.blamed_elsewhere if site in run.sites and site not in self._pins)
            if again := next((s for s in known if matches(self.trials.run(reference.following(order, [s])))), None):
                self.met_again.append(again)
                self._pins[again] = BASE
                continue
            sites = fewest_sites(self.trials, reference, order, matches)
            if not sites:
                raise Unsteady(run, self.trials.run(reference))
            smallest = reference.following(order, sites)
            start = self._honest_start(sites)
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

    def _honest_start(self, sites: Iterable[str]) -> Start:
        """A fork changes ids and hashes in mid-life, which breaks any table that was filled from them before it."""
        sources = [site for site in sites if site in (ID, HASH)]
        if not sources:
            return "warm"
        imported = self.runner.session.first_runs["fresh"]
        return "fresh" if any(source in imported.sites for source in sources) else "cold"

    def _explain_colder(self, order: Order, sites: Sequence[str], start: Start) -> None:
        sources = [site for site in sites if site in (ID, HASH)]
        moved = replace(order, start=start)
        salts = (Rule("reverse"), *(Rule("shuffle", value) for value in range(1, _SALTS_TO_CONFIRM)))
        for trial in (moved, *(moved.with_rules(dict.fromkeys(sources, salt)) for salt in salts)):
            if self._deviates(self.trials.run(self._pinned(trial))):
                self._explain(trial)
                break
        self._artefacts |= dict.fromkeys(sources, BASE)

    def _fresh_processes(self, first: Run, count: int, already_swept: bool, reorders: bool) -> Explained | None:
        """Orders taken on import, and other hash seeds. One run tries both; only a difference is taken apart."""
        blank = self._blank("fresh")
        imported = self.runner.session.first_runs.get("fresh")
        sites: Mapping[str, object] = {} if already_swept or imported is None else imported.sites
        if not first.died and imported is not None and not imported.died:
            self.trials.remember(replace(first, order=blank, sites={**imported.sites, **first.sites}))
        rng = random.Random(self.seed)
        sample: Iterable[Order] = (
            sampled_orders(blank, {}, self.seed) if sites or self._artefacts or reorders else itertools.repeat(blank)
        )
        swept = self.variants - 1 if reorders else 0  # The sample begins with the orders that have been run.
        for done, order in enumerate(itertools.islice(sample, swept, swept + count), 1):
            self.progress("fresh processes", done, count)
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
            self.trials.runs.pop(blank, None)  # The first run only stood in for it.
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
