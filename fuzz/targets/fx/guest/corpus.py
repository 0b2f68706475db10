"""Programs from `.pt2` and `.fx` files, and from the calls that `record` watches."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import Graph, GraphModule
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

from anyorder_guest import PassCall

from .effects import is_aten, writers_in
from .oracle import is_large
from .programs import Program, copy, from_example
from .tensors import draw_inputs
from .text import parse, text_of

_MOST_TEXT_BYTES, _MOST_ARCHIVE_BYTES = 16 << 20, 512 << 20


def examples(path: str) -> Iterator[dict[str, Any]]:
    """Several passes take only functional ATen graphs, so a program that is none comes in that form too."""
    program = _read(Path(path))
    yield {"program": program, "large": is_large(program)}
    if writers_in(program.graph) or not is_aten(program.graph):
        with contextlib.suppress(Exception):  # Not every graph can be traced again.
            yield {"text": saved_text(_functional(program)), "name": "functional", "large": is_large(program)}


def _read(path: Path) -> Program:
    is_archive = path.suffix.lower() == ".pt2"
    limit = _MOST_ARCHIVE_BYTES if is_archive else _MOST_TEXT_BYTES
    if path.stat().st_size > limit:
        raise ValueError(f"it holds more than {limit >> 20} MiB")
    if not is_archive:
        return parse(path.read_text(encoding="utf-8-sig"))
    with path.open("rb") as archive:
        return parse(saved_text(from_exported(torch.export.load(archive))))


def _functional(program: Program) -> Program:
    from torch.fx.experimental.proxy_tensor import make_fx

    exported = torch.export.export(copy(program).module, tuple(draw_inputs(program.inputs.values(), 0)))
    module = exported.run_decompositions({}).module(check_guards=False)
    with torch.no_grad():
        traced = make_fx(module)(*draw_inputs(program.inputs.values(), 0))
    functional = from_example(traced, draw_inputs(program.inputs.values(), 0))
    functional.inputs = dict(zip(functional.inputs, program.inputs.values(), strict=True))
    return functional


def saved_text(program: Program) -> str:
    """Raises if the program could not be read back, as when it calls a function of the user's."""
    text = text_of(program)
    if opaque := [each for each in parse(text).attributes.values() if isinstance(each, str)]:
        raise ValueError(f"the graph holds {opaque[0]}, which is neither a tensor nor a graph")
    return text


def from_exported(exported: Any, *_: Any, **__: Any) -> Program:
    module = exported.module(check_guards=False)
    placeholders = module.graph.find_nodes(op="placeholder")
    given = tree_leaves(exported.example_inputs) if exported.example_inputs else []
    return _flattened(module, given if len(given) == len(placeholders) else [each.meta["val"] for each in placeholders])


def from_make_fx(module: Any, tracer: Any, function: Any, *arguments: Any) -> Program:
    return _flattened(module, tree_leaves(arguments))


def from_dynamo(output_graph: Any, module: Any, example_inputs: Sequence[Any]) -> list[PassCall]:
    return [PassCall(None, graph=_flattened(module, example_inputs))]


def _flattened(module: Any, example_inputs: Sequence[Any]) -> Program:
    """A copy that takes and returns flat tuples."""
    graph = Graph()
    graph.output(tuple(tree_leaves(graph.graph_copy(module.graph, {}))))
    with _disable_current_modes():
        return from_example(GraphModule(module, graph), example_inputs)
