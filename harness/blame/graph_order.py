"""Blame for `--vary graphs`: from the lines that hand graphs over to one swap, and to the lines that read its order."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from anyorder.harness.engine.facts import SiteUse
from anyorder.harness.engine.order import BASE, Order, Rule
from anyorder.harness.engine.outcome import Run
from anyorder.harness.findings import Place

from .evidence import MAX_PLACES
from .swaps import Arrangement, Presentation, explain_order

GRAPH_ORDER = "the order in which the graph was built"
NO_GRAPHS = "--vary graphs varied nothing, since no graph of a known IR was passed to a function of a chosen package"


def _sequences(detail: Run, sites: Iterable[str]) -> dict[str, Mapping[str, Any]]:
    """The sequences that were reordered at `sites`, each under a name that a person can read."""
    named: dict[str, Mapping[str, Any]] = {}
    for sequence in detail.facts.graphs.sequences:
        if sequence["site"] in sites and sequence["order"] != sorted(sequence["order"]):
            name = sequence["name"]
            named[f"{name} ({len(named) + 1})" if name in named else name] = sequence
    return named


def _as_order(arrangement: Arrangement, sequences: Mapping[str, Mapping[str, Any]], around: Order) -> Order:
    positions: dict[str, list[tuple[int, tuple[int, ...]]]] = {}
    for name, listed in arrangement.orders:
        positions.setdefault(sequences[name]["site"], []).append((sequences[name]["occurrence"], listed))
    order = around.with_rules({site: Rule("exact", positions=tuple(listed)) for site, listed in positions.items()})
    if arrangement.pair is None:
        return order
    name, first, second = arrangement.pair
    pair = sequences[name]["site"], sequences[name]["occurrence"], first, second
    return replace(order, view=(pair, arrangement.readers))


def blame_graphs(
    run: Callable[..., Run],
    judge: Callable[[Run], Hashable],
    matches: Callable[[Run], bool],
    detail: Run,
    order: Order,
    sites: Sequence[str],
) -> dict[str, Any]:
    """The fields of a `Cause`, as far as they are found. `order` matches by its rules at `sites`."""
    sequences = _sequences(detail, sites)
    around = order.with_rules(dict.fromkeys(sites, BASE))
    real: dict[Order, Run] = {}

    def ending(trial: Run) -> object:
        return judge(trial), trial.outcome.error, () if trial.died else trial.outcome.frames[:1]

    def trial(presentation: Presentation) -> tuple[Hashable, Mapping[str, Any]]:
        assert isinstance(presentation, Arrangement)
        ran, given = run(_as_order(presentation, sequences, around)), dict(presentation.orders)
        if presentation.pair is None:
            real[ran.order] = ran
        # A mixed view is no real graph and may go wrong in ways of its own, so only the very same failure counts.
        verdict = ending(ran) == ending(real[replace(ran.order, view=None)]) if presentation.pair else matches(ran)
        if ran.died and presentation.pair and presentation.readers is None:  # It could not say who read the order.
            ran = run(_as_order(replace(presentation, readers=()), sequences, around))
        listed = {name: {**each, "order": given.get(name, sorted(each["order"]))} for name, each in sequences.items()}
        return verdict, {"sequences": listed, "readers": ran.facts.graphs.readers}

    failing = Arrangement(tuple((name, tuple(each["order"])) for name, each in sequences.items()))
    cause = explain_order(trial, failing, Arrangement())
    handed = [sequences[cause.sequence]] if cause else sequences.values()
    places = {(place.file, place.line): place for place in (Place.from_data(each["place"]) for each in handed)}
    if cause is None:
        return {"key": tuple(sites), "places": tuple(places.values())[:MAX_PLACES]}
    read = [place for place in cause.places if place.role == "iterated"][::-1]  # The earlier ones only pass it on.
    blamed = (*read, *(place for place in cause.places if place not in read))
    rest = (place for at, place in places.items() if all(at != (other.file, other.line) for other in blamed))
    return {
        **cause.wording(),
        "failing": _as_order(cause.failing, sequences, around),
        "passing": _as_order(cause.passing, sequences, around),
        "key": cause.key or (sequences[cause.sequence]["site"],),
        "modules": cause.modules,
        "places": (*blamed, *rest)[:MAX_PLACES],
    }


def readers_now(
    run: Callable[[Order], Run], one: Order, other: Order, known_sites: Mapping[str, SiteUse]
) -> list[Place]:
    """The lines that read the order of the pair in which two saved orders differ."""
    for site in (site for site, use in known_sites.items() if use.is_graph):
        listings = [dict(order.rule(site).positions) for order in (one, other)]
        for occurrence, known in {**listings[0], **listings[1]}.items():
            ours, theirs = (listing.get(occurrence, sorted(known)) for listing in listings)
            if len(pair := [item for item, there in zip(ours, theirs, strict=False) if item != there]) == 2:
                viewed = run(replace(one, view=((site, occurrence, pair[0], pair[1]), None)))
                chains = viewed.facts.graphs.readers.values()
                return [Place.from_data(place) for chain in chains for place in chain]
    return []
