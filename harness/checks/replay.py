"""Replaying what `check` saved."""

from __future__ import annotations

import io
import tempfile
import tokenize
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from anyorder.harness.blame.bisection import Trials, Unsteady
from anyorder.harness.blame.evidence import consumers
from anyorder.harness.blame.graph_order import readers_now
from anyorder.harness.blame.wording import kind_of, severity
from anyorder.harness.compare.difference import first_difference
from anyorder.harness.compare.noise import Noise
from anyorder.harness.engine.outcome import Outcome, Run
from anyorder.harness.engine.process import DEFAULT_MEMORY
from anyorder.harness.engine.session import DEFAULT_TIMEOUT
from anyorder.harness.engine.target import Target
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding, Place, Report
from anyorder.harness.paths import project_root
from anyorder.harness.replaying import Met, Replay, root_with, stored
from anyorder.harness.stored.reproducer import Reproducer

from . import history
from .checking import CheckSpec, explore, report_of, why_not_fixed
from .runner import Runner

_UNCONTROLLED_TRIES = 12  # Before the whole search is run again, which tries as well.
_SEARCH_SEED = 0


def _find_target(reproducer: Reproducer, path: Path, scratch: Path) -> tuple[Target, Path, str | None]:
    """The target, the root that it was found under, and a note if only the reproducer's own copy is left."""
    text = str(reproducer.target["target"])
    file = text.rpartition("::")[0] or text
    root = root_with(file, path)
    if root is not None or "source" not in reproducer.program:
        return Target.parse(text, root or project_root()), root or project_root(), None
    copy = scratch / Path(file).name
    source = str(reproducer.program["source"])
    encoding, _ = tokenize.detect_encoding(io.BytesIO(source.encode()).readline)
    try:
        copy.write_bytes(source.encode(encoding))
    except UnicodeEncodeError:
        raise UsageError(f"{file} is not here, and the copy in the reproducer is not valid {encoding}") from None
    target = Target.parse(copy.name + text[len(file) :], scratch)
    return target, project_root(), f"{file} is not here, so the copy in the reproducer was run"


def _spec_of(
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
    except (TypeError, ValueError, OverflowError, SyntaxError, UsageError) as error:
        raise UsageError(f"{path}: {error}") from None
    return spec, [note] if note else []


def _relocated(reproducer: Reproducer, detail: Run, readers: Iterable[Place]) -> tuple[Place, ...]:
    """The recorded blame, at the lines where that code is now."""
    seen = consumers(detail, [site for site, _ in detail.order.rules]).values()
    now = [place for consumer in seen for place in (*consumer.places, *consumer.stack)]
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
    detail = failing if failing.facts.evidence else passing
    seen = consumers(detail, [site for site, _ in detail.order.rules])
    if not (failing.died or all(key in seen for key in reproducer.expected.get("leaks_at", ()))):
        return None
    # The two might differ by the clock alone.
    if reproducer.finding.order != "uncontrolled" and runner.verdict(runner.run(orders[1])) != runner.verdict(passing):
        return None
    difference = first_difference(runner.compared(failing.outcome), runner.compared(passing.outcome))
    blame = _relocated(reproducer, detail, readers_now(runner.run, *orders, runner.known_sites))
    return replace(reproducer.finding, difference=difference, blame=blame)


class _CheckReplay(Replay):
    """A script, function or command, in the guest that `check` would start for it."""

    keeps_id = False  # The gate tells by the id whether two versions blame one line.

    def __init__(self, reproducer: Reproducer, spec: CheckSpec, runner: Runner) -> None:
        super().__init__(reproducer)
        self._spec, self._runner = spec, runner
        self._searched: Report | None = None
        self.known_apart = stored(reproducer.expected, "other_findings", ())

    def run_recorded(self) -> Met:
        reproducer, runner = self.reproducer, self._runner
        runner.compares_stderr = not reproducer.expected.get("ignores_stderr")
        runner.failures_only = bool(reproducer.expected.get("ignores_result"))
        if reproducer.failing.calls_before:
            finding = _history_still_leaks(reproducer, self._spec.name, runner)
        else:
            finding = _recorded_orders_disagree(reproducer, runner)
        return [(finding, True)] if finding else []

    def search(self) -> Met:
        runner, outcomes = self._runner, self.reproducer.expected.get("outcomes")
        runner.failures_only, runner.noise = False, Noise()
        self._exploration = explore(self._spec, runner, _SEARCH_SEED, None, None)
        self._exploration.follow_up(self.carried_orders(runner.known_sites))
        self._searched = report_of(self._spec, self._exploration, None)
        recorded = sorted(map(str, outcomes.values())) if isinstance(outcomes, dict) else []
        for each in self._exploration.explained:
            if each.finding in self._searched.findings:
                yield each.finding, sorted(map(runner.verdict, (each.failing, each.passing))) == recorded

    def effort(self) -> Report:
        return self._searched or Report(variants=2, sites=len(self._runner.known_sites))

    def steady_failure(self) -> Outcome | None:
        base = self._exploration.base.outcome
        return base if self.effort().inconclusive and base.status != "returned" else None

    def why_untested(self) -> str | None:
        noise = stored(self.reproducer.expected, "set_aside", ())
        doubt = why_not_fixed(self.reproducer.finding, self._exploration, noise)
        return self.effort().inconclusive or (doubt and f"it cannot be told whether this is fixed: {doubt}")


def replay(path: str | Path, *, python: str | Path | None = None) -> Report:
    """Run a reproducer that `check` saved. The report holds a finding if that cause is still there."""
    path = Path(path)
    reproducer = Reproducer.load(path)
    if reproducer.target["kind"] != "check":
        raise UsageError(f"{path}: saved by {reproducer.target['kind']}, not by check; use `anyorder replay`")
    with tempfile.TemporaryDirectory() as scratch:
        spec, notes = _spec_of(reproducer, path, python, Path(scratch))
        with Runner(spec.new_session) as runner:
            report = _CheckReplay(reproducer, spec, runner).verdict(path)
    report.notes[:0] = notes
    if notes and spec.target.file:
        report.details["copy"] = spec.target.file.name
    return report
