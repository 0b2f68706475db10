"""The requests that the host may make. Each takes and gives plain data; `op` names the function."""

from __future__ import annotations

import contextlib
import difflib
import itertools
from collections.abc import Callable
from random import Random

import dace

from anyorder_guest import paused

from . import catalog, exports, faults, health, observe, options, releases, steps, subjects
from .mutation import near_miss
from .programs import cutouts, execute, frontend, signature
from .subjects import Data
from .survey import SURVEY_SECONDS, MatchSurvey
from .transform import transform

_MUTATION_TRIES = 3
"""About one try in eight fails."""


def describe(request: Data) -> Data:
    named, left_out = request["passes"], {} if request["passes"] else dict(catalog.left_out())
    # A pass that is left out for want of arguments is tried once it is given some.
    configured = [name for name in options.passes_given() if not named and name in catalog.installed()]
    recorded = {name: _why_not_loadable(name) for name in request.get("recorded", ()) if not named}
    left_out.update({name: reason for name, reason in recorded.items() if reason})
    names = named or [*catalog.default_steps(), *configured, *(name for name in recorded if name not in left_out)]
    names = list(dict.fromkeys(names))
    problems = [problem for name in names if name not in recorded and (problem := _problem_with(name))]
    problems += [f"--option names {name}, which is not among the passes" for name in options.unused(names)]
    if problems:
        return {"problems": problems}
    return {
        "passes": names,
        "pattern_sizes": {name: catalog.pattern_size(name) for name in names if catalog.needs_match(name)},
        "files": {name: catalog.files_of(name) for name in names if catalog.is_class(name)},
        "installed": list(catalog.installed()),
        "left_out": {name: reason for name, reason in left_out.items() if name not in names},
        "versions": health.versions(),
        "inert": health.why_inert(),
    }


def _why_not_loadable(name: str) -> str:
    try:
        catalog.lookup(name)
    except (Exception, SystemExit) as error:
        return f"the recorded corpus names this pass, but it cannot be imported: {faults.summary(error)}"
    return ""


def _problem_with(name: str) -> str:
    try:
        steps.check_constructible(name)
    except catalog.UnknownPass:
        close = difflib.get_close_matches(name, [*catalog.installed(), *catalog.DRIVERS, catalog.CODEGEN], 3)
        hint = f" (did you mean {' or '.join(close)}?)" if close else ""
        return f"DaCe {health.versions()['dace']} has no pass {name}{hint}"
    except Exception as error:
        return f"the pass {name} cannot be loaded and constructed: {faults.summary(error)}"
    return ""


def programs(request: Data) -> Data:
    return {"programs": list(frontend.programs(request["source"], request["folder"]))}


def convert(request: Data) -> Data:
    program = frontend.programs(request["source"], request["folder"])[request["function"]]
    return {"sdfg": subjects.saved(frontend.to_sdfg(program))}


def validate(request: Data) -> Data:
    """Why DaCe finds a saved SDFG invalid. Empty if it does not."""
    sdfg = subjects.loaded(request["sdfg"])
    releases.refresh(sdfg)
    try:
        sdfg.validate()
    except Exception as error:  # Not every check raises an `InvalidSDFGError`.
        return {"invalid": faults.summary(error)}
    return {"invalid": ""}


def inspect(request: Data) -> Data:
    """The untransformed SDFG: lifted, its size, and the arguments that it takes under each guess at its symbols."""
    sdfg, form, *_ = subjects.prepare(request)
    guesses = signature.guesses(sdfg, request["symbols"], request.get("shapes", {}))
    return {**form, "size": cutouts.size(sdfg), "guesses": guesses}


def survey(request: Data) -> Data:
    """For each pass, the matches worth a case, after the request's steps."""
    sdfg = subjects.build(request)
    for name, match in request["steps"]:
        with faults.time_limit(SURVEY_SECONDS):
            sdfg = steps.apply(sdfg, name, match)
        sdfg.validate()
    surveyed = MatchSurvey(sdfg)
    return {"matches": {name: surveyed.worth_a_case(name) for name in request["passes"] if not _problem_with(name)}}


def mutate(request: Data) -> Data:
    """A near miss, or nothing if the edits that were drawn did not fit or left an invalid graph."""
    rng = Random(request["seed"])
    for _ in range(_MUTATION_TRIES):
        sdfg = subjects.build(request)
        with contextlib.suppress(Exception):  # DaCe refuses an edit in many ways.
            near_miss.mutate(sdfg, request["edit_sites"], rng, is_interpreted=request["interpreted"])
            return {"sdfg": subjects.saved(sdfg)}
    return {}


def cut(request: Data) -> Data:
    """The first valid, smaller cutout from the position `start` on."""
    sdfg = subjects.build(request)
    size = cutouts.size(sdfg)
    for position, candidate in itertools.islice(enumerate(cutouts.cuts(sdfg)), request["start"], None):
        with contextlib.suppress(Exception):  # A cut may leave anything behind, and DaCe says so in many ways.
            smaller = cutouts.apply(candidate, sdfg)
            if cutouts.size(smaller) < size:
                return {"sdfg": subjects.saved(smaller), "next": position + 1}
    return {}


def run(request: Data) -> Data:
    """With `inputs`, the result is compiled and run too, unless the host has the outputs of the same code."""
    sdfg, reply = transform(request)
    if "inputs" not in request or sdfg is None or reply["failure"]:
        return reply
    with paused():
        try:
            code = subjects.digest(steps.source_code(sdfg) + execute.calling_convention(sdfg))
            if code in request.get("known_code", ()):
                return {"code": code}
            return {"code": code, "outputs": execute.compile_and_run(sdfg, request["inputs"])}
        except Exception as error:
            detail = execute.first_diagnostic(str(error))
            return {"rejected": faults.summary(error), "error": type(error).__name__, "detail": detail}


def warm_up(request: Data) -> Data:
    """Loads what DaCe and SymPy import lazily, once for all forks."""
    with paused():
        for name in request["passes"]:
            with contextlib.suppress(SystemExit):  # A recorded script may run as it is imported.
                _problem_with(name)
        dace.symbolic.simplify(dace.symbol("N") ** 2 + 1)
        with contextlib.suppress(Exception):  # `describe` says what is wrong with such a DaCe.
            steps.apply_whole(health.dead_write(), "simplify")
            steps.source_code(health.dead_write())
    return {}


_QUERIES: dict[str, Callable[[Data], Data]] = {
    query.__name__: query
    for query in (describe, programs, convert, validate, inspect, survey, mutate, cut, exports.export)
}


observe.watch_matcher()
for _installed in catalog.installed().values():
    observe.watch(_installed)


def serve(request: Data) -> Data:
    options.take(request.get("options", {}))
    if request["op"] not in _QUERIES:
        return {"run": run, "warm_up": warm_up, "new_races": exports.new_races}[request["op"]](request)
    try:
        with paused():
            return _QUERIES[request["op"]](request)
    except (Exception, SystemExit, faults.OutOfTime) as error:
        return {"unusable": faults.summary(error)}
