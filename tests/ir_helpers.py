"""Small programs for the IR's tests, written in the text format."""

from pathlib import Path

import numpy as np

from anyorder import ir

TOUR = Path(__file__).parent / "ir" / "tour.air"


def lines(text):
    """Lets a test put several lines on one, separated by ` | `."""
    return text.replace(" | ", "\n")


def source(body):
    return f"format 1\ngraph main {{\n{lines(body)}\n}}\n"


def program(body):
    return ir.parse(source(body))


def one_state(declarations, dataflow):
    return program(f"{declarations}\nstate s {{\n{dataflow}\n}}")


def given(graph, symbols=None, **arrays):
    typed = {name: np.array(values, graph.containers[name].dtype) for name, values in arrays.items()}
    return ir.make_inputs(graph, 0, symbols, typed)


def results(graph, symbols=None, **arrays):
    """The arguments after a run, as lists. The program must be valid and give the same in several orders."""
    ir.validate(graph)
    inputs = given(graph, symbols, **arrays)
    first, *others = [ir.interpret(ir.present(graph, seed), inputs) for seed in range(4)]
    assert [ir.first_difference(first, other) for other in others] == [None] * 3
    return {name: array.tolist() for name, array in first.arrays.items()}


def failure(graph, symbols=None, summaries=False, **arrays):
    """The error of a valid program, which must be of one kind in several orders."""
    ir.validate(graph)
    inputs = given(graph, symbols, **arrays)
    errors = []
    for seed in range(6):
        try:
            ir.interpret(ir.present(graph, seed), inputs, budget=5000, summaries=summaries)
        except ir.ExecutionError as error:
            errors.append(error)
    assert len(errors) == 6 and len({error.kind for error in errors}) == 1, errors
    return errors[0]
