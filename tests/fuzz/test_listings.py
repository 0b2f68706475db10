"""Which listings of a program are chosen."""

import itertools
import json
from random import Random

import pytest

from anyorder.fuzz.listings import Listings
from anyorder.harness.blame.swaps import Arrangement, presentation_data
from anyorder.harness.guest.graphs.presentation import Arranger


def random_graph(rng, size, density):
    """Each node's name, with those that it needs."""
    return {f"n{node}": [f"n{each}" for each in range(node) if rng.random() < density] for node in range(size)}


def listed(graph, presentation):
    arrange = Arranger(json.loads(json.dumps(presentation_data(presentation))))
    return tuple(arrange("nodes", graph, needs=graph.get))


def listings_of(*graphs):
    arrange = Arranger()
    for graph in graphs:
        arrange("nodes", graph, needs=graph.get)
    return Listings(json.loads(json.dumps(arrange.report())))


def first(listings, count):
    return list(itertools.takewhile(lambda each: each is not None, map(listings.numbered, range(count))))


def ancestors_in(graph):
    ancestors = {}
    for node, needs in graph.items():
        ancestors[node] = set(needs).union(*(ancestors[each] for each in needs))
    return ancestors


def unswapped_pairs(graph, orders):
    ancestors = ancestors_in(graph)
    pairs = [(one, other) for one, other in itertools.combinations(graph, 2) if one not in ancestors[other]]
    return [(one, other) for one, other in pairs if all(each.index(one) < each.index(other) for each in orders)]


@pytest.mark.parametrize("seed", range(20))
def test_a_small_graph_gets_every_topological_order_once(seed):
    graph = random_graph(rng := Random(seed), rng.randint(2, 6), rng.choice([0, 0.2, 0.5]))
    orders = [listed(graph, each) for each in [0, *first(listings_of(graph), 1000)]]
    valid = [
        order
        for order in itertools.permutations(graph)
        if all(order.index(need) < order.index(node) for node in graph for need in graph[node])
    ]
    assert sorted(orders) == sorted(valid)


@pytest.mark.parametrize("seed", range(30))
def test_the_first_listings_cover_each_pair_and_both_extremes_of_each_node(seed):
    graph = random_graph(rng := Random(seed), rng.randint(7, 30), rng.choice([0, 0.05, 0.1, 0.3]))
    orders = [listed(graph, each) for each in [0, *first(listings_of(graph), len(graph) + 10)]]
    assert len(set(orders)) == len(orders)
    assert not unswapped_pairs(graph, orders[:12])
    ancestors = ancestors_in(graph)
    for node in graph:
        places = {order.index(node) for order in orders}
        descendants = sum(node in each for each in ancestors.values())
        assert (min(places), max(places)) == (len(ancestors[node]), len(graph) - 1 - descendants)


def test_a_sample_has_all_of_few_listings_and_the_pairs_of_many():
    three = dict.fromkeys("abc", ())
    assert len({listed(three, each) for each in [0, *listings_of(three).sample(0, Random(0))]}) == 6
    chains = {"a": [], "x": [], "b": ["a"], "y": ["x"], "c": ["b"], "z": ["y"]}
    assert not unswapped_pairs(chains, [listed(chains, each) for each in listings_of(chains).sample(0, Random(0))])


def test_a_chain_has_no_other_listing():
    chain = {f"n{node}": [f"n{node - 1}"] for node in range(3000)}
    assert listings_of(chain).numbered(0) is None
    assert listings_of(chain).sample(5, Random(0)) == []
    assert Listings({}).numbered(0) is None


def test_two_sequences_get_every_combination():
    assert len(first(listings_of(dict.fromkeys("abc", ()), dict.fromkeys("xy", ())), 99)) == 6 * 2 - 1


def test_an_arrangement_keeps_its_meaning_when_items_come_and_go():
    before, after = dict.fromkeys("abcd", ()), dict.fromkeys("acxd", ())
    carried = listings_of(after).carried(Arrangement((("nodes", (2, 0, 3, 1)),)), listings_of(before))
    assert listed(after, carried) == tuple("cxad")


def test_an_order_from_the_engine_is_made_topological_too():
    class FromEngine(Arranger):
        def _wanted(self, name, labels):
            return [2, 1, 0]

    needs = {"load": [], "add": ["load"], "other": []}
    assert FromEngine()("nodes", needs, needs=needs.get) == ["other", "load", "add"]
