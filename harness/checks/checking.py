"""`check`: one target under many orders, ending in a report and reproducers."""

from __future__ import annotations

import importlib.util
import json
import math
import os
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any

from anyorder.harness.blame.graph_order import GRAPH_ORDER, NO_GRAPHS
from anyorder.harness.blame.wording import Explained
from anyorder.harness.compare.difference import describe, still_shows
from anyorder.harness.engine.order import VARIABLE
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.process import DEFAULT_MEMORY, unenforced_memory_note
from anyorder.harness.engine.session import DEFAULT_TIMEOUT, PastDeadline, Session
from anyorder.harness.engine.target import Target, is_dotted_name
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import WORST_FIRST, Finding, Report, first_of_each
from anyorder.harness.guest.meaning import unread_types
from anyorder.harness.paths import portable, project_root
from anyorder.harness.privacy import shell_command
from anyorder.harness.reports.bug_report import Block, CodeBlock
from anyorder.harness.reports.diagnostic import plural
from anyorder.harness.reports.write_up import save_with_report, write_up
from anyorder.harness.stored.reproducer import Reproducer

from .explore import MAX_CAUSES, Exploration, Progress
from .runner import Runner

MAX_ORDERS = 1_000_000
MAX_JOBS = 256
_MAX_EMBEDDED_SOURCE = 256 << 10
_MAX_NAMED = 5  # Parts that one note lists.


@dataclass(frozen=True)
class CheckSpec:
    """What to run, and where. Every field but `strict` is an argument of `Session`."""

    target: Target
    folder: Path
    packages: tuple[str, ...] = ()
    python: str | Path | None = None
    watch: tuple[str, ...] = ()
    timeout: float = DEFAULT_TIMEOUT
    memory: int = DEFAULT_MEMORY
    strict: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    vary: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()  # The target's `sys.argv[1:]`.

    def __post_init__(self) -> None:
        for name in self.packages:
            if not is_dotted_name(name):
                raise UsageError(f"--package {name}: not an import name; give one package for each --package")
        for name in self.vary:
            if name not in VARIABLE:
                raise UsageError(f"--vary {name}: must be {' or '.join(VARIABLE)}")
        if not self.timeout > 0:
            raise UsageError(f"--timeout {self.timeout}: must be above 0")

    @property
    def root(self) -> Path:
        return project_root(self.folder)

    @property
    def name(self) -> str:
        return self.target.text(self.root)

    def new_session(self) -> Session:
        return Session(**{name: value for name, value in vars(self).items() if name != "strict"})

    def to_table(self) -> dict[str, Any]:
        watch = [os.path.relpath(pattern, self.folder) if os.path.isabs(pattern) else pattern for pattern in self.watch]
        inside = (os.path.relpath(word, self.folder) if _is_in(word, self.root) else word for word in self.arguments)
        return {
            "kind": "check",
            "target": self.name,
            "folder": portable(self.folder, self.root),
            "packages": list(self.packages),
            "watch": watch,
            "timeout": self.timeout,
            "memory": self.memory,
            "strict": self.strict,
            **({"vary": sorted(set(self.vary))} if self.vary else {}),
            **({"arguments": list(inside)} if self.arguments else {}),
        }


def _is_in(word: str, root: Path) -> bool:
    return os.path.isabs(word) and Path(word).is_relative_to(root)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the report of the search until then."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report


def is_note(finding: Finding, strict: bool) -> bool:
    is_asked_for = strict or GRAPH_ORDER in finding.summary
    return finding.kind == "divergent" and finding.order == "latent" and not is_asked_for


def _latent_note(finding: Finding, root: Path) -> str:
    where = "".join(f"{portable(place.file, root)}:{place.line}: " for place in finding.blame[:1])
    return f"{where}the outcome depends on the order of a set whose hashes never change (latent; --strict reports it)"


def _why_untested(spec: CheckSpec, base: Run) -> str | None:
    outcome = base.outcome
    if outcome.status != "returned":
        where = "".join(f" at {portable(at.file, spec.root)}:{at.line}" for at in outcome.frames[:1])
        advice = f"; --timeout is {spec.timeout:g} s" if outcome.status == "hung" else ""
        if outcome.error == "ModuleNotFoundError":
            advice = "; --python names the interpreter that has your packages"
        return f"the target fails the same way in every order tried: {describe(outcome)}{where}{advice}"
    missing = [name for name in spec.packages if name not in base.facts.loaded and not base.died]
    if missing:
        return f"the target never loaded the package {', '.join(missing)}, so none of its orders were tried"
    if spec.watch and not any(name.startswith("file ") for name in outcome.outputs):
        return f"the target wrote no file that matches --watch {', '.join(spec.watch)}"
    if failure := base.facts.graphs.failure:
        return failure
    if "graphs" in spec.vary and not any(use.is_graph for use in base.sites.values()):
        return NO_GRAPHS
    return None


