"""Running a finding's target in plain processes, with no engine, and the regression test that does the same."""

from __future__ import annotations

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from anyorder.harness.findings import Finding
from anyorder.harness.isolation.extent import find_extent
from anyorder.harness.isolation.opening import open_view
from anyorder.harness.isolation.settings import exchange_folder

from .generated_code import NoTest, about, command_code, rendered

SCRIPT = "reproduce.py"

_MOST_SEEDS, _MOST_SECONDS = 64, 90.0  # For finding a plain run that shows the fault.
_SEEDS_IF_REPEATABLE = 20
_FEWEST_SEEDS_BY_CHANCE, _MOST_SEEDS_BY_CHANCE = 40, 300
_RUNS_PER_FAULT = 10  # A fault that showed once in N runs escapes 10 N runs about once in 20,000 times.
_ASK_OUTCOME = "import json, runpy, sys; print(json.dumps(runpy.run_path(sys.argv[1])['outcome'](sys.argv[2])))"


@dataclass(frozen=True)
class FunctionCall:
    """A function that the regression test calls in each process."""

    module: str
    function: str
    import_folder: str  # From the project's folder.
    times: int = 1  # If several, the last call counts. Unless processes must agree, it must give what the first gave.
    expected: str | int | float | None = None  # The right result, where every plain run gives the same wrong one.
    shuffles_listings: bool = False  # A file system lists a folder in the same order in every process.


@dataclass(frozen=True)
class PlainRun:
    """How to run a target with no anyorder, and what to ask of the runs."""

    landmark: str  # A file by which the project's folder is known.
    folder: str  # Where to run, from the project's folder.
    timeout: float
    must_agree: bool  # Besides succeeding, all must give the same.
    call: FunctionCall | None = None
    command: tuple[str, ...] = ()  # With `call`, only the arguments. A first word "python" is the interpreter in use.
    watch: tuple[str, ...] = ()
    ignores_numbers: bool = False
    files: tuple[tuple[str, bytes], ...] = ()  # Saved with the test. If there are any, the one named SCRIPT is run.
    failing_status: int | None = None  # If given, any other failure means that the script could not run.
    repeats_itself: bool = False  # The script tries hash seeds by itself, so one run is enough.


class PlainOutcome(NamedTuple):
    """What the regression test's own `outcome` gave."""

    status: int
    gave: str
    errors: str


def _test_text(run: PlainRun, comments: Sequence[str], seeds: str, seeds_comment: str) -> str:
    modules = ["os", "subprocess", "sys"]
    if run.call:
        modules += ["dataclasses", "importlib", "re"]
        modules += ["contextlib", "io"] if run.must_agree else []
        modules += ["contextlib", "random"] if run.call.shuffles_listings else []
    modules += ["glob"] if run.watch else []
    modules += ["re"] if run.ignores_numbers else []
    words = ["sys.executable", "os.path.abspath(__file__)"] if run.call else []
    if run.files:
        words = ["sys.executable", f'str(Path(__file__).resolve().with_suffix("") / "{SCRIPT}")']
    command = f"[{', '.join([*words, *command_code(run.command, is_whole=not run.call)])}]"
    imports = sorted(set(modules) if "sys." in command or run.call else set(modules) - {"sys"})
    values = {"about": comments, "seeds": seeds, "seeds_comment": seeds_comment}
    return rendered("plain_test.py.jinja", run=run, command=command, imports=imports, **values)


