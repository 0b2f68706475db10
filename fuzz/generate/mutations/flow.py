"""Mutations to a graph's states and transitions."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from random import Random

from anyorder.fuzz.generate.mutations.additions import any_element, new_output
from anyorder.fuzz.generate.mutations.places import Mutation
from anyorder.ir import Container, Editor, Expr, Graph, State, Transition, parse_expr, symbol


def _value_in(source: Container, rng: Random) -> Expr:
    indices = ", ".join(str(span.start) for span in any_element(source, rng).subset)
    return parse_expr(f"int64({source.name}[{indices}])")


def _sources(graph: Graph) -> list[Container]:
    return [each for each in graph.containers.values() if not each.view and graph.access_count(each.name)]


def _onward(editor: Editor, state: State, rng: Random) -> Transition:
    """A way out of a state. One that has none gets a successor."""
    exits = state.graph.out_edges(state)
    return rng.choice(exits) if exits else editor.add_transition(state, editor.add_state(state.graph))


def branches(editor: Editor, rng: Random) -> Iterator[Mutation]:
    """An element decides whether a transition is taken, or else another way to any state that cannot lead back."""

    def fork(graph: Graph, source: Container) -> None:
        taken = _onward(editor, rng.choice(graph.states()), rng)
        state, value = taken.src, _value_in(source, rng)
        behind = {state, taken.dst, *graph.ancestors(state)}
        ahead = [each for each in graph.states() if each not in behind]
        elsewhere = rng.choice(ahead) if ahead else editor.add_state(graph)
        editor.add_transition(state, elsewhere, f"({taken.condition}) and {value} % 2 == 0", taken.assignments)
        editor.update_transition(taken, condition=f"({taken.condition}) and {value} % 2 != 0")

    for graph in editor.program.all_graphs():
        yield from (Mutation(partial(fork, graph, source), source.name) for source in _sources(graph))


def steps(editor: Editor, rng: Random) -> Iterator[Mutation]:
    """A transition moves a symbol on by one."""
    for graph in editor.program.all_graphs():
        names = [name for name, dtype in graph.symbols.items() if dtype == "int64"]
        for transition in graph.transitions() if names else ():
            name = rng.choice(names)
            added = (name, symbol(name) + rng.choice((-1, 1)))
            yield Mutation(partial(editor.update_transition, transition, assignments=(*transition.assignments, added)))


def assignments(editor: Editor, rng: Random) -> Iterator[Mutation]:
    """A transition assigns an element to a new symbol, which the state before it or the one after it adds up."""
    graph = editor.program

    def assign(source: Container) -> None:
        transition = _onward(editor, rng.choice(graph.states()), rng)
        name = editor.fresh_name(graph, "noted")
        editor.add_symbol(graph, name)
        editor.update_transition(transition, assignments=(*transition.assignments, (name, _value_in(source, rng))))
        state, output = rng.choice((transition.src, transition.dst)), new_output(editor)
        tasklet = editor.add_tasklet(state, [], ["y"], f"y = {name}")
        editor.add_edge(tasklet, "y", editor.add_access(state, output.name), None, any_element(output, rng, "sum"))

    return (Mutation(partial(assign, source), source.name) for source in _sources(graph))


def repetition(editor: Editor, rng: Random) -> Iterator[Mutation]:
    def run_twice(graph: Graph) -> None:
        ends = [state for state in graph.states() if not graph.out_edges(state)]
        start, first, last = graph.start, editor.add_state(graph), editor.add_state(graph)
        name = editor.fresh_name(graph, "again")
        again = editor.add_symbol(graph, name)
        editor.add_transition(first, start, assignments={name: 1})
        for end in ends:
            editor.add_transition(end, last)
        editor.add_transition(last, start, again, {name: 0})
        editor.set_start(first)

    yield Mutation(partial(run_twice, editor.program))
