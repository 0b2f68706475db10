"""`check`: one target under many orders, ending in a report and reproducers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from time import monotonic
from typing import Any

from anyorder.harness.engine.process import unenforced_memory_note
from anyorder.harness.engine.session import DEFAULT_TIMEOUT
from anyorder.harness.engine.target import Target
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding, Report
from anyorder.harness.paths import portable

from . import lit
from .coverage import notes_on_coverage, what_was_compared, why_not_fixed, why_unfollowed, why_unjudged
from .explore import Exploration, Progress
from .runner import Runner
from .spec import CheckSpec
from .stored import save

__all__ = ["CheckSpec", "Interrupted", "check", "explore", "is_note", "report_of", "run_check", "why_not_fixed"]

MAX_ORDERS = 1_000_000
MAX_JOBS = 256


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the report of the search until then."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report


def is_note(finding: Finding, strict: bool) -> bool:
    """A difference that today's runs never show is only a note, unless the user asked for it."""
    is_asked_for = strict or "graph" in finding.sources or "graph read first" in finding.sources
    return finding.kind == "divergent" and finding.order == "latent" and not is_asked_for


def _latent_note(finding: Finding, root: Path) -> str:
    where = "".join(f"{portable(place.file, root)}:{place.line}: " for place in finding.blame[:1])
    return f"{where}the outcome depends on the order of a set whose hashes never change (latent; --strict reports it)"


def explore(
    spec: CheckSpec,
    runner: Runner,
    seed: int,
    orders: int | None,
    progress: Progress | None,
    blamed_elsewhere: Iterable[str] = (),
) -> Exploration:
    exploration = Exploration(runner, spec, seed, orders, progress)
    exploration.blamed_elsewhere = blamed_elsewhere
    exploration.run()
    return exploration


def report_of(spec: CheckSpec, exploration: Exploration, out: Path | None) -> Report:
    """Its account has one row, for the check. Reproducers are saved if `out` is given."""
    runner = exploration.runner
    report = Report(variants=exploration.variants, sites=len(runner.known_sites))
    if not exploration.variants:
        report.account.leave_unjudged("check", spec.title, f"{exploration.stopped} before the target had run once")
        return report
    report.compared = what_was_compared(exploration)
    report.notes = [*exploration.notes, *filter(None, [unenforced_memory_note()]), *notes_on_coverage(exploration)]
    report.details = {"runs": runner.runs, "hash_seeds": exploration.hash_seeds, "exhaustive": exploration.exhaustive}
    versions: Mapping[str, str] = {}
    for explained in exploration.explained:
        if is_note(explained.finding, spec.strict):
            report.notes.append(_latent_note(explained.finding, spec.root))
        elif out is None:
            report.add([explained.finding])
        else:
            blamed_modules = (module for each in exploration.explained for module in each.cause.modules)
            versions = versions or runner.session.versions(blamed_modules)
            report.add([save(spec, exploration, explained, versions, out)])
    # The findings may all be known to the gate, and say nothing of a Python that was not followed.
    if why := (why_unfollowed(exploration) if report.findings else why_unjudged(spec, exploration)):
        report.account.leave_unjudged("check", spec.title, why)
    else:
        report.account.judge("check", spec.title)
    for child in runner.unfollowed:
        if not child.is_python:
            report.account.ask("program", Path(child.program).name, "optional")
            report.account.leave_unjudged("program", Path(child.program).name, child.why)
    return report


def _report_until_interrupted(exploration: Exploration, out: Path | None) -> tuple[Report, bool]:
    """Runs the search. Returns its report, and whether Ctrl-C ended it."""
    try:
        exploration.run()
    except KeyboardInterrupt:
        exploration.stop("the check was interrupted")
        return report_of(exploration.spec, exploration, out), True
    return report_of(exploration.spec, exploration, out), False


def _check_lit(
    spec: CheckSpec, orders: int, seed: int, jobs: int, out: Path | None, progress: Progress | None, deadline: float
) -> Report:
    suite = lit.LitReport(lit.list_tests(spec))
    for done, name in enumerate(suite.to_run):
        if monotonic() > deadline:
            break
        if progress:
            progress("lit tests", done, len(suite.to_run))
        one_test = lit.spec_for_test(spec, name)
        try:
            with Runner(one_test.new_session, jobs, deadline) as runner:
                exploration = Exploration(runner, one_test, seed, orders, None)
                exploration.blamed_elsewhere = list(suite.blamed_sites)
                report, is_interrupted = _report_until_interrupted(exploration, out)
                suite.add(name, exploration, report)
        except KeyboardInterrupt:
            is_interrupted = True
        if is_interrupted:
            raise Interrupted(suite.finish())
    return suite.finish()


def run_check(
    spec: CheckSpec,
    *,
    orders: int | None = None,
    seed: int = 0,
    jobs: int = 1,
    out: Path | None = None,
    progress: Progress | None = None,
    time: float | None = None,
) -> Report:
    """Raises `Interrupted` on Ctrl-C."""
    if time is not None and not time > 0:
        raise UsageError(f"--time {time}: must be above 0")
    if orders is not None and not 2 <= orders <= MAX_ORDERS:
        raise UsageError(f"--orders {orders}: must be from 2 to {MAX_ORDERS:,}")
    if not 1 <= jobs <= MAX_JOBS:
        raise UsageError(f"--jobs {jobs}: must be from 1 to {MAX_JOBS}")
    if out is not None and out.exists() and not out.is_dir():
        raise UsageError(f"--out {out}: not a folder")
    deadline = monotonic() + (time or math.inf)
    if spec.is_lit:
        return _check_lit(spec, orders or lit.DEFAULT_ORDERS, seed, jobs, out, progress, deadline)
    with Runner(spec.new_session, jobs, deadline) as runner:
        report, is_interrupted = _report_until_interrupted(Exploration(runner, spec, seed, orders, progress), out)
    if is_interrupted:
        raise Interrupted(report)
    return report


def check(
    target: str,
    *,
    packages: Iterable[str] = (),
    python: str | Path | None = None,
    orders: int | None = None,
    watch: Iterable[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
    strict: bool = False,
    seed: int = 0,
    jobs: int = 1,
    out: str | Path | None = None,
    vary: Iterable[str] = (),
    arguments: Iterable[str] = (),
    time: float | None = None,
) -> Report:
    """Run `target` under many orders, as `anyorder check` does. Reproducers are saved only if `out` is given.

    Raises `UsageError` where the command would exit with status 2.
    """
    lists = {"packages": packages, "watch": watch, "vary": vary, "arguments": arguments}
    given: dict[str, Any] = {name: (each,) if isinstance(each, str) else tuple(each) for name, each in lists.items()}
    folder = Path.cwd().resolve()
    spec = CheckSpec(Target.parse(target), folder, python=python, timeout=timeout, strict=strict, **given)
    return run_check(spec, orders=orders, seed=seed, jobs=jobs, out=None if out is None else Path(out), time=time)
