"""A short campaign at the head that favours the changed passes, with each finding replayed on the base."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from unittest import mock

from anyorder.cli.config import Config
from anyorder.cli.gate.reproducers import replay_on_base
from anyorder.cli.gate.results import Result, Sighting, Standing
from anyorder.cli.gate.trees import Trees
from anyorder.harness.findings import Finding
from anyorder.harness.reports.verdict import Tested

_MAX_FAVOURED = 2000
_CLASS = re.compile(r"^class\s+([^\W_]\w*)\s*\(", re.MULTILINE)
_IMPORT = re.compile(r"^\s*(?:from\s+\S+\s+import\s*\([^()]*\)|(?:from|import)\s.*)", re.MULTILINE)


def _source(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace")


def changed_classes(trees: Trees) -> list[str]:
    """Those in the changed modules and in the modules that import one. The target knows which of them are passes."""
    changed = [trees.head.top / name for name in (*trees.modified, *trees.added) if name.endswith(".py")]
    stems = {file.stem for file in changed}

    def imports_a_changed_module(source: str) -> bool:
        return any(not stems.isdisjoint(re.findall(r"\w+", statement)) for statement in _IMPORT.findall(source))

    modules = (_source(trees.head.top / name) for name in trees.files if changed and name.endswith(".py"))
    sources = [*map(_source, changed), *filter(imports_a_changed_module, modules)]
    return list(dict.fromkeys(name for source in sources for name in _CLASS.findall(source)))[:_MAX_FAVOURED]


def _held_against_base(finding: Finding, trees: Trees, python: str | None) -> Sighting:
    base = replay_on_base(trees.head.root / (finding.reproducer or ""), trees, python)
    sighting = Sighting(finding, Standing.ON_THE_BASE if base.findings else Standing.NEW)
    if base.inconclusive:
        return sighting.hinted(f"counted as new, since the base cannot run its program: {base.inconclusive}")
    return sighting


def gate_campaign(config: Config, trees: Trees, python: str | None, seed: int, jobs: int) -> Result:
    """Reproducers are left in the scratch folder."""
    from anyorder.cli.campaigns import target_spec  # Slow to import, and many gates run no campaign.
    from anyorder.fuzz.campaign import Settings, run_campaign

    fuzz, limits = config.fuzz, config.campaign
    names = fuzz.get("target", "builtin"), fuzz.get("passes", ())
    trees.require_redirect(python)
    # Only its workers import the user's passes, and they start from this folder and environment.
    with contextlib.chdir(config.root), mock.patch.dict(os.environ, trees.head.env):
        settings = Settings(
            target_spec(*names, (), (), python, compile=fuzz.get("compile", True)),
            seed=seed,
            seconds=limits.get("time"),
            programs=limits.get("programs"),
            corpus=fuzz.get("corpus", ()),
            out=trees.scratch / "campaign",
            jobs=jobs,
            strict=config.options.get("strict", False),
            favour=tuple(changed_classes(trees)),
        )
        report = trees.report_at_head(run_campaign(settings), trees.head)
    name = f"fuzz {config.fuzz.get('target', 'builtin')}"
    tested = Tested("campaign", name, config.file, untested=report.inconclusive or "", python=python)
    return Result(tested, report, [_held_against_base(finding, trees, python) for finding in report.findings])
