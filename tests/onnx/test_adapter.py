import subprocess
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("name", ["adapter_checks.py", "user_model_checks.py", "script_checks.py"])
def test_the_adapter_in_its_own_interpreter(onnx_python, tmp_path, name):
    checks = Path(__file__).with_name(name)
    options = ["-q", "--noconftest", "-p", "no:cacheprovider", "-c", "/dev/null", "--basetemp", tmp_path / "inner"]
    done = subprocess.run([onnx_python, "-m", "pytest", *options, checks], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:]
