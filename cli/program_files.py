"""What the commands that work on one program share: reading it, naming its parts, and giving it inputs."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import click

from anyorder import ir
from anyorder.cli.output import FILE, option_group
from anyorder.harness.errors import UsageError
from anyorder.harness.paths import write_atomically
from anyorder.harness.stored.reproducer import Reproducer
from anyorder.ir.formats.parser import ParsedFile, load_source, read_source

_MAX_INPUT_BYTES = 256 * 2**20  # The JSON of one container of the largest size that can run.


class InputFlags(NamedTuple):
    """What a command line says of a program's inputs."""

    settings: tuple[str, ...]
    inputs_file: Path | None
    seed: int


input_options = option_group(
    "given",
    InputFlags,
    click.option("--set", "settings", multiple=True, metavar="SYMBOL=VALUE", help="Give a symbol a value."),
    click.option("--inputs", "inputs_file", type=FILE, help="JSON with values; the rest is made up."),
    click.option("--seed", type=int, default=0, show_default=True, help="Seed of the made-up inputs."),
)


def read_program(path: Path, check: bool = True) -> ParsedFile:
    """The program in a text file or in a reproducer."""
    if path.suffix != ".toml":
        return load_source(path, check)
    stored = Reproducer.load(path).program
    if stored.get("format", "ir") != "ir" or not isinstance(stored.get("text"), str):
        raise UsageError(f"{path}: this reproducer holds no program in anyorder's text format")
    return read_source(stored["text"], f"{path}, program.text", check)


def split_names(values: Iterable[str]) -> list[str]:
    return [name for value in values for name in value.replace(",", " ").split()]


def ids_of(source: ParsedFile, names: Iterable[str], path: Path) -> list[int]:
    """Nodes and states by the names that the file gives them, or else by those that `show` prints."""
    printed = {f"{'s' if isinstance(each, ir.State) else 'n'}{id}": [id] for id, each in source.program.by_id().items()}
    ids = []
    for name in names:
        found = source.names.get(name, [])
        if len(found) != 1:
            found = printed.get(name, found)
        if not found:
            raise UsageError(f"{path}: there is no node or state called {name}; `anyorder show` prints their names")
        if len(found) > 1:
            raise UsageError(
                f"{path}: several nodes or states are called {name}; use a name that `anyorder show` prints"
            )
        ids += found
    return ids


def inputs_for(program: ir.Graph, flags: InputFlags, indices: bool = False) -> ir.Inputs:
    given = ir.Inputs() if flags.inputs_file is None else _read_inputs(flags.inputs_file, program)
    symbols = given.symbols | dict(map(_setting, flags.settings))
    for name, value in symbols.items():
        if name not in program.symbols:
            raise UsageError(f"the program has no symbol {name}; it has {', '.join(program.symbols) or 'none'}")
        if isinstance(value, float) and not ir.DTYPES[program.symbols[name]].is_float:
            raise UsageError(f"the symbol {name} is an integer, and {value} is not")
    for name, array in given.arrays.items():
        for size, length in zip(program.containers[name].shape, array.shape, strict=False):
            if size.op == "name":
                symbols.setdefault(size.name, length)
    return ir.make_inputs(program, flags.seed, symbols, given.arrays, indices)


def write_or_print(output: Path | None, text: str) -> None:
    if output is None:
        click.echo(text, nl=False)
    else:
        write_atomically(output, text)


def _setting(text: str) -> tuple[str, int | float]:
    name, _, value = text.partition("=")
    try:
        number = ir.parse_expr(value)
    except ir.ParseError:
        number = None
    if number is None or number.op != "const":
        raise UsageError(f"--set {text}: expected SYMBOL=NUMBER, such as N=8")
    return name.strip(), number.number


def _read_inputs(path: Path, program: ir.Graph) -> ir.Inputs:
    if path.stat().st_size > _MAX_INPUT_BYTES:
        raise UsageError(f"{path}: the file is larger than {_MAX_INPUT_BYTES >> 20} MiB")
    dtypes = {container.name: container.dtype for container in program.arguments()}
    try:
        return ir.Inputs.from_data(_with_dtypes(json.loads(path.read_text(encoding="utf-8-sig")), dtypes))
    except (ir.IRError, ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None


def _with_dtypes(data: object, dtypes: dict[str, str]) -> dict[str, object]:
    """People may write an array as a plain list, and a scalar as a plain number."""
    if not isinstance(data, dict) or not set(data) <= {"format", "symbols", "arrays"}:
        raise ValueError('expected an object with "symbols", "arrays" or both')
    arrays = data.get("arrays", {})
    if not isinstance(arrays, dict):
        raise ValueError('"arrays" must be an object')
    typed = {}
    for name, values in arrays.items():
        if name not in dtypes:
            raise ValueError(f"the program has no argument {name}; it has {', '.join(dtypes) or 'none'}")
        listed = values if isinstance(values, list) else [values]
        typed[name] = values if isinstance(values, dict) else {"dtype": dtypes[name], "values": listed}
    return {**data, "arrays": typed}
