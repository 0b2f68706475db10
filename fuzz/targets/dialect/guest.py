"""The adapter for a `Dialect`. It runs in the target's interpreter, and takes and gives plain data."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import os
import pkgutil
import sys
from collections.abc import Sequence
from random import Random
from typing import Any

Data = dict[str, Any]

_engine = sys.modules["anyorder_guest"]
_INPUT_SETS = 3
"""One set of inputs may hide a difference by luck, as 2 + 2 and 2 * 2 do."""
_MOST_CANDIDATES = 500
_DRAWS = 8
"""Hypothesis starts with its simplest examples."""


def _resolve(name: str, folders: Sequence[str]) -> Any:
    module, _, attribute = name.replace("::", ":").rpartition(":")
    if module.endswith(".py"):
        folders = [os.path.join(folder, os.path.dirname(module)) for folder in folders]
        module = os.path.basename(module).removesuffix(".py")
    sys.path[:0] = [folder for folder in folders if folder not in sys.path]
    return pkgutil.resolve_name(f"{module}:{attribute}")


@functools.cache
def _load(name: str, *folders: str) -> Any:
    dialect = _resolve(name, folders)()
    for needed in ("passes", "parse", "print", "present", "validate or run or compare"):
        if not any(hasattr(dialect, each) for each in needed.split(" or ")):
            raise TypeError(f"{name.rpartition(':')[2]} lacks the method {needed}")
    return dialect


@functools.lru_cache(maxsize=256)
def _step(dialect: Any, name: str, *folders: str) -> Any:
    """For a pass, for `PASS:RULE+RULE`, or for the user's `module:function`."""
    passes, (whole, _, listed) = dialect.passes(), name.partition(":")
    if name in passes:
        return passes[name]
    if whole in passes and hasattr(dialect, "with_rules"):
        return dialect.with_rules(whole, listed.split("+") if listed else [])
    if not listed:
        raise LookupError(f"there is no pass {name}; the target has {', '.join(passes) or 'none'}")
    if not callable(function := _resolve(name, folders)):
        raise TypeError(f"{name} is no function")
    return dialect.as_pass(function) if hasattr(dialect, "as_pass") else function


