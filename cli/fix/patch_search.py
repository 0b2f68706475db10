"""Trying edits until one patch makes a subject steady, and verifying that patch."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from anyorder.harness.findings import Finding
from anyorder.harness.isolation.settings import exchange_folder
from anyorder.harness.patching.package import Sources
from anyorder.harness.patching.proposals import Proposer
from anyorder.harness.patching.source import CannotEdit, SourceEdit, apply_changes
from anyorder.harness.paths import portable
from anyorder.harness.reports.diagnostic import may_be_patched

from .patched_code import Files, PatchedCode
from .subject import FixSubject, Unverified

_MOST_SEARCHES = 16  # Each costs about as much as the check that gave the finding.
_PLAIN_PROCESSES = 6


@dataclass(frozen=True)
class Patch:
    """Some edits, and the findings that the code still gives with them."""

    files: Files
    edits: tuple[str, ...]
    remaining: Sequence[Finding]


class PatchSearch:
    """A depth-first search: edit the blamed lines, search again, and go on with whatever is blamed then.

    `why_hidden` says why a patch would hide a worse finding, which was saved for another subject, if it would.
    """

    def __init__(
        self, subject: FixSubject, why_hidden: Callable[[Files], str | None], progress: Callable[[str], None]
    ) -> None:
        self._subject, self._why_hidden, self._progress = subject, why_hidden, progress
        self.rejections: list[str] = []  # What was tried, and why it was not kept.
        self._searches = 0
        self._before: Sequence[Finding] = ()
        self._beyond_edits: set[str] = set()  # The ids of findings that were there before, and that no edit fits.

    def run(self, findings: Sequence[Finding]) -> Patch | None:
        """`findings` are all that the unchanged code gives."""
        self._before = findings
        start = Patch({}, (), findings)
        options = self._propose(start)
        self._beyond_edits = {finding.id for finding in findings} - set(options)
        patch = self._extend(start, options)
        if patch is None and self._searches >= _MOST_SEARCHES:
            self.rejections.append(f"the outcome still varied after {_MOST_SEARCHES} edits had been tried")
        return patch

    def has_no_edit(self, finding: Finding) -> bool:
        return finding.id in self._beyond_edits

    def _open(self, patch: Patch) -> list[Finding]:
        return [finding for finding in patch.remaining if finding.id not in self._beyond_edits]

    def _propose(self, patch: Patch) -> dict[str, list[SourceEdit]]:
        """By id, for the open findings that have any."""
        findings = [each for each in self._open(patch) if _may_have_edits(each)]
        try:
            proposer = Proposer(Sources(patch.files), findings)
            if proposer.needs_runs:
                self._progress("looking at the elements of the blamed sets")
                with tempfile.TemporaryDirectory(dir=exchange_folder()) as scratch:
                    proposer.learn([self._observe(patch, proposer, Path(scratch), seed) for seed in (1, 2)])
            return {finding.id: edits for finding in findings if (edits := proposer.edits_for(finding))}
        except CannotEdit as error:
            self.rejections.append(str(error))
            return {}

    def _observe(self, patch: Patch, proposer: Proposer, scratch: Path, seed: int) -> Path:
        log = scratch / str(seed)
        log.touch()
        with PatchedCode({**patch.files, **proposer.observed_files(log)}, self._subject.root):
            self._subject.run_once(seed)
        return log

    def _extend(self, patch: Patch, options: dict[str, list[SourceEdit]]) -> Patch | None:
        # An edit after which the same line is still blamed may have missed its set, so the others come first.
        doubtful = []
        for edits in _choices(list(options.values())):
            if (larger := self._try(patch, edits)) is None:
                continue
            if len(self._open(larger)) >= len(self._open(patch)) and _blames_its_own_edit(larger, patch):
                doubtful.append(larger)
            elif finished := self._finish(larger):
                return finished
        return next(filter(None, map(self._finish, doubtful)), None)

    def _finish(self, patch: Patch) -> Patch | None:
        if not self._open(patch):
            return self._verified(patch)
        options = self._propose(patch)
        if stuck := next((each for each in self._open(patch) if each.id not in options), None):
            return self._reject(
                patch.edits, f"the outcome then depends on an order{self._where(stuck)}, which cannot be patched"
            )
        return self._extend(patch, options)

    def _try(self, patch: Patch, edits: Sequence[SourceEdit]) -> Patch | None:
        """The patch with these edits too, unless that is no better."""
        if self._searches >= _MOST_SEARCHES:
            return None
        self._searches += 1
        descriptions = (*patch.edits, *(edit.description for edit in edits))
        self._progress(f"trying to {edits[0].description}")
        try:
            files = {**patch.files, **apply_changes(change for edit in edits for change in edit.changes)}
            with PatchedCode(files, self._subject.root) as code:
                remaining = list(map(code.with_real_paths, self._subject.search()))
        except (CannotEdit, Unverified) as error:
            return self._reject(descriptions, str(error))
        larger, known = Patch(files, descriptions, remaining), {each.id for each in self._before}
        if worse := next((each for each in self._open(larger) if each.kind != "divergent"), None):
            news = "it then fails" if worse.id in known else "it then fails in a new way"
            return self._reject(descriptions, f"{news}: {worse.summary}")
        if {each.id for each in self._open(patch)} <= {each.id for each in remaining}:
            return self._reject(descriptions, "the same line is still blamed")
        return larger

    def _verified(self, patch: Patch) -> Patch | None:
        left = {finding.id for finding in patch.remaining}
        if hidden := next((each for each in self._before if each.kind != "divergent" and each.id not in left), None):
            return self._reject(patch.edits, f"it would hide the {hidden.kind} finding {hidden.id}; fix that first")
        self._progress("running the patched code without anyorder")
        with PatchedCode(patch.files, self._subject.root):
            why = self._subject.why_plain_runs_differ(_PLAIN_PROCESSES)
        why = why or self._why_hidden(patch.files)
        return self._reject(patch.edits, why) if why else patch

    def _reject(self, edits: Sequence[str], why: str) -> Patch | None:
        self.rejections.append(f"tried to {', and '.join(edits)}, but {why}")
        return None

    def _where(self, finding: Finding) -> str:
        places = [f" at {portable(place.file, self._subject.root)}:{place.line}" for place in finding.blame[:1]]
        return "".join(places) or " elsewhere"


def _may_have_edits(finding: Finding) -> bool:
    """A campaign's finding does not say where its order comes from."""
    is_unsourced = finding.kind == "divergent" and not finding.sources
    takes_an_order = any(place.role in ("iterated", "created") for place in finding.blame)
    return takes_an_order and not finding.swap and (is_unsourced or may_be_patched(finding))


def _choices(options: list[list[SourceEdit]]) -> Iterator[list[SourceEdit]]:
    """First the best edit for every finding at once, which mostly holds. Then each edit for the first finding."""
    together: list[SourceEdit] = []
    for best, *_ in options:
        if not any(best.overlaps(other) for other in together):
            together.append(best)
    if len(together) > 1:
        yield together
    for edits in options[:1]:
        yield from ([edit] for edit in edits)


def _blames_its_own_edit(larger: Patch, patch: Patch) -> bool:
    before = Sources(patch.files)
    places = [place for finding in larger.remaining for place in finding.blame[:1]]
    return any(place.source.encode() not in before.content(Path(place.file)) for place in places)
