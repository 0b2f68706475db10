"""How many orders to spend, and where. Effort follows counts, not the clock, so a busy machine runs the same orders."""

from __future__ import annotations

from .outcome import Run
from .runner import Runner

_ORDERS_BY_CALLS = ((15_000, 256), (50_000, 128), (1_000_000, 64))
_FEWEST_ORDERS = 32
_ORDERS_AFTER_A_HANG = 8
_TOO_SLOW_TO_COUNT = 10.0  # Seconds. Such a run is past the last tier anyway, or waits on something else.
_LIGHT_IMPORT = 400  # Modules.


def own_sites(run: Run) -> list[str]:
    """The sites at which chosen code itself takes the order, not another package that it calls."""
    return [site for site in run.sites if " -> " not in site]


def lost_to_caches(first: Run, warm: Run) -> list[str]:
    """The own sites that a second run meets less often than the first did."""
    return [site for site in own_sites(first) if site not in warm.sites or warm.sites[site].met < first.sites[site].met]


def is_mostly_cached(first: Run, warm: Run) -> bool:
    return 2 * sum(site not in warm.sites for site in own_sites(first)) > len(own_sites(first))


def main_orders(runner: Runner, base: Run) -> int:
    if base.outcome.status == "hung":
        return _ORDERS_AFTER_A_HANG
    if base.died or base.seconds > _TOO_SLOW_TO_COUNT or base.order.start == "fresh":
        return _FEWEST_ORDERS
    calls = runner.run(base.order, count_calls=True).facts.get("calls", 0)
    return next((count for limit, count in _ORDERS_BY_CALLS if calls < limit), _FEWEST_ORDERS)


def cold_orders(main: int, first: Run, warm: Run, has_findings: bool) -> int:
    """Cold runs are dear. They get a real share only where they alone can see something, and "clean" is at stake."""
    alone = lost_to_caches(first, warm) or warm.facts.get("inherited")
    if not alone and first.sites == warm.sites:
        return 0
    return max(2, main // (4 if alone and not has_findings else 32))


def fresh_processes(main: int, first: Run, imported: Run | None, has_findings: bool) -> int:
    if first.died:
        return 1
    is_light = first.facts["modules"] < _LIGHT_IMPORT
    takes_orders = imported is not None and bool(own_sites(imported))
    if is_light:
        return max(2, main // (8 if takes_orders else 48))
    return 4 if takes_orders and not has_findings and main >= _FEWEST_ORDERS else 2
