"""A module as a program: its text, the names of its values, and the order of its use-lists."""

from __future__ import annotations

import functools
import io
import itertools
import re
from dataclasses import dataclass, field
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.universe import Universe

from . import use_lists

_USE_LIST = re.compile(r"^// USE-LIST (\d+): ([\d ]+)$", re.MULTILINE)


@dataclass
class Analyses:
    """What is worked out once for a program as written, and shared by its copies."""

    needs: list[list[list[int]]] | None = None
    """For each operation of each block, the positions of those that must come earlier."""
    behaviours: dict[int, Any] = field(default_factory=dict)
    """What it computes, by the seed of its inputs."""


@dataclass
class MlirProgram:
    """MLIR text does not show the order of a use-list, so those in another order than the parser's get a comment."""

    module: ModuleOp
    use_orders: dict[Any, list[Any]] = field(default_factory=dict)
    """The uses of each value whose use-list was put in another order."""
    analyses: Analyses = field(default_factory=Analyses)
    has_moved: bool = False
    """Whether its operations are listed otherwise than they were written."""
    may_compute_otherwise: bool = False
    """Whether it has been through a pass that is not meant to keep its results."""


@functools.cache
def universe() -> Universe:
    """The dialects and passes of xDSL, and of every package with an `xdsl.universe` entry point."""
    return Universe.get_multiverse()


@functools.cache
def context(allow_unregistered: bool = True) -> Context:
    made = Context(allow_unregistered=allow_unregistered)
    for name, load in universe().all_dialects.items():
        made.register_dialect(name, load)
    return made


def parse(text: str) -> MlirProgram:
    module = Parser(context(), text).parse_module()
    _name_values(module)
    return _with_use_orders(module, {int(at): list(map(int, order.split())) for at, order in _USE_LIST.findall(text)})


def copy(program: MlirProgram) -> MlirProgram:
    return _with_use_orders(program.module.clone(), numbered_use_orders(program), program.analyses)


def _with_use_orders(module: ModuleOp, orders: dict[int, list[int]], analyses: Analyses | None = None) -> MlirProgram:
    return MlirProgram(module, use_lists.impose_orders(module, orders), analyses or Analyses())


def _name_values(module: ModuleOp) -> None:
    """With a name of its own, a value is known again after operations have been moved or removed."""
    values = list(use_lists.values_in(module))
    written, taken = {value.name_hint for value in values}, set[str]()
    numbers = itertools.count()
    for value in values:
        if value.name_hint is None or value.name_hint in taken:
            names = (f"{value.name_hint or 'v'}{number}" for number in numbers)
            value.name_hint = next(name for name in names if name not in written and name not in taken)
        taken.add(value.name_hint)


def numbered_use_orders(program: MlirProgram) -> dict[int, list[int]]:
    """Those of `use_orders` that no pass has changed since, in the form that `use_lists.impose_orders` takes."""
    if not program.use_orders:
        return {}
    orders = {}
    for number, (value, parsed) in enumerate(use_lists.as_parsed(program.module).items()):
        uses = program.use_orders.get(value)
        if uses and uses == list(value.uses) and len(uses) == len(parsed) and uses != parsed:
            positions = {use: position for position, use in enumerate(parsed)}
            orders[number] = [positions[use] for use in uses]
    return orders


def generic_text(program: MlirProgram) -> str:
    """The generic form holds everything, whereas a custom one may drop an attribute or fail to parse."""
    return _use_list_comments(program) + module_text(program.module, is_generic=True)


def readable_text(program: MlirProgram) -> str:
    """The custom form, if it reads back as the same module."""
    generic = module_text(program.module, is_generic=True)
    try:
        custom = module_text(program.module, is_generic=False)
        is_faithful = module_text(Parser(context(), custom).parse_module(), is_generic=True) == generic
    except Exception:
        is_faithful = False
    return _use_list_comments(program) + (custom if is_faithful else generic)


def module_text(module: Any, is_generic: bool) -> str:
    Printer(stream=(stream := io.StringIO()), print_generic_format=is_generic).print_op(module)
    return stream.getvalue() + "\n"


def _use_list_comments(program: MlirProgram) -> str:
    orders = numbered_use_orders(program)
    return "".join(f"// USE-LIST {number}: {' '.join(map(str, order))}\n" for number, order in orders.items())
