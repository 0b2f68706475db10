"""What this repository's own gate checks: anyorder's output must not depend on any arbitrary order."""

from pathlib import Path

from anyorder.fuzz.generate import generate
from anyorder.ir import load, to_svg, to_text
from anyorder.ir.c import emit
from anyorder.passes import Driver, Registry

TOUR = Path(__file__).parent / "ir" / "tour.air"


def optimised_programs():
    registry, texts = Registry(), []
    for seed in range(4):
        program = generate(seed, size=14).program
        for pipeline in registry.pipelines:
            list(Driver(program).run(registry[pipeline]))
        texts.append(to_text(program))
    return texts


def printed_forms():
    """The tour has every construct, but too few of each to be listed in a wrong order. Generated programs have many."""
    programs = [load(TOUR), *(generate(seed, size=20).program for seed in range(3))]
    return [(to_text(program), to_svg(program), emit(program)) for program in programs]
