"""anyorder's own IR as a `Dialect`, for a transformation of it that is no `Pass`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache, partial
from random import Random
from typing import Any

from anyorder import ir
from anyorder.fuzz.generate import generate
from anyorder.fuzz.model import Subject
from anyorder.fuzz.targets.air.edits import EDITS, Edit
from anyorder.fuzz.targets.air.listing import unlisted
from anyorder.fuzz.targets.air.oracle import Oracle
from anyorder.fuzz.targets.air.tidy import scopes_in, tidy
from anyorder.ir.graph import rebuild
from anyorder_guest import Arranger

_QUERIES = ("in_edges", "out_edges", "all_edges", "predecessors", "successors", "sources", "sinks")


@lru_cache(maxsize=64)
def _oracle(text: str, seed: int) -> Oracle:
    # With an origin, a program whose arithmetic rounds is compared with a tolerance, and not refused.
    return Oracle(Subject(text, inputs={"seed": seed}, origin="a dialect"), summaries=False)


class AirDialect:
    """Brings the generator, the interpreter and the reducer's edits. A subclass adds `passes()`."""

    suffix = ".air"
    plumbing = ("anyorder.",)
    accessors = (
        *((ir.State, name) for name in (*_QUERIES, "nodes", "edges", "accesses", "edges_at", "children", "body")),
        *((ir.Graph, name) for name in (*_QUERIES, "states", "transitions", "accesses")),
    )

    def parse(self, text: str) -> ir.Graph:
        return ir.parse(text)

    def print(self, program: ir.Graph) -> str:
        return ir.to_text(program)

    def present(self, program: ir.Graph, arrange: Arranger) -> ir.Graph:
        def arranged(kind: str, items: list[Any], owner: ir.Graph | ir.State) -> Any:
            return arrange(kind, items, where=str(owner.parent or owner.name if isinstance(owner, ir.Graph) else owner))

        return rebuild(program, arranged)

    def compare(self, before: ir.Graph, after: ir.Graph, rng: Random) -> dict[str, str] | None:
        failure = _oracle(ir.to_text(before), rng.getrandbits(31)).judge(ir.to_text(after))
        if failure is None:
            return None
        return {"kind": failure.kind, "message": failure.message, "signature": failure.signature}

    def is_rewritten(self, before: ir.Graph, after: ir.Graph) -> bool:
        return unlisted(ir.to_text(before)) != unlisted(ir.to_text(after))

    def generate(self, rng: Random) -> ir.Graph:
        return generate(rng.getrandbits(31)).program

    def size(self, program: ir.Graph) -> tuple[int, int]:
        return program.node_count(), len(program.all_states())

    def smaller(self, program: ir.Graph) -> Iterator[partial[ir.Graph | None]]:
        symbols = ir.make_inputs(program, 0).symbols
        for edit in EDITS:
            for place, _ in enumerate(edit.actions(ir.Editor(program), symbols)):
                yield partial(_edited, program, edit, symbols, place)


def _edited(program: ir.Graph, edit: Edit, symbols: Any, place: int) -> ir.Graph | None:
    editor = ir.Editor(program.copy())
    scopes = scopes_in(editor.program)
    try:
        list(edit.actions(editor, symbols))[place]()
        tidy(editor, scopes)
    except (ir.IRError, LookupError, ValueError):  # An edit is made blindly, and may not fit.
        return None
    return editor.program
