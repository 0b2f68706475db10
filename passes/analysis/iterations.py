"""Whether different iterations of a map or a loop can meet in memory."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from anyorder.ir import MapEntry, Range, State, const, linear, proves_le, symbol
from anyorder.passes.analysis.footprint import footprint
from anyorder.passes.analysis.touches import MemoryModel, Touch, is_summary


def iteration_touches(memory: MemoryModel, state: State, scope: MapEntry | None) -> list[Touch]:
    """The touches of one iteration. Those of inner maps are worked out, as their summaries may be loose."""
    return [
        replace(touch, subset=footprint(touch.edge, touch.writes).subset)
        if touch.subset is not None and touch.edge is not None and is_summary(touch.edge)
        else touch
        for touch in memory.in_scope(state, scope)
    ]


def meet_across_iterations(first: Touch, second: Touch, spans: Mapping[str, Range]) -> bool:
    """False only if the two surely share no element when any of the parameters in `spans` differs between them."""
    if first.memory != second.memory:
        return False
    if first.subset is None or second.subset is None:
        return True
    twins = {param: symbol(f"{param}'") for param in spans}
    facts = {name: span.bounds() for param, span in spans.items() for name in (param, twins[param].name)}
    if not first.subset.may_overlap(second.subset.substitute(twins), facts):
        return False
    both = first.subset.hull(second.subset)
    return not all(any(_moves_clear(part, param, spans) for part in both) for param in spans)


def _moves_clear(part: Range, param: str, spans: Mapping[str, Range]) -> bool:
    """Whether one step of a parameter moves a range by at least its own width, whatever the others do."""
    if any(name != param and name in spans for name in part.names):
        return False
    low, high = part.bounds()
    line = linear(low, param)
    if line is None or not line[0].integer:
        return False
    stride = abs(line[0].integer * (spans[param].step.integer or 1))
    return proves_le(high - low + 1, const(stride))
