"""`--vary graphs`: a graph is rebuilt in another order at the moment that the user's code hands it to a chosen package.

The line that hands it over is a site, and each of the graph's sequences is a collection met there.

A graph is never rebuilt after its order may have been read: `rows = list(graph)` must still fit what the package then
sees. So a line that reads or copies a graph which is handed over later becomes the site instead, from the next run on.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import opcode
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import FrameType
from typing import Any, NamedTuple, TypeVar

from ..core import control, hooks, loading, sites
from ..core.native import real_id, reference
from .arguments import FoundGraph, arguments_of, graphs_among
from .libraries import Call, GraphLibrary, Role
from .presentation import Arranger
from .saving import GraphSaver
from .views import viewing

T = TypeVar("T")
_OnReturn = Callable[[object], None]

READ_FIRST = ", read first]"

# Who a file belongs to, if not to a package: a test, the target of `check`, or machinery that only passes a call on.
_TEST, _TARGET, _MACHINERY = "<test>", "<target>", "<machinery>"
_BUILDERS = ("add", "append", "build", "connect", "create", "insert", "make", "new", "remove", "set")
_SHORT_SEQUENCE = 100  # A longer one seldom has so few topological orders that all could be tried.
_COPYING_METHODS = ("clone", "copy")
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def _copy_natively(function: Callable[..., T], /, *arguments: Any, **options: Any) -> T:
    """Gives a native function a frame, in which a trace function can see its arguments."""
    return function(*arguments, **options)


_COPIERS = {real_id(each.__code__): None for each in (copy.copy, copy.deepcopy, _copy_natively)}


def _site_of(spot: sites.Spot, kind: str, is_read_first: bool) -> sites.Site:
    """The site for a graph's sequences of one kind, such as "nodes"."""
    if is_read_first:
        return sites.site_at("graph read first", (spot,), None, f"graph {kind}, read first")
    return sites.site_at("graph", (spot,), None, f"graph {kind}")


class _SettledGraph(NamedTuple):
    """A graph whose order may no longer change."""

    graph: Callable[[], object]
    run: int
    lasts: bool
    read_at: sites.Spot | None
    """The line that settled it, unless it was rebuilt."""
    copied_size: object = None
    """If only a copy settled it: its size then. Once that changes, it need no longer be like the copy."""


