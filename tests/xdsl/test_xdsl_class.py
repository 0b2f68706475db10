import subprocess
from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_class_in_its_own_interpreter(xdsl_python, tmp_path):
    checks = sorted(Path(__file__).parent.glob("*_checks.py"))
    options = ["-q", "--noconftest", "-p", "no:cacheprovider", "-c", "/dev/null", "--basetemp", tmp_path / "inner"]
    done = subprocess.run(
        [xdsl_python, "-m", "pytest", *options, *checks], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-5000:]
