"""Runs the standalone script of each saved DaCe finding on its release, with DaCe alone. Each must fail."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

import click

ROOT = Path(__file__).parents[1]


@click.command(help=__doc__)
@click.argument("pattern", default="*/*")
def main(pattern: str) -> None:
    passed = 0
    for script in sorted((ROOT / "reproducers" / "dace").glob(f"{pattern}/reproduce.py")):
        finder = [sys.executable, ROOT / "tests" / "dace_environments.py", script.parents[1].name]
        python = subprocess.check_output(finder, text=True).strip()
        with tempfile.TemporaryDirectory() as scratch:
            done = subprocess.run([python, script], cwd=scratch, capture_output=True, text=True, check=False)
        errors = [line for line in done.stderr.splitlines() if "Error" in line or "PYTHONHASHSEED" in line]
        print(f"{script.parents[1].name}/{script.parent.name}: exit {done.returncode} {''.join(errors[-1:])[:120]}")
        passed += done.returncode == 0
    sys.exit(passed > 0)


if __name__ == "__main__":
    main()
