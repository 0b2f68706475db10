"""Runs campaigns on the passes in `fuzz_passes`."""

import subprocess
import sys
import time
from pathlib import Path

from anyorder.fuzz.campaign import Settings, run_campaign
from anyorder.fuzz.targets import TargetSpec

TESTS = Path(__file__).parent
REPRODUCERS = TESTS.parent / "reproducers"
ANYORDER = [sys.executable, "-m", "anyorder.cli"]

ADD = """format 1
graph main {
  argument A: float64[4]
  argument B: float64[4]
  state s0 {
    n1 = access A
    n2 = tasklet (x0, x1) -> (y) { y = x0 + x1 }
    n3 = access B
    n1 -> n2.x0: A[0]
    n1 -> n2.x1: A[1]
    n2.y -> n3: B[0]
  }
}
"""


def spec(name):
    return TargetSpec(f"fuzz_passes:{name}", compile=False, path=(str(TESTS),))


def campaign(name, out, observer=None, **options):
    return run_campaign(Settings(spec(name), **{"seed": 1, "out": out, **options}), observer)


def corpus(folder, text=ADD):
    (folder / "add.air").write_text(text)
    return (folder / "add.air",)


def anyorder(*arguments, cwd, **options):
    return subprocess.run([*ANYORDER, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, **options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value
