"""The acceptances that apply to a test's finding."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from anyorder.cli.config import Config
from anyorder.harness.findings import Finding


def acceptance_in(project: Config) -> Callable[[Finding], str | None]:
    """Gives the reason for a finding in the configuration, or in a comment on a line that takes the order."""

    def reason_for(finding: Finding) -> str | None:
        from anyorder.cli.gate.acceptance import read_acceptances

        lines = {(Path(place.file).resolve(), place.line) for place in finding.blame if place.role == "iterated"}
        for each in read_acceptances(project, {file for file, _ in lines if file.is_file()}):
            if each.id in (finding.id, *finding.aliases) or (each.file, each.line) in lines:
                return each.reason
        return None

    return reason_for
