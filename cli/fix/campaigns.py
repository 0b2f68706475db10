"""A pass on one program that a campaign saved, as the subject of a fix."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from anyorder.cli.replaying import replay_file
from anyorder.fuzz.registry import open_target
from anyorder.fuzz.stored import from_reproducer
from anyorder.fuzz.targets.dialect.guest import pass_output
from anyorder.harness.findings import Finding
from anyorder.harness.paths import portable, project_root

from .generated_code import NoTest, TestFiles, rendered
from .plain_runs import SCRIPT, PlainRun
from .subject import FixSubject, Saved

_SCRIPT_SECONDS = 600.0
_SCRIPT_SHOWS_BUG = 1  # An exported script exits with 2 if it cannot run at all.


class CampaignSubject(FixSubject):
    """Its plain runs are those of a script: the one that the target exported, or one for the user's class."""

    def __init__(self, saved: Sequence[Saved], python: str | None) -> None:
        super().__init__(saved, python)
        spec, self._evidence = from_reproducer(saved[0].reproducer, saved[0].path)
        self._spec, self.root = replace(spec, python=python), project_root()

    def run_both_orders(self, saved: Saved, failing: Mapping[str, Any], passing: Mapping[str, Any]) -> None:
        _, evidence = from_reproducer(saved.reproducer, saved.path)
        with closing(open_target(self._spec)) as target:
            for variant, options in zip(evidence.variants, (failing, passing), strict=True):
                target.session.run(
                    variant.order, target.adapter_argument(evidence.case, variant.presentation), **options
                )

    def plain_run(self, saved: Saved | None) -> PlainRun | None:
        folder = (saved or self.saved[0]).path.with_suffix("")
        files = {file.name: file.read_bytes() for file in sorted(folder.glob("*")) if file.is_file()}
        is_exported = SCRIPT in files
        if not is_exported and not (files := self._files_for_users_class(files)):
            return None
        return PlainRun(
            landmark="pyproject.toml",
            folder=".",
            timeout=_SCRIPT_SECONDS,
            must_agree=not is_exported and self._evidence.failure.kind == "divergent",
            files=tuple(files.items()),
            failing_status=_SCRIPT_SHOWS_BUG,
            repeats_itself=is_exported,
        )

    def _files_for_users_class(self, saved_files: Mapping[str, bytes]) -> dict[str, bytes]:
        """A script that asks the class what a campaign asks, and the programs that it reads."""
        where, _, name = self._spec.name.rpartition(":")
        if not where or not all(part.isidentifier() for part in name.split(".")):
            return {}
        if self._spec.options or self._evidence.case.subject.options:
            return {}  # The script knows nothing of a pass's options, nor of the passes that set a program up.
        listings = {file: text for file, text in saved_files.items() if Path(file).stem in ("failing", "passing")}
        listings = listings or {"program.txt": self._evidence.case.subject.text.encode()}
        folder = Path(self._spec.path[0])
        if where.endswith(".py"):
            folder, where = (folder / where).parent, Path(where).stem
        script = rendered(
            "dialect_script.py.jinja",
            folder=portable(folder, self.root),
            module=where,
            name=name,
            passes=[step.name for step in self._evidence.case.steps],
            listings=list(listings),
            output_rule=_after_imports(inspect.getsource(pass_output)),
            kind=self._evidence.failure.kind,
        )
        return {SCRIPT: script.encode(), **listings}

    def why_plain_runs_differ(self, count: int) -> str | None:
        """A class may need more of anyorder than the script gives it, and then only the search verifies a patch."""
        return super().why_plain_runs_differ(count) if self.has_plain_test else None

    def run_once(self, hash_seed: int) -> None:
        replay_file(self.saved[0].path, self.python)

    def regression_test(self, saved: Saved, finding: Finding) -> TestFiles:
        run = self.plain_run(saved)
        if run is None:
            raise NoTest(
                "this finding has no script that reproduces it without anyorder; "
                "keep the reproducer, which `anyorder replay` and the pytest plugin run as a test"
            )
        return self.plain_test(run, finding, fails_always=True)


def _after_imports(source: str) -> str:
    *_, last = (node for node in ast.parse(source).body if isinstance(node, ast.Import | ast.ImportFrom))
    return "\n".join(source.splitlines()[last.end_lineno :]).strip()
