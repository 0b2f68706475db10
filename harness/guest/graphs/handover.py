"""`--vary graphs`: a graph is rebuilt in another order at the moment that the user's code hands it to a chosen package.

The line that hands it over is a site, and each of the graph's sequences is a collection met there.

A graph is never rebuilt after its order may have been read: `rows = list(graph)` must still fit what the package then
sees. So a line that reads a graph which is handed over later becomes the site instead, from the next run on.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import opcode
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any, NamedTuple, TypeVar

from ..core import control, sites
from ..core.native import real_id, reference
from .graph_libraries import HANDS_OVER, IGNORES, LIBRARIES, NETWORKX, READS, GraphLibrary
from .presentation import Arranger

T = TypeVar("T")
_Rebuilt = tuple[GraphLibrary, Any, object]  # With its size at that moment.

READ_FIRST = ", read first]"

# Who a file belongs to, if not to a package: a test, the target of `check`, or machinery that only passes a call on.
_TEST, _TARGET, _MACHINERY = "<test>", "<target>", "<machinery>"
_BUILDERS = ("add", "append", "build", "connect", "create", "insert", "make", "new", "remove", "set")
_MAX_ITEMS, _MAX_DEPTH = 64, 3  # Of the lists, tuples and dictionaries among a call's arguments, which may be large.
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def _site_of(spot: sites.Spot, kind: str, is_read_first: bool) -> sites.Site:
    """The site for a graph's sequences of one kind, such as "nodes"."""
    if is_read_first:
        return sites.site_at("graph read first", (spot,), None, f"graph {kind}, read first")
    return sites.site_at("graph", (spot,), None, f"graph {kind}")


class _SettledGraph(NamedTuple):
    """A graph whose order is settled. `read_at` is the line that settled it, unless it was rebuilt."""

    graph: Callable[[], object]
    run: int
    lasts: bool
    read_at: sites.Spot | None


class _SiteArranger(Arranger):
    """Takes each permutation from the order in force."""

    def __init__(self, watcher: Watcher, spot: sites.Spot, is_read: bool) -> None:
        super().__init__()
        self._watcher, self._spot, self._is_read = watcher, spot, is_read
        self.view = watcher.arranger.view
        self.has_arranged = self.is_viewed = False

    def __call__(self, kind: str, items: Iterable[T], **options: Any) -> list[T]:
        variant, listed = control.state.variant, list(items)
        if len(listed) < 2:
            return listed
        self.has_arranged = True
        if not (variant.detail or options.get("needs")):
            options["label"] = lambda _: ""
        self._site = _site_of(self._spot, kind, self._is_read)
        self._occurrence, self._order = variant.permutation(self._site, len(listed))
        arranged = super().__call__(kind, listed, **options)
        name, sequence = self.sequences.popitem()
        if variant.detail and self._site.key in variant.rules:
            where = {"site": self._site.key, "occurrence": self._occurrence, "place": self._spot.place("caller")}
            self._watcher.sequences[self._site.key, self._occurrence] = {**sequence, **where, "name": name}
        return listed if variant.seen_by == frozenset() else arranged

    def _wanted(self, name: str, labels: Sequence[str]) -> list[int]:
        site, occurrence, *pair = self._watcher.viewed or (None, None)
        if (site, occurrence) == (self._site.key, self._occurrence) and max(pair) < len(labels):
            self._table, self.is_viewed = {"pair": (name, *pair)}, True
        return list(self._order or range(len(labels)))


