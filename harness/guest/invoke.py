"""Loading the target and running it once, with everything it can do turned into plain data."""

from __future__ import annotations

import _lsprof
import atexit
import base64
import contextlib
import functools
import importlib
import importlib.machinery
import importlib.util
import inspect
import io
import json
import os
import pickle
import resource
import runpy
import sys
import threading
import time
import traceback
import types
import zlib
from collections.abc import Callable, Mapping
from typing import Any

from . import meaning
from .calls import Calling, TargetCall
from .core import control, evidence, loading, sites
from .core.loading import missing_module
from .graphs import handover, held
from .sources import rewrite, workers
from .tracing import history, line_log, reach, trail, writes

_MAX_FRAMES = 12
_MAX_MESSAGE = 20_000
_MAX_PICKLE = 16 << 20
_READ_SETS_NATIVELY = ("marshal", "pickle", "_pickle", "ctypes", "shelve")

adapter_facts: dict[str, Any] = {}  # What an adapter has to tell of this run, even if it then raises.


class BadTarget(Exception):
    """The target is not something that can be run. The user must mend the command."""


def _failure(error: BaseException) -> dict[str, Any]:
    frames = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        kind, code = sites.kind_of(frame), frame.f_code
        if kind not in (sites.ENGINE, sites.IMPORTER) and not code.co_filename.startswith("<"):
            name = getattr(code, "co_qualname", code.co_name)
            place = sites.place_in(code.co_filename, line or code.co_firstlineno, name, "raised")
            frames.append({**place, "chosen": kind == sites.CHOSEN})
    try:
        message = str(error)
    except Exception:
        message = "(its message could not be printed)"
    if rest := message[_MAX_MESSAGE:]:
        message = f"{message[:_MAX_MESSAGE]} [the rest has CRC {zlib.crc32(rest.encode(errors='replace')):08x}]"
    return {
        "status": "exhausted" if isinstance(error, MemoryError) else "raised",
        "error": type(error).__name__,
        "is_assertion": isinstance(error, AssertionError),
        "missing_module": missing_module(error),
        "message": message,
        "frames": frames[::-1][:_MAX_FRAMES],
    }


def _described(value: object) -> dict[str, Any]:
    encoder = meaning.Encoder()
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + 8 * meaning.MAX_DEPTH)
    try:
        outcome = {"status": "returned", "value": encoder.encode(value)}
    except meaning.TooLarge as error:
        raise BadTarget(f"{error}; return a smaller summary of it, or text") from None
    except Exception as error:
        failure = _failure(error)
        where = "".join(f" at {at['file']}:{at['line']}" for at in failure["frames"][:1])
        raise BadTarget(f"the result cannot be read: {failure['error']}{where}: {failure['message']}") from None
    finally:
        sys.setrecursionlimit(limit)
    outcome["ignored"] = encoder.ignored
    if encoder.has_own_equality:
        with contextlib.suppress(Exception):  # What cannot be pickled is compared by its fields alone.
            data = pickle.dumps(value)
            if len(data) <= _MAX_PICKLE:
                outcome["pickled"] = base64.b64encode(data).decode()
    return outcome


def mean_the_same(left: str, right: str) -> bool:
    """Ask the objects' own `==`, which only this interpreter can. The pickles come from this target's own runs."""
    peers: list[object] = []
    try:
        nodes = [meaning.Encoder(peers).encode(pickle.loads(base64.b64decode(text))) for text in (left, right)]
    except Exception:
        return False
    return json.dumps(meaning.canonical(nodes[0])) == json.dumps(meaning.canonical(nodes[1]))


def _finish_script(last: bool) -> None:
    """Do what the interpreter would at exit, since threads, exit handlers and open files may have more to write."""
    if last:
        vars(threading)["_shutdown"]()
        atexit._run_exitfuncs()
    for value in list(vars(sys.modules["__main__"]).values()):
        if isinstance(value, io.IOBase) and not value.closed:
            value.flush()


def _children_ended() -> int:
    """Grows whenever a child process has been waited for."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


def _globals_of(module: types.ModuleType | None) -> list[Any]:
    kinds = (types.ModuleType, type, types.BuiltinFunctionType, types.FunctionType)
    return [value for value in getattr(module, "__dict__", {}).values() if issubclass(type(value), kinds)]


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # The target may have closed or replaced it.
            stream.flush()


def _forget_output() -> None:
    """What an import or an earlier call printed and wrote is not this call's doing."""
    _flush_output()
    writes.taken()
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            os.ftruncate(descriptor, 0)


