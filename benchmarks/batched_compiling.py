"""Variants checked per CPU second with many variants to a compiler call, against one call for each."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from itertools import count, islice

from meters import cpu_seconds

from anyorder.fuzz.generate import generate
from anyorder.ir import Result, first_difference, interpret, make_inputs, present, to_text
from anyorder.ir.c import Compiler, Variant
from anyorder.passes import Registry, transform

TARGET = 10
Case = tuple[Variant, Result]


def transformed(seed: int) -> Iterator[Case]:
    """What a campaign compiles: each distinct output of the passes and pipelines, on two presentations."""
    program, registry = generate(seed).program, Registry()
    inputs = make_inputs(program, seed)
    expected, seen = interpret(program, inputs), set()
    for presentation in (0, 1):
        for name in registry.names():
            variant = present(program, presentation).copy()
            if not transform(variant, registry[name]):
                continue
            # As in a campaign, an output that is only listed in another order is no new variant.
            if (lines := tuple(sorted(to_text(variant).splitlines()))) not in seen:
                seen.add(lines)
                yield Variant(variant, inputs, schedule=len(seen)), expected


def untransformed(seed: int) -> Iterator[Case]:
    """The worst case for batching: programs that have nothing in common."""
    program = generate(seed).program
    inputs = make_inputs(program, seed)
    yield Variant(program, inputs), interpret(program, inputs)


def seconds_to_check(compiler: Compiler, cases: list[Case], batch: int) -> float:
    start = cpu_seconds()
    for first in range(0, len(cases), batch):
        chunk = cases[first : first + batch]
        for (_, expected), run in zip(chunk, compiler.run([variant for variant, _ in chunk]), strict=True):
            if problem := run.message or first_difference(expected, run.result):
                sys.exit(f"compiled code and the interpreter disagree: {problem}")
    return cpu_seconds() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variants", type=int, default=200)
    parser.add_argument("--batch", type=int, default=200)
    options = parser.parse_args()
    compiler, ratios = Compiler.find(), []
    print("| variants | one call each, per CPU second | batched, per CPU second | ratio |\n| --- | --- | --- | --- |")
    for title, cases_of in (("outputs of the passes", transformed), ("unrelated programs", untransformed)):
        cases = list(islice((case for seed in count() for case in cases_of(seed)), options.variants))
        single = batched = 0.0
        # The two take turns, so that a change in the machine's load falls on both.
        for first in range(0, len(cases), options.batch):
            chunk = cases[first : first + options.batch]
            single += seconds_to_check(compiler, chunk, 1)
            batched += seconds_to_check(compiler, chunk, options.batch)
        ratios.append(single / batched)
        print(f"| {title} | {len(cases) / single:.1f} | {len(cases) / batched:.1f} | {ratios[-1]:.1f} |", flush=True)
    return 0 if ratios[0] >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
