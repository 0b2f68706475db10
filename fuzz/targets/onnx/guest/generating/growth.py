"""Grows a graph by chains of operators, and by the company in which a rule's pattern must still be judged right."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

from onnx import GraphProto, helper

from ..graphs import copied
from . import arithmetic
from .builder import BOOL, FLOAT, INT64, TYPES, Body, Draft, Misfit, Term, require, types_of
from .recipes import RECIPES, recipe

_TRIES = 5
_DEEPEST = 3
_RANKS = (0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5)


@functools.cache
def _table(family: str) -> tuple[list[str], list[float]]:
    names = [name for name, each in RECIPES.items() if family in ("", each.family)]
    return names, list(itertools.accumulate(RECIPES[name].weight for name in names))


def random_operator(b: Draft, after: str = "", kinship: float = 0.25) -> str:
    """`kinship` is the chance of one from the family of `after`."""
    if after in RECIPES and b.chance(0.15):
        return after
    names, totals = _table(RECIPES[after].family if after in RECIPES and b.chance(kinship) else "")
    return b.rng.choices(names, cum_weights=totals)[0]


def random_chain(b: Draft, length: int) -> list[str]:
    return list(itertools.accumulate(range(length), lambda last, _: random_operator(b, last), initial=""))[1:]


def sibling_operator(b: Draft, operator: str) -> str:
    """Another of its family that takes the same ranks."""
    own = RECIPES[operator]
    kin = [name for name, each in RECIPES.items() if (each.family, each.ranks) == (own.family, own.ranks)]
    return b.rng.choices(kin, [RECIPES[name].weight if name != operator or len(kin) == 1 else 0 for name in kin])[0]


def sequel(b: Draft, operator: str) -> list[str]:
    """What followed this operator when some rule fired, if anything did."""
    return b.rng.choice([each[1:] for each in b.lessons if each[0] == operator and len(each) > 1] or [[]])


def _takes(b: Draft, operator: str, x: Term) -> bool:
    return x.rank in RECIPES[operator].ranks and x.type in (types_of(operator, b.opset) or TYPES)


def apply(b: Draft, operator: str, x: Term) -> Term:
    """A few tries, since operands are drawn blindly and the specification then decides."""
    require(_takes(b, operator, x) or operator in ("Where", "ConstantOfShape", "Range", "If", "Loop", "Scan"))
    require(x.rank in RECIPES[operator].ranks)
    for _ in range(3):
        with b.attempt():
            return RECIPES[operator].apply(b, operator, x)
    raise Misfit


def _start(b: Draft, chain: Sequence[str]) -> Term:
    """A value that the first operator takes, and if possible of a rank that all take."""
    taken = [RECIPES[name].ranks for name in chain]
    common = range(max(each.start for each in taken), min(each.stop for each in taken))
    ranks = [rank for rank in _RANKS if rank in common]
    ranks = ranks if ranks and b.chance(0.85) else [rank for rank in _RANKS if rank in RECIPES[chain[0]].ranks]
    known = [each for each in b.visible if each.rank in ranks and _takes(b, chain[0], each)]
    if known and b.chance(0.7):
        picked: Term = b.pick(known[-1], b.rng.choice(known))
        return picked
    types = types_of(chain[0], b.opset) if chain[0] not in ("Where", "ConstantOfShape", "If", "Loop") else ()
    [element] = b.rng.choices(types := types or (FLOAT,), [TYPES[each] for each in types])
    shape = b.shape(b.rng.choice(ranks))
    return b.weight(element, shape) if b.chance(0.07) else b.input(element, shape)


def grow(b: Draft, chain: Sequence[str], start: Term | None = None) -> Term | None:
    """Applies each operator to the result of the one before. None if they never fit."""
    for _ in range(_TRIES):
        with b.attempt():
            value = start or _start(b, chain)
            for operator in chain:
                value = apply(b, operator, value)
            return value
    return None


def add_reader(b: Draft, value: Term, like: Sequence[str] = ()) -> Term | None:
    """A second reader of a value. Two rules meet on it if that reader has a rule too, most often a kindred one."""
    maker = next((node.op_type for node in b.bodies[-1].nodes if value.name in node.output), "")
    for _ in range(_TRIES):
        known = b.rng.choice(like or [""])
        chain = [known if known and b.chance(0.15) else random_operator(b, known, kinship=0.7)]
        if b.chance(0.18):
            chain = [b.pick("If", "If", "Loop")]
        elif b.lessons and b.chance(0.5):
            chain = sequel(b, maker) or b.pick(chain, b.rng.choice(b.lessons))
        with b.attempt():
            return functools.reduce(lambda last, operator: apply(b, operator, last), chain, value)
    return None


def add_twin(b: Draft) -> None:
    """The same node again, or with its operands the other way round, or an attribute changed or left out."""
    body = b.bodies[-1]
    known = {each.name: each for each in (*b.visible, *(c for body in b.bodies for c in body.constants))}
    nodes = [node for node in body.nodes if node.op_type in RECIPES and all(name in known for name in node.output)]
    require(nodes := [node for node in nodes if node.input and all(name in known for name in node.input if name)])
    node = b.rng.choice(nodes)
    results, twin = [known[name] for name in node.output], copied(node)
    if b.chance(0.3) and _takes(b, node.op_type, known[node.input[0]]):
        apply(b, node.op_type, known[node.input[0]])
        return
    if node.op_type in ("Add", "Mul", "Sub", "Min", "Max", "Greater", "Less", "Equal") and b.chance(0.4):
        twin.input.reverse()
    for at, name in enumerate(twin.input):
        if name and known[name].data is not None and b.chance(0.4):
            twin.input[at] = b.constant(known[name].data, known[name].type).name
    twin.output[:] = [b.name("v") for _ in results]
    b.add(twin, [Term(name, each.type, each.shape) for name, each in zip(twin.output, results, strict=True)])


def _fitted(b: Draft, value: Term, like: Term) -> Term:
    """Something made from `value`, of the type and shape of `like`."""
    if value.type != like.type:
        value = b.emit("Cast", value, to=like.type)
    if value.shape != like.shape:
        require(like.size and value.size)
        if value.size == like.size:
            return b.emit("Reshape", value, b.constant(like.shape))
        return b.emit("Add", like, b.emit("ReduceMax", value, keepdims=0))
    return value


def _enter(b: Draft, shares_names: bool = False) -> Body:
    """Sibling subgraphs may use the same names, and some exporters' do."""
    require(len(b.bodies) < _DEEPEST)
    prefix = f"{b.bodies[-1].prefix}s" if shares_names else b.name("g") + "_"
    b.bodies.append(Body(prefix))
    return b.bodies[-1]


