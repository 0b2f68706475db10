"""The adapter for a `Dialect`. It runs in the target's interpreter, and takes and gives plain data."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import json
from collections.abc import Sequence
from random import Random
from typing import Any

from anyorder_guest import Arranger, loading, meaning, paused, place_in, viewing

from . import vetting

Data = dict[str, Any]

_INPUT_SETS = 3
"""One set of inputs may hide a difference by luck, as 2 + 2 and 2 * 2 do."""
_MOST_CANDIDATES = 500
_DRAWS = 8
"""Hypothesis starts with its simplest examples."""


@functools.cache
def _load(plugin: str) -> Any:
    named = loading.class_of(json.loads(plugin))
    if isinstance(named, (list, tuple)) or any(_is_pass_base(base) for base in getattr(named, "__mro__", ())):
        return None
    vetting.vet_members(dialect := named())
    return dialect


def _is_pass_base(base: type) -> bool:
    return base.__module__.startswith("anyorder.passes.")


def _is_users(dialect: Any) -> bool:
    """A built-in dialect has its own tests, and need not pay for vetting."""
    return not getattr(dialect, "is_built_in", False)


@functools.lru_cache(maxsize=256)
def _step(dialect: Any, name: str, *folders: str) -> Any:
    """For a pass, for `PASS:RULE+RULE`, or for the user's `module:function`."""
    passes, (whole, _, listed) = dialect.passes(), name.partition(":")
    if name in passes:
        return passes[name]
    if whole in passes and hasattr(dialect, "with_rules"):
        return dialect.with_rules(whole, listed.split("+") if listed else [])
    if not listed:
        raise vetting.Breach(f"there is no pass {name}; the target has {', '.join(passes) or 'none'}")
    if not callable(function := loading.resolve(name, folders)):
        raise TypeError(f"{name} is no function")
    return dialect.as_pass(function) if hasattr(dialect, "as_pass") else function


def _said(error: BaseException, dialect: Any = None) -> str:
    """An error in a member of a user's `dialect` gets its line."""
    is_located = isinstance(error, vetting.Breach) or (dialect is not None and _is_users(dialect))
    return str(vetting.said(error)) if is_located else f"{type(error).__name__}: {error}"


def _results(dialect: Any, program: Any, seed: int) -> list[Any]:
    """Encoded, so that they compare by what they hold."""
    results = (dialect.run(program, Random(f"{seed} {n}")) for n in range(_INPUT_SETS * hasattr(dialect, "run")))
    return [meaning.canonical(meaning.Encoder().encode(meaning.drained(each))) for each in results]


def _validate(dialect: Any, program: Any) -> None:
    if hasattr(dialect, "validate") and dialect.validate(program) is False:
        raise ValueError("validate() returned False")


@functools.lru_cache(maxsize=256)
def _expected(dialect: Any, text: str, seed: int) -> list[Any]:
    """Raises if nothing could be judged on the program."""
    program = dialect.parse(text)
    _validate(dialect, program)
    if hasattr(dialect, "compare") and (fault := dialect.compare(program, program, Random(seed))):
        raise vetting.Breach(f"compare() must give None for a program and itself, not {fault}")
    results = _results(dialect, program, seed)
    if _is_users(dialect):
        vetting.vet_program(dialect, text, results, lambda again: _results(dialect, again, seed))
    return results


@functools.lru_cache(maxsize=256)
def _as_written(dialect: Any, text: str) -> str:
    return str(dialect.print(dialect.parse(text)))


def _verdict(dialect: Any, text: str, output: Any, seed: int) -> Data | None:
    try:
        _validate(dialect, output)
    except Exception as error:
        return {"kind": "invalid", "message": _said(error), "signature": type(error).__name__}
    try:
        pairs = zip(_expected(dialect, text, seed), _results(dialect, output, seed), strict=True)
        differences: list[Any] = [{"kind": "wrong", "results": [new, old]} for old, new in pairs if new != old]
        if hasattr(dialect, "compare"):
            differences.append(dialect.compare(dialect.parse(text), output, Random(seed)))
    except Exception as error:
        differences = [f"it can no longer be run: {_said(error)}"]
    if (found := next(filter(None, differences), None)) is None:
        return None
    return dict(found) if isinstance(found, dict) else {"kind": "wrong", "message": str(found)[:1000]}


