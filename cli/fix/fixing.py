"""The course of `fix`: for each reproducer a regression test, and either a verified patch or the reason for none."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name

from anyorder.cli.replaying import replay_file
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding
from anyorder.harness.patching.diffs import unified_diff
from anyorder.harness.reports.diagnostic import may_be_patched
from anyorder.harness.stored.reproducer import Reproducer
from anyorder.harness.stored.saving import save_files

from .first_branch import describe_first_branch
from .generated_code import NoTest, TestFiles
from .oracles import NoFaultFound, ask_oracles
from .patch_search import Patch, PatchSearch
from .patched_code import Files, PatchedCode, import_folder
from .places import with_current_places
from .subject import FixSubject, Saved, Unverified, UsersTarget

# By the `kind` of a reproducer's target. Each is imported when needed, since a campaign's imports are slow.
_SUBJECTS = {"check": "checks:CheckSubject", "pytest": "suites:SuiteSubject", "fuzz": "campaigns:CampaignSubject"}
TESTS_FOLDER = "regression"


@dataclass(frozen=True)
class VerifiedPatch:
    """A patch that may be offered."""

    files: Files
    edits: tuple[str, ...]
    diff: str
    folder: Path  # In which `patch -p1` applies the diff.
    root: Path


@dataclass
class Repair:
    """What `fix` has for one reproducer."""

    saved: Saved
    finding: Finding
    patch: VerifiedPatch | None = None
    why_no_patch: list[str] = field(default_factory=list)
    oracle: str = ""  # What the oracles of the IRs did and did not check, if they had no objection.
    first_branch: str = ""
    test: Path | None = None
    why_no_test: str = ""
    why_unjudged: str = ""  # Why it could not be replayed.


class Fixer:
    """Repairs the findings of some reproducers, without changing any file of the project."""

    def __init__(self, saved: Sequence[Saved], python: str | None, progress: Callable[[str], None]) -> None:
        self._saved, self._python, self._progress = saved, python, progress
        self.originals: dict[Path, bytes] = {}  # Each blamed or patched file, as it was when it was first looked at.

    def repairs(self, with_tests: bool = True) -> Iterator[Repair]:
        groups: dict[str, list[Saved]] = {}
        for each in self._saved:
            identity = [each.reproducer.target, each.reproducer.program]
            groups.setdefault(json.dumps(identity, sort_keys=True, default=str), []).append(each)
        for subject in [self._subject_of(group) for group in groups.values()]:
            yield from self._repair(subject, with_tests)

    def _subject_of(self, group: list[Saved]) -> FixSubject:
        path, reproducer = group[0]
        if (kind := reproducer.target["kind"]) not in _SUBJECTS:
            raise UsageError(f"{path}: target.kind is {kind!r}, which this anyorder cannot fix")
        subject: FixSubject = resolve_name(f"{__package__}.{_SUBJECTS[kind]}")(group, self._python)
        return subject

    def _repair(self, subject: FixSubject, with_tests: bool) -> list[Repair]:
        repairs = [self._replayed(each, subject.root) for each in subject.saved]
        failing = [repair for repair in repairs if not repair.why_no_patch]
        self._remember(Path(place.file) for repair in failing for place in repair.finding.blame)
        for repair in failing:
            if with_tests:
                self._add_test(subject, repair)
            if repair.finding.kind != "divergent":
                self._explain_failure(subject, repair)
        divergent = [repair for repair in failing if repair.finding.kind == "divergent"]
        if divergent and not self._has_oracle_objected(subject, divergent):
            self._add_patch(subject, divergent, [repair.finding for repair in failing])
        return repairs

    def _remember(self, paths: Iterator[Path]) -> None:
        for path in paths:
            if path not in self.originals and path.is_file():
                self.originals[path] = path.read_bytes()

    def _replayed(self, saved: Saved, root: Path) -> Repair:
        """With the finding as today's code gives it, since lines may have moved."""
        self._progress(f"replaying {saved.path.name}")
        report = replay_file(saved.path, self._python)
        if report.findings:
            return Repair(saved, with_current_places(report.findings[0], root))
        finding = replace(saved.reproducer.finding, reproducer=str(saved.path))
        why = report.why_unjudged
        reason = f"it cannot be replayed: {why}" if why else "it no longer fails"
        return Repair(saved, finding, why_no_patch=[reason], why_no_test=reason, why_unjudged=why or "")

    def _add_test(self, subject: FixSubject, repair: Repair) -> None:
        self._progress(f"making a regression test for {repair.finding.id}")
        try:
            files = subject.regression_test(repair.saved, repair.finding)
            repair.test = _save_test(files, repair.saved.path.parent / TESTS_FOLDER)
        except NoTest as why:
            repair.why_no_test = str(why)
        except OSError as error:
            repair.why_no_test = f"it could not be saved beside the reproducer: {error.strerror}"

    def _explain_failure(self, subject: FixSubject, repair: Repair) -> None:
        if repair.finding.order == "any":
            repair.why_no_patch = ["it fails in every order, so sorting cannot fix it"]
            return
        repair.why_no_patch = ["the code fails in one order, so sorting would only hide the bug"]
        self._progress(f"tracing the failing and passing runs of {repair.finding.id}")
        repair.first_branch = describe_first_branch(subject, repair.saved, repair.finding)

    def _has_oracle_objected(self, subject: FixSubject, repairs: list[Repair]) -> bool:
        """If so, the repairs are told why. None of them gets a patch then, since they would share it."""
        patchable = [repair.saved for repair in repairs if may_be_patched(repair.finding)]
        if not (patchable and isinstance(subject, UsersTarget)):
            return False
        self._progress("checking that the target's graphs are correct in each order")
        verdict = ask_oracles(subject, patchable)
        if isinstance(verdict, NoFaultFound):
            for repair in repairs:
                repair.oracle = verdict.checked
            return False
        for repair in repairs:
            repair.why_no_patch = [verdict.message, "sorting would only hide that bug"]
            if repair.saved is verdict.saved:
                self._progress(f"tracing the failing and passing runs of {repair.finding.id}")
                is_swapped = verdict.is_in_passing_order
                repair.first_branch = describe_first_branch(subject, repair.saved, repair.finding, is_swapped)
        return True

    def _add_patch(self, subject: FixSubject, repairs: list[Repair], given: list[Finding]) -> None:
        search = PatchSearch(subject, lambda files: self._why_hidden(subject, files), self._progress)
        try:
            patch = search.run([*given, *subject.other_findings()])
        except Unverified as error:
            patch, search.rejections = None, [f"a search of the unchanged code gave no verdict: {error}"]
        verified = self._offered(patch, subject.root) if patch else None
        for repair in repairs:
            if patch and all(each.id != repair.finding.id for each in patch.remaining):
                repair.patch = verified
            elif search.has_no_edit(repair.finding) and not (search.rejections and len(repairs) == 1):
                repair.why_no_patch = [_why_no_edit(repair.finding)]
            else:
                repair.why_no_patch = search.rejections

    def _offered(self, patch: Patch, root: Path) -> VerifiedPatch:
        self._remember(iter(patch.files))
        folder = Path(os.path.commonpath([import_folder(path, root) for path in patch.files]))
        return VerifiedPatch(patch.files, patch.edits, unified_diff(self.originals, patch.files, folder), folder, root)

    def _why_hidden(self, subject: FixSubject, files: Files) -> str | None:
        """A failure that was saved beside these reproducers, from another target, must survive the patch."""
        for path, reproducer in self._failures_nearby(subject):
            if any(file.as_posix().endswith(place.file) for file in files for place in reproducer.finding.blame):
                with PatchedCode(files, subject.root):
                    is_gone = replay_file(path, self._python).status == "clean"
                if is_gone and replay_file(path, self._python).findings:
                    return f"it would hide the {reproducer.finding.kind} finding of {path}; fix that first"
        return None

    def _failures_nearby(self, subject: FixSubject) -> Iterator[Saved]:
        own = [each.path for each in subject.saved]
        beside = sorted(file for folder in {path.parent for path in own} for file in folder.glob("*.toml"))
        for path in dict.fromkeys([*(each.path for each in self._saved), *beside]):
            try:
                reproducer = Reproducer.load(path)
            except UsageError:  # Other TOML files may lie there.
                continue
            if path not in own and reproducer.finding.kind != "divergent" and reproducer.finding.order != "any":
                yield Saved(path, reproducer)


def _save_test(files: TestFiles, folder: Path) -> Path:
    name, *others = files

    def files_for(path: Path) -> dict[Path, str | bytes]:
        return {path: files[name], **{path.with_suffix("") / other: files[other] for other in others}}

    return save_files(folder / name, files_for)


def _why_no_edit(finding: Finding) -> str:
    if finding.swap:
        return "it depends on the order in which the graph was built, and there is no set to sort"
    if not finding.blame:
        return "the finding names no line"
    if finding.blame[0].role == "changed":
        return "it comes from what an earlier call left behind, and only sets and directory listings are patched"
    if finding.sources and not may_be_patched(finding):
        return f"it comes from {' and '.join(finding.sources)}, and only sets and directory listings are patched"
    return (
        "no set on the blamed line can be sorted or turned into a dict; "
        "sorting needs a key that differs for each element and is the same in every run"
    )
