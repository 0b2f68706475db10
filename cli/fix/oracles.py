"""Asking an IR's own oracle whether a `divergent` finding is really a wrong program in one of the orders.

A target that returns text and asserts nothing cannot say so itself. But it may hold programs that a plug-in can judge.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from anyorder.fuzz.backend import Backend
from anyorder.fuzz.model import Failure, TargetSpec, Unusable
from anyorder.fuzz.registry import open_target
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.plugins import graph_plugins
from anyorder.harness.engine.search import sampled_orders
from anyorder.harness.errors import UsageError
from anyorder.harness.guest.graphs.held import INDEX
from anyorder.harness.isolation.settings import exchange_folder

from .subject import Saved, UsersTarget

_MORE_ORDERS = 5  # A saved order shows one swap, which may be harmless where another swap is not.
_MOST_COMPARISONS = 16
_MOST_NAMED = 3


@dataclass(frozen=True)
class FaultyProgram:
    """A program is at fault in one order, and not in another."""

    message: str
    saved: Saved | None  # The reproducer whose two orders these are, if any.
    is_in_passing_order: bool


@dataclass(frozen=True)
class NoFaultFound:
    """The oracles found nothing, or could not judge."""

    checked: str  # What was and was not checked, in one line. It is empty if the target held no program.


class _Variable(NamedTuple):
    """What holds a program. A function that is called several times may hold several."""

    target: str  # The plug-in's name.
    holder: str

    def __str__(self) -> str:
        return f"the {self.target} program {self.holder}"


_Programs = dict[_Variable, list[str]]
"""The names of the files, which follow from their contents."""


def ask_oracles(subject: UsersTarget, saved: Sequence[Saved]) -> FaultyProgram | NoFaultFound:
    with contextlib.ExitStack() as exits:
        folder = Path(exits.enter_context(tempfile.TemporaryDirectory(dir=exchange_folder())))
        comparison = _ProgramComparison(subject, folder, exits)
        return comparison.first_fault(saved) or NoFaultFound(comparison.summary())


class _ProgramComparison:
    """Runs the target in some orders, and compares the programs that each variable held in two of them."""

    def __init__(self, subject: UsersTarget, folder: Path, exits: contextlib.ExitStack) -> None:
        self._subject, self._folder, self._exits = subject, folder, exits
        self._run: Callable[..., object] = exits.enter_context(subject.running())
        self._held: dict[Order, _Programs] = {}
        self._backends: dict[str, Backend] = {}
        self._verdicts: dict[tuple[str, str], Failure | None] = {}
        self._compared: set[_Variable] = set()
        self._why_unjudged: dict[_Variable, str] = {}

    def first_fault(self, saved: Sequence[Saved]) -> FaultyProgram | None:
        for reproducer, failing, passing in self._pairs_of_orders(saved):
            for suspect, reference in ((failing, passing), (passing, failing)):
                if fault := self._describe_fault(self._programs(suspect), self._programs(reference)):
                    return FaultyProgram(fault, reproducer, is_in_passing_order=suspect is passing)
        return None

    def _pairs_of_orders(self, saved: Sequence[Saved]) -> Iterator[tuple[Saved | None, Order, Order]]:
        yield from ((each, *self._subject.orders_of(each)) for each in saved)
        if any(self._held.values()):
            _, base = self._subject.orders_of(saved[0])
            yield from ((None, order, base) for order in itertools.islice(sampled_orders(base, {}, 1), _MORE_ORDERS))

    def _programs(self, order: Order) -> _Programs:
        if order not in self._held:
            subject, index = self._subject, self._folder / INDEX
            index.write_text("[]")  # A run that dies writes none.
            plugins = graph_plugins(("graphs", *subject.vary), subject.folder)
            self._run(order, save_held={"source": subject.source, "plugins": plugins, "folder": str(self._folder)})
            self._held[order] = {}
            for entry in json.loads(index.read_bytes()):
                variable = _Variable(entry["target"], entry["holder"])
                if "file" in entry:
                    self._held[order].setdefault(variable, []).append(entry["file"])
                else:
                    self._why_unjudged[variable] = f"it cannot be saved: {entry['error']}"
        return self._held[order]

    def _describe_fault(self, suspects: _Programs, references: _Programs) -> str | None:
        for variable, files in suspects.items():
            if variable not in references:
                self._why_unjudged.setdefault(variable, "it exists in only some orders")
                continue
            for file in files:
                if failure := self._failure_against_all(variable, references[variable], file):
                    return f"{variable} fails in one order and not in another ({failure.kind}): {failure.message}"
        return None

    def _failure_against_all(self, variable: _Variable, references: list[str], suspect: str) -> Failure | None:
        """Several programs in one variable may only have been made in another order, so one match is enough."""
        failure = None
        for reference in references:
            if suspect in references or (failure := self._judge(variable, reference, suspect)) is None:
                return None
        return failure

    def _judge(self, variable: _Variable, reference: str, suspect: str) -> Failure | None:
        if (reference, suspect) not in self._verdicts:
            self._verdicts[reference, suspect] = None
            try:
                if len(self._verdicts) > _MOST_COMPARISONS:
                    raise Unusable(f"the limit of {_MOST_COMPARISONS} comparisons was reached")
                files = self._folder / reference, self._folder / suspect
                self._verdicts[reference, suspect] = self._backend(variable.target).judge_saved(*files)
                self._compared.add(variable)
            except (Unusable, UsageError) as why:
                self._why_unjudged.setdefault(variable, str(why))
        return self._verdicts[reference, suspect]

    def _backend(self, name: str) -> Backend:
        if name not in self._backends:
            spec = TargetSpec(name, python=self._subject.python, compile=False, path=(str(self._subject.folder),))
            self._backends[name] = self._exits.enter_context(contextlib.closing(open_target(spec)))
        return self._backends[name]

    def summary(self) -> str:
        variables = dict.fromkeys(
            [*self._why_unjudged, *sorted(self._compared), *itertools.chain(*self._held.values())]
        )
        more = [f"and {len(variables) - _MOST_NAMED} more"] if len(variables) > _MOST_NAMED else []
        return "; ".join([*map(self._summary_of, itertools.islice(variables, _MOST_NAMED)), *more])

    def _summary_of(self, variable: _Variable) -> str:
        if variable in self._why_unjudged:
            return f"no verdict on {variable}: {self._why_unjudged[variable]}"
        agreement = "is valid and computes the same" if variable in self._compared else "is identical"
        return f"{variable} {agreement} in the {len(self._held)} orders tried"
