"""Replaying what `check` saved, and the verdict on a search that is run again, which the pytest plugin shares."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from . import history
from .blame import Trials, Unsteady
from .checking import CheckSpec, explore, report_of, why_not_fixed
from .difference import describe, first_difference
from .errors import UsageError
from .evidence import consumers
from .findings import Finding, Place, Report
from .graph_order import readers_now
from .noise import Noise
from .order import Order
from .outcome import Outcome, Run
from .paths import project_root
from .process import DEFAULT_MEMORY
from .reproducer import Reproducer
from .runner import Runner
from .sameness import is_same_cause
from .session import DEFAULT_TIMEOUT
from .stale import likely_successors
from .target import Target
from .wording import Explained, kind_of, severity

_UNCONTROLLED_TRIES = 12  # Before the whole search is run again, which tries as well.
_SEARCH_SEED = 0

_T = TypeVar("_T")


def root_with(file: str, path: Path) -> Path | None:
    """Where a reproducer's paths start: here first, so that a checkout replays its own code; then near `path`."""
    roots = [project_root(), Path.cwd().resolve(), project_root(path.parent), *path.resolve().parents[:2]]
    return next((root for root in roots if (root / file).is_file()), None)


def stored(table: Mapping[str, Any], key: str, default: _T) -> _T:
    """A value of a reproducer, which must have the type of `default`. A tuple stands for a list of strings."""
    value = table.get(key, default)
    if type(default) is tuple and isinstance(value, list) and all(isinstance(part, str) for part in value):
        value = tuple(value)
    value = float(value) if type(default) is float and type(value) is int else value
    if type(value) is not type(default):
        wanted = "a list of strings" if type(default) is tuple else f"of type {type(default).__name__}"
        raise ValueError(f"{key} must be {wanted}")
    return value


def _find_target(reproducer: Reproducer, path: Path, scratch: Path) -> tuple[Target, Path, str | None]:
    """The target, the root that it was found under, and a note if only the reproducer's own copy is left."""
    text = str(reproducer.target["target"])
    file = text.rpartition("::")[0] or text
    root = root_with(file, path)
    if root is not None or "source" not in reproducer.program:
        return Target.parse(text, root or project_root()), root or project_root(), None
    copy = scratch / Path(file).name
    copy.write_text(str(reproducer.program["source"]), encoding="utf-8")
    target = Target.parse(copy.name + text[len(file) :], scratch)
    return target, project_root(), f"{file} is not here, so the copy in the reproducer was run"


def spec_of(
    reproducer: Reproducer, path: Path, python: str | Path | None, scratch: Path
) -> tuple[CheckSpec, list[str]]:
    table = reproducer.target
    try:
        target, root, note = _find_target(reproducer, path, scratch)
        folder = (root / table.get("folder", ".")).resolve()
        spec = CheckSpec(
            target=target,
            folder=folder if folder.is_dir() else root,
            packages=stored(table, "packages", ()),
            python=python,
            watch=stored(table, "watch", ()),
            timeout=float(table.get("timeout", DEFAULT_TIMEOUT)),
            memory=int(table.get("memory", DEFAULT_MEMORY)),
            strict=bool(table.get("strict")),
            vary=stored(table, "vary", ()),
            arguments=stored(table, "arguments", ()),
        )
        for key in ("leaks_at", "other_findings", "set_aside"):
            stored(reproducer.expected, key, ())
    except KeyError as error:
        raise UsageError(f"{path}: the key {error} is missing from [target]") from None
    except (TypeError, ValueError, OverflowError, UsageError) as error:
        raise UsageError(f"{path}: {error}") from None
    return spec, [note] if note else []


def _relocated(reproducer: Reproducer, detail: Run, readers: Iterable[Place]) -> tuple[Place, ...]:
    """The recorded blame, at the lines where that code is now."""
    seen = consumers(detail, [site for site, _ in detail.order.rules]).values()
    now = [Place.from_data(place) for entry in seen for place in (*entry["places"], *entry["stack"])]
    now += [*detail.outcome.frames, *readers]

    def moved(old: Place) -> Place:
        same = (new for new in now if (new.function, new.source) == (old.function, old.source))
        return replace(min(same, key=lambda new: abs(new.line - old.line), default=old), role=old.role)

    return tuple(map(moved, reproducer.finding.blame))


def _history_still_leaks(reproducer: Reproducer, name: str, runner: Runner) -> Finding | None:
    """That the calls differ is not enough, since another variable may be why."""
    first = replace(reproducer.failing, calls_before=0, restored=None)
    try:
        found = history.findings(Trials(runner.run, runner.verdict, runner.known_sites), runner, name, first)
    except Unsteady:
        return None
    return next((each.finding for each in found if each.finding.id == reproducer.finding.id), None)


