"""Holds compiled C against the interpreter, for outputs that the interpreter found correct."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from functools import cache

from anyorder import ir
from anyorder.fuzz.model import Audit, AuditSample, Failure
from anyorder.fuzz.targets.air.listing import unlisted
from anyorder.fuzz.targets.air.oracle import Oracle, parsed
from anyorder.harness.errors import UsageError
from anyorder.ir import c

BACK_END = "the C back end"


@cache
def find_compiler() -> c.Compiler:
    try:
        return c.Compiler.find()
    except c.NoCompilerError as error:
        raise UsageError(f"{error}; or add --no-compile to go on with the interpreter alone") from None


def compare_compiled(samples: Sequence[AuditSample]) -> Audit:
    # Two presentations mostly give one graph listed in two ways, and the schedule is varied anyway.
    distinct = {_unlisted(sample): position for position, sample in reversed(list(enumerate(samples)))}
    positions = sorted(distinct.values())
    judged = [(samples[position], oracle) for position in positions if (oracle := samples[position].oracle)]
    variants = [c.Variant(parsed(each.result.program or ""), oracle.inputs, _schedule(each)) for each, oracle in judged]
    runs = find_compiler().run(variants)
    verdicts = {
        position: _verdict(run, oracle) for position, run, (_, oracle) in zip(positions, runs, judged, strict=True)
    }
    return Audit({position: failure for position, failure in verdicts.items() if failure}, {"compiled": len(runs)})


def _unlisted(sample: AuditSample) -> tuple[str, ...]:
    return sample.case.subject.text, unlisted(sample.result.program or "")


def _schedule(sample: AuditSample) -> int:
    """Follows from the variant and the inputs' seed, both of which a reproducer keeps."""
    return zlib.crc32(repr((sample.variant, sample.case.subject.inputs.get("seed"))).encode())


def _verdict(run: c.CompiledRun, oracle: Oracle) -> Failure | None:
    if run.status == "rejected":
        return Failure("invalid", f"the C code does not compile: {run.message}", "rejected", BACK_END)
    if run.status != "ok":
        return Failure("hang" if run.status == "hung" else "crash", run.message, "compiled", BACK_END)
    difference = ir.first_difference(oracle.expected, run.result, oracle.tolerance)
    return None if difference is None else Failure("wrong", f"compiled, {difference}", "compiled", BACK_END)