def _notes(spec: CheckSpec, exploration: Exploration) -> Iterable[str]:
    yield from exploration.notes
    if blind := exploration.runner.session.blind_spots:
        yield f"in this interpreter, sets read by {', '.join(blind)} were varied by the hash seed alone"
    if len(exploration.explained) >= MAX_CAUSES:
        yield f"stopped after {plural(MAX_CAUSES, 'cause')}; there may be more"
    if unenforced := unenforced_memory_note():
        yield unenforced
    if names := exploration.uncompared:
        files = [name.removeprefix("file ") for name in names if name.startswith("file ")]
        advice = f" (--watch {shlex.quote(files[0])} compares that file)" if files else ""
        yield f"differs between orders, but is not compared: {_listed(names)}{advice}"
    yield from _gaps(exploration)


def _listed(names: Iterable[str]) -> str:
    every = list(names)
    return "; ".join(every[:_MAX_NAMED]) + f"; and {len(every) - _MAX_NAMED:,} more" * (len(every) > _MAX_NAMED)


def _gaps(exploration: Exploration, known_noise: Iterable[str] = ()) -> Iterator[str]:
    """Why a difference in the result could have gone unseen."""
    outcome, noise = exploration.base.outcome, exploration.runner.noise.names
    if not exploration.compares_results:
        yield "runs in one order differ too widely to set that aside, so results were not compared between orders"
    elif noise.keys() - set(known_noise):
        yield f"what differs between runs in one order was set aside, and the rest compared: {_listed(noise)}"
    if outcome.status == "returned" and outcome.value is None and not any(outcome.outputs.values()):
        said = "returned None and " * bool(exploration.runner.session.target.function)
        yield f"the target {said}printed nothing, so only whether it fails was compared"
    if unread := sorted(unread_types(outcome.value)):
        yield f"nothing could be read from the result's {', '.join(unread)}, so only the type was compared"


def why_not_fixed(old: Finding, exploration: Exploration, known_noise: Iterable[str] = ()) -> str | None:
    """For a finding that this search did not meet: why that is no proof of a fix, or None if it is one.

    `known_noise` is `Runner.noise.names` of the search that did find it.
    """
    if len(exploration.explained) >= MAX_CAUSES:
        return f"the search stopped after {plural(MAX_CAUSES, 'other cause')}"
    if any(each.finding.order == "uncontrolled" and each.finding.kind != "divergent" for each in exploration.explained):
        return "the target fails in some runs of one order, which ends the search"
    if exploration.stopped:
        return exploration.stopped
    if old.kind != "divergent":
        return None
    outcome = exploration.runner.compared(exploration.base.outcome)
    if exploration.compares_results and still_shows(outcome, old.difference):
        return None
    gaps = [f"{name} differs between orders, but is not compared" for name in exploration.uncompared if "file " in name]
    return next(_gaps(exploration, known_noise), None) or next(iter(gaps), None)


def _embedded_source(target: Target) -> dict[str, str]:
    """The text of a target that is one small file, read in the encoding that the file declares."""
    file = target.file
    if file is None or "." in target.module or file.stat().st_size > _MAX_EMBEDDED_SOURCE:
        return {}
    try:
        return {"source": importlib.util.decode_source(file.read_bytes())}
    except (SyntaxError, UnicodeDecodeError):  # Python runs a file that has stray bytes in a comment.
        return {}


def _reproducer(
    spec: CheckSpec, exploration: Exploration, explained: Explained, versions: Mapping[str, str]
) -> Reproducer:
    runner = exploration.runner
    runs = {"failing": explained.failing, "passing": explained.passing}
    return Reproducer(
        finding=explained.finding,
        target=spec.to_table(),
        failing=explained.cause.failing,
        passing=explained.cause.passing,
        program=_embedded_source(spec.target),
        expected={
            "behaviour": "the same outcome in both orders",
            "leaks_at": list(explained.cause.consumers),
            "outcomes": {label: runner.verdict(run) for label, run in runs.items()},
            "other_findings": [other.finding.id for other in exploration.explained if other is not explained],
            "ignores_stderr": not runner.compares_stderr or None,
            "set_aside": list(runner.noise.names) or None,
            "ignores_result": explained.ignores_result or None,
        },
        versions=versions,
    )


