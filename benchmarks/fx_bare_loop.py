"""The loop that one would write in an afternoon, which `fx_campaigns.py` holds a campaign against.

It runs in an interpreter that has torch, on the campaign's own kind of program, and calls the pass in the same way.
For each listing it builds the module, applies the pass, lints the output, and compares two calls with eager mode's.
It takes a pass, and then reads numbers of CPU seconds, one on a line. For each it goes on for that long, and prints how
many variants the pass changed, and the seconds that took.
"""

import contextlib
import importlib.util
import itertools
import sys
import time
from pathlib import Path
from random import Random

import torch

ROOT = Path(__file__).resolve().parent.parent
LISTINGS = 7
"""As many as a campaign gives a program that the pass changes."""


def load(name, folder):
    spec = importlib.util.spec_from_file_location(name, ROOT / folder / "__init__.py")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def changes_by_program(pass_name):
    """How many listings the pass changed, for one program after another."""
    load("anyorder_guest", "harness/guest")
    load("fx_guest", "fuzz/targets/fx/guest")
    from fx_guest import generator, listings, passes, programs, running, tensors

    from anyorder_guest import Arranger

    importlib.import_module("torch._dynamo")
    torch.set_num_threads(1)
    chosen, gradients = passes.TORCH_PASSES[pass_name], pass_name == "min_cut"
    passes.WarmPasses()[pass_name]
    for seed in itertools.count(1):
        program, changed = generator.generate(Random(seed)), 0
        if not chosen.accepts(program):
            continue
        specs = list(program.inputs.values())
        expected = running.observe(programs.copy(program).module, specs, (1, 2), gradients)
        for listing in range(LISTINGS):
            with contextlib.suppress(Exception):
                listings.present(listed := programs.copy(program), Arranger(listing))
                attributes = {target: tensors.stored(spec) for target, spec in listed.attributes.items()}
                module, inputs = torch.fx.GraphModule(attributes, listed.graph), tensors.draw_inputs(specs, 0)
                code = module.code
                if chosen.reads_fake_values:
                    running.annotate(module, running.fake_values(module, inputs))
                output = chosen.run(module, inputs, **chosen.made_up(listed))
                if not gradients:
                    output.graph.lint()
                any(running.mismatches(expected, running.observe(output, specs, (1, 2), gradients), {}))
                changed += gradients or output.code != code
        yield changed


def main(pass_name):
    programs = changes_by_program(pass_name)
    next(programs)  # It imports what it needs.
    for seconds in sys.stdin:
        began, changed = time.process_time(), 0
        while time.process_time() - began < float(seconds):
            changed += next(programs)
        print(changed, time.process_time() - began, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
