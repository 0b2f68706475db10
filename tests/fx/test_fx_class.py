import subprocess
from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_class_in_its_own_interpreter(torch_python, tmp_path):
    checks = Path(__file__).with_name("class_checks.py")
    done = subprocess.run([torch_python, checks], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-5000:]