def _recorded_orders_disagree(reproducer: Reproducer, runner: Runner) -> Finding | None:
    orders = reproducer.failing, reproducer.passing or reproducer.failing
    failing, passing = (runner.run(order, detail=True) for order in orders)
    if reproducer.expected.get("set_aside") and reproducer.finding.order != "uncontrolled":
        runner.set_aside(failing, runner.run(orders[0]))
        runner.set_aside(passing, runner.run(orders[1]))
    if reproducer.finding.order == "uncontrolled":
        again = (
            runner.run(replace(orders[0], start=start)) for start in ("cold", "fresh") * (_UNCONTROLLED_TRIES // 2)
        )
        passing = next((run for run in (passing, *again) if runner.verdict(run) != runner.verdict(failing)), passing)
        failing, passing = sorted((failing, passing), key=lambda run: severity(run.outcome))
    kinds = failing.outcome.kind, kind_of(failing.outcome, passing.outcome)
    if runner.verdict(failing) == runner.verdict(passing) or reproducer.finding.kind not in kinds:
        return None
    detail = failing if failing.facts.get("evidence") else passing
    seen = consumers(detail, [site for site, _ in detail.order.rules])
    if not (failing.died or all(key in seen for key in reproducer.expected.get("leaks_at", ()))):
        return None
    # The two might differ by the clock alone.
    if reproducer.finding.order != "uncontrolled" and runner.verdict(runner.run(orders[1])) != runner.verdict(passing):
        return None
    difference = first_difference(runner.compared(failing.outcome), runner.compared(passing.outcome))
    blame = _relocated(reproducer, detail, readers_now(runner.run, *orders))
    return replace(reproducer.finding, difference=difference, blame=blame)


def carried_orders(reproducer: Reproducer, present: Iterable[str]) -> list[Order]:
    recorded = (order for order in (reproducer.failing, reproducer.passing) if order is not None)
    return [each for order in recorded for each in likely_successors(order, list(present))]


def settle(
    report: Report,
    reproducer: Reproducer,
    found: Iterable[Explained],
    behaves_as_recorded: Callable[[Explained], bool],
    always: Callable[[], Outcome | None],
) -> None:
    """Make `report` the verdict of a new search. `always` gives the failure, if every order tried had one."""
    old, report.findings, others = reproducer.finding, [], dict[str, Finding]()
    for each in found:
        is_other = each.finding.kind != old.kind or each.finding.id in reproducer.expected.get("other_findings", ())
        if not is_other and is_same_cause(old, each.finding, behaves_as_recorded(each)):
            report.findings = [each.finding]
            break
        others[each.finding.id] = each.finding
    report.others = tuple(others.values())
    verdict = "found the same cause" if report.findings else "did not find that cause"
    report.notes = [f"the recorded order no longer fails, so the search was run again, and it {verdict}"]
    report.notes += [f"another finding: {it.kind} [{it.id}], {it.summary}{_where(it)}" for it in others.values()]
    failure = None if report.findings else always()
    # Sorting the set into the bad order is no fix.
    if failure is not None and failure.kind == old.kind and old.summary.startswith(failure.error):
        summary = f"{describe(failure)}, now in every order"
        report.findings = [replace(old, order="any", summary=summary, passing_order="", difference="", swap=None)]
        report.notes, report.inconclusive = [], None


def _search_again(reproducer: Reproducer, spec: CheckSpec, runner: Runner) -> Report:
    runner.failures_only, runner.noise = False, Noise()
    exploration = explore(spec, runner, _SEARCH_SEED, None, None)
    exploration.follow_up(carried_orders(reproducer, runner.known_sites))
    report, base = report_of(spec, exploration, None), exploration.base.outcome
    reported, outcomes = {finding.id for finding in report.findings}, reproducer.expected.get("outcomes")
    recorded = sorted(map(str, outcomes.values())) if isinstance(outcomes, dict) else []
    settle(
        report,
        reproducer,
        (each for each in exploration.explained if each.finding.id in reported),
        lambda found: sorted((runner.verdict(found.failing), runner.verdict(found.passing))) == recorded,
        lambda: base if report.inconclusive and base.status != "returned" else None,
    )
    doubt = why_not_fixed(reproducer.finding, exploration, stored(reproducer.expected, "set_aside", ()))
    if doubt and not (report.findings or report.inconclusive):
        report.inconclusive = f"it cannot be told whether this is fixed: {doubt}"
    return report


def _where(finding: Finding) -> str:
    return "".join(f" in {place.function}, line {place.line}" for place in finding.blame[:1])


def replay_spec(reproducer: Reproducer, spec: CheckSpec) -> Report:
    with Runner(spec.new_session) as runner:
        runner.compares_stderr = not reproducer.expected.get("ignores_stderr")
        runner.failures_only = bool(reproducer.expected.get("ignores_result"))
        if reproducer.failing.calls_before:
            finding = _history_still_leaks(reproducer, spec.name, runner)
        else:
            finding = _recorded_orders_disagree(reproducer, runner)
        if finding is None:
            return _search_again(reproducer, spec, runner)
        return Report(findings=[finding], variants=2, sites=len(runner.known_sites))


def replay(path: str | Path, *, python: str | Path | None = None) -> Report:
    """Run a reproducer that `check` saved. The report holds a finding if that cause is still there."""
    path = Path(path)
    reproducer = Reproducer.load(path)
    if reproducer.target["kind"] != "check":
        raise UsageError(f"{path}: saved by {reproducer.target['kind']}, not by check; use `anyorder replay`")
    with tempfile.TemporaryDirectory() as scratch:
        spec, notes = spec_of(reproducer, path, python, Path(scratch))
        report = replay_spec(reproducer, spec)
    report.notes[:0] = notes
    if notes and spec.target.file:
        report.details["copy"] = spec.target.file.name
    report.findings = [replace(finding, reproducer=str(path)) for finding in report.findings]
    return report
