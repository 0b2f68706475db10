"""Replaying what `check` saved."""

from __future__ import annotations

import io
import tempfile
import tokenize
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from anyorder.harness.blame.evidence import consumers
from anyorder.harness.blame.graph_order import readers_now
from anyorder.harness.blame.trials import Trials, Unsteady
from anyorder.harness.blame.wording import kind_of, worse_first
from anyorder.harness.compare.difference import first_difference
from anyorder.harness.compare.noise import Noise
from anyorder.harness.engine.order import Order, Rule, Start
from anyorder.harness.engine.outcome import Outcome, Run
from anyorder.harness.engine.target import Target
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding, Place, Report
from anyorder.harness.paths import project_root
from anyorder.harness.replaying import Met, Replay, root_with
from anyorder.harness.stored.reproducer import Reproducer
from anyorder.harness.stored.tables import BadTable, read_table

from . import history
from .checking import CheckSpec, explore, report_of, why_not_fixed
from .runner import Runner
from .stored import CheckTable, ExpectedTable

# Runs that an uncontrolled finding gets to show in, before the whole search is run again.
_UNCONTROLLED_STARTS: tuple[Start, ...] = ("cold", "fresh") * 6
_REDRAWS_PER_RUN = 8  # What a search of this size is likely to find, 8 such searches almost never miss.
_SEARCH_SEED = 0


def _write_copy(source: str, copy: Path) -> None:
    """In the encoding that the source declares."""
    encoding, _ = tokenize.detect_encoding(io.BytesIO(source.encode()).readline)
    try:
        copy.write_bytes(source.encode(encoding))
    except UnicodeEncodeError:
        raise UsageError(f"{copy.name} is not here, and the copy in the reproducer is not valid {encoding}") from None


def spec_of(reproducer: Reproducer, path: Path, python: str | Path | None, scratch: Path | None = None) -> CheckSpec:
    """If the target's file is missing, the reproducer's copy of it is written to `scratch`, if given, and run there."""
    table = read_table(reproducer.target, CheckTable, "target")
    file = table.target.rpartition("::")[0] or table.target
    found_under = root_with(file, path)
    root = found_under or project_root()
    if scratch and found_under is None and "source" in reproducer.program:
        _write_copy(str(reproducer.program["source"]), scratch / Path(file).name)
        target = Target.parse(Path(file).name + table.target.removeprefix(file), scratch)
    else:
        target = Target.parse(table.target, root)
    folder = (root / table.folder).resolve()
    settings: dict[str, Any] = asdict(table) | {"target": target, "folder": folder if folder.is_dir() else root}
    return CheckSpec(**settings, python=python)


def _relocated(reproducer: Reproducer, detail: Run, readers: Iterable[Place]) -> tuple[Place, ...]:
    """The recorded blame, at the lines where that code is now."""
    seen = consumers(detail, [site for site, _ in detail.order.rules]).values()
    now = [place for consumer in seen for place in (*consumer.places, *consumer.stack)]
    now += [*detail.outcome.frames, *readers]

    def moved(old: Place) -> Place:
        same = (new for new in now if (new.function, new.source) == (old.function, old.source))
        return replace(min(same, key=lambda new: abs(new.line - old.line), default=old), role=old.role)

    return tuple(map(moved, reproducer.finding.blame))


