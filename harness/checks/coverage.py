"""What a search compared and what it did not: whether finding nothing makes a check clean, or proves a fix."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Iterator

from anyorder.harness.blame.graph_order import NO_GRAPHS
from anyorder.harness.compare.difference import describe, still_shows
from anyorder.harness.compare.noise import is_all_set_aside
from anyorder.harness.engine.outcome import STDERR, STDOUT, Outcome, file_named, is_file
from anyorder.harness.findings import Finding
from anyorder.harness.guest.meaning import is_opaque, unread_types
from anyorder.harness.paths import portable
from anyorder.harness.reports.diagnostic import first_few, plural

from .explore import MAX_CAUSES, Exploration
from .spec import CheckSpec

_MAX_QUOTED = 200


def _gives_nothing(outcome: Outcome) -> bool:
    return outcome.status == "returned" and outcome.value is None and not any(outcome.outputs.values())


def _always_fails(spec: CheckSpec, outcome: Outcome) -> str:
    where = "".join(f" at {portable(place.file, spec.root)}:{place.line}" for place in outcome.frames[:1])
    advice = ""
    if outcome.status == "hung":
        advice = f"; --timeout is {spec.timeout:g} s"
    elif outcome.error == "ModuleNotFoundError":
        advice = "; use --python to name the interpreter that has your packages"
    elif spec.target.program and not outcome.is_assertion:
        said = (outcome.outputs.get(STDERR) or outcome.outputs.get(STDOUT, "")).strip().splitlines()
        advice = f"; its last line is: {said[-1][:_MAX_QUOTED]}" if said else ""
    return f"the target fails the same way in every order tried: {describe(outcome)}{where}{advice}"


def why_unfollowed(exploration: Exploration) -> str | None:
    """Says so if any run started a Python that kept its own orders."""
    child = next((each for each in exploration.runner.unfollowed if each.is_python), None)
    return (
        child and f"the target started {os.path.basename(child.program)}, whose orders could not be varied: {child.why}"
    )


def _may_run_for_its_files(spec: CheckSpec, exploration: Exploration) -> bool:
    """Not so if the user has said which files matter, or if a function or a test runner gives a result of its own."""
    is_script = not spec.target.program and exploration.runner.session.target.function is None
    return not spec.watch and (is_script or _gives_nothing(exploration.base.outcome))


def why_unjudged(spec: CheckSpec, exploration: Exploration) -> str | None:
    """Why a search that found nothing made no comparison that could have failed, or None if it made one."""
    base = exploration.base
    outcome = base.outcome
    if outcome.status != "returned":
        return _always_fails(spec, outcome)
    if unfollowed := why_unfollowed(exploration):
        return unfollowed
    if spec.target.program and not base.facts.children.pythons:
        return "the command ran no Python code to check, so none of its orders could be varied"
    if not base.died and (missing := [name for name in spec.packages if name not in base.facts.loaded]):
        return f"the target never loaded the package {', '.join(missing)}, so none of its orders were tried"
    if spec.watch and not any(map(file_named, outcome.outputs)):
        return f"the target wrote no file that matches --watch {', '.join(spec.watch)}"
    if base.facts.graphs.failure:
        return base.facts.graphs.failure
    if "graphs" in spec.vary and not any(use.is_graph for use in base.sites.values()):
        return NO_GRAPHS
    if is_opaque(outcome.value) and not any(outcome.outputs.values()):
        kinds = ", ".join(sorted(unread_types(outcome.value)))
        return f"nothing could be read from the result, of type {kinds}; return its text or its contents"
    if not _gives_nothing(outcome) and is_all_set_aside(exploration.runner.compared(outcome)):
        return (
            "all of the target's output changes even between runs in the same order; "
            "return or print something repeatable"
        )
    if exploration.unwatched_files and _may_run_for_its_files(spec, exploration):
        file = exploration.unwatched_files[0]
        return f"the target writes {file} differently in different orders; add --watch {shlex.quote(file)} to see why"
    if len(exploration.explained) >= MAX_CAUSES:
        return f"the search stopped after {plural(MAX_CAUSES, 'latent difference')}; --strict reports them"
    return exploration.unsettled


def what_was_compared(exploration: Exploration) -> str:
    """For the last line of the report."""
    outcome = exploration.runner.compared(exploration.base.outcome)
    if outcome.status != "returned" and not exploration.explained:
        return "compared only how the target fails"
    if exploration.spec.is_lit:
        return "compared lit's verdicts"
    if _gives_nothing(outcome) or not exploration.compares_results:
        return "compared only whether the target fails"
    parts = [] if outcome.value is None else ["the result"]
    parts += [name for name, text in outcome.outputs.items() if text and not file_named(name)]
    if files := sum(bool(file_named(name)) for name in outcome.outputs):
        parts.append(plural(files, "file"))
    return f"compared {' and '.join(parts or ['how the target ends'])}"


def _blind_spots(exploration: Exploration, known_noise: Iterable[str] = ()) -> Iterator[str]:
    """Why a difference in the result could have gone unseen."""
    outcome, noise = exploration.base.outcome, exploration.runner.noise.names
    if not exploration.compares_results:
        yield "results were not compared between orders, since they differ too much even between runs in the same order"
    elif noise.keys() - set(known_noise):
        yield (
            f"these parts were ignored, since they differ even between runs in the same order: {first_few(noise, '; ')}"
        )
    if _gives_nothing(outcome):
        did = "returned None and printed" if exploration.runner.session.target.function else "printed"
        yield f"the target {did} nothing, so only whether it fails was compared"
    if unread := sorted(unread_types(outcome.value)):
        yield (
            "the result holds objects whose contents cannot be read, so only their types were compared: "
            f"{', '.join(unread)}"
        )


def notes_on_coverage(exploration: Exploration) -> Iterator[str]:
    if blind := exploration.runner.session.blind_spots:
        yield (
            f"this Python does not let anyorder reorder sets read by {', '.join(blind)}; only the hash seed varied them"
        )
    if len(exploration.explained) >= MAX_CAUSES:
        yield f"stopped after {plural(MAX_CAUSES, 'cause')}; there may be more"
    if names := exploration.uncompared:
        file = next(filter(None, map(file_named, names)), None)
        advice = f" (--watch {shlex.quote(file)} compares that file)" if file else ""
        yield f"differs between orders, but is not compared: {first_few(names, '; ')}{advice}"
    yield from _blind_spots(exploration)


def why_not_fixed(old: Finding, exploration: Exploration, known_noise: Iterable[str] = ()) -> str | None:
    """For a finding that this search did not meet: why that is no proof of a fix, or None if it is one.

    `known_noise` is `Runner.noise.names` of the search that did find it.
    """
    if len(exploration.explained) >= MAX_CAUSES:
        return f"the search stopped after {plural(MAX_CAUSES, 'other cause')}"
    if any(each.finding.order == "uncontrolled" and each.finding.kind != "divergent" for each in exploration.explained):
        return "the search stopped, since the target fails at random even when the order stays the same"
    if doubt := exploration.stopped or exploration.unsettled:
        return doubt
    if old.kind != "divergent":
        return None
    outcome = exploration.runner.compared(exploration.base.outcome)
    if exploration.compares_results and still_shows(outcome, old.differing):
        return None
    if blind_spot := next(_blind_spots(exploration, known_noise), None):
        return blind_spot
    unwatched = next((name for name in exploration.uncompared if is_file(name)), None)
    return unwatched and f"{unwatched} differs between orders, but is not compared"
