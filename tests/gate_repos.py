"""Scratch git repositories for the gate's tests."""

import contextlib
import json
import os
import subprocess
import sys
import sysconfig
import textwrap
import venv
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from anyorder.cli.config import load_config
from anyorder.cli.gate.gating import GateOptions, run_gate
from anyorder.harness import UsageError
from anyorder.harness.reports.text import to_text

CONFIG = """
[tool.anyorder]
packages = ["comp"]
checks = ["checks/cases.py::lowering"]
orders = 2
"""
CASES = """
from comp import lower

def lowering():
    return lower(["b", "a", "c"])
"""
CLEAN = """
def lower(names):
    live = set(names)
    return [name.upper() for name in sorted(live)]
"""
BUGGY = CLEAN.replace("sorted(live)", "live")

_NOT_INHERITED = ("GITHUB_", "GIT_", "PYTHONDONTWRITEBYTECODE")


@dataclass
class Ran:
    code: int
    out: str
    err: str
    report: dict

    @property
    def states(self):
        return [finding["state"] for finding in self.report["findings"]]

    @property
    def blamed(self):
        return [(each["state"], each["blame"][0]["file"], each["blame"][0]["line"]) for each in self.report["findings"]]

    @property
    def notes(self):
        return "\n".join(self.report["notes"])


class Repo:
    def __init__(self, top):
        self.top = Path(top)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        self.env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

    @classmethod
    def create(cls, top, files):
        """`files` are committed on main, and a branch is checked out."""
        repo = cls(top)
        repo.top.mkdir(parents=True)
        repo.git("init", "--initial-branch=main")
        repo.write({".git/info/exclude": "__pycache__/"})
        repo.commit(files)
        repo.git("checkout", "-b", "work")
        return repo

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, *arguments]
        return subprocess.run(command, cwd=self.top, env=self.env, check=True, capture_output=True, text=True).stdout

    def write(self, files):
        """None removes a file."""
        for name, text in files.items():
            path = self.top / name
            if text is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")

    def commit(self, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=change")

    def make_base(self):
        self.git("branch", "--force", "main")

    def run(self, *arguments, folder=".", **env):
        report = self.top.parent / "report.json"
        report.unlink(missing_ok=True)
        done = subprocess.run(
            [sys.executable, "-P", "-m", "anyorder.cli", *map(str, arguments), "--json", str(report)],
            cwd=self.top / folder,
            env={**self.env, **env},
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return Ran(done.returncode, done.stdout, done.stderr, json.loads(report.read_text()) if report.exists() else {})

    def gate(self, *arguments, **options):
        """In this process where no flag is given, which saves an interpreter's start."""
        if arguments or options:
            return self.run("gate", "--base", "main", *arguments, **options)
        with contextlib.chdir(self.top), mock.patch.dict(os.environ, self.env, clear=True):
            try:
                verdict = run_gate(load_config(), GateOptions("main"))
            except UsageError as error:
                return Ran(2, "", str(error), {})
            return Ran(verdict.exit_code, to_text(verdict), "", verdict.to_data())


def project(source=CLEAN, config=CONFIG, package="comp", cases=CASES):
    return {
        "pyproject.toml": config,
        "checks/cases.py": cases,
        f"{package}/__init__.py": "from .lowering import lower\n",
        f"{package}/lowering.py": source,
    }


def new_environment(folder):
    """Its python and its site-packages."""
    venv.create(folder, symlinks=True)
    return folder / "bin" / "python", Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
