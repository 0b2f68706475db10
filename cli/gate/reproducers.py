"""One saved reproducer, replayed at the head and held against the base."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from anyorder.cli.gate.results import Result, Sighting, Standing
from anyorder.cli.gate.trees import Tree, Trees
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding, Report, finding_id
from anyorder.harness.reports.verdict import Remark, Tested
from anyorder.harness.reproducer import Reproducer

# A replay imports the user's passes, so each side needs a process of its own. Where anyorder is the project, the
# base's anyorder answers, so this leans on no more of it than `replay_file`.
_REPLAY = """
import pickle, signal, sys
from anyorder.cli.replaying import replay_file
from anyorder.harness import UsageError
signal.signal(signal.SIGTERM, signal.default_int_handler)
try:
    answer = replay_file(*pickle.load(sys.stdin.buffer))
except UsageError as error:
    answer = error
with open(sys.argv[1], "wb") as stream:
    pickle.dump(answer, stream)
"""


def replay_in(tree: Tree, file: Path, trees: Trees, python: str | None, plant: bool = True) -> Report:
    """Raises `UsageError` where `anyorder replay` would."""
    trees.require_redirect(python)
    answer, pipe = trees.scratch / "answer", subprocess.PIPE
    answer.unlink(missing_ok=True)
    command, env = [sys.executable, "-P", "-c", _REPLAY, str(answer)], {**os.environ, **tree.env}
    with subprocess.Popen(command, cwd=tree.root, env=env, stdin=pipe, stdout=subprocess.DEVNULL, stderr=pipe) as child:
        try:
            errors = child.communicate(pickle.dumps((file, python, plant)))[1].decode(errors="replace")
        finally:
            child.terminate()  # Not killed: it has guests and folders of its own to clear away.
    report = pickle.loads(answer.read_bytes()) if answer.exists() else f"the replay failed: {errors.strip()}"
    if not isinstance(report, Report):
        raise UsageError(trees.plain(str(report)))
    return trees.report_at_head(report, tree)


def replay_on_base(
    file: Path, trees: Trees, python: str | None, plant: bool = True, tree: Tree | None = None
) -> Report:
    """The report is inconclusive if the base cannot run it."""
    # Replay would fall back on the project around the file, or on the target's source in it. Both are the head's.
    reproducer, copy = Reproducer.load(file), trees.scratch / "replayed" / file.name
    if reproducer.target["kind"] == "check":
        reproducer = replace(reproducer, program={})
    reproducer.save(copy, trees.head.root)
    (copy.parent / "pyproject.toml").touch()
    try:
        return replay_in(tree or trees.base, copy, trees, python, plant)
    except UsageError as error:
        return Report(inconclusive=str(error).replace(f"{copy}: ", ""))


class _Replay:
    def __init__(self, file: Path, trees: Trees, python: str | None) -> None:
        self.file, self.trees, self.python = file, trees, python
        self.name = os.path.relpath(file, trees.head.root)
        self.reproducer = Reproducer.load(file)
        self.head = self._at_head()
        self.result = Result(Tested("reproducer", self.name, file, python=python), self.head)

    def _at_head(self, plant: bool = True) -> Report:
        report = replay_in(self.trees.head, Path(self.name), self.trees, self.python, plant)
        report.findings = [replace(finding, reproducer=os.path.relpath(self.file)) for finding in report.findings]
        # Every fixed reproducer says that it searched again; what else it met is worth telling.
        report.notes = [note for note in report.notes if "recorded order" not in note]
        return report

    def _on_base(self, plant: bool = True) -> Report:
        return replay_on_base(self.file, self.trees, self.python, plant)

    def _status_on_base(self) -> str | None:
        try:
            return Reproducer.load(self.trees.base.root / self.name).status
        except UsageError:
            return None

    def _see(self, finding: Finding, standing: Standing, hint: str = "") -> None:
        sighting = Sighting(finding, standing)
        self.result.sightings.append(sighting.hinted(hint) if hint else sighting)

    def _remark(self, text: str) -> None:
        self.result.remarks.append(Remark(text, self.file))

    def _untested(self, reason: str) -> None:
        """Needing a package that is not here is no fault of the branch; breaking what the base could run is."""
        is_skipped = self._on_base().inconclusive is not None
        self.result.tested = replace(self.result.tested, untested=reason, is_skipped=is_skipped)

    def _is_uncovered(self) -> bool:
        """Whether the branch has only sharpened the test or check, so that it meets a bug of the base."""
        if self.reproducer.target["kind"] == "fuzz" or not self.trees.new_checks:
            return False
        report = replay_on_base(self.file, self.trees, self.python, tree=self.trees.mixed)
        return any(map(self.trees.is_in_old_code, report.findings))

    def _fails_while_open(self, finding: Finding) -> None:
        base = self._on_base()
        if base.inconclusive:
            self._see(finding, Standing.RECORDED, f"recorded as open; the base cannot run it: {base.inconclusive}")
        else:
            self._see(finding, Standing.ON_THE_BASE if base.findings or self._is_uncovered() else Standing.NEW)

    def _fails_though_fixed(self, finding: Finding) -> None:
        if self._status_on_base() == "fixed" and self._on_base().findings:
            self._see(finding, Standing.ON_THE_BASE)
            self._remark('it fails, also on the base, but says status = "fixed"')
        else:
            self._see(finding, Standing.NOT_FIXED, 'its reproducer says status = "fixed"')

    def _passes(self) -> None:
        is_open = self.reproducer.status == "open"
        if not is_open and self._status_on_base() == "fixed":
            return
        for finding in self._on_base().findings:
            self._see(replace(finding, reproducer=os.path.relpath(self.file)), Standing.FIXED)
        if is_open:
            self._remark('it no longer fails; set status = "fixed" so that it guards against a relapse')

    def _without_its_plant(self) -> None:
        """A planted fault is meant to fail. The real pass must be right on the same program."""
        report = self._at_head(plant=False)
        self.head.notes += [f"without its plant, {note}" for note in report.notes]
        for finding in report.findings:
            unplanted = replace(finding, id=finding_id("unplanted", finding.id))
            standing = Standing.ON_THE_BASE if self._on_base(plant=False).findings else Standing.NEW
            self._see(unplanted, standing, "it fails without its plant too; replay it with --no-plant")

    def run(self) -> Result:
        is_planted = bool(self.reproducer.target.get("plants"))
        if self.head.inconclusive:
            self._untested(self.head.inconclusive)
            return self.result
        if not self.head.findings:
            self._passes()
        for finding in self.head.findings:
            if is_planted:
                self._see(finding, Standing.RECORDED, "a planted fault")
            elif self.reproducer.status == "open":
                self._fails_while_open(finding)
            else:
                self._fails_though_fixed(finding)
        if is_planted:
            self._without_its_plant()
        return self.result


def gate_reproducer(file: Path, trees: Trees, python: str | None) -> Result:
    return _Replay(file, trees, python).run()
