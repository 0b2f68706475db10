"""Verified patches for the new findings of a gate, for its Markdown report."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from anyorder.cli.config import Config
from anyorder.cli.defaults import python_for
from anyorder.cli.fix.fixing import Fixer
from anyorder.cli.fix.subject import Saved
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding
from anyorder.harness.patching.diffs import unified_diff
from anyorder.harness.reports.diagnostic import may_be_patched
from anyorder.harness.reports.verdict import Verdict
from anyorder.harness.stored.reproducer import Reproducer

_MOST_PATCHES = 3  # Each costs a few checks, and the gate has already failed.


def add_patches(verdict: Verdict, config: Config, progress: Callable[[str], None]) -> None:
    """The diffs apply at the top of the repository. Whatever comes of this, the verdict stays."""
    wanted = [finding for finding in verdict.in_state("new") if finding.reproducer and may_be_patched(finding)]
    for finding in wanted[:_MOST_PATCHES]:
        try:
            patched = replace(finding, patch=_diff_for(finding, verdict.top, config, progress))
        except (UsageError, OSError) as error:
            verdict.notes.append(f"no patch could be tried for {finding.id}: {error}")
        else:
            verdict.findings = [patched if each is finding else each for each in verdict.findings]


def _diff_for(finding: Finding, top: Path, config: Config, progress: Callable[[str], None]) -> str | None:
    path = Path(finding.reproducer or "")
    fixer = Fixer([Saved(path, Reproducer.load(path))], python_for(path, config), progress)
    [repair] = fixer.repairs(with_tests=False)
    if repair.patch is None or not all(file.is_relative_to(top) for file in repair.patch.files):
        return None
    return unified_diff(fixer.originals, repair.patch.files, top)
