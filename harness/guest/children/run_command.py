"""The script that stands for a command: it runs its arguments, and ends as they do."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from ..core.control import state
from ..invoke import BadTarget
from . import lit


def _run(command: Sequence[str], **options: Any) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(command, check=False, **options)
    except OSError as error:
        advice = "; put its folder on PATH, or name its environment with --python" if os.sep not in command[0] else ""
        raise BadTarget(f"{command[0]} cannot be run: {error.strerror}{advice}") from None


def main(command: Sequence[str]) -> None:
    # Every Python below a command is a new process, so any run can have a hash seed of its own.
    os.environ["PYTHONHASHSEED"] = str(state.variant.order["hash_seed"])
    if lit.is_lit(command):
        results = os.path.join(os.environ["TMPDIR"], "lit-results.json")
        finished = _run(lit.with_options(command, results), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        lit.report(results, finished.stderr.decode(errors="replace"))
    else:
        # A Makefile may run lit, whose workers would print their verdicts in no fixed order.
        os.environ["LIT_OPTS"] = f"{os.environ.get('LIT_OPTS', '')} {lit.ONE_WORKER}"
        sys.exit(_run(command).returncode)


if __name__ == "__main__":
    main(sys.argv[1:])