def _apply(dialect: Any, steps: Sequence[Any], program: Any, view: Any) -> Any:
    """The host looks for this function in the stack of a run that died, to tell whether a pass was running."""
    with viewing(dialect, program, view):
        for step in steps:
            returned = step(program)
            program = program if _is_tally(dialect, returned) else _or(returned, program)
    return program


def _run(dialect: Any, request: Data) -> Data:
    """What a pass raises goes to the engine, which knows the lines."""
    text, seed, arrange = request["text"], request["seed"], Arranger(request["presentation"])
    with paused():
        try:
            _expected(dialect, text, seed)
            program = _or(dialect.present(written := dialect.parse(text), arrange), written)
            before = dialect.print(program)
        except Exception as error:
            return {"unusable": _said(error, dialect)}
        steps = [_step(dialect, name, *request["path"]) for name in request["steps"]]
    try:
        output = _apply(dialect, steps, program, arrange.view)
    except Exception:
        with paused():
            if excuse := _excuse(dialect, request, before):
                return excuse
        raise
    with paused():
        reply = _judged(dialect, request, before, output, type(program))
        if reply["failure"] and (excuse := _excuse(dialect, request, before)):
            return excuse
        if request["presentation"] and _is_users(dialect):
            listings = ((each["labels"], each["order"]) for each in arrange.sequences.values())
            reply["is_permuted"] = any(labels != [labels[at] for at in order] for labels, order in listings)
            reply["is_blank"] = vetting.is_blank(dialect, _expected(dialect, text, seed))
            reply["is_relisted"] = before != _as_written(dialect, text)
    return {**reply, "listing": arrange.report() if arrange.view.pair or not steps else {}}


def _judged(dialect: Any, request: Data, before: str, output: Any, kind: type) -> Data:
    try:
        after = dialect.print(output)
    except Exception as error:
        failure = {"kind": "invalid", "message": _said(error), "signature": "print"}
        if type(output).__module__ == "builtins" and not issubclass(kind, type(output)):
            failure = {
                "kind": "undecided",
                "message": f"the pass gave a {type(output).__name__}, not a program or None",
            }
        return {"text": None, "changed": True, "failure": failure}
    reply: Data = {"text": after, "changed": False, "failure": None}
    if after == before:
        return reply
    reply["failure"] = _verdict(dialect, request["text"], output, request["seed"])
    reply["changed"] = bool(reply["failure"]) or sorted(after.splitlines()) != sorted(before.splitlines())
    reply["only_relisted"] = not (reply["changed"] or hasattr(dialect, "is_rewritten"))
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
    return {"misrepresented": fault["kind"]} if fault else None


@functools.lru_cache(maxsize=256)
def _presentation_fault(dialect: Any, text: str, presented: str, seed: int) -> Data | None:
    try:
        program = dialect.parse(presented)
    except Exception:
        return {"kind": "invalid"}
    return _verdict(dialect, text, program, seed)


def _or(returned: Any, changed_in_place: Any) -> Any:
    return changed_in_place if returned is None else returned


def _is_tally(dialect: Any, returned: Any) -> bool:
    """Many passes work in place, and return whether or how often they did. But in some IRs a number is a program."""
    if isinstance(returned, int):
        with paused(), contextlib.suppress(Exception):
            return not isinstance(dialect.parse(dialect.print(returned)), int)
    return isinstance(returned, int)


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
        vetting.vet_pass(name, _step(dialect, name, *request["path"]))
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
        return {"text": vetting.printed(dialect, _generate(dialect, request["seed"], request["lessons"]))}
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
    dialect = None
    try:
        dialect = _load(json.dumps(request["dialect"]))
        if request["op"] == "kind":
            return {"is_dialect": dialect is not None}
        if request["op"] != "run":
            with paused():
                return _answer(dialect, request["op"], request)
    except Exception as error:  # Also where the dialect lacks an optional method.
        return {"unusable": _said(error, dialect)}
    return _run(dialect, request)
