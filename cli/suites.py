"""What a project's configuration says about its tests: how to run them, and which findings are accepted."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from anyorder.cli.config import Config
from anyorder.harness.engine.process import DEFAULT_MEMORY
from anyorder.harness.findings import Finding
from anyorder.harness.suites.arguments import package_names, varied
from anyorder.harness.suites.suite import Suite


def suite_in(project: Config, packages: Iterable[str] = (), vary: Iterable[str] = (), **fields: Any) -> Suite:
    """`packages` and `vary` are flags, which beat the configuration. `fields` are the other fields of the suite."""
    return Suite(
        root=project.root,
        packages=package_names(packages) or project.options.get("packages", ()),
        vary=varied(vary, project.options.get("vary", ())),
        memory=project.options.get("memory", DEFAULT_MEMORY >> 20) << 20,
        **fields,
    )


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