class _SiteArranger(Arranger):
    """Takes each permutation from the order in force."""

    def __init__(self, watcher: Watcher, spot: sites.Spot, is_read: bool) -> None:
        super().__init__()
        self._watcher, self._spot, self._is_read = watcher, spot, is_read
        self.view = watcher.arranger.view
        self.has_arranged = self.has_moved = self.is_viewed = False
        self.site_keys: list[str] = []

    def __call__(self, kind: str, items: Iterable[T], **options: Any) -> list[T]:
        variant, listed = control.state.variant, list(items)
        if len(listed) < 2:
            return listed
        self.has_arranged = True
        if not (variant.detail or self._watcher.viewed or options.get("needs")):
            options["label"] = lambda _: ""
        self._site = _site_of(self._spot, kind, self._is_read)
        self.site_keys.append(self._site.key)
        self._occurrence, self._order = variant.permutation(self._site, len(listed))
        self.has_moved = self.has_moved or self._order is not None
        arranged = super().__call__(kind, listed, **options)
        name, sequence = self.sequences.popitem()
        if "needs" in sequence and len(listed) <= _SHORT_SEQUENCE:
            self._watcher.needs.append((self._site.key, self._occurrence, sequence["needs"]))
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

    def __init__(self, own_file: str | None, own_module: str | None, plugins: Iterable[loading.Plugin]) -> None:
        self.owners: dict[str, str] = {own_file: _TARGET} if own_file else {}
        self._own_module = own_module
        self._libraries: list[GraphLibrary] = []
        self._by_package: dict[str, GraphLibrary] = {}
        self._unloadable = ""
        self._settled: dict[int, _SettledGraph] = {}
        self._passes: dict[int, object] = {}  # The frames that were handed a graph, and their code.
        self._views = contextlib.ExitStack()
        self._run = 0
        self._plugins = list(plugins)

    def _load(self, plugin: loading.Plugin) -> None:
        try:
            with control.paused():
                dialect = loading.class_of(plugin)()
        except Exception as error:  # An error here would be raised in the user's `import`.
            if isinstance(error, ModuleNotFoundError) and plugin["names"]:
                return  # An installed plug-in for a library that this interpreter lacks.
            name = next(iter(plugin["names"]), plugin["reference"])
            self._unloadable = f"the graphs of {name} cannot be varied: {type(error).__name__}: {error}"
            return
        if not hasattr(dialect, "graph_of"):
            if not plugin["names"]:
                self._unloadable = f"{plugin['reference']} needs the method graph_of for its graphs to be varied"
            return
        self._libraries.append(library := GraphLibrary(dialect))
        if library.package:
            self._by_package[library.package] = library
        for copier in getattr(dialect, "native_copiers", ()):
            hooks.intercept(copier, _copy_natively)
        if hasattr(dialect, "repack"):
            for entry in dialect.entries:
                hooks.intercept(entry, functools.partial(self._call_with_repacked, library))

    def begin(self, request: Mapping[str, Any], lasts: bool) -> None:
        """`lasts` says that what this run does to its graphs is the start of every later run, as an import is."""
        if not self._run:
            hooks.intercept("pickle:dumps", _copy_natively)
            for plugin in self._plugins:
                loading.when_needed(plugin, functools.partial(self._load, plugin))
        order = request["order"]
        self._run, self._lasts = self._run + 1, lasts
        self._settled = {key: settled for key, settled in self._settled.items() if settled.lasts}
        named = [*request.get("read_first", ()), *(entry["site"] for entry in order.get("sites", ()))]
        self._read_first = {key.rpartition(" [")[0]: None for key in named if key.endswith(READ_FIRST)}
        self.viewed: Sequence[Any] | None = order.get("view", {}).get("pair")
        self.arranger = Arranger(order.get("view", 0))
        self._saver = GraphSaver(**request["save_graph"]) if request.get("save_graph") else None
        self.sequences: dict[tuple[str, int], dict[str, Any]] = {}
        self.needs: list[tuple[str, int, list[list[int]]]] = []
        self.failure = ""
        self.resume()

    def resume(self) -> None:
        """Python drops a trace function that meets the recursion limit."""
        if sys.gettrace() != self._on_call:
            self._next = sys.gettrace()
            sys.settrace(self._on_call)

    def report(self) -> dict[str, Any]:
        self._views.close()
        failure = self.failure or self._unloadable
        sequences, needs = list(self.sequences.values()), self.needs[: control.MAX_LISTED_CHOICES]
        return {"sequences": sequences, "readers": self.arranger.view.met, "failure": failure, "needs": needs}

    def take_failure(self) -> str:
        failure, self.failure = self.failure, ""
        return failure or self._unloadable

    def take_as_tests(self, files: Iterable[str]) -> None:
        self.owners.update(dict.fromkeys(files, _TEST))

    def _owner(self, frame: FrameType) -> str:
        file = frame.f_code.co_filename
        if file not in self.owners:
            self.owners[file] = self._owner_by_name(str(frame.f_globals.get("__name__")), sites.kind_of(frame))
        return self.owners[file]

    def _owner_by_name(self, module: str, kind: int) -> str:
        parts = module.split(".")
        if kind not in (sites.CHOSEN, sites.FOREIGN):
            return _MACHINERY
        if "tests" in parts or parts[-1] == "conftest" or parts[-1].startswith("test_"):
            return _TEST
        return _TARGET if module in (self._own_module, "__main__") else parts[0]

    def _chosen_owner_of(self, cls: type) -> str | None:
        """Who defined a class, if that is chosen code."""
        file = getattr(sys.modules.get(cls.__module__), "__dict__", {}).get("__file__")
        if not file or sites.file_kinds.get(file, sites.classify(file, cls.__module__)) != sites.CHOSEN:
            return None
        return self.owners.get(file) or self._owner_by_name(cls.__module__, sites.CHOSEN)

    def _is_users_class(self, cls: type) -> bool:
        return self._chosen_owner_of(cls) in (None, _TEST, _TARGET)

    def _on_call(self, frame: FrameType, event: Any, argument: object) -> Any:
        on_return = None
        if self._libraries and not control.state.paused and (caller := frame.f_back):
            code = frame.f_code
            callee = self.owners.get(code.co_filename) or self._owner(frame)
            if code.co_name == "__init__" and code.co_argcount:
                on_return = self._on_constructor(frame, callee)
            elif callee is _MACHINERY:
                if real_id(code) in _COPIERS and caller.f_code.co_filename != code.co_filename:
                    on_return = self._consider(frame, callee, Role.COPIES)
            elif callee is _TARGET or (callee is not _TEST and self.owners.get(caller.f_code.co_filename) != callee):
                on_return = self._consider(frame, callee)
        other_tracer = None if self._next is None else self._next(frame, event, argument)
        return other_tracer if on_return is None else _until_return(frame, on_return, other_tracer)

    def _on_constructor(self, frame: FrameType, callee: str) -> _OnReturn | None:
        """A constructor that is generated, as a dataclass's is, or inherited counts as code of the class's package."""
        is_own_call = frame.f_back is not None and self.owners.get(frame.f_back.f_code.co_filename) == callee
        library = self._by_package.get(callee)
        if library is not None and hasattr(library.dialect, "on_construction"):
            library.dialect.on_construction(frame.f_locals.get(frame.f_code.co_varnames[0]))
        if callee is _TEST or (is_own_call and callee is not _TARGET):
            return None
        if library is not None or sites.kind_of(frame) == sites.CHOSEN:
            return self._consider(frame, callee)
        owner = self._chosen_owner_of(type(frame.f_locals.get(frame.f_code.co_varnames[0])))
        if owner is not None and owner is not _TEST:
            return self._consider(frame, owner, Role.HANDS_OVER)
        return None if callee is _MACHINERY else self._consider(frame, callee)

    def _users_line(self, frame: FrameType | None, callee: str) -> sites.Spot | None:
        """The line that makes a call, if that and all of its callers are the user's own code."""
        callers = (each for each in sites.stack(frame) if self._owner(each) is not _MACHINERY)
        caller = next(callers, None)
        if caller is None or not all(self._is_users(each, callee) for each in (caller, *callers)):
            return None
        return sites.spot_of(caller)

    def _is_users(self, frame: FrameType, callee: str) -> bool:
        """Not so in the middle of a pass, which may rely on the order of what it has just added."""
        owner = self._owner(frame)
        if self._passes.get(real_id(frame)) is frame.f_code or owner in self._by_package:
            return False
        is_installed = "-packages/" in frame.f_code.co_filename and sites.kind_of(frame) == sites.CHOSEN
        return owner in (_TEST, _TARGET) or not (is_installed or owner == callee)

    def _graphs_among(self, values: Iterable[object]) -> list[FoundGraph]:
        try:
            return graphs_among(values, self._libraries, self._is_users_class)
        except Exception as error:
            self.failure = f"the graph_of() of a plug-in raised {type(error).__name__}: {error}"
            return []

    def _consider(self, frame: FrameType, callee: str, role: Role | None = None) -> _OnReturn | None:
        """Deals with the graphs among a call's arguments. Gives what is left to do when the call returns."""
        caller = next((each for each in sites.stack(frame.f_back) if self._owner(each) is not _MACHINERY), None)
        if caller is None or not self._is_users(caller, callee) or not _is_starting(frame):
            return None
        with control.paused():
            role, arguments = role or self._role_of(frame, callee), arguments_of(frame)
            found = [] if role is Role.IGNORES else self._graphs_among(arguments)
            if not found or (spot := self._users_line(caller, callee)) is None:
                return None
            rebuilt = [each for each in found if self._meet(each, spot, role)]
        if role is Role.COPIES:
            return functools.partial(self._settle_copies, _with_sizes(found), arguments)
        if role is Role.HANDS_OVER:
            self._passes[real_id(frame)] = frame.f_code
            return functools.partial(self._unsettle_changed, _with_sizes(rebuilt)) if rebuilt else None
        return None

    def _role_of(self, frame: FrameType, callee: str) -> Role:
        name, receiver = frame.f_code.co_name, frame.f_locals.get("self")
        if inspect.isfunction(wrapped := inspect.getattr_static(receiver, "__wrapped__", None)):
            name = wrapped.__name__  # A decorator that is written as a class.
        is_method_of_graph = self._is_graph(receiver)
        if is_method_of_graph and name in _COPYING_METHODS:
            default = Role.COPIES
        elif _is_building(name, frame) or (is_method_of_graph and name in ("__init__", "__setattr__")):
            default = Role.IGNORES
        else:
            default = Role.HANDS_OVER if sites.kind_of(frame) == sites.CHOSEN else Role.READS
        library = self._by_package.get(callee)
        call = Call(str(frame.f_globals.get("__name__")), name, receiver, default)
        try:
            return default if library is None else library.role_of(call)
        except Exception as error:
            self.failure = f"a plug-in's role_of() raised or did not return a Role: {type(error).__name__}: {error}"
            return Role.IGNORES

    def _is_graph(self, value: object) -> bool:
        return value is not None and any(each.graph is value for each in self._graphs_among([value]))

    def _unsettle_changed(self, graphs: Sequence[tuple[FoundGraph, object]], _: object) -> None:
        """A call that changes a graph, be it a pass or one step of building it, leaves a new one to be varied."""
        for (library, graph), size in graphs:
            if library.size_of(graph) != size:
                self._settled.pop(real_id(graph), None)

    def _settle_copies(
        self, given: Sequence[tuple[FoundGraph, object]], arguments: Sequence[object], returned: object
    ) -> None:
        """A copy is what the call returned, or an argument that it filled. It is settled as its original is."""
        originals = [graph for (library, graph), size in given if library.size_of(graph) == size]
        settled = next(filter(None, map(self._settled_as, originals)), None)
        if settled is None or settled.run != self._run:
            return
        with control.paused():
            for library, graph in self._graphs_among([returned, *arguments]):
                if not any(graph is each for each in originals):
                    twin = settled._replace(graph=reference(graph), copied_size=library.size_of(graph))
                    self._settled[real_id(graph)] = twin

    def _settled_as(self, graph: object) -> _SettledGraph | None:
        settled = self._settled.get(real_id(graph))
        return settled if settled is not None and settled.graph() is graph else None

    def _meet(self, found: FoundGraph, spot: sites.Spot, role: Role) -> bool:
        """Returns whether the graph was rebuilt."""
        library, graph = found
        settled = self._settled_as(graph)
        if settled is not None and (settled.copied_size is None or settled.copied_size == library.size_of(graph)):
            if role is Role.HANDS_OVER and settled.read_at is not None and settled.run == self._run:
                control.state.variant.use(_site_of(settled.read_at, "nodes", is_read_first=True).key)
            if role is Role.READS:
                self._settled[real_id(graph)] = settled._replace(copied_size=None)
            return False
        rebuilds = role is Role.HANDS_OVER or spot.key in self._read_first
        arranger = _SiteArranger(self, spot, role is not Role.HANDS_OVER)
        if rebuilds:
            self._rebuild(library, graph, arranger, spot)
            if self._saver and self._saver.wants(arranger.site_keys):
                self._saver.save(library, graph, graph, spot)
        if not rebuilds or arranger.has_arranged:  # With nothing to arrange, it is yet to be built.
            size = library.size_of(graph) if role is Role.COPIES else None
            read_at = None if rebuilds else spot
            self._settled[real_id(graph)] = _SettledGraph(reference(graph), self._run, self._lasts, read_at, size)
        return arranger.has_arranged

    def _rebuild(self, library: GraphLibrary, graph: object, arranger: _SiteArranger, spot: sites.Spot) -> None:
        try:
            program = library.program_of(graph)
            returned = library.dialect.present(program, arranger)
            if returned is not None and returned is not program:
                raise TypeError("for --vary graphs, present() must reorder the program in place")
            if arranger.is_viewed:
                self._views.enter_context(viewing(library.dialect, graph, arranger.view))
        except Exception as error:  # A graph that is malformed on purpose, or a release that is laid out otherwise.
            self._note_failure(error, spot)

    def _note_failure(self, error: Exception, spot: sites.Spot) -> None:
        where = f"{os.path.basename(spot.code.co_filename)}:{spot.line}"
        self.failure = f"a graph could not be rebuilt in another order at {where}: {type(error).__name__}: {error}"

    def _call_with_repacked(
        self, library: GraphLibrary, function: Callable[..., T], /, *arguments: Any, **options: Any
    ) -> T:
        """A graph that is handed over as bytes or as a path cannot be reordered in place, so it is replaced."""
        callee = str(function.__module__).partition(".")[0]
        if self._run and not control.state.paused and (spot := self._users_line(sys._getframe(), callee)):
            with control.paused():
                arguments, options = self._with_first_repacked(library, arguments, options, spot)
        return function(*arguments, **options)

    def _with_first_repacked(
        self, library: GraphLibrary, arguments: tuple[Any, ...], options: dict[str, Any], spot: sites.Spot
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Only the first graph is the input. A later path may be where the pass is to write its output."""
        values, arranger = [*arguments, *options.values()], _SiteArranger(self, spot, is_read=False)
        try:
            for place, value in enumerate(values):
                if library.graph_of(value) is not None:
                    break
                if (graph := library.unpack(value)) is not None:
                    self._rebuild(library, graph, arranger, spot)
                    values[place] = library.dialect.repack(graph, value) if arranger.has_moved else value
                    if self._saver and self._saver.wants(arranger.site_keys):
                        self._saver.save(library, graph, values[place], spot)
                    break
        except Exception as error:
            self._note_failure(error, spot)
        return tuple(values[: len(arguments)]), dict(zip(options, values[len(arguments) :], strict=True))


watcher: Watcher | None = None


def _with_sizes(graphs: Iterable[FoundGraph]) -> list[tuple[FoundGraph, object]]:
    return [(each, each.library.size_of(each.graph)) for each in graphs]


def _until_return(frame: FrameType, on_return: _OnReturn, other_tracer: Any) -> Any:
    """A frame's trace function, which also serves the one that another tool has given the frame."""

    def trace(frame: FrameType, event: str, argument: object) -> None:
        nonlocal other_tracer
        if other_tracer is not None:
            other_tracer = other_tracer(frame, event, argument) or other_tracer
        if event == "return":
            frame.f_trace = other_tracer
            on_return(argument)

    if other_tracer is None:
        frame.f_trace_lines = False
    return trace


def _is_building(function: str, frame: FrameType) -> bool:
    """`add_edge(graph, a, b)` is still building the graph. `add_copies(graph)` is a pass."""
    return function.lstrip("_").partition("_")[0] in _BUILDERS and len(sites.parameters_of(frame.f_code)) > 1


def _is_starting(frame: FrameType) -> bool:
    """A generator is also called each time that it goes on, when its parameters may hold graphs of its own making."""
    code, offset = frame.f_code, frame.f_lasti
    if not code.co_flags & _RESUMABLE or offset < 0:
        return True
    return opcode.opname[code.co_code[offset]] == "RESUME" and not code.co_code[offset + 1] & 3
