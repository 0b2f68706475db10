"""Small changes to a finished program, one for each thing that the IR can say of a container, memlet, node or state.

A legality check guards against a program that is a step or two away from a legal match. Mutations only propose: the
result may be invalid or undefined, and the caller finds that out.
"""

from __future__ import annotations

from random import Random

from anyorder.fuzz.generate.mutations import additions, changes, flow
from anyorder.fuzz.generate.mutations.additions import initialise
from anyorder.fuzz.generate.mutations.places import Kind
from anyorder.ir import Access, Editor, Graph

__all__ = ["KINDS", "initialise", "mutate"]

KINDS: dict[Kind, float] = {
    changes.dtypes: 1.3,
    changes.strides: 1.5,
    changes.lifetimes: 1,
    changes.aliases: 1,
    changes.views: 1.3,
    changes.conflicts: 1.3,
    changes.indices: 1,
    changes.ranges: 1,
    changes.effects: 0.4,
    additions.bystanders: 1.8,
    additions.effects: 0.5,
    flow.branches: 0.4,
    flow.steps: 0.5,
    flow.assignments: 0.4,
    flow.repetition: 1,
}
"""With their weights."""
_REPEATABLE = (changes.conflicts, changes.effects, changes.strides, additions.effects)
_EVERYWHERE = 0.3
"""The chance that a kind of change is made at each of its places, as some hazards need two of a kind."""
_ON_SUBJECT = 0.8
"""The chance that a change concerns the chosen container. The rest lets hazards between two containers arise."""
_TRANSIENT_WEIGHT = 3


def mutate(program: Graph, count: int, rng: Random) -> None:
    """Makes that many kinds of change in place. Most concern one container, as the parts of a hazard do."""
    editor, subject = Editor(program), _subject(program, rng)
    # This sorts by weighted draws without replacement.
    for kind in sorted(KINDS, key=lambda each: rng.expovariate(KINDS[each])):
        if not (found := list(kind(editor, rng))):
            continue
        if kind not in _REPEATABLE or rng.random() > _EVERYWHERE:
            near = [each for each in found if each.about == subject]
            found = [rng.choice(near if near and rng.random() < _ON_SUBJECT else found)]
        for mutation in found:
            mutation.make()
        if not (count := count - 1):
            return


def _subject(program: Graph, rng: Random) -> str:
    """A container that is written. Passes take most liberties with transients."""
    nodes = [node for node in program.all_nodes() if isinstance(node, Access) and node.state.in_degree(node)]
    written = [node.state.graph.containers[node.data] for node in nodes]
    weights = [_TRANSIENT_WEIGHT if each.transient and not each.view else 1 for each in written]
    return rng.choices(written, weights)[0].name if written else ""
