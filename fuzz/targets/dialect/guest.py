"""The adapter for a `Dialect`. It runs in the target's interpreter, and takes and gives plain data."""

from __future__ import annotations

import functools
import itertools
import os
import pkgutil
import sys
from random import Random
from typing import Any

Data = dict[str, Any]

_engine = sys.modules["anyorder_guest"]
_INPUT_SETS = 3
"""One set of inputs may hide a difference by luck, as 2 + 2 and 2 * 2 do."""
_MOST_CANDIDATES = 500
_DRAWS = 8
"""Hypothesis starts with its simplest examples."""


@functools.cache
def _load(name: str, *folders: str) -> Any:
    module, _, attribute = name.replace("::", ":").rpartition(":")
    if module.endswith(".py"):
        folders = tuple(os.path.join(folder, os.path.dirname(module)) for folder in folders)
        module = os.path.basename(module).removesuffix(".py")
    sys.path[:0] = folders
    dialect = pkgutil.resolve_name(f"{module}:{attribute}")()
    for needed in ("passes", "parse", "print", "present", "validate or run or compare"):
        if not any(hasattr(dialect, each) for each in needed.split(" or ")):
            raise TypeError(f"{attribute} lacks the method {needed}")
    return dialect


def _said(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _results(dialect: Any, program: Any, seed: int) -> list[Any]:
    return [dialect.run(program, Random(f"{seed} {n}")) for n in range(_INPUT_SETS if hasattr(dialect, "run") else 0)]


@functools.lru_cache(maxsize=256)
def _expected(dialect: Any, text: str, seed: int) -> list[Any]:
    if hasattr(dialect, "validate"):
        dialect.validate(dialect.parse(text))
    return _results(dialect, dialect.parse(text), seed)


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
    return next(({"kind": "wrong", "message": str(each)[:1000]} for each in differences if each), None)


def _run(dialect: Any, request: Data) -> Data:
    """What a pass raises goes to the engine, which knows the lines."""
    text, seed, arrange = request["text"], request["seed"], _engine.Arranger(request["presentation"])
    with _engine.paused():
        try:
            _expected(dialect, text, seed)
            program = _or(dialect.present(written := dialect.parse(text), arrange), written)
            before = dialect.print(program)
            # A presentation that changes the program is the dialect's fault, and must not be charged to a pass.
            if request["presentation"] and (fault := _presentation_fault(dialect, text, before, seed)):
                return {"unusable": f"present() changed its meaning: {fault['kind']}"}
        except Exception as error:
            return {"unusable": _said(error)}
        steps = [dialect.passes()[name] for name in request["steps"]]
    with arrange.view.through(getattr(dialect, "accessors", ())):
        for step in steps:
            program = _or(step(program), program)
    with _engine.paused():
        try:
            after = dialect.print(program)
            failure = None if after == before else _verdict(dialect, text, program, seed)
        except Exception as error:
            after, failure = None, {"kind": "invalid", "message": _said(error), "signature": "print"}
    listing = arrange.report() if arrange.view.pair or not steps else {}
    return {"text": after, "changed": after != before, "failure": failure, "listing": listing}


@functools.lru_cache(maxsize=256)
def _presentation_fault(dialect: Any, text: str, presented: str, seed: int) -> Data | None:
    return _verdict(dialect, text, dialect.parse(presented), seed)


def _or(returned: Any, changed_in_place: Any) -> Any:
    return changed_in_place if returned is None else returned


def _generate(dialect: Any, seed: int) -> Any:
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


def _answer(dialect: Any, op: str, request: Data) -> Data:
    if op == "describe":
        return {
            "passes": list(dialect.passes()),
            "suffix": getattr(dialect, "suffix", ".txt"),
            "generates": hasattr(dialect, "generate") or hasattr(dialect, "strategy"),
            "mutates": hasattr(dialect, "mutate"),
        }
    if op == "generate":
        return {"text": dialect.print(_generate(dialect, request["seed"]))}
    text = request["text"]
    program = dialect.parse(text)
    if op == "admit":
        _expected(dialect, text, request["seed"])
        return {"size": dialect.size(program) if hasattr(dialect, "size") else len(text.splitlines())}
    if op == "mutate":
        return {"text": dialect.print(_or(dialect.mutate(program, Random(request["seed"])), program))}
    if op == "smaller":
        return {"texts": list(map(dialect.print, itertools.islice(dialect.smaller(program), _MOST_CANDIDATES)))}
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