class Watcher:
    """Sees every call, as a trace function, and picks out those that cross from the user's code into a package."""

    def __init__(self, own_file: str | None, own_module: str | None) -> None:
        self.owners: dict[str, str] = {own_file: _TARGET} if own_file else {}
        self._own_module = own_module
        self._settled: dict[int, _SettledGraph] = {}
        self._passes: dict[int, object] = {}  # The frames that were handed a graph, and their code.
        self._views = contextlib.ExitStack()
        self._run = 0

    def begin(self, request: Mapping[str, Any], lasts: bool) -> None:
        """`lasts` says that what this run does to its graphs is the start of every later run, as an import is."""
        order = request["order"]
        self._run, self._lasts = self._run + 1, lasts
        self._settled = {key: settled for key, settled in self._settled.items() if settled.lasts}
        named = [*request.get("read_first", ()), *(entry["site"] for entry in order.get("sites", ()))]
        self._read_first = {key.rpartition(" [")[0]: None for key in named if key.endswith(READ_FIRST)}
        self.viewed: Sequence[Any] | None = order.get("view", {}).get("pair")
        self.arranger = Arranger(order.get("view", 0))
        self.sequences: dict[tuple[str, int], dict[str, Any]] = {}
        self.failure = ""
        self.resume()

    def resume(self) -> None:
        """Python drops a trace function that meets the recursion limit."""
        if sys.gettrace() != self._on_call:
            self._next = sys.gettrace()
            sys.settrace(self._on_call)

    def report(self) -> dict[str, Any]:
        self._views.close()
        return {"sequences": list(self.sequences.values()), "readers": self.arranger.view.met, "failure": self.failure}

    def take_failure(self) -> str:
        failure, self.failure = self.failure, ""
        return failure

    def take_as_tests(self, files: Iterable[str]) -> None:
        self.owners.update(dict.fromkeys(files, _TEST))

    def _owner(self, frame: FrameType) -> str:
        file = frame.f_code.co_filename
        if file not in self.owners:
            module = str(frame.f_globals.get("__name__"))
            parts = module.split(".")
            if sites.kind_of(frame) not in (sites.CHOSEN, sites.FOREIGN):
                self.owners[file] = _MACHINERY
            elif "tests" in parts or parts[-1] == "conftest" or parts[-1].startswith("test_"):
                self.owners[file] = _TEST
            else:
                self.owners[file] = _TARGET if module in (self._own_module, "__main__") else parts[0]
        return self.owners[file]

    def _on_call(self, frame: FrameType, event: Any, argument: object) -> Any:
        code, caller = frame.f_code, frame.f_back
        callee = self.owners.get(code.co_filename) or self._owner(frame)
        rebuilt: list[_Rebuilt] = []
        if callee is not _MACHINERY and callee is not _TEST and caller and not control.state.paused:
            if callee == "networkx" and code.co_name == "__init__" and code.co_argcount:
                NETWORKX.remember(frame.f_locals.get(code.co_varnames[0]))
            if callee is _TARGET or self.owners.get(caller.f_code.co_filename) != callee:
                with control.paused():
                    rebuilt = self._consider(frame, callee)
        if self._next is not None:
            return self._next(frame, event, argument)
        if not rebuilt:
            return None
        frame.f_trace_lines = False
        return functools.partial(self._on_return, rebuilt)

    def _on_return(self, rebuilt: Sequence[_Rebuilt], frame: FrameType, event: str, _: object) -> None:
        """A call that changes a graph, be it a pass or one step of building it, leaves a new one to be varied."""
        if event == "return":
            frame.f_trace = None
            for library, graph, size in rebuilt:
                if _size(library, graph) != size:
                    self._settled.pop(real_id(graph), None)

    def _consider(self, frame: FrameType, callee: str) -> list[_Rebuilt]:
        callers = (each for each in sites.stack(frame.f_back) if self._owner(each) is not _MACHINERY)
        caller = next(callers, None)
        if caller is None or not self._is_users(caller, callee) or not _is_starting(frame):
            return []
        if callee == "networkx":
            NETWORKX.remember(frame.f_locals.get("self"))
        role = _role_of(frame, callee)
        found = [] if role == IGNORES else list(_graphs_among(_arguments(frame), _MAX_DEPTH))
        if not found or not all(self._is_users(each, callee) for each in callers):
            return []
        if role == HANDS_OVER:
            self._passes[real_id(frame)] = frame.f_code
        spot = sites.spot_of(caller)
        rebuilt = [(library, graph) for library, graph in found if self._meet(library, graph, spot, role)]
        return [(library, graph, _size(library, graph)) for library, graph in rebuilt if role == HANDS_OVER]

    def _is_users(self, frame: FrameType, callee: str) -> bool:
        """Not so in the middle of a pass, which may rely on the order of what it has just added."""
        owner = self._owner(frame)
        if self._passes.get(real_id(frame)) is frame.f_code or owner in LIBRARIES:
            return False
        is_installed = "-packages/" in frame.f_code.co_filename and sites.kind_of(frame) == sites.CHOSEN
        return owner in (_TEST, _TARGET) or not (is_installed or owner == callee)

    def _meet(self, library: GraphLibrary, graph: Any, spot: sites.Spot, role: int) -> bool:
        """Returns whether the graph was rebuilt."""
        settled = self._settled.get(real_id(graph))
        if settled is not None and settled.graph() is graph:
            if role == HANDS_OVER and settled.read_at is not None and settled.run == self._run:
                control.state.variant.use(_site_of(settled.read_at, "nodes", is_read_first=True).key)
            return False
        rebuilds = role == HANDS_OVER or spot.key in self._read_first
        arranger = _SiteArranger(self, spot, role == READS)
        try:
            if rebuilds:
                library.order.present(graph, arranger)
        except Exception as error:  # A graph that is malformed on purpose, or a release that is laid out otherwise.
            where = f"{os.path.basename(spot.code.co_filename)}:{spot.line}"
            self.failure = f"a graph could not be rebuilt in another order at {where}: {type(error).__name__}: {error}"
        if arranger.is_viewed:
            self._views.enter_context(library.order.viewing(arranger.view))
        if not rebuilds or arranger.has_arranged:  # With nothing to arrange, it is yet to be built.
            settled = _SettledGraph(reference(graph), self._run, self._lasts, None if rebuilds else spot)
            self._settled[real_id(graph)] = settled
        return arranger.has_arranged


