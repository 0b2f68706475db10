"""What a finding says about its program, and what tells two causes in one pass apart."""

from __future__ import annotations

import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from types import CodeType
from typing import Any

from .effects import is_random, writers_in
from .listings import PLUMBING
from .operators import CONSTANTS, SCATTERS
from .passes import TORCH_PASSES
from .programs import Program
from .text import function_name


def operator_name(node: Any) -> str:
    return function_name(node.target) if node.op == "call_function" else f"{node.op} {node.target}"


def operator_counts(program: Program) -> Counter[str]:
    """With those of its submodules."""
    inner = (operator_counts(each) for each in program.attributes.values() if isinstance(each, Program))
    return sum(inner, Counter(operator_name(node) for node in program.operations))


def picture(program: Program) -> tuple[dict[str, str], list[tuple[str, str]]]:
    nodes = list(program.graph.nodes)
    labels = {node.name: f"{node.name}: {operator_name(node)}" for node in program.operations}
    edges = [(operand.name, node.name) for node in nodes for operand in node.all_input_nodes]
    return {node.name: labels.get(node.name, node.name) for node in nodes}, edges


def traits(before: Program, after: Program) -> list[str]:
    """The kinds of node that the program has, and those that the pass removed or gave another operator."""
    kept = {(node.name, node.target) for node in _all_nodes(after)}
    nodes = [node for node in before.graph.nodes if node.op not in ("placeholder", "output")]
    present = [f"has {kind}" for node in nodes if (kind := _kind_of(node)) != "a computation"]
    removed = [f"removes {_kind_of(node)}" for node in nodes if (node.name, node.target) not in kept]
    if _has_aliased_operands(before):
        present.append("has two operands that share a storage")
    return list(dict.fromkeys(["fails", *present, *removed, *after.made_by]))


def _has_aliased_operands(program: Program) -> bool:
    bases: dict[Any, Any] = {}
    for node in program.operations:
        operands = node.all_input_nodes
        if len({bases.get(each, each) for each in operands}) < len(operands):
            return True
        if getattr(node.target, "is_view", False):
            bases[node] = bases.get(operands[0], operands[0])
    return False


def _all_nodes(program: Program) -> Iterator[Any]:
    yield from program.graph.nodes
    for attribute in program.attributes.values():
        if isinstance(attribute, Program):
            yield from _all_nodes(attribute)


def _kind_of(node: Any) -> str:
    if node.op == "get_attr":
        return "a stored tensor"
    if is_random(node):
        return "a random operator"
    if getattr(getattr(node.target, "_schema", None), "is_mutable", False):
        return "an in-place operator"
    if node.target in SCATTERS:
        return "a scatter"
    return "a constant" if node.target in CONSTANTS else "a computation"


def inserting_line(before: Program, apply: Callable[[Program], object]) -> tuple[CodeType, int] | None:
    """The line that first put a node into the graph, if the pass does all its inserting in one function.

    A pass that puts a node in the wrong place often never looks at the nodes that it moves it past.
    """
    lines: list[tuple[CodeType, int]] = []
    graph, create_node = before.graph, before.graph.create_node

    def create_and_note(*arguments: Any, **options: Any) -> Any:
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
        caller = next(frame for frame in frames if not frame.f_globals["__name__"].startswith(PLUMBING))
        if caller.f_globals.get("__package__") != __package__:
            lines.append((caller.f_code, caller.f_lineno))
        return create_node(*arguments, **options)

    graph.create_node = create_and_note
    apply(before)
    return lines[0] if lines and all(code is lines[0][0] for code, _ in lines) else None


def pass_arguments(program: Program, pass_name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    chosen = TORCH_PASSES.get(pass_name.partition(":")[0])
    return {**chosen.made_up(program), **options} if chosen else dict(options)


def hints(program: Program, pass_name: str, options: Mapping[str, Any]) -> Iterator[str]:
    if arguments := pass_arguments(program, pass_name, options):
        yield "the pass was called with " + ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    if writers := writers_in(program.graph):
        names = ", ".join(dict.fromkeys(map(operator_name, writers)))
        yield f"the smallest program found needs an in-place operator: {names}"
    if any(map(is_random, program.operations)):
        yield (
            "the program draws random numbers from one fixed seed, "
            "so reordering its random operators changes the result"
        )
