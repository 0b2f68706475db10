"""The class that tells anyorder about xDSL."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Any, ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import DiagnosticException

from anyorder_guest import Call, Declined, Role

from . import corpus, damage, edit_log, listings, mutation, passes, programs, reduction, script
from .dominance import check_dominance
from .interpreter import Behaviour, NotRunnable
from .programs import MlirProgram

_APPLYING = ("apply", "apply_to_clone", "rewrite_module")


class Xdsl:
    """Its programs are modules, which its passes change in place. `docs/reference/xdsl.md` gives the rules."""

    package = "xdsl"
    suffix = ".mlir"
    returns = "in place"
    declines = (Exception,)
    """A pass that is given a dialect it was not written for refuses it with whatever error comes first."""
    rejections = (DiagnosticException,)
    """`xdsl-opt` verifies after each pass, and lit tests expect that error for input that a pass cannot lower."""
    effort: ClassVar = {"orders": 2, "listings_per_turn": 16, "reduction_runs": 600}
    entries: ClassVar = {"xdsl.passes:ModulePass.apply": passes.called_pass}

    parse = staticmethod(programs.parse)
    print = staticmethod(programs.generic_text)
    show = staticmethod(programs.readable_text)
    copy = staticmethod(programs.copy)
    read = staticmethod(corpus.examples)
    present = staticmethod(listings.present)
    viewing = staticmethod(listings.viewing)
    as_pass = staticmethod(passes.as_pass)
    mutate = staticmethod(mutation.near_miss)
    size = staticmethod(reduction.size)
    smaller = staticmethod(reduction.smaller)
    export = staticmethod(script.files)

    def configure(self, options: Mapping[str, str], folders: Sequence[str]) -> None:
        passes.remember_traits()

    def passes(self) -> Mapping[str, Any]:
        return passes.RegisteredPasses()

    def validate(self, program: MlirProgram) -> None:
        program.module.verify()
        check_dominance(program.module)

    def faulty_edit(
        self, before: MlirProgram, apply: Callable[[MlirProgram], object], rng: Random
    ) -> edit_log.Line | None:
        output = programs.copy(before)
        line = edit_log.DominanceLog(output.module).faulty_line(lambda: apply(output))
        try:
            self.validate(output)
        except Exception:
            return line
        return edit_log.ResultLog(before.module, script.input_seed(rng)).faulty_line(lambda: apply(before))

    def compare(self, before: MlirProgram, after: MlirProgram, rng: Random) -> str | None:
        seed, known = script.input_seed(rng), before.analyses.behaviours
        if after.may_compute_otherwise:
            raise Declined
        try:
            if seed not in known:
                known[seed] = Behaviour(before.module, seed)
            return None if after is before else known[seed].difference(after.module)
        except NotRunnable:
            raise Declined from None

    def damage(self, program: MlirProgram, rng: Random) -> Any:
        return damage.damaged(program)

    def summary(self, program: MlirProgram) -> Mapping[str, int]:
        return Counter(op.name for op in program.module.walk())

    def picture(self, program: MlirProgram) -> tuple[dict[int, str], list[tuple[int, int, str]]]:
        """An operation has an edge from each that it uses, or else from the one that holds it."""
        numbers = {op: number for number, op in enumerate(program.module.body.walk())}
        edges = []
        for op, number in numbers.items():
            edges += [(numbers[value.owner], number, "") for value in op.operands if value.owner in numbers]
            if op.parent_op() in numbers and not any(value.owner in numbers for value in op.operands):
                edges.append((numbers[op.parent_op()], number, "holds"))
        return {number: listings.label_of(op) for op, number in numbers.items()}, edges

    def graph_of(self, value: Any) -> Any:
        return value if type(value) is ModuleOp and getattr(value, "parent", None) is None else None

    def program_of(self, module: Any) -> MlirProgram:
        return MlirProgram(module)

    def role_of(self, call: Call) -> Role:
        if call.function in _APPLYING:
            return Role.HANDS_OVER
        if call.function == "verify":
            return Role.IGNORES
        is_in_a_pass = call.module.startswith(("xdsl.transforms.", "xdsl.backend."))
        return Role.READS if call.default is Role.HANDS_OVER and not is_in_a_pass else call.default
