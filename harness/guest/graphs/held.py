"""Saves the programs that the target's own code held, so that `anyorder fix` can ask their IR's oracle about them."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
from collections.abc import Mapping, Sequence
from types import FrameType
from typing import Any

from ..core import control, loading
from ..core.native import real_id
from .arguments import FoundGraph, graphs_among
from .libraries import GraphLibrary

INDEX = "held.json"
_MOST_PROGRAMS = 32


class HeldPrograms:
    """Takes each graph that is in a variable of the target's own code as a function of that returns.

    The graphs are saved in `folder` as they are when the run ends. `INDEX` lists them: the plug-in's `target` name,
    the `holder` variable, and either the `file` or the `error` that saving raised. `source` is the target's own file,
    or else its module.
    """

    def __init__(self, source: str, plugins: Sequence[loading.Plugin], folder: str) -> None:
        self._source, self._plugins, self._folder = source, plugins, folder
        self._target_names: dict[GraphLibrary, str] = {}
        self._graphs: dict[int, FoundGraph] = {}
        self._holders: dict[int, str] = {}
        self._globals: Mapping[str, object] = {}

    def __enter__(self) -> None:
        for plugin in self._plugins:
            loading.when_needed(plugin, functools.partial(self._load, plugin))
        sys.settrace(self._on_call)

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)
        self._take(self._globals, "the module")
        with control.paused():
            entries = [{"holder": self._holders[key], **self._saved(each)} for key, each in self._graphs.items()]
        self._write(INDEX, json.dumps(entries).encode())

    def _load(self, plugin: loading.Plugin) -> None:
        with control.paused(), contextlib.suppress(Exception):  # An error would be raised in the user's `import`.
            library = GraphLibrary(loading.class_of(plugin)())
            if library.can_save:
                self._target_names[library] = min(plugin["names"], default=plugin["reference"])

    def _on_call(self, frame: FrameType, *_: object) -> Any:
        if not frame.f_code.co_filename.endswith(self._source) and self._module_of(frame) != self._source:
            return None
        frame.f_trace_lines, self._globals = False, frame.f_globals
        return self._on_event

    @staticmethod
    def _module_of(frame: FrameType) -> str | None:
        """Under `python -m`, `__name__` does not tell."""
        return getattr(frame.f_globals.get("__spec__"), "name", None)

    def _on_event(self, frame: FrameType, event: str, returned: object) -> Any:
        if event == "return" and self._target_names:
            self._take({"return": returned, **frame.f_locals}, frame.f_code.co_name)
        return self._on_event

    def _take(self, variables: Mapping[str, object], scope: str) -> None:
        with control.paused(), contextlib.suppress(Exception):  # `graph_of` may meet an object that is half built.
            for name, value in list(variables.items()):
                for found in graphs_among([value], list(self._target_names), lambda _: True):
                    key = real_id(found.graph)
                    is_new = key not in self._graphs and len(self._graphs) < _MOST_PROGRAMS
                    # A variable that is the whole graph names it better than one that is a part of it.
                    if is_new or (key in self._graphs and value is found.graph):
                        self._graphs[key], self._holders[key] = found, f"`{name}` in {scope}"

    def _saved(self, found: FoundGraph) -> dict[str, str]:
        target = self._target_names[found.library]
        try:
            name, content = found.library.saved(found.graph)
        except Exception as error:
            return {"target": target, "error": f"{type(error).__name__}: {error}"}
        self._write(name, content)
        return {"target": target, "file": name}

    def _write(self, name: str, content: bytes) -> None:
        with open(os.path.join(self._folder, name), "wb") as stream:
            stream.write(content)