class _CheckReplay(Replay):
    """A script, function or command, in the guest that `check` would start for it."""

    keeps_id = False  # The gate tells by the id whether two versions blame one line.

    def __init__(self, reproducer: Reproducer, expected: ExpectedTable, spec: CheckSpec, runner: Runner) -> None:
        super().__init__(reproducer)
        self._expected, self._spec, self._runner = expected, spec, runner
        self._trials = Trials(runner.run, runner.verdict, runner.known_sites)
        self._searched: Report | None = None
        self.known_apart = expected.other_findings

    def run_recorded(self) -> Met:
        self._runner.compares_stderr = not self._expected.ignores_stderr
        self._runner.failures_only = self._expected.ignores_result
        try:
            finding = self._history_still_leaks() if self.reproducer.failing.calls_before else self._orders_disagree()
        except Unsteady:  # They may differ by the clock alone. The search can set that aside.
            return []
        return [(finding, True)] if finding else []

    def _history_still_leaks(self) -> Finding | None:
        """That the calls differ is not enough, since another variable may be why."""
        first = replace(self.reproducer.failing, calls_before=0, restored=None)
        found = history.findings(self._trials, self._runner, self._spec.name, first)
        return next((each.finding for each in found if each.finding.id == self.reproducer.finding.id), None)

    def _recorded_runs(self) -> tuple[Run, Run]:
        """A run in the failing order and one in the passing order, with evidence."""
        runner, reproducer = self._runner, self.reproducer
        orders = reproducer.failing, reproducer.passing or reproducer.failing
        failing, passing = (runner.run(order, detail=True) for order in orders)
        if reproducer.finding.order == "uncontrolled":
            if runner.verdict(failing) == runner.verdict(passing):
                again = (replace(orders[0], start=start) for start in _UNCONTROLLED_STARTS)
                passing = self._trials.first_unlike(failing, again) or passing
            return worse_first(failing, passing)
        if self._expected.set_aside:
            for run in (failing, passing):
                runner.set_aside(run, runner.run(run.order))
        return failing, passing

    def _orders_disagree(self) -> Finding | None:
        runner, old = self._runner, self.reproducer.finding
        failing, passing = self._recorded_runs()
        kinds = failing.outcome.kind, kind_of(failing.outcome, passing.outcome)
        if runner.verdict(failing) == runner.verdict(passing) or old.kind not in kinds:
            return None
        detail = failing if failing.facts.evidence else passing
        seen = consumers(detail, [site for site, _ in detail.order.rules])
        if not failing.died and any(site not in seen for site in self._expected.leaks_at):
            return None
        if old.order != "uncontrolled":
            self._trials.remember(passing)
            self._trials.confirm(passing.order, times=1)
        difference = first_difference(runner.compared(failing.outcome), runner.compared(passing.outcome))
        readers = readers_now(runner.run, failing.order, passing.order, runner.known_sites)
        blame = _relocated(self.reproducer, detail, readers)
        return replace(old, difference=difference.text(), differing=difference[1:], blame=blame)

    def _other_draws(self) -> Iterator[Order]:
        """No two commands draw the same keys and uuids, so a failure that needs a rare one must be drawn again."""
        failing, known = self.reproducer.failing, self._runner.known_sites
        blamed = {site for order in self.orders for site, _ in order.rules}
        drawing = [site for site in blamed if site in known and known[site].source == "random"]
        for seed in range(_REDRAWS_PER_RUN * self._runner.runs if drawing else 0):
            if self._exploration.explained:
                return
            yield failing.with_rules(dict.fromkeys(drawing, Rule("shuffle", seed)))

    def search(self) -> Met:
        runner = self._runner
        runner.failures_only, runner.noise = False, Noise()
        self._exploration = explore(self._spec, runner, _SEARCH_SEED, None, None)
        self._exploration.follow_up(self.carried_orders(runner.known_sites))
        self._exploration.follow_up(self._other_draws())
        self._searched = report_of(self._spec, self._exploration, None)
        recorded = sorted(self._expected.outcomes.values())
        for each in self._exploration.explained:
            if each.finding in self._searched.findings:
                yield each.finding, sorted(map(runner.verdict, (each.failing, each.passing))) == recorded

    def effort(self) -> Report:
        return self._searched or Report(variants=2, sites=len(self._runner.known_sites))

    def steady_failure(self) -> Outcome | None:
        base = self._exploration.base.outcome
        return base if self.effort().inconclusive and base.status != "returned" else None

    def why_untested(self) -> str | None:
        if why := self.effort().why_unjudged:
            return why
        doubt = why_not_fixed(self.reproducer.finding, self._exploration, self._expected.set_aside)
        return doubt and f"cannot tell whether this is fixed: {doubt}"


def replay(path: str | Path, *, python: str | Path | None = None) -> Report:
    """Run a reproducer that `check` saved. The report holds a finding if that cause is still there."""
    path = Path(path)
    reproducer = Reproducer.load(path)
    if reproducer.target["kind"] != "check":
        raise UsageError(f"{path}: saved by {reproducer.target['kind']}, not by check; use `anyorder replay`")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        try:
            spec = spec_of(reproducer, path, python, scratch)
            expected = read_table(reproducer.expected, ExpectedTable, "expected")
        except (BadTable, SyntaxError, UsageError) as error:
            raise UsageError(f"{path}: {error}") from None
        with Runner(spec.new_session) as runner:
            report = _CheckReplay(reproducer, expected, spec, runner).verdict(path)
    if (file := spec.target.file) and file.parent == scratch:
        report.notes.insert(0, f"{file.name} is not here, so the copy in the reproducer was run")
        report.details["copy"] = file.name
    return report