def _plain_command(spec: CheckSpec, calls: int) -> list[str]:
    """How to run the target without anyorder, from its folder."""
    target, arguments = spec.target, spec.to_table().get("arguments", [])
    if target.function is None:
        return ["python", *([portable(target.file, spec.folder)] if target.file else ["-m", target.module]), *arguments]
    name = target.function.partition(".")[0]
    program = f"from {target.module} import {name}; " + "; ".join([f"print({target.function}())"] * calls)
    if target.file and "." not in target.module:
        path = json.dumps(portable(target.file, spec.folder), ensure_ascii=False)
        program = f'import runpy; {name} = runpy.run_path({path})["{name}"]; ' + program.partition("; ")[2]
    return ["python", "-c", program, *arguments]


def _steps(spec: CheckSpec, reproducer: Reproducer) -> Iterator[Block]:
    """How to see the bug without anyorder."""
    if spec.target.file and "source" in reproducer.program:
        yield f"{portable(spec.target.file, spec.folder)}:"
        yield CodeBlock(reproducer.program["source"], "python")
    calls = reproducer.failing.calls_before + 1
    command = shell_command(_plain_command(spec, calls))
    if calls > 1 and spec.target.function:
        yield "Without anyorder, compare the first call with the last:"
        yield CodeBlock(command, "sh")
    elif calls == 1 and reproducer.finding.order != "latent":
        yield "Without anyorder, compare several runs. A rare order may take more, or never come:"
        yield CodeBlock(f"for seed in $(seq 20); do PYTHONHASHSEED=$seed {command}; done", "sh")


def _saved(spec: CheckSpec, reproducer: Reproducer, out: Path) -> Finding:
    report = write_up(reproducer, list(_steps(spec, reproducer)), "The same outcome every time.")
    name = f"{reproducer.finding.kind}-{reproducer.finding.id}.toml"
    return save_with_report(reproducer, report, out / name, spec.root)


def _distinct(found: Iterable[Explained]) -> list[Explained]:
    """One for each id, the worst."""
    ranked = sorted(found, key=lambda each: (each.finding.order == "latent", WORST_FIRST.index(each.finding.kind)))
    return first_of_each(ranked, lambda each: each.finding.id)


def explore(spec: CheckSpec, runner: Runner, seed: int, orders: int | None, progress: Progress | None) -> Exploration:
    return _searched(Exploration(runner, spec.name, seed, orders, progress))


def _searched(exploration: Exploration) -> Exploration:
    try:
        exploration.run()
    except PastDeadline:
        exploration.stop("the time ran out")
    exploration.explained = _distinct(exploration.explained)
    return exploration


def report_of(spec: CheckSpec, exploration: Exploration, out: Path | None) -> Report:
    runner = exploration.runner
    if not exploration.variants:
        return Report(inconclusive=f"{exploration.stopped} before the target had run once")
    report = Report(variants=exploration.variants, sites=len(runner.known_sites), notes=list(_notes(spec, exploration)))
    report.details = {"runs": runner.runs, "hash_seeds": exploration.hash_seeds, "exhaustive": exploration.exhaustive}
    versions: Mapping[str, str] = {}
    for explained in exploration.explained:
        finding = explained.finding
        if is_note(finding, spec.strict):
            report.notes.append(_latent_note(finding, spec.root))
            continue
        if out is not None:
            blamed = [module for each in exploration.explained for module in each.cause.modules]
            versions = versions or runner.session.versions(blamed)
            finding = _saved(spec, _reproducer(spec, exploration, explained, versions), out)
        report.add([finding])
    if not report.findings:
        report.inconclusive = _why_untested(spec, exploration.base) or exploration.unsettled
    return report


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
    with Runner(spec.new_session, jobs, monotonic() + (time or math.inf)) as runner:
        exploration = Exploration(runner, spec.name, seed, orders, progress)
        try:
            _searched(exploration)
        except KeyboardInterrupt:
            exploration.stop("the check was interrupted")
            exploration.explained = _distinct(exploration.explained)
            raise Interrupted(report_of(spec, exploration, out)) from None
        return report_of(spec, exploration, out)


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
