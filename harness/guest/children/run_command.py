"""The script that stands for a command: it runs its arguments, and ends as they do."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from ..core.control import state
from ..invoke import BadTarget


def run(command: Sequence[str], **options: Any) -> subprocess.CompletedProcess[Any]:
    """Every Python below a command is a new process, so any run can have a hash seed of its own."""
    os.environ["PYTHONHASHSEED"] = str(state.variant.order["hash_seed"])
    try:
        return subprocess.run(command, check=False, **options)
    except OSError as error:
        advice = "; put its folder on PATH, or name its environment with --python" if os.sep not in command[0] else ""
        raise BadTarget(f"{command[0]} cannot be run: {error.strerror}{advice}") from None


if __name__ == "__main__":
    sys.exit(run(sys.argv[1:]).returncode)
