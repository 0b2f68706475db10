"""Discarding a cause that is only our way of ranking objects that look alike.

Such objects are ranked by when they were made. So the site that decides in which order they are made seems to matter,
as well as the site that walks a set of them. It does not, if some order at the second site undoes its effect.
"""

from __future__ import annotations

from collections.abc import Sequence

from anyorder.harness.engine.order import Rule

from .cause import Cause
from .trials import Trials
from .wording import Explained

_ATTEMPTS = 16  # Likely to meet any one order of three or four objects.


def _can_undo(trials: Trials, walker: Cause, maker: Cause) -> bool:
    if set(walker.sites) & set(maker.sites) or not maker.sites:
        return False
    met = list(trials.run(maker.failing).sites)
    walks_at, makes_at = walker.sites[0], maker.sites[0]
    if walks_at not in met or makes_at not in met or met.index(makes_at) > met.index(walks_at):
        return False
    rules = (Rule("reverse"), *(Rule("shuffle", seed) for seed in range(1, _ATTEMPTS)))
    undone = (maker.failing.with_rules(dict.fromkeys(walker.sites, rule)) for rule in rules)
    return any(trials.verdict(order) == trials.verdict(maker.passing) for order in undone)


def without_mere_makers(trials: Trials, found: Sequence[Explained]) -> list[Explained]:
    kept = list(found)
    for walker in found:
        if walker.cause.ranks_by_age and walker in kept:
            kept = [other for other in kept if not _can_undo(trials, walker.cause, other.cause)]
    return kept
