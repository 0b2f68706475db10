"""Running `replay` and `fuzz` for one side. They import the user's passes themselves, so each gets a new process."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from anyorder.cli.gate.trees import Tree, Trees
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding, Report

_COUNTS = ("programs", "variants", "compiled", "sites")


def _errors_of(command: list[str], tree: Tree, scratch: str) -> str:
    env = {**os.environ, **tree.env, "HYPOTHESIS_STORAGE_DIRECTORY": scratch}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=tree.root, env=env, stdin=quiet, stdout=quiet, stderr=subprocess.PIPE) as child:
        try:
            return child.communicate()[1].decode(errors="replace").strip() or f"exit status {child.returncode}"
        except KeyboardInterrupt:
            child.terminate()  # Not killed: it has guests and folders of its own to clear away.
            child.communicate()
            raise


def run_anyorder(trees: Trees, tree: Tree, arguments: list[str], python: str | None) -> Report:
    """Raises `UsageError` if the command gives no report."""
    trees.require_redirect(python)
    with tempfile.TemporaryDirectory(dir=trees.scratch) as scratch:
        file = Path(scratch, "report.json")
        command = [sys.executable, "-P", "-m", "anyorder.cli", "--isolated", *arguments, f"--json={file}"]
        errors = _errors_of(command + [f"--python={python}"] * bool(python), tree, scratch)
        if not file.exists():
            raise UsageError(trees.plain(errors.removeprefix("anyorder: ")))
        data = json.loads(file.read_text(encoding="utf-8"))
    notes = [trees.plain(note) for note in data["notes"]]
    report = Report([trees.at_head(Finding.from_data(each), tree) for each in data["findings"]], notes)
    report.programs, report.variants, report.compiled, report.sites = (data[name] for name in _COUNTS)
    if data["status"] == "inconclusive":
        report.inconclusive = notes.pop(0) if notes else "nothing was tested"
    return report