def _leave(b: Draft, results: Sequence[Term]) -> GraphProto:
    body = b.bodies[-1]
    made = {name for node in body.nodes for name in node.output}
    outputs: list[Term] = []
    for each in results:
        outputs.append(each if each.name in made and each not in outputs else b.emit("Identity", each))
    b.bodies.pop()
    ends = ([each.declared() for each in values] for values in (body.inputs, outputs))
    return helper.make_graph(body.nodes, body.prefix + "body", *ends, body.initializers)


def _inner(b: Draft, x: Term) -> Term:
    """What a subgraph makes of a value."""
    chain = b.rng.choice(b.lessons) if b.lessons and b.chance(0.4) else random_chain(b, b.pick(0, 1, 1, 2))
    return grow(b, chain, x) or grow(b, random_chain(b, 1), x) or x


@recipe(If=2.5)
def _branch(b: Draft, _: str, x: Term) -> Term:
    condition, shares_names = arithmetic.condition(b, b.pick((), (), (), (1,))), b.chance(0.3)
    _enter(b, shares_names)
    results = [_inner(b, x), *b.rng.sample(b.visible, 1 if b.chance(0.15) and b.visible else 0)]
    first = _leave(b, results)
    _enter(b, shares_names)
    others = []
    for like in results:
        alike = [each for each in (x, *b.visible) if (each.type, each.shape) == (like.type, like.shape)]
        other = b.rng.choice(alike) if alike and b.chance(0.8) else b.operand(like.type, like.shape, constant=0.6)
        changed = _inner(b, other)
        others.append(changed if (changed.type, changed.shape) == (like.type, like.shape) else other)
    branches = dict(zip(("then_branch", "else_branch"), b.rng.sample([first, _leave(b, others)], 2), strict=True))
    outputs = [Term(b.name("v"), each.type, each.shape) for each in results]
    return b.add(helper.make_node("If", [condition.name], [each.name for each in outputs], **branches), outputs)[0]


@recipe(Loop=1.2)
def _loop(b: Draft, _: str, x: Term) -> Term:
    require(b.opset >= 11)
    trips = b.pick(1, 2, 2, 3)
    count, go = b.constant(trips), b.constant(True, BOOL)
    body = _enter(b, b.chance(0.3))
    body.inputs += [Term(b.name("i"), *each) for each in ((INT64, ()), (BOOL, ()), (x.type, x.shape))]
    turn, going, carried = body.inputs
    body.values += [turn, carried] if b.chance(0.3) else [carried]
    result = _inner(b, b.pick(carried, carried, x))
    if (result.type, result.shape) == (x.type, x.shape) and x.type != BOOL and b.chance(0.5):
        result = b.emit("Add", result, b.pick(carried, x))
    scanned = [b.rng.choice([result, *body.values])] if b.chance(0.3) else []
    graph = _leave(b, [going, _fitted(b, result, carried), *scanned])
    outputs = [Term(b.name("v"), x.type, x.shape)]
    outputs += [Term(b.name("v"), each.type, (trips, *each.shape)) for each in scanned]
    node = helper.make_node("Loop", [count.name, go.name, x.name], [each.name for each in outputs], body=graph)
    return b.add(node, outputs)[0]


@recipe(range(1, 5), Scan=0.2)
def _scan(b: Draft, _: str, x: Term) -> Term:
    require(b.opset >= 11 and x.size)
    body = _enter(b)
    body.inputs.append(row := Term(b.name("i"), x.type, x.shape[1:]))
    body.values.append(row)
    graph = _leave(b, [result := _inner(b, row)])
    output = Term(b.name("v"), result.type, (x.shape[0], *result.shape))
    return b.add(helper.make_node("Scan", [x.name], [output.name], body=graph, num_scan_inputs=1), [output])[0]
