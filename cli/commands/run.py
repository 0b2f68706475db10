"""`anyorder run`: run one program."""

from __future__ import annotations

import json
from pathlib import Path

import click
import numpy as np

from anyorder import ir
from anyorder.cli.output import FILE, say
from anyorder.cli.program_files import InputFlags, input_options, inputs_for, read_program
from anyorder.harness.errors import UsageError
from anyorder.harness.paths import write_atomically
from anyorder.harness.reports.diagnostic import printable
from anyorder.ir.c import Compiler, Variant
from anyorder.ir.interpreter import DEFAULT_BUDGET

_FAILED, _INCONCLUSIVE = 1, 3
_INEXACT_TOLERANCE = 1e-5  # About a hundred roundings to float32.


@click.command()
@click.argument("file", type=FILE)
@input_options
@click.option("--indices", is_flag=True, help="Make up integer arrays that are valid as indices.")
@click.option("--summaries", is_flag=True, help="Also check the outer memlets of maps and nested graphs.")
@click.option("--compile", "compiled", is_flag=True, help="Also compile it to C, and compare the results.")
@click.option("--budget", type=click.IntRange(1), default=DEFAULT_BUDGET, show_default=True, help="Most steps to take.")
@click.option("--json", "json_file", type=FILE, help="Also write the inputs and the outcome to this file.")
def command(
    file: Path, given: InputFlags, indices: bool, summaries: bool, compiled: bool, budget: int, json_file: Path | None
) -> int:
    """Interpret the program in FILE, and print its arguments afterwards.

    Exits with 1 if the result is undefined (a race, an uninitialised read, an access out of bounds) or the compiled
    program disagrees, and with 3 if the budget ran out.
    """
    program = read_program(file).program
    compiler = Compiler.find() if compiled else None
    inputs = inputs_for(program, given, indices)
    report: dict[str, object] = {"format": 1, "inputs": inputs.to_data()}
    try:
        result = ir.interpret(program, inputs, budget, summaries)
        _print_symbols(inputs)
        _print(result, inputs)
        report |= {"arrays": ir.Inputs(arrays=result.arrays).to_data()["arrays"], "effects": result.effects}
        if compiler is not None:
            _compare_with_c(compiler, program, inputs, result)
        status = 0
    except ir.ExecutionError as error:
        if error.kind == "input":
            raise UsageError(f"{given.inputs_file or file}: {error.reason}") from None
        if error.kind != "compiled":
            _print_symbols(inputs)
        say(f"{file}: {error}")
        report["error"] = {"kind": error.kind, "reason": error.reason, "ids": error.ids}
        status = _INCONCLUSIVE if error.kind == "budget" else _FAILED
    if json_file is not None:
        write_atomically(json_file, json.dumps(report) + "\n")
    return status


def _print_symbols(inputs: ir.Inputs) -> None:
    if inputs.symbols:
        click.echo("with " + ", ".join(f"{name} = {value}" for name, value in sorted(inputs.symbols.items())))


def _print(result: ir.Result, inputs: ir.Inputs) -> None:
    for name, array in result.arrays.items():
        unchanged = "  (unchanged)" if array.tobytes() == inputs.arrays[name].tobytes() else ""
        values = np.array2string(array, max_line_width=120, separator=", ", prefix=f"{name} = ", floatmode="unique")
        click.echo(f"{name} = {values}{unchanged}")
    for label, seen in result.effects:
        click.echo(printable(f"effect {label}({', '.join(map(str, seen))})"))


def _compare_with_c(compiler: Compiler, program: ir.Graph, inputs: ir.Inputs, expected: ir.Result) -> None:
    (run,) = compiler.run([Variant(program, inputs)])
    if run.status != "ok":
        raise ir.ExecutionError("compiled", f"compiled C: {run.status}: {run.message}")
    if difference := ir.first_difference(expected, run.result, 0 if expected.exact else _INEXACT_TOLERANCE):
        raise ir.ExecutionError("compiled", f"compiled C disagrees: {difference}")
    click.echo("compiled C agrees" if expected.exact else f"compiled C agrees to within {_INEXACT_TOLERANCE}")
