"""Hypothesis under the engine: the same examples in every order, and no verdict that depends on the clock."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .core import control
from .graphs.views import replaced

_PINNED = "_hypothesis_internal_use_reproduce_failure"  # Where `@reproduce_failure` leaves its arguments.


def _as_one_example(execute: Callable[..., Any]) -> Callable[..., Any]:
    """Hypothesis reruns an example to confirm and shrink it, so each run must meet the same orders."""

    @functools.wraps(execute)
    def example(*arguments: Any, **options: Any) -> Any:
        for use in control.state.variant.uses.values():
            use.count = 0
        return execute(*arguments, **options)

    return example


def _seed(core: Any, seed: int) -> None:
    core.global_force_seed = core.global_force_seed or seed  # This also turns its database off.
    # It mixes in literals from the loaded modules, so any edit would give a replay other examples.
    providers = sys.modules.get("hypothesis.internal.conjecture.providers")
    if providers is not None and hasattr(providers, "_local_constants"):
        vars(providers)["_get_local_constants"] = lambda: vars(providers)["_local_constants"]


def _overridden(setting: Any, change: Callable[[Any], Any]) -> property:
    return property(lambda settings: change(setting.__get__(settings, type(settings))), setting.__set__)


@contextlib.contextmanager
def steady(test: Any, seed: int, shrinks: bool, only: Sequence[str]) -> Iterator[None]:
    """`only` is empty, or Hypothesis's version and its code for the one example to run.

    The settings are changed in their class, which also reaches state machines and a `@given` inside a test.
    """
    hypothesis = sys.modules.get("hypothesis")
    if hypothesis is None:
        yield
        return
    core = importlib.import_module("hypothesis.core")
    _seed(core, seed)
    wanted = ("explicit", "generate", *["shrink"] * shrinks)
    changes: dict[str, Callable[[Any], Any]] = {
        "deadline": lambda _: None,
        "phases": lambda given: tuple(phase for phase in given if phase.name in wanted),
        "print_blob": lambda _: True,
        "report_multiple_bugs": lambda _: False,
        "suppress_health_check": lambda _: tuple(hypothesis.HealthCheck),
    }
    settings, runner = hypothesis.settings, core.StateForActualGivenExecution
    with contextlib.ExitStack() as undo:
        for name, change in changes.items():
            own = vars(settings)[name]
            type.__setattr__(settings, name, _overridden(own, change))  # Its metaclass refuses.
            undo.callback(type.__setattr__, settings, name, own)
        undo.enter_context(replaced(runner, "execute_once", _as_one_example(runner.execute_once)))
        if only and only[0] == hypothesis.__version__ and hasattr(test, _PINNED):
            undo.callback(setattr, test, _PINNED, getattr(test, _PINNED))
            setattr(test, _PINNED, (only[0], only[1].encode()))
        yield
