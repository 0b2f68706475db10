"""Each feature shows in programs that may use it, and in none that may not."""

from functools import cache

import pytest

from anyorder import ir
from anyorder.fuzz.generate import ALL_FEATURES, Feature, generate
from anyorder.ir.code import names_subscripted
from anyorder.ir.memory import row_major
from anyorder.ir.symbols import range_inputs


def nodes(program, kind):
    return [node for node in program.all_nodes() if isinstance(node, kind)]


def containers(program):
    return [each for graph in program.all_graphs() for each in graph.containers.values()]


def owned(program):
    """The containers that chose their own layout, which leaves out views and nested graphs' arguments."""
    return program.arguments() + [each for each in containers(program) if each.transient and not each.view]


def transitions(program):
    return [each for graph in program.all_graphs() for each in graph.transitions()]


def edges(program):
    return [edge for state in program.all_states() for edge in state.edges()]


def copies(program):
    data = [edge for edge in edges(program) if edge.memlet.other_subset is not None]
    return [edge.src.state.copy_of(edge) for edge in data]


def sizes(subset):
    return [span.size for span in subset if not span.is_index]


def dtype(node):
    return node.state.graph.containers[node.data].dtype


def tasklet_edges(program):
    return [edge for edge in edges(program) if isinstance(edge.src, ir.Tasklet) or isinstance(edge.dst, ir.Tasklet)]


def is_ordering(edge):
    return edge.memlet.is_empty and not isinstance(edge.src, ir.MapEntry)


def is_transposing(copy):
    read, written = sizes(copy.src_subset), sizes(copy.dst_subset)
    return read != written and len(read) == len(written)


SIGNS = {
    Feature.LOOP: lambda p: any(state in state.graph.descendants(state) for state in p.all_states()),
    Feature.DEAD_STATE: lambda p: any(not t.condition.names and t.condition.text == "0" for t in transitions(p)),
    Feature.UNREACHABLE_STATE: lambda p: any(len(graph.sources()) > 1 for graph in p.all_graphs()),
    Feature.EARLY_EXIT: lambda p: any(not t.is_unconditional and p.out_degree(t.src) == 1 for t in p.transitions()),
    Feature.ASSIGNMENT: lambda p: any(name[0] in "pq" for t in transitions(p) for name, _ in t.assignments),
    Feature.DATA_CONDITION: lambda p: any(name in t.src.graph.containers for t in transitions(p) for name in t.names),
    Feature.COPY: lambda p: bool(copies(p)),
    Feature.RESHAPE: lambda p: any(sizes(copy.src_subset) != sizes(copy.dst_subset) for copy in copies(p)),
    Feature.REGROUP: lambda p: any(map(is_transposing, copies(p))),
    Feature.CONVERTING_COPY: lambda p: any(dtype(copy.src) != dtype(copy.dst) for copy in copies(p)),
    Feature.MAP: lambda p: bool(nodes(p, ir.MapEntry)),
    Feature.NESTED_MAP: lambda p: any(node.state.scope_of(node) for node in nodes(p, ir.MapEntry)),
    Feature.DYNAMIC_RANGE: lambda p: any(map(range_inputs, nodes(p, ir.MapEntry))),
    Feature.SEQUENTIAL_MAP: lambda p: any(node.schedule == "sequential" for node in nodes(p, ir.MapEntry)),
    Feature.BACKWARD_MAP: lambda p: any(r.step.integer < 0 for node in nodes(p, ir.MapEntry) for r in node.ranges),
    Feature.LOCAL_TRANSIENT: lambda p: any(n.state.scope_of(n) and n.data[0] == "T" for n in nodes(p, ir.Access)),
    Feature.NESTED_GRAPH: lambda p: bool(nodes(p, ir.Nested)),
    Feature.SYMBOL_MAPPING: lambda p: any(
        v.op != "name" for n in nodes(p, ir.Nested) for v in n.symbol_mapping.values()
    ),
    Feature.VIEW: lambda p: any(each.view for each in containers(p)),
    Feature.SCALAR: lambda p: any(each.scalar for each in containers(p)),
    Feature.SYMBOLIC_SHAPE: lambda p: bool(ir.free_symbols(p)),
    Feature.STRIDES: lambda p: any(each.strides != row_major(each.shape) for each in owned(p)),
    Feature.OFFSET: lambda p: any(shift != ir.ZERO for each in containers(p) for shift in each.offset),
    Feature.DTYPES: lambda p: any(each.dtype in ("int64", "float32") for each in containers(p)),
    Feature.FRACTIONS: lambda p: "0.5" in ir.to_text(p),
    Feature.STORAGE: lambda p: any(each.storage != "default" for each in containers(p)),
    Feature.LIFETIME: lambda p: any(each.lifetime != "scope" for each in containers(p)),
    Feature.SETZERO: lambda p: any(node.setzero for node in nodes(p, ir.Access)),
    Feature.STEP: lambda p: any(span.step != ir.ONE for edge in edges(p) for span in edge.memlet.subset),
    Feature.MULTIPLE_OUTPUTS: lambda p: any(len(node.outputs) > 1 for node in nodes(p, ir.Tasklet | ir.Nested)),
    Feature.ARRAY_CONNECTOR: lambda p: any(
        not edge.memlet.is_empty and edge.memlet.volume is None and not edge.memlet.subset.is_element
        for edge in tasklet_edges(p)
    ),
    Feature.INDIRECT: lambda p: any(edge.memlet.volume == ir.ONE for edge in tasklet_edges(p)),
    Feature.DYNAMIC_WRITE: lambda p: any(edge.memlet.dynamic for edge in edges(p)),
    Feature.WCR: lambda p: any(edge.memlet.wcr for edge in edges(p)),
    Feature.ORDERING_EDGE: lambda p: any(map(is_ordering, edges(p))),
    Feature.SIDE_EFFECT: lambda p: any(node.side_effects for node in nodes(p, ir.Tasklet)),
}


@cache
def unrestricted():
    return [generate(seed) for seed in range(400)]


@pytest.mark.parametrize("feature", SIGNS)
def test_feature_shows_exactly_where_it_is_in_the_mix(feature):
    showing = [made for made in unrestricted() if SIGNS[feature](made.program)]
    assert showing
    assert [ir.to_text(made.program) for made in showing if feature not in made.features] == []


def test_a_target_can_take_features_away():
    allowed = ALL_FEATURES - {Feature.VIEW, Feature.WCR, Feature.LOOP}
    mixes = {generate(seed, [str(feature) for feature in allowed]).features for seed in range(40)}
    assert frozenset().union(*mixes) == allowed
    assert len(mixes) == 40


def test_without_features_only_scalar_tasklets_remain():
    for seed in range(30):
        program = generate(seed, ()).program
        assert not any(sign(program) for sign in SIGNS.values())
        assert all(len(each.shape) == 1 for each in containers(program))
        assert not any(names_subscripted(node.code) for node in nodes(program, ir.Tasklet))


def test_all_four_wcrs_occur():
    assert {edge.memlet.wcr for made in unrestricted() for edge in edges(made.program)} == {None, *ir.WCR_KINDS}