watcher: Watcher | None = None


def _size(library: GraphLibrary, graph: object) -> object:
    """None for a graph that a failed pass has left broken. An error here would be raised in the user's code."""
    with control.paused(), contextlib.suppress(Exception):
        return library.size_of(graph)
    return None


def _is_starting(frame: FrameType) -> bool:
    """A generator is also called each time that it goes on, when its parameters may hold graphs of its own making."""
    code, offset = frame.f_code, frame.f_lasti
    if not code.co_flags & _RESUMABLE or offset < 0:
        return True
    return opcode.opname[code.co_code[offset]] == "RESUME" and not code.co_code[offset + 1] & 3


def _arguments(frame: FrameType) -> list[object]:
    variables = frame.f_locals
    return [variables.get(name) for name in sites.parameters_of(frame.f_code)]


def _role_of(frame: FrameType, callee: str) -> int:
    """`add_edge(graph, a, b)` is still building the graph. `add_copies(graph)` is a pass."""
    name, is_chosen = frame.f_code.co_name, sites.kind_of(frame) == sites.CHOSEN
    module = str(frame.f_globals.get("__name__"))
    if module == "networkx.utils.backends":  # One wrapper stands before most of its functions.
        name = getattr(frame.f_locals.get("self"), "__name__", name)
    if name.lstrip("_").partition("_")[0] in _BUILDERS and len(sites.parameters_of(frame.f_code)) > 1:
        return IGNORES
    if callee in LIBRARIES:
        return LIBRARIES[callee].role_of(module, name, is_chosen)
    return HANDS_OVER if is_chosen else READS


def _graphs_among(things: Iterable[Any], depth: int) -> Iterator[tuple[GraphLibrary, Any]]:
    for thing in itertools.islice(things, _MAX_ITEMS):
        if type(thing) in (list, tuple, dict):
            yield from _graphs_among(thing.values() if type(thing) is dict else thing, depth - 1) if depth > 1 else ()
        elif type(thing).__module__ != "builtins":
            graphs = ((library, library.graph_of(thing)) for name, library in LIBRARIES.items() if name in sys.modules)
            yield from ((library, graph) for library, graph in graphs if graph is not None)