def _said(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _results(dialect: Any, program: Any, seed: int) -> list[Any]:
    return [dialect.run(program, Random(f"{seed} {n}")) for n in range(_INPUT_SETS if hasattr(dialect, "run") else 0)]


@functools.lru_cache(maxsize=256)
def _expected(dialect: Any, text: str, seed: int) -> list[Any]:
    """Raises if nothing could be judged on the program."""
    program = dialect.parse(text)
    if hasattr(dialect, "validate"):
        dialect.validate(program)
    if hasattr(dialect, "compare") and (fault := dialect.compare(program, program, Random(seed))):
        raise ValueError(f"it differs from itself: {fault}")
    return _results(dialect, program, seed)


def _meaning(value: Any) -> Any:
    meaning = sys.modules["anyorder_guest.meaning"]
    return meaning.canonical(meaning.Encoder().encode(value))


def _verdict(dialect: Any, text: str, output: Any, seed: int) -> Data | None:
    try:
        if hasattr(dialect, "validate"):
            dialect.validate(output)
    except Exception as error:
        return {"kind": "invalid", "message": _said(error), "signature": type(error).__name__}
    try:
        pairs = zip(_expected(dialect, text, seed), _results(dialect, output, seed), strict=True)
        differences = [f"it gives {b!r} in place of {a!r}" for a, b in pairs if _meaning(a) != _meaning(b)]
        if hasattr(dialect, "compare"):
            differences.append(dialect.compare(dialect.parse(text), output, Random(seed)))
    except Exception as error:
        differences = [f"it can no longer be run: {_said(error)}"]
    if (found := next(filter(None, differences), None)) is None:
        return None
    return dict(found) if isinstance(found, dict) else {"kind": "wrong", "message": str(found)[:1000]}


def _apply(dialect: Any, steps: Sequence[Any], program: Any, view: Any) -> Any:
    """The host looks for this function in the stack of a run that died, to tell whether a pass was running."""
    with dialect.viewing(view) if hasattr(dialect, "viewing") else view.through(getattr(dialect, "accessors", ())):
        for step in steps:
            program = _or(step(program), program)
    return program


def _run(dialect: Any, request: Data) -> Data:
    """What a pass raises goes to the engine, which knows the lines."""
    text, seed, arrange = request["text"], request["seed"], _engine.Arranger(request["presentation"])
    with _engine.paused():
        try:
            _expected(dialect, text, seed)
            program = _or(dialect.present(written := dialect.parse(text), arrange), written)
            before = dialect.print(program)
        except Exception as error:
            return {"unusable": _said(error)}
        steps = [_step(dialect, name, *request["path"]) for name in request["steps"]]
    try:
        program = _apply(dialect, steps, program, arrange.view)
    except Exception:
        with _engine.paused():
            if excuse := _excuse(dialect, request, before):
                return excuse
        raise
    with _engine.paused():
        reply = _judged(dialect, request, before, program)
        if reply["failure"] and (excuse := _excuse(dialect, request, before)):
            return excuse
    return {**reply, "listing": arrange.report() if arrange.view.pair or not steps else {}}


def _judged(dialect: Any, request: Data, before: str, output: Any) -> Data:
    try:
        after = dialect.print(output)
    except Exception as error:
        return {
            "text": None,
            "changed": True,
            "failure": {"kind": "invalid", "message": _said(error), "signature": "print"},
        }
    reply: Data = {"text": after, "changed": after != before, "failure": None}
    if after == before:
        return reply
    reply["failure"] = _verdict(dialect, request["text"], output, request["seed"])
    # What is learnt from an output is never worth a verdict, and the output may be malformed.
    with contextlib.suppress(Exception):
        given = dialect.parse(before)
        if hasattr(dialect, "is_rewritten"):
            reply["changed"] = bool(reply["failure"]) or dialect.is_rewritten(given, output)
        if hasattr(dialect, "traits") and reply["failure"]:
            reply["traits"] = sorted(dialect.traits(given, output))
        if hasattr(dialect, "lessons") and reply["changed"] and not (reply["failure"] or request["presentation"]):
            reply["lessons"] = sorted(dialect.lessons(given, output))
    return reply


def _excuse(dialect: Any, request: Data, presented: str) -> Data | None:
    """A presentation that changes the program is the dialect's fault, and must not be charged to a pass."""
    fault = request["presentation"] and _presentation_fault(dialect, request["text"], presented, request["seed"])
    return {"unusable": f"present() changed its meaning: {fault['kind']}"} if fault else None


@functools.lru_cache(maxsize=256)
def _presentation_fault(dialect: Any, text: str, presented: str, seed: int) -> Data | None:
    try:
        program = dialect.parse(presented)
    except Exception:
        return {"kind": "invalid"}
    return _verdict(dialect, text, program, seed)


def _or(returned: Any, changed_in_place: Any) -> Any:
    return changed_in_place if returned is None else returned


def _generate(dialect: Any, seed: int, lessons: list[str]) -> Any:
    if lessons:
        return dialect.generate(Random(seed), lessons)
    if hasattr(dialect, "generate"):
        return dialect.generate(Random(seed))
    from hypothesis import HealthCheck, given, settings
    from hypothesis import seed as seeded

    drawn = []

    @seeded(seed)
    @settings(max_examples=_DRAWS, database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(dialect.strategy())
    def keep(program: Any) -> None:
        drawn.append(program)

    keep()
    return drawn[-1]


def _described(dialect: Any, request: Data) -> Data:
    names = request["passes"] or list(dialect.passes())
    for name in names:
        _step(dialect, name, *request["path"])
    with_rules = [name for name in names if name in dialect.passes() and hasattr(dialect, "with_rules")]
    return {
        "passes": names,
        "rules": {name: {rule: _place(code) for rule, code in dialect.rules(name).items()} for name in with_rules},
        "suffix": getattr(dialect, "suffix", ".txt"),
        "generates": hasattr(dialect, "generate") or hasattr(dialect, "strategy"),
    }


def _place(function: Any) -> Data | None:
    if (code := getattr(inspect.unwrap(function), "__code__", None)) is None:
        return None
    place_in = sys.modules["anyorder_guest.sites"].place_in
    return dict(place_in(code.co_filename, code.co_firstlineno, function.__qualname__, "rule"))


@functools.lru_cache(maxsize=1)
def _candidates(dialect: Any, text: str) -> list[Any]:
    """Each is printed at once, in case the dialect goes on to change it. A `partial` is called only if needed."""
    given = itertools.islice(dialect.smaller(dialect.parse(text)), _MOST_CANDIDATES)
    return [each if isinstance(each, functools.partial) else dialect.print(each) for each in given]


def _candidate(dialect: Any, candidate: Any) -> str | None:
    if isinstance(candidate, str):
        return candidate
    return None if (program := candidate()) is None else str(dialect.print(program))


def _answer(dialect: Any, op: str, request: Data) -> Data:
    if op == "describe":
        return _described(dialect, request)
    if op == "generate":
        return {"text": dialect.print(_generate(dialect, request["seed"], request["lessons"]))}
    if op == "call":
        return {"value": getattr(dialect, request["method"])(*request["arguments"])}
    text = request["text"]
    if op == "smaller":
        return {"count": len(_candidates(dialect, text))}
    if op == "candidate":
        return {"text": _candidate(dialect, _candidates(dialect, text)[request["position"]])}
    program = dialect.parse(text)
    if op == "admit":
        _expected(dialect, text, request["seed"])
        return {}
    if op == "size":
        size = dialect.size(program) if hasattr(dialect, "size") else len(text.splitlines())
        return {"size": [size] if isinstance(size, int) else list(size)}
    if op == "mutate":
        return {"text": dialect.print(_or(dialect.mutate(program, Random(request["seed"])), program))}
    if op == "picture":
        nodes, edges = dialect.picture(program)
        nodes = {str(name): str(label) for name, label in nodes.items()}
        return {"nodes": nodes, "edges": [[*map(str, edge), ""][:3] for edge in edges]}
    return dict(dialect.export(program, request["name"]))


def serve(request: Data) -> Data:
    try:
        dialect = _load(request["dialect"], *request["path"])
        if request["op"] != "run":
            with _engine.paused():
                return _answer(dialect, request["op"], request)
    except Exception as error:  # Also where the dialect lacks an optional method.
        return {"unusable": _said(error)}
    return _run(dialect, request)
