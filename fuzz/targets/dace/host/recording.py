"""Runs a command with the recorder on its Python path, and files what that saw."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from anyorder.fuzz.records import RecordedPass, add_record
from anyorder.harness.errors import UsageError
from anyorder.harness.paths import write_atomically

_GUEST_FILES = ("__init__.py", "recorder.py", "saving.py")
# Python imports this at start-up. It then steps aside for the `sitecustomize` that it hides, if there is one.
_SITECUSTOMIZE = """\
import importlib.util, os, sys

if sys.version_info >= (3, 9):
    import anyorder_recorder.recorder
    anyorder_recorder.recorder.install()
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
ours = sys.modules.pop("sitecustomize")
if importlib.util.find_spec("sitecustomize"):
    import sitecustomize
else:
    sys.modules["sitecustomize"] = ours
"""
_SIGNALLED = 128
"""A shell gives this plus the signal's number for a command that was killed."""


@dataclass
class Recording:
    """How the command ended, and what was saved."""

    status: int
    graphs: set[str] = field(default_factory=set)
    passes: set[str] = field(default_factory=set)
    errors: Counter[str] = field(default_factory=Counter)
    """Why graphs could not be saved."""


def record(command: Sequence[str], out: Path) -> Recording:
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="anyorder-record-", ignore_cleanup_errors=True) as scratch:
        site = Path(scratch)
        (site / "anyorder_recorder").mkdir()
        for name in _GUEST_FILES:
            shutil.copy(Path(__file__).parents[1] / "guest" / name, site / "anyorder_recorder")
        (site / "sitecustomize.py").write_text(_SITECUSTOMIZE, encoding="utf-8")
        path = os.pathsep.join(filter(None, (scratch, os.environ.get("PYTHONPATH"))))
        own = {"PYTHONPATH": path, "ANYORDER_RECORD_SPOOL": scratch, "ANYORDER_RECORD_START": str(Path.cwd().resolve())}
        recording = Recording(_run(command, {**os.environ, **own}))
        for spooled in sorted(site.glob("*.jsonl")):
            _file(spooled, out, recording)
    return recording


def _run(command: Sequence[str], environment: dict[str, str]) -> int:
    """An interrupted command is left to end in its own way, and what it handed over until then is kept."""
    try:
        process = subprocess.Popen(command, env=environment)
    except OSError as error:
        raise UsageError(f"{command[0]}: it cannot be run: {error.strerror}") from error
    # The terminal sends Ctrl-C to the command too.
    handlers = {signal.SIGINT: lambda *_: None, signal.SIGTERM: lambda *_: process.terminate()}
    earlier = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        status = process.wait()
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    return status if status >= 0 else _SIGNALLED - status


def _file(spooled: Path, out: Path, recording: Recording) -> None:
    with spooled.open(encoding="utf-8") as lines:
        for line in lines:
            seen: dict[str, Any] = json.loads(line) if line.endswith("\n") else {"error": "its process was killed"}
            if "error" in seen:
                recording.errors[seen["error"]] += 1
                continue
            file = out / f"{seen['graph']}.sdfg"
            if not file.exists():
                write_atomically(file, seen["text"])
            add_record(file, [RecordedPass(**each) for each in seen["passes"]])
            recording.graphs.add(seen["graph"])
            recording.passes.update(each["name"] for each in seen["passes"])
