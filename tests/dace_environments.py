"""Interpreters with pinned releases of DaCe. Each is built once, with uv, into the user's cache folder."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

_BEFORE_2 = ("networkx<3.6", "numpy<2", "setuptools<80")
PINS = {
    **{release: (f"dace=={release}", *_BEFORE_2) for release in ("0.16.1", "1.0.0", "1.0.1", "1.0.2")},
    "2.0.0b2": ("dace==2.0.0b2",),
    "1.0.2 with networkx 3.6": ("dace==1.0.2", "networkx>=3.6,<3.7", "numpy<2", "setuptools<80"),
}
_PYTHON = "3.11"  # The old releases install on nothing newer than 3.12.


def _base_interpreter():
    if sys.version.startswith(_PYTHON):
        return sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    return str(max(pyenv.glob(f"versions/{_PYTHON}.*/bin/python"), default=_PYTHON))


def python_with(release):
    return python_having(f"dace-{release.split()[0]}", PINS[release])


def python_having(name, pins):
    """Raises if the environment cannot be built, so that no test is skipped in silence."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "anyorder-tests")
    home = cache / f"{name}-{hashlib.sha256(repr(pins).encode()).hexdigest()[:8]}"
    cache.mkdir(parents=True, exist_ok=True)
    with open(f"{home}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "ready").exists():
            shutil.rmtree(home, ignore_errors=True)
            uv = [sys.executable, "-m", "uv", "--quiet"]
            subprocess.run([*uv, "venv", "--python", _base_interpreter(), home], check=True)
            subprocess.run([*uv, "pip", "install", "--python", home, *pins], check=True)
            (home / "ready").touch()
    return str(home / "bin" / "python")


if __name__ == "__main__":
    print(python_with(sys.argv[1]))
