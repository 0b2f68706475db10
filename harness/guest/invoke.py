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
import pickle
import sys
import threading
import traceback
import types
from collections.abc import Callable, Mapping
from typing import Any

from . import control, evidence, handover, meaning, reach, rewrite, sites
from .calls import Call, Calling

_MAX_FRAMES = 12
_MAX_MESSAGE = 20_000
_MAX_PICKLE = 16 << 20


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
    return {
        "status": "exhausted" if isinstance(error, MemoryError) else "raised",
        "error": type(error).__name__,
        "assertion": isinstance(error, AssertionError),
        "message": message[:_MAX_MESSAGE],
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


class Invoker:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.file: str | None = settings["file"]
        self.module: str | None = settings["module"]
        self.function: str | None = settings["function"]
        self.plain: bool = settings["plain"]
        self.packages: list[str] = settings["packages"]
        self.vary: list[str] = settings["vary"]
        if "graphs" in self.vary:
            handover.watcher = handover.Watcher(*((None, None) if self.plain else (self.file, self.module)))
        self.entry: Callable[..., object] | None = None

    def _import(self) -> types.ModuleType:
        assert self.module is not None
        if self.file is None or "." in self.module:
            try:
                found = importlib.util.find_spec(self.module)
            except ModuleNotFoundError as error:
                if not f"{self.module}.".startswith(f"{error.name}."):
                    raise
                found = None
            if found is None:
                raise BadTarget(f"there is no module {self.module} in {sys.executable}")
            return importlib.import_module(self.module)
        name = self.module if self.module not in sys.modules else f"{self.module}_target"
        loader = importlib.machinery.SourceFileLoader(name, self.file)
        spec = importlib.util.spec_from_file_location(name, self.file, loader=loader)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
        return module

    def load(self) -> None:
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
        assert self.file is not None
        with open(self.file, "rb") as stream:
            code = rewrite.compile_source(stream.read(), self.file)
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        main.__file__ = self.file
        return functools.partial(exec, code, vars(main))

    def _action(self, argument: object) -> Callable[[], object]:
        if self.function is None:
            return self._script()
        self.load()
        assert self.entry is not None
        return functools.partial(self.entry, argument) if self.plain else self.entry

    def _attempt(self, argument: object, load_only: bool) -> Calling[dict[str, Any]]:
        try:
            call = Call(self.load if load_only else self._action(argument))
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
        variant = control.begin(request["order"], request.get("detail", False))
        if request.get("origins"):
            importlib.import_module("tracemalloc").start(4)
        profiler = _lsprof.Profiler(builtins=False) if request.get("count_calls") else None
        if profiler:
            profiler.enable()
        tracer = reach.Tracer(request["lines"]) if request.get("lines") else None
        if tracer:
            tracer.start()
        if handover.watcher:
            handover.watcher.begin(request, lasts=load_only or self.plain)
        outcome = yield from self._attempt(request.get("argument"), load_only)
        reached = tracer.stop() if tracer else []
        if profiler:
            profiler.disable()
        if self.function is None and not load_only:
            _finish_script(last)
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):  # The target may have closed or replaced it.
                stream.flush()
        reply = {"outcome": outcome, **variant.trace(), "modules": len(sys.modules)}
        reply["loaded"] = [name for name in self.packages if name in sys.modules]
        if reached:
            reply["reached"] = reached
        if handover.watcher:
            reply["graphs"] = handover.watcher.report()
        if variant.detail:
            reply["evidence"] = evidence.report(variant)
        if profiler:
            reply["calls"] = sum(entry.callcount for entry in profiler.getstats())
        code = getattr(self.entry, "__code__", None)
        if code is not None:
            reply["entry"] = sites.place_in(code.co_filename, code.co_firstlineno, code.co_name, "caller")
        return reply
