"""Replaying what `check` saved."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from .checking import CheckSpec, explore, report_of
from .difference import describe, first_difference
from .errors import UsageError
from .evidence import consumers
from .findings import Finding, Place, Report
from .outcome import Run
from .paths import project_root
from .process import DEFAULT_MEMORY
from .reproducer import Reproducer
from .runner import Runner
from .session import DEFAULT_TIMEOUT
from .stale import likely_successors
from .target import Target
from .wording import Explained, severity

_UNCONTROLLED_TRIES = 12
_SEARCH_SEED = 0


def _roots(path: Path) -> Iterator[Path]:
    """Where a reproducer's paths may start: here first, so that a checkout replays its own code."""
    yield project_root()
    yield Path.cwd().resolve()
    yield project_root(path.parent)
    yield from path.resolve().parents[:2]


def _strings(table: Mapping[str, Any], key: str) -> tuple[str, ...]:
    values = table.get(key, [])
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise ValueError(f"{key} must be a list of strings")
    return tuple(values)


def _find_target(reproducer: Reproducer, path: Path, scratch: Path) -> tuple[Target, Path, str | None]:
    """The target, the root that it was found under, and a note if only the reproducer's own copy is left."""
    text = str(reproducer.target["target"])
    file = text.rpartition("::")[0] or text
    roots = list(_roots(path))
    root = next((root for root in roots if (root / file).is_file()), None)
    if root is not None or "source" not in reproducer.program:
        return Target.parse(text, root or roots[0]), root or roots[0], None
    copy = scratch / Path(file).name
    copy.write_text(str(reproducer.program["source"]), encoding="utf-8")
    target = Target.parse(copy.name + text[len(file) :], scratch)
    return target, roots[0], f"{file} is not here, so the copy in the reproducer was run"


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
            packages=_strings(table, "packages"),
            python=python,
            watch=_strings(table, "watch"),
            timeout=float(table.get("timeout", DEFAULT_TIMEOUT)),
            memory=int(table.get("memory", DEFAULT_MEMORY)),
            strict=bool(table.get("strict")),
            vary=_strings(table, "vary"),
        )
        for key in ("leaks_at", "other_findings"):
            _strings(reproducer.expected, key)
    except KeyError as error:
        raise UsageError(f"{path}: the key {error} is missing from [target]") from None
    except (TypeError, ValueError, OverflowError, UsageError) as error:
        raise UsageError(f"{path}: {error}") from None
    return spec, [note] if note else []


def _relocated(reproducer: Reproducer, detail: Run) -> tuple[Place, ...]:
    """The recorded blame, at the lines where that code is now."""
    seen = consumers(detail, [site for site, _ in detail.order.rules]).values()
    now = [Place.from_data(place) for entry in seen for place in (*entry["places"], *entry["stack"])]
    now += detail.outcome.frames

    def moved(old: Place) -> Place:
        same = (new for new in now if (new.function, new.source) == (old.function, old.source))
        return replace(min(same, key=lambda new: abs(new.line - old.line), default=old), role=old.role)

    return tuple(map(moved, reproducer.finding.blame))


def _recorded_orders_disagree(reproducer: Reproducer, runner: Runner) -> Finding | None:
    orders = reproducer.failing, reproducer.passing or reproducer.failing
    failing, passing = (runner.run(order, detail=True) for order in orders)
    if reproducer.finding.order == "uncontrolled":
        again = (
            runner.run(replace(orders[0], start=start)) for start in ("cold", "fresh") * (_UNCONTROLLED_TRIES // 2)
        )
        passing = next((run for run in (passing, *again) if runner.verdict(run) != runner.verdict(failing)), passing)
        failing, passing = sorted((failing, passing), key=lambda run: severity(run.outcome))
    if runner.verdict(failing) == runner.verdict(passing) or failing.outcome.kind != reproducer.finding.kind:
        return None
    detail = failing if failing.facts.get("evidence") else passing
    seen = consumers(detail, [site for site, _ in detail.order.rules])
    if not (failing.died or all(key in seen for key in reproducer.expected.get("leaks_at", ()))):
        return None
    # The two might differ by the clock alone.
    if reproducer.finding.order != "uncontrolled" and runner.verdict(runner.run(orders[1])) != runner.verdict(passing):
        return None
    difference = first_difference(runner.compared(failing.outcome), runner.compared(passing.outcome))
    return replace(reproducer.finding, difference=difference, blame=_relocated(reproducer, detail))


def _is_same_cause(reproducer: Reproducer, found: Explained, runner: Runner) -> bool:
    """The same line; or, where that line is gone, what is plainly its successor."""
    old, new = reproducer.finding, found.finding
    if new.kind != old.kind or new.id in reproducer.expected.get("other_findings", ()):
        return False
    if new.id == old.id:
        return True
    outcomes = reproducer.expected.get("outcomes")
    recorded = sorted(map(str, outcomes.values())) if isinstance(outcomes, dict) else []
    if sorted((runner.verdict(found.failing), runner.verdict(found.passing))) == recorded:
        return True
    pairs = zip(old.blame[:1], new.blame[:1], strict=False)
    return any(was.function == now.function or (was.source and was.source == now.source) for was, now in pairs)


def _search_again(reproducer: Reproducer, spec: CheckSpec, runner: Runner) -> Report:
    runner.failures_only = False
    exploration = explore(spec, runner, _SEARCH_SEED, None, None)
    recorded = (order for order in (reproducer.failing, reproducer.passing) if order is not None)
    exploration.follow_up(each for order in recorded for each in likely_successors(order, list(runner.known_sites)))
    report = report_of(spec, exploration, None)
    reported = {finding.id for finding in report.findings}
    same = [each.finding for each in exploration.explained if _is_same_cause(reproducer, each, runner)]
    same = [finding for finding in same if finding.id in reported][:1]
    others = [finding for finding in report.findings if finding not in same]
    verdict = "found the same cause" if same else "did not find that cause"
    report.notes = [f"the recorded order no longer fails, so the search was run again, and it {verdict}"]
    report.notes += [f"another finding: {other.kind} [{other.id}], {other.summary}{_where(other)}" for other in others]
    report.findings = same
    base = exploration.base.outcome
    if report.inconclusive and base.status != "returned" and base.kind == reproducer.finding.kind:
        _fails_in_every_order(reproducer, report, base.error, describe(base))
    return report


def _fails_in_every_order(reproducer: Reproducer, report: Report, error: str, described: str) -> None:
    """Sorting the set into the bad order is no fix."""
    if reproducer.finding.summary.startswith(error):
        summary = f"{described}, now in every order"
        report.findings = [replace(reproducer.finding, order="any", summary=summary, passing_order="", difference="")]
        report.notes, report.inconclusive = [], None


def _where(finding: Finding) -> str:
    return "".join(f" in {place.function}, line {place.line}" for place in finding.blame[:1])


def replay_spec(reproducer: Reproducer, spec: CheckSpec) -> Report:
    with Runner(spec.new_session) as runner:
        runner.compares_stderr = not reproducer.expected.get("ignores_stderr")
        runner.failures_only = bool(reproducer.expected.get("ignores_result"))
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
    report.findings = [replace(finding, reproducer=str(path)) for finding in report.findings]
    return report
