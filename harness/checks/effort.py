"""How many orders to spend, and where.

Effort follows counts where it can, so that a busy machine runs the same orders. Only a slow target is timed.
"""

from __future__ import annotations

from anyorder.harness.engine.outcome import Run

from .runner import Runner

# Each tier costs a second or two in all: the first is bounded by the price of a fork, the others by the target's.
_ORDERS_BY_CALLS = ((15_000, 256), (50_000, 128), (1_000_000, 64))
_FEWEST_ORDERS = 32  # Misses an effect that one order in seven shows, one time in a hundred.
_ORDERS_WHEN_SLOW = 12  # The reversal and random orders show most effects at once; the rare ones need --orders.
_ORDERS_AFTER_A_HANG = 8
_TOO_SLOW_TO_COUNT = 0.3  # CPU seconds. Such a run is past the last tier, or spends its time in few calls.
_SLOW = 1.0  # CPU seconds.
_WAITS = 3.0  # Seconds by the clock, in which a run sleeps or waits for its children.
_LIGHT_IMPORT = 400  # Modules. Below this a fresh process costs a few tenths of a second.
FEW_ORDERS = 4  # So few are not worth the two runs that prove a warm fork sound.
# Where native code may take an order, only fresh processes vary it. These miss one seed in ten, and one in four, 3% of
# the time.
_NATIVE_PROCESSES, _NATIVE_PROCESSES_IF_SLOW = 34, 12


def own_sites(run: Run) -> list[str]:
    """The sites at which chosen code itself takes the order, not another package that it calls."""
    return [site for site, use in run.sites.items() if not use.inside]


def lost_to_caches(first: Run, warm: Run) -> list[str]:
    """The own sites that a second run meets less often than the first did."""
    return [site for site in own_sites(first) if site not in warm.sites or warm.sites[site].met < first.sites[site].met]


def is_mostly_cached(first: Run, warm: Run) -> bool:
    return 2 * sum(site not in warm.sites for site in own_sites(first)) > len(own_sites(first))


def is_slow(run: Run) -> bool:
    """Whether runs cost enough that each one which can be skipped should be."""
    return run.cpu > _TOO_SLOW_TO_COUNT or run.seconds > _SLOW


def main_orders(runner: Runner, base: Run) -> int:
    if base.outcome.status == "hung":
        return _ORDERS_AFTER_A_HANG
    if base.order.start == "fresh" or base.died:
        return _FEWEST_ORDERS
    if is_slow(base):
        return _ORDERS_WHEN_SLOW if base.cpu > _SLOW or base.seconds > _WAITS else _FEWEST_ORDERS
    if base.facts.children.started:  # Their calls are not counted, and each start costs more than a small target.
        return _FEWEST_ORDERS
    calls = runner.run(base.order, count_calls=True).facts.calls
    if calls is None:
        return _FEWEST_ORDERS
    return next((count for limit, count in _ORDERS_BY_CALLS if calls < limit), _FEWEST_ORDERS)


def doubled_runs(main: int, base: Run, is_command: bool) -> int:
    """How many of the `main` orders run with another hash seed, and so stand in for runs that vary only that."""
    if is_command:  # Its Pythons are new processes in every run, so another seed costs nothing.
        return max(1, main // 4)
    return 1 if main == 2 and is_slow(base) else 0


def cold_orders(main: int, first: Run, warm: Run, has_findings: bool) -> int:
    """Cold runs cost more. They get many orders only where a warm run misses sites, and nothing has been found."""
    alone = lost_to_caches(first, warm) or warm.facts.inherited
    if not alone and first.sites == warm.sites:
        return 0
    return max(2, main // (4 if alone and not has_findings else 32))


def confirming_orders(main: int) -> int:
    """Cold runs that confirm a clean search whose warm runs met all that a first run does."""
    return max(2, main // 32)


def fresh_processes(main: int, first: Run, imported: Run | None, has_findings: bool) -> int:
    if first.died or main <= FEW_ORDERS:
        return 1
    is_light = first.facts.modules < _LIGHT_IMPORT
    takes_orders = imported is not None and bool(own_sites(imported))
    if has_findings:  # Each costs a whole plain run, and the verdict is already known.
        return 2 if is_light and takes_orders else 1
    if first.facts.native or first.facts.children.started:  # A child may load native code, too.
        return min(main, _NATIVE_PROCESSES if is_light and not is_slow(first) else _NATIVE_PROCESSES_IF_SLOW)
    if is_light:
        return max(2, main // (8 if takes_orders else 48))
    return 4 if takes_orders and main >= _FEWEST_ORDERS else 2
