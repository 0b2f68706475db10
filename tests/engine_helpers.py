"""Running the order engine on small targets that tests write."""

import fcntl
import functools
import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from anyorder.harness import check
from anyorder.harness.paths import cache_folder

VERSIONS = ("3.10", "3.11", "3.12", "3.13", "3.14")


def write(source, name="target.py"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source), encoding="utf-8")
    return path


def check_source(source, target="target.py::run", **options):
    write(source)
    return check(target, **{"orders": 16, **options})


def marked(mark="# blame", name="target.py"):
    return {number for number, line in enumerate(Path(name).read_text().splitlines(), 1) if mark in line}


def blamed(report, role=None):
    """The best line of each finding, or all lines that have `role`."""
    places = (finding.blame[: None if role else 1] for finding in report.findings)
    return {place.line for some in places for place in some if role in (None, place.role)}


def anyorder(*words, **options):
    command = [sys.executable, "-m", "anyorder.cli", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def heed_ctrl_c():
    """For a child process. Under a shell's `&` it would inherit an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@functools.cache
def _fetch(version):
    home = cache_folder() / f"python-{version}"
    home.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{home}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "bin/python").exists() and shutil.which("micromamba"):
            command = ["micromamba", "create", "-y", "-q", "-p", home, "-c", "conda-forge", f"python={version}"]
            subprocess.run(command, capture_output=True, check=False)
    return home / "bin/python"


def _fetched(version):
    if not _fetch(version).exists():
        pytest.skip(f"no Python {version} on this machine, and micromamba could not fetch one")
    return str(_fetch(version))


def interpreter(version):
    """That Python, from pyenv, the PATH or conda-forge. CI must have all but the newest."""
    candidates = sorted(
        Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")).glob(f"versions/{version}.*/bin/python")
    )
    found = candidates[-1] if candidates else shutil.which(f"python{version}")
    if found is None and version == VERSIONS[-1]:
        return _fetched(version)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no Python {version} on this machine")
    return str(found)
