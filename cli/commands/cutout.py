"""`anyorder cutout`: a region of a program, as a program of its own."""

from __future__ import annotations

import json
from pathlib import Path

import click

from anyorder import ir
from anyorder.cli import program_files
from anyorder.cli.output import FILE, say
from anyorder.cli.program_files import InputFlags, ids_of, inputs_for, read_program, split_names, write_or_print
from anyorder.cli.steps import Steps, step_options
from anyorder.harness.errors import UsageError
from anyorder.harness.paths import write_atomically

_INCONCLUSIVE = 3


@click.command()
@click.argument("file", type=FILE)
@click.option("--nodes", multiple=True, metavar="n1,s2", help="Cut out the region around these nodes and states.")
@step_options(help="Cut out the region that these passes would change.")
@click.option("-o", "--output", type=FILE, help="Write the cutout to this file instead of printing it.")
@click.option("--save-inputs", type=FILE, help="Save the inputs that the region gets when the whole program runs.")
@program_files.input_options
def command(
    file: Path, nodes: tuple[str, ...], steps: Steps, output: Path | None, save_inputs: Path | None, given: InputFlags
) -> int:
    """Cut a region out of the program in FILE, as a program that runs alone.

    The whole program is run once, to give the cutout's symbols values that they really have. Exits with 3 if the
    passes do not apply.
    """
    if not nodes and not steps.passes:
        raise UsageError("say what to cut out, with --nodes or --passes")
    source = read_program(file)
    ids = ids_of(source, split_names(nodes), file)
    if steps.passes:
        ids += steps.traced(source.program)[1].total().affected
        if not ids:
            say(f"{file}: {', '.join(steps.passes)} changed no node or state, so there is nothing to cut out")
            return _INCONCLUSIVE
    cut = ir.cutout(source.program, ids)
    sample = _sample(cut, inputs_for(source.program, given), file, save_inputs is not None)
    if sample is not None:
        editor = ir.Editor(cut.program)
        for name in ir.free_symbols(cut.program):
            if name in sample.inputs.symbols:
                editor.set_default(cut.program, name, sample.inputs.symbols[name])
        if save_inputs is not None:
            write_atomically(save_inputs, json.dumps(sample.inputs.to_data()) + "\n")
    header = f"# inputs: {', '.join(cut.inputs) or 'none'}\n# outputs: {', '.join(cut.outputs) or 'none'}\n"
    write_or_print(output, header + ir.to_text(cut.program))
    return 0


def _sample(cut: ir.Cutout, inputs: ir.Inputs, file: Path, required: bool) -> ir.Sample | None:
    try:
        sample, trouble = cut.sample(inputs), "the region does not run with these inputs"
    except ir.ExecutionError as error:
        sample, trouble = None, f"the whole program fails: {error}"
    if sample is None and required:
        raise UsageError(f"{file}: there are no inputs to save, as {trouble}")
    if sample is None:
        say(f"note: the cutout's symbols have no values, as {trouble}")
    return sample
