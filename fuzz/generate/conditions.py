"""What stands on a transition: conditions and assignments."""

from anyorder.fuzz.generate.affine import ZERO, Linear, Variable, value_of
from anyorder.fuzz.generate.features import Feature
from anyorder.fuzz.generate.headroom import VALUE_BOUND
from anyorder.fuzz.generate.plans import pick_source
from anyorder.fuzz.generate.tasklets import within
from anyorder.fuzz.generate.windows import point_in
from anyorder.fuzz.generate.workspace import Part, Space
from anyorder.ir import DTYPES, parse_expr

Assignments = tuple[tuple[str, str], ...]
_OPPOSITE = {"<": ">=", ">": "<=", "<=": ">", ">=": "<", "==": "!=", "!=": "=="}


def element(space: Space, integer: bool = False) -> str | None:
    """Often, the text of an element that holds a value."""
    source = pick_source(space, []) if space.wants(Feature.DATA_CONDITION, 0.7) else None
    if source is None:
        return None
    name, is_float = source.array.name, DTYPES[source.array.dtype].is_float
    text = f"{name}[{space.indices(Part(source.array, point_in(space, source.window)))}]"
    space.last_read.append(source.array)
    if space.chooser.chance(0.7):
        space.unread.pop(source.array, None)
    if space.graph.containers[name].scalar and space.chooser.chance(0.7):
        text = name
    return f"int64({text})" if integer and is_float else text


def _symbolic_value(space: Space) -> Linear:
    return space.chooser.pick([*(value_of(variable) for variable in space.live[::-1]), *space.shared.sizes])


def comparison(space: Space, left: str, relation: str, right: str) -> tuple[str, str]:
    """A comparison, and one of the ways to write its opposite."""
    holds = f"{left} {relation} {right}"
    return holds, f"{left} {_OPPOSITE[relation]} {right}" if space.chooser.chance(0.4) else f"not ({holds})"


def condition(space: Space) -> tuple[str, str]:
    """A condition that could go either way, and its opposite."""
    chooser, left = space.chooser, element(space)
    if left is not None:
        return comparison(space, left, chooser.pick(("<", ">", "<=", ">=")), str(chooser.pick((0, 5, -5))))
    value = _symbolic_value(space)
    middle = (value.least() + value.most()) // 2 + chooser.between(0, 1)
    return comparison(space, space.text(value), chooser.pick(list(_OPPOSITE)), str(middle))


def any_value(space: Space, name: str | None = None) -> Variable:
    """A symbol of which nothing is known, so that it can be an operand but no index."""
    return space.variable("assigned", Linear(-VALUE_BOUND), Linear(VALUE_BOUND), name)


def _assignment(space: Space, may_declare: bool) -> tuple[str, str] | None:
    """A symbol keeps the bounds that it was given first, so what was proved about earlier uses stays true."""
    chooser = space.chooser
    mine = [variable for variable in space.live if variable.role == "assigned" and space.owns(variable)]
    if not mine and not may_declare:
        return None
    read = element(space, integer=True)
    source = read or f"({space.text(_symbolic_value(space).shifted(chooser.between(0, 2)))})"
    if mine and (not may_declare or len(mine) > 2 or chooser.chance(0.65)):
        variable = chooser.pick(mine)
    else:
        is_index = read is None or chooser.chance(0.6)
        variable = space.variable("assigned", ZERO, Linear(chooser.between(1, 2))) if is_index else any_value(space)
        space.editor.add_symbol(space.graph, space.name_of(variable))
    name, count = space.name_of(variable), variable.high.constant + 1
    if read is None and chooser.chance(0.4):
        return name, str(chooser.between(0, min(count, 4) - 1))
    return name, within(source, str(count)) if variable.low == ZERO else read or f"{source} % 7"


def involves(assignment: tuple[str, str], name: str) -> bool:
    """Two assignments on one transition never involve each other's symbol, as compilers differ over their order."""
    return name == assignment[0] or name in parse_expr(assignment[1]).names


def assignments(space: Space, may_declare: bool = True) -> Assignments:
    first = _assignment(space, may_declare)
    if first is None or not space.chooser.chance(0.2):
        return (first,) if first else ()
    others = [each for each in space.live if each.role == "assigned" and space.owns(each) and each.low == ZERO]
    names = [space.name_of(each) for each in others if not involves(first, space.name_of(each))]
    return (first, (space.chooser.pick(names), str(space.chooser.between(0, 1)))) if names else (first,)


def maybe_assignments(space: Space) -> Assignments:
    return assignments(space) if space.wants(Feature.ASSIGNMENT, 0.2) else ()
