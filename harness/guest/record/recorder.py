"""Runs inside the user's own command, and saves each graph that their code hands to a pass.

The plug-in's class says which calls those are. Whatever goes wrong here is noted for the host, and never raised.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..core import hooks, loading
from ..graphs.arguments import graphs_among
from ..graphs.libraries import GraphLibrary
from .literals import literal


class PassCall(NamedTuple):
    """A pass that a call runs, as the functions in a plug-in's `entries` tell it."""

    name: Any
    """Its name in `passes()`; or the function or class itself, if it is the user's own; or None for no pass."""
    options: Mapping[str, Any] = {}
    graph: Any = None
    """By default, the first graph among the call's arguments."""


PassesOf = Callable[..., Iterable[PassCall]]


def enter(settings: Mapping[str, Any]) -> None:
    """Called as each Python of the command starts."""
    recorder = Recorder(Path(settings["spool"]), Path(settings["folder"]))
    loading.when_needed(settings["plugin"], functools.partial(recorder.watch, settings["plugin"]))


class Recorder:
    """Writes each graph to a file in `spool`, and one line about it to the log of its thread."""

    def __init__(self, spool: Path, start_folder: Path) -> None:
        self._spool, self._start_folder = spool, start_folder
        self._thread = threading.local()

    def watch(self, plugin: loading.Plugin) -> None:
        search_path = list(sys.path)
        with self._noting_errors("unloadable"):
            self._library = GraphLibrary(dialect := loading.class_of(plugin)())
            if not (hasattr(dialect, "graph_of") and (hasattr(dialect, "entries") or hasattr(dialect, "passes"))):
                raise TypeError(f"to be recorded, {type(dialect).__name__} needs graph_of(), and passes() or `entries`")
            for reference, passes_of in _entries(dialect):
                hooks.intercept(reference, functools.partial(self._call, passes_of))
            for reference, graph_in in getattr(dialect, "producers", {}).items():
                hooks.intercept(reference, functools.partial(self._produce, graph_in))
        sys.path[:] = search_path

    def _call(self, passes_of: PassesOf, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        """Only the outermost pass is recorded. Those that it runs get graphs of its making."""
        __tracebackhide__ = True  # For pytest, whose report then looks as it does without us.
        with self._entered() as is_outermost:
            if is_outermost:
                with self._recording():
                    calls = [PassCall(*each) for each in passes_of(*arguments, **options)]
                    self._record(calls, [*arguments, *options.values()])
            return function(*arguments, **options)

    def _produce(
        self, graph_in: Callable[..., Any], function: Callable[..., Any], /, *arguments: Any, **options: Any
    ) -> Any:
        """For a call that returns a graph."""
        __tracebackhide__ = True
        with self._entered() as is_outermost:
            result = function(*arguments, **options)
            if is_outermost:
                with self._recording():
                    self._record([PassCall(None, graph=graph_in(result, *arguments, **options))], [])
            return result

    @contextlib.contextmanager
    def _entered(self) -> Iterator[bool]:
        """Gives whether this is the outermost of the watched calls."""
        was_inside = getattr(self._thread, "is_inside", False)
        self._thread.is_inside = True
        try:
            yield not was_inside
        finally:
            self._thread.is_inside = was_inside

    @contextlib.contextmanager
    def _recording(self) -> Iterator[None]:
        with self._noting_errors("error"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield

    def _record(self, calls: list[PassCall], arguments: list[Any]) -> None:
        graph = next((each for each in self._graphs(calls, arguments) if each is not None), None) if calls else None
        if graph is None:
            return
        name, content = self._library.saved(graph)
        if not (self._spool / name).exists():
            partial = self._spool / f"{_writer()}.partial"
            partial.write_bytes(content)
            partial.replace(self._spool / name)
        self._log({"file": name, "passes": [self._described(each) for each in calls if each.name is not None]})

    def _graphs(self, calls: list[PassCall], arguments: list[Any]) -> Iterator[Any]:
        yield from (call.graph for call in calls)
        yield from (each.graph for each in graphs_among(arguments, [self._library], lambda _: True))
        yield from map(self._library.unpack, arguments)

    def _described(self, call: PassCall) -> dict[str, Any]:
        literals = {name: literal(value) for name, value in sorted(call.options.items())}
        options = {name: text for name, text in literals.items() if text is not None}
        if isinstance(call.name, str):
            return {"name": call.name, "options": options}
        home = call.name.__module__
        file = Path(getattr(sys.modules.get(home), "__file__", None) or "__main__").resolve()
        module = file.stem if home == "__main__" else home
        root = file.parents[min(module.count(".") + (file.stem == "__init__"), len(file.parents) - 1)]
        folder = root.relative_to(self._start_folder).as_posix() if root.is_relative_to(self._start_folder) else ""
        return {"name": f"{module}:{call.name.__qualname__}", "options": options, "folder": folder}

    @contextlib.contextmanager
    def _noting_errors(self, key: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._log({key: f"{type(error).__name__}: {error}"})

    def _log(self, line: Mapping[str, Any]) -> None:
        # If the spool is gone, the recording has ended and this process has outlived it.
        with contextlib.suppress(OSError), (self._spool / f"{_writer()}.log").open("a", encoding="utf-8") as log:
            log.write(json.dumps(line) + "\n")


def _writer() -> str:
    return f"{os.getpid()}-{threading.get_ident()}"


def _entries(dialect: Any) -> Iterator[tuple[str, PassesOf]]:
    """The calls that hand a graph to a pass. By default they are those of the functions in `passes()`."""
    if hasattr(dialect, "entries"):
        for reference, meaning in dialect.entries.items():
            yield reference, meaning if callable(meaning) else functools.partial(_without_options, meaning)
        return
    for name, function in dialect.passes().items():
        if inspect.isfunction(function):
            yield f"{function.__module__}:{function.__qualname__}", functools.partial(_with_options, name, function)


def _without_options(name: str, /, *_: Any, **__: Any) -> list[PassCall]:
    return [PassCall(name)]


def _with_options(name: str, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> list[PassCall]:
    """The arguments after the program are the options."""
    parameters = inspect.signature(function).parameters.values()
    positional = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return [PassCall(name, {**dict(zip(positional[1:], arguments[1:], strict=False)), **options})]