class PlainProcesses:
    """Each run is one that the regression test would make, in a private view of the project."""

    def __init__(self, run: PlainRun, root: Path, python: str) -> None:
        self._run, self._root, self._python = run, root, python
        self.telling_seeds: list[int] = []  # Those that showed the fault, once `regression_test` has found them.

    def outcomes(self, seeds: Sequence[int]) -> Iterator[PlainOutcome]:
        with (
            tempfile.TemporaryDirectory(dir=exchange_folder()) as scratch,
            open_view(find_extent(self._root, self._python, cold=True)) as view,
        ):
            test = Path(scratch, "plain_run.py")
            test.write_text(_test_text(self._run, (), "[]", ""), encoding="utf-8")
            test.with_suffix("").mkdir()
            for name, content in self._run.files:
                (test.with_suffix("") / name).write_bytes(content)
            for seed in seeds:
                # With no site packages, this starts in a few milliseconds. The process that it starts has them.
                command = [self._python, "-S", "-c", _ASK_OUTCOME, str(test), str(seed)]
                try:
                    done = view.run(command, self._root, timeout=2 * self._run.timeout)
                except subprocess.TimeoutExpired:
                    yield PlainOutcome(1, "", "it did not end within the time limit")
                    continue
                if done.returncode:
                    yield PlainOutcome(done.returncode, "", done.stderr.decode(errors="replace"))
                else:
                    yield PlainOutcome(*json.loads(done.stdout))

    def _shows_fault(self, outcome: PlainOutcome, first: PlainOutcome) -> bool:
        return outcome.status != 0 or (self._run.must_agree and outcome.gave != first.gave)

    def why_unsteady(self, count: int) -> str | None:
        """Why the regression test would fail within `count` runs, those that showed the fault before among them."""
        seeds = list(dict.fromkeys([*self.telling_seeds, *range(1, count + 1)]))[:count]
        seeds = seeds[:1] if self._run.repeats_itself else seeds
        first = None
        for seed, outcome in zip(seeds, self.outcomes(seeds), strict=True):
            first = first or outcome
            if outcome.status != 0:
                return f"without anyorder it fails with PYTHONHASHSEED={seed}: {_last_line(outcome)}"
            if self._shows_fault(outcome, first):
                return f"without anyorder, runs with PYTHONHASHSEED={seeds[0]} and {seed} still give different results"
        return None

    def regression_test(self, finding: Finding, fails_always: bool = False) -> str:
        """The text of a test that was seen to fail. Raises `NoTest` if no plain run shows the fault.

        Unless `fails_always`, some run must also pass: a failure of every run may only mean that the test is unfit.
        """
        seen: dict[int, PlainOutcome] = {}
        seeds, deadline = range(1, _MOST_SEEDS + 1), time.monotonic() + _MOST_SECONDS
        for seed, seen[seed] in zip(seeds, self.outcomes(seeds), strict=True):
            good = next((each for each, outcome in seen.items() if outcome.status == 0), None)
            bad = next((each for each in seen if self._shows_fault(seen[each], seen[good or seed])), None)
            if seen[seed].status and self._run.failing_status not in (None, seen[seed].status):
                raise NoTest(f"its script does not run: {_last_line(seen[seed])}")
            if bad is not None and (good is not None or fails_always):
                self.telling_seeds = [good, bad] if good is not None else [bad]
                return self._test_with_seeds(finding, seen[bad], len(seen))
            if time.monotonic() > deadline or self._run.repeats_itself:
                break
        if seen[1].status != 0:
            raise NoTest(
                f"all {len(seen)} runs without anyorder fail, so a test could not tell when the bug is fixed: "
                f"{_last_line(seen[1])}"
            )
        raise NoTest(
            f"the bug did not show in {len(seen)} runs without anyorder, since the order that it needs is rare"
        )

    def _test_with_seeds(self, finding: Finding, fault: PlainOutcome, runs_needed: int) -> str:
        if self._run.repeats_itself:
            comment = "The script tries other hash seeds by itself, where they matter."
            return _test_text(self._run, about(finding, self._root), "[1]", comment)
        again = self.outcomes(self.telling_seeds[-1:] * 2)
        is_repeatable = all(self._is_alike(outcome, fault) for outcome in again)
        if is_repeatable:
            count = _SEEDS_IF_REPEATABLE
            comment = "The first seeds reproduced the bug. The others are there in case Python's hashes change."
        else:
            count = min(max(_FEWEST_SEEDS_BY_CHANCE, _RUNS_PER_FAULT * runs_needed), _MOST_SEEDS_BY_CHANCE)
            comment = (
                "The bug depends on addresses or chance, not on the hash seed, so many runs are needed to catch it."
            )
        start = _MOST_SEEDS + 1
        seeds = f"[{', '.join(map(str, self.telling_seeds))}, *range({start}, {start + count})]"
        return _test_text(self._run, about(finding, self._root), seeds, comment)

    def _is_alike(self, one: PlainOutcome, other: PlainOutcome) -> bool:
        return one.status == other.status and (one.gave == other.gave or not self._run.must_agree)


def _last_line(outcome: PlainOutcome) -> str:
    lines = (outcome.errors.strip() or outcome.gave.strip()).splitlines()
    return lines[-1] if lines else f"exit status {outcome.status}"