def _observer_for(request: Mapping[str, Any]) -> contextlib.AbstractContextManager[None]:
    """What `anyorder fix` wants written down during a run."""
    if request.get("line_log"):
        return line_log.LineLog(**request["line_log"])
    if request.get("save_held"):
        return held.HeldPrograms(**request["save_held"])
    return contextlib.nullcontext()


class Invoker:
    """The target as this process knows it. `settings` is the host's first request."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.file: str | None = settings["file"]
        self.module: str | None = settings["module"]
        self.function: str | None = settings["function"]
        self.plain: bool = settings["plain"]
        self.packages: list[str] = settings["packages"]
        self.arguments: list[str] = settings["arguments"]
        self.vary: list[str] = settings["vary"]
        loading.mount(settings["mounts"])
        if "graphs" in self.vary:
            own_file, own_module = (None, None) if self.plain else (self.file, self.module)
            handover.watcher = handover.Watcher(own_file, own_module, settings["plugins"])
        self.output = os.path.join(settings["private"], "stdout")
        self.history: history.History | None = None
        self.trail: trail.Trail | None = None
        self.entry: Callable[..., object] | None = None

    def _import(self) -> types.ModuleType:
        assert self.module is not None
        if self.file is None or "." in self.module:
            try:
                return importlib.import_module(self.module)
            except ModuleNotFoundError as error:
                if not f"{self.module}.".startswith(f"{error.name}."):
                    raise
                raise BadTarget(f"there is no module {self.module} in {sys.executable}") from None
        name = self.module if self.module not in sys.modules else f"{self.module}_target"
        loader = importlib.machinery.SourceFileLoader(name, self.file)
        spec = importlib.util.spec_from_file_location(name, self.file, loader=loader)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
        return module

    def _main_module(self) -> tuple[importlib.machinery.ModuleSpec, types.CodeType]:
        """What `python -m` would run. Its packages are imported."""
        return vars(runpy)["_get_module_details"](self.module, BadTarget)[1:]  # type: ignore[no-any-return]

    def load(self) -> None:
        if self.function is None and self.file is None:
            self._main_module()
        if self.entry is not None or self.function is None:
            return
        try:
            module = self._import()
        except SystemExit:
            advice = 'put its main code under `if __name__ == "__main__":`'
            raise BadTarget(f"{self.file or self.module} exits while it is imported; {advice}") from None
        try:
            entry = functools.reduce(getattr, self.function.split("."), module)
        except AttributeError:
            raise BadTarget(f"{self.file or self.module} has no function {self.function}") from None
        if not callable(entry):
            raise BadTarget(f"{self.function} in {self.file or self.module} is not a function")
        if inspect.isfunction(entry) and not self.plain:
            try:
                inspect.signature(entry, follow_wrapped=False).bind()
            except TypeError as error:
                raise BadTarget(f"{self.function} must take no arguments: {error}") from None
        self.entry = entry

    def _script(self) -> Callable[[], object]:
        main = types.ModuleType("__main__")
        if self.file is None:
            spec, code = self._main_module()
            vars(main).update(__spec__=spec, __package__=spec.parent, __loader__=spec.loader)
        else:
            with open(self.file, "rb") as stream:
                code = rewrite.compile_source(stream.read(), self.file)
        sys.modules["__main__"] = main
        main.__file__ = sys.argv[0] = code.co_filename
        return functools.partial(exec, code, vars(main))

    def _action(self, argument: object) -> Callable[[], object]:
        if self.function is None:
            return self._script()
        self.load()
        assert self.entry is not None
        return functools.partial(self.entry, argument) if self.plain else self.entry

    def _before_call(self, request: Mapping[str, Any]) -> None:
        _forget_output()
        sys.argv[1:] = self.arguments  # A program may have consumed them in an earlier call.
        if "restored" in request["order"]:
            self.history = self.history or history.History()
            if not control.state.variant.is_rehearsal:
                self.history.restore(request["order"]["restored"])
                if request.get("detail"):
                    self.history.watch()
        if request.get("trail"):
            self.trail = trail.Trail(self.output)
            self.trail.start()

    def _may_leave_python(self) -> bool:
        """Might native code or another program have taken an order where the engine cannot?"""
        own = sys.modules.get(getattr(self.entry, "__module__", None) or "__main__")
        used = [getattr(value, "__module__", None) or getattr(value, "__name__", "") for value in _globals_of(own)]
        tops = {name.partition(".")[0]: None for name in (*self.packages, *map(str, used))}
        for name, module in list(sys.modules.items()):
            file, top = str(getattr(module, "__dict__", {}).get("__file__")), name.partition(".")[0]
            is_extension = file.endswith(".so") and top not in sys.stdlib_module_names and top != "numpy"
            if is_extension and (top in tops or not self.packages):  # numpy walks a set by its iterator.
                return True
        return any(name in tops for name in _READ_SETS_NATIVELY)

    def _attempt(self, request: Mapping[str, Any], load_only: bool) -> Calling[dict[str, Any]]:
        try:
            call = TargetCall(self.load if load_only else self._action(request.get("argument")))
            if not self.plain:
                self._before_call(request)
            yield call
            value = call.result() if self.plain else meaning.drained(call.result())
        except BadTarget:
            raise
        except SystemExit as leave:
            if leave.code in (None, 0):
                return {"status": "returned", "value": None}
            return {**_failure(leave), "message": f"exit status {leave.code}"}
        except BaseException as error:
            if isinstance(error, SyntaxError) and error.filename == self.file:
                raise BadTarget(f"{error.filename}:{error.lineno}: {error.msg}") from None
            return _failure(error)
        if self.plain:
            return {"status": "returned", "value": value}
        return _described(value)

    def run(self, request: Mapping[str, Any], load_only: bool = False, last: bool = False) -> Calling[dict[str, Any]]:
        """`last` says that this process ends after this run."""
        variant, began = control.begin(request["order"], request.get("detail", False)), time.process_time()
        children = _children_ended()
        if request.get("origins"):
            importlib.import_module("tracemalloc").start(request["origins"])
        profiler = _lsprof.Profiler(builtins=False) if request.get("count_calls") else None
        if profiler:
            profiler.enable()
        tracer = reach.Tracer(request["lines"]) if request.get("lines") else None
        if tracer:
            tracer.start()
        with _observer_for(request):
            if handover.watcher:  # It comes last, since it passes each call on to the trace function that it finds.
                handover.watcher.begin(request, lasts=load_only or self.plain)
            outcome = yield from self._attempt(request, load_only)
        steps = self.trail.stop() if self.trail else None
        reached = tracer.stop() if tracer else []
        if profiler:
            profiler.disable()
        if self.function is None and not load_only:
            _finish_script(last)
        _flush_output()
        if request.get("origins"):  # Describing the origins parses whole files, which is slow while it is traced.
            importlib.import_module("tracemalloc").stop()
        reply = {"outcome": outcome, **variant.trace(), "modules": len(sys.modules), "cpu": time.process_time() - began}
        reply["loaded"] = [name for name in self.packages if name in sys.modules]
        reply["written"] = writes.taken()
        if adapter_facts:
            reply["adapter"] = dict(adapter_facts)
            adapter_facts.clear()
        if tracer and reached:
            reply["reached"], reply["choosing"] = reached, list(tracer.sites)
        if handover.watcher:
            reply["graphs"] = handover.watcher.report()
        if variant.detail:
            reply["evidence"] = {key: evidence.to_data(notes) for key, notes in variant.evidence.items()}
        workers.add_reports(variant, reply)
        if steps:
            reply["trail"] = steps
        if self.history:
            sys.settrace(None)
            reply["history"] = self.history.facts
        if not (self.plain or variant.rules or "default" in request["order"] or request["order"]["start"] == "warm"):
            ran_programs = _children_ended() != children and variant.mailbox is None
            reply["native"] = ran_programs or self._may_leave_python()
        if profiler:
            reply["calls"] = sum(entry.callcount for entry in profiler.getstats())
        code = getattr(self.entry, "__code__", None)
        if code is not None:
            reply["entry"] = sites.place_in(code.co_filename, code.co_firstlineno, code.co_name, "caller")
        return reply
