"""Mutations that add nodes to a program."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from random import Random

from anyorder.fuzz.generate.mutations.places import Mutation, containers
from anyorder.ir import Container, Editor, Graph, Memlet, Range, State, Subset, container

_READER_SHARE = 0.7  # An extra writer more often hides a fault, by overwriting its result.


def any_element(of: Container, rng: Random, wcr: str | None = None) -> Memlet:
    return Memlet(of.name, Subset(Range(rng.choice((span.start, span.last))) for span in of.whole), wcr=wcr)


def new_output(editor: Editor) -> Container:
    return editor.set_container(editor.program, container(editor.fresh_name(editor.program, "seen"), shape=[1]))


def bystanders(editor: Editor, rng: Random) -> Iterator[Mutation]:
    """A tasklet that reads or writes one element: before all else in a state, after it, or beside other readers."""
    for graph, each in containers(editor):
        if not each.view and (users := [node.state for node in graph.accesses(each.name)]):
            state = rng.choice(users if rng.random() < 0.6 else graph.states())
            yield Mutation(partial(_add_bystander, editor, state, each, rng), each.name)


def _add_bystander(editor: Editor, state: State, touched: Container, rng: Random) -> None:
    graph = state.graph
    if graph is editor.program:
        other = new_output(editor)
    else:
        other = rng.choice([each for each in graph.containers.values() if not each.view])
    is_reader = rng.random() < _READER_SHARE
    source, target = (touched, other) if is_reader else (other, touched)
    # A sum shows what each run of the state has read, and not only the last.
    wcr = "sum" if rng.random() < (0.8 if is_reader else 0.3) else None
    sources, sinks = state.sources(), state.sinks()
    present = [node for node in state.accesses(source.name) if state.scope_of(node) is None]
    position = rng.choice(("before", "after", "beside") if present else ("before", "after"))
    reader = rng.choice(present) if position == "beside" else editor.add_access(state, source.name)
    tasklet, writer = editor.add_tasklet(state, ["x"], ["y"], "y = x + 1"), editor.add_access(state, target.name)
    editor.add_edge(reader, None, tasklet, "x", any_element(source, rng))
    editor.add_edge(tasklet, "y", writer, None, any_element(target, rng, wcr))
    for node in sources if position == "before" else ():
        editor.add_ordering(writer, node)
    for node in sinks if position == "after" else ():
        editor.add_ordering(node, reader)


def effects(editor: Editor, rng: Random) -> Iterator[Mutation]:
    for state in editor.program.all_states():
        yield Mutation(partial(editor.add_tasklet, state, [], [], (), label=f"effect{state.id}", side_effects=True))


def initialise(program: Graph, rng: Random) -> None:
    """Gives each transient a value from the start, for a program in which a mutation has one read too early."""
    editor, from_zero = Editor(program), rng.random() < 0.5
    for graph in list(program.all_graphs()):
        transients = [each for each in graph.containers.values() if each.transient and not each.view]
        if graph is program and not from_zero:
            _fill_first(editor, transients)
            continue
        for each in transients:
            for node in graph.accesses(each.name)[:1]:
                editor.update_node(node, setzero=True)


def _fill_first(editor: Editor, transients: list[Container]) -> None:
    program = editor.program
    first = editor.add_state(program)
    editor.add_transition(first, program.start)
    editor.set_start(first)
    for each in transients:
        name = editor.fresh_name(program, "given")
        given = editor.set_container(program, replace(each, name=name, transient=False, lifetime="scope"))
        memlet = Memlet(name, given.whole, other_subset=each.whole)
        editor.add_edge(editor.add_access(first, name), None, editor.add_access(first, each.name), None, memlet)
