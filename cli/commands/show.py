"""`anyorder show`: a program as text or as a picture, alone or before and after passes."""

from __future__ import annotations

from pathlib import Path

import click

from anyorder import ir
from anyorder.cli.output import FILE
from anyorder.cli.program_files import ids_of, read_program, split_names
from anyorder.cli.steps import Steps, step_options
from anyorder.harness.paths import write_atomically
from anyorder.harness.reports.diagnostic import printable


@click.command()
@click.argument("file", type=FILE)
@step_options(help="Show it before and after these passes.")
@click.option("--follow", multiple=True, metavar="n1,s2", help="Mark these nodes and states, and what becomes of them.")
@click.option("--svg", "svg_file", type=FILE, help="Write a picture to this file instead of printing the program.")
@click.option("--no-validate", is_flag=True, help="Show an invalid program too.")
def command(file: Path, steps: Steps, follow: tuple[str, ...], svg_file: Path | None, no_validate: bool) -> int:
    """Print or draw the program in FILE, a text file or a reproducer."""
    source = read_program(file, check=bool(steps.passes) or not no_validate)
    program, followed = source.program, ids_of(source, split_names(follow), file)
    if steps.passes:
        after, trace = steps.traced(program)
        _show_change(program, after, trace, ", ".join(split_names(steps.passes)), followed, svg_file)
    elif svg_file is None:
        click.echo(ir.to_text(program, dict.fromkeys(followed, "followed")), nl=False)
    else:
        write_atomically(svg_file, ir.to_svg(program, dict.fromkeys(followed, "followed")))
    return 0


def _show_change(
    before: ir.Graph, after: ir.Graph, trace: ir.Trace, name: str, followed: list[int], svg_file: Path | None
) -> None:
    total = trace.total(name)
    marks = dict.fromkeys([*followed, *total.follow(followed)], "followed")
    if svg_file is None:
        notes = total.marks()
        notes |= {id: f"replaced by {' '.join(map(total.label, heirs))}" for id, heirs in total.replaced.items()}
        notes |= {id: f"followed, {notes[id]}" if id in notes else "followed" for id in marks}
        click.echo(f"# before\n{ir.to_text(before, notes)}\n# after {name}\n{ir.to_text(after, notes)}")
    else:
        write_atomically(svg_file, ir.comparison_svg(before, after, total, marks))
    states = total.states | {state.id for state in before.all_states()}
    for step, now in trace.history(followed) if followed else [(step, ()) for step in trace.steps]:
        click.echo(f"# {step}")
        if followed:
            names = " ".join(f"{'s' if id in states else 'n'}{id}" for id in now)
            click.echo(f"#   now following {names or 'nothing'}")
    if not trace.steps:
        click.echo(f"# {name} did not apply")
    try:
        ir.validate(after)
    except ir.ValidationError as error:
        click.echo(printable(f"# the result is invalid: {error}"))
