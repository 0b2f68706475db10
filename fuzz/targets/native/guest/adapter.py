"""The adapter: runs passes on our own IR inside the guest, and answers with plain data."""

from __future__ import annotations

import gc
import inspect
import signal
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from anyorder import ir, passes
from anyorder.fuzz.targets.native.host.user import load_passes
from anyorder.harness.errors import MissingPackage, OptionError, UsageError
from anyorder.harness.guest.graphs.presentation import REVERSED
from anyorder.harness.guest.tracing.branches import Branch, recording
from anyorder.ir.graph import rebuild
from anyorder_guest import Arranger, paused

_TRACED_APPLICATIONS = 500
_SHOWN_FRAMES = 3
_OBJECTS_PER_COLLECTION = 10_000
"""Several runs' worth. The engine numbers the objects before each collection, which makes it costly."""
_QUERIES = ("in_edges", "out_edges", "all_edges", "predecessors", "successors", "sources", "sinks")
_ACCESSORS = [
    *((ir.State, name) for name in (*_QUERIES, "nodes", "edges", "accesses", "edges_at", "children", "body")),
    *((ir.Graph, name) for name in (*_QUERIES, "states", "transitions", "accesses")),
]

_parsed = lru_cache(maxsize=32)(ir.parse)
_users_passes = cache(load_passes)


def source_files(registry: passes.Registry) -> dict[str, str]:
    """The files of the passes, each with its pass's name. A plant's file belongs to the pass that it spoils."""
    return {
        file: name
        for name, step in registry.passes.items()
        for base in type(step).__mro__
        if issubclass(base, passes.Pass) and base is not passes.Pass and (file := _file_of(base))
    }


def _file_of(base: type) -> str | None:
    methods = [member for member in vars(base).values() if inspect.isfunction(member)]
    return next((each.__code__.co_filename for each in methods if each.__module__ != passes.plants.__name__), None)


@cache
def _shared_files() -> dict[str, str]:
    folder = Path(passes.__file__).parent
    return dict.fromkeys(map(str, [*folder.glob("analysis/*.py"), folder / "surgery.py"]), "")


def offer(settings: dict[str, Any], wanted: Sequence[str]) -> dict[str, Any]:
    """What the host must know of the passes, which it may not import itself if they are a user's."""
    try:
        users = _users_passes(settings["target"], tuple(settings["path"]))
        registry = passes.Registry(settings["plants"], users)
        names = [registry[name].name for name in wanted or [each.name for each in users] or registry.names()]
    except OptionError as error:
        return {"refusal": error.detail, "option": error.option, "lacks_package": isinstance(error, MissingPackage)}
    except (UsageError, passes.UnknownName) as error:
        return {"refusal": str(error)}
    return {
        "names": list(dict.fromkeys(names)),
        "packages": [each.__module__.partition(".")[0] for each in users],
        "checks": {name: step.checks for name, step in registry.passes.items()},
        "files": source_files(registry),
    }


def apply(request: dict[str, Any]) -> dict[str, Any]:
    if "wanted" in request:
        return offer(request, request["wanted"])
    registry = passes.Registry(request["plants"], _users_passes(request["target"], tuple(request["path"])))
    if "text" not in request:
        _shared_files()
        if request["target"] == "builtin":  # A user's pass may depend on when its garbage dies.
            gc.set_threshold(_OBJECTS_PER_COLLECTION)
        return {}
    with paused():
        arrange = Arranger(request["presentation"])
        driver = passes.Driver(_presented(_parsed(request["text"]), request, arrange))
        files = source_files(registry) if request["cover"] else {}
    reply: dict[str, Any] = {"applications": []}
    taken: dict[Branch, int] = {}
    try:
        viewing = arrange.view.through(_ACCESSORS, [str], ("anyorder.ir.",))
        with _time_limit(request["cpu_seconds"]), viewing, recording(files, taken) if files else nullcontext():
            for name in request["steps"]:
                for application in driver.run(registry[name]):
                    is_traced = request["trace"] and len(reply["applications"]) < _TRACED_APPLICATIONS
                    reply["applications"].append(_traced(application, driver) if is_traced else application[:1])
        reply["program"] = _text(driver)
    except passes.NeverSettles as error:
        guilty = error.passes[0] if len(error.passes) == 1 else error.step
        reply["failure"] = {"kind": "hang", "message": str(error), "pass_name": guilty}
    except (Exception, SystemExit, _TooSlow) as error:
        reply["failure"], reply["places"] = _raised(error, driver.running, source_files(registry) | _shared_files())
    reply["coverage"] = list(_coverage(driver, taken, files))
    return reply | {"listing": arrange.report() if arrange.view.pair or not request["steps"] else {}}


def _presented(program: ir.Graph, request: dict[str, Any], arrange: Any) -> ir.Graph:
    presentation = request["presentation"]
    if isinstance(presentation, int) and (presentation > 0 or (request["steps"] and presentation in (0, REVERSED))):
        return ir.present(program, abs(presentation))  # Much the faster, where no sequence needs a name.

    def arranged(kind: str, items: list[Any], owner: ir.Graph | ir.State) -> Any:
        return arrange(kind, items, where=str(owner.parent or owner.name if isinstance(owner, ir.Graph) else owner))

    return rebuild(program, arranged)


class _TooSlow(BaseException):
    """Not an `Exception`, so that no pass swallows it."""


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Ends an endless loop far sooner than the session would. It counts CPU time, so load cannot trip it."""

    def interrupt(*_: object) -> None:
        raise _TooSlow("it was still running when its time was up")

    signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _text(driver: passes.Driver) -> str:
    with paused():
        return ir.to_text(driver.editor.program)


def _traced(application: Any, driver: passes.Driver) -> tuple[Any, ...]:
    with paused():
        step = ir.Step.of(application.pass_name, application.changes)
    listed = {"added": [*step.added], "removed": [*step.removed, *step.replaced], "modified": [*step.modified]}
    return application.pass_name, application.where, _text(driver), listed


def _raised(error: BaseException, running: str, files: dict[str, str]) -> tuple[dict[str, str], list[Any]]:
    """The fields of a `Failure`, and those of each of its places."""
    frames = traceback.extract_tb(error.__traceback__)[::-1]
    own = [frame for frame in frames if frame.filename in files] or frames
    places = [
        (frame.filename, _named(frame, frames), frame.lineno, role, frame.line or "")
        for frame, role in zip(own, ["raised"] + ["caller"] * (_SHOWN_FRAMES - 1), strict=False)
    ]
    if isinstance(error, _TooSlow):
        return {"kind": "hang", "message": str(error), "pass_name": running}, places
    name = type(error).__name__
    signature = f"{name} in {_named(own[0], frames)}"
    return {"kind": "crash", "message": f"{name}: {error!s}", "signature": signature, "pass_name": running}, places


def _named(frame: traceback.FrameSummary, frames: list[traceback.FrameSummary]) -> str:
    """A comprehension or a lambda goes by the function that runs it, as it does from Python 3.12 on."""
    return next((outer.name for outer in frames[frames.index(frame) :] if not outer.name.startswith("<")), frame.name)


def _coverage(driver: passes.Driver, taken: dict[Branch, int], files: dict[str, str]) -> Iterator[str]:
    for name, check, verdict in driver.verdicts:
        yield f"{name} check {check} {verdict}"
    for code, source, destination in taken:
        yield f"{files[code.co_filename]} branch {code.co_qualname}:{code.co_firstlineno}:{source}>{destination}"
