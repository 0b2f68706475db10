"""Runs a command with the recorder in each of its Pythons, and files what that saw."""

from __future__ import annotations

import json
import os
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
from anyorder.harness.guest.children import startup
from anyorder.harness.guest.core.loading import Plugin
from anyorder.harness.interrupts import STOP_SIGNALS
from anyorder.harness.paths import cache_folder, write_atomically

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
    unloadable: str = ""
    """Why one of the command's Pythons could not load the plug-in. That is no fault if it runs no pass."""


def record(plugin: Plugin, command: Sequence[str], out: Path) -> Recording:
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="anyorder-record-", ignore_cleanup_errors=True) as spool:
        settings = {"plugin": plugin, "spool": spool, "folder": str(Path.cwd().resolve())}
        environment = startup.environment(os.environ, "record.recorder", settings, str(cache_folder() / "guest"))
        recording = Recording(_run(command, environment))
        for log in sorted(Path(spool).glob("*.log")):
            _file(log, out, recording)
    return recording


def _run(command: Sequence[str], environment: dict[str, str]) -> int:
    """An interrupted command is left to end in its own way, and what it handed over until then is kept."""
    try:
        process = subprocess.Popen(command, env=environment)
    except OSError as error:
        raise UsageError(f"{command[0]}: it cannot be run: {error.strerror}") from error

    def pass_on(number: int, _: object) -> None:
        if number != signal.SIGINT:  # The terminal sends Ctrl-C to the command too.
            process.send_signal(number)

    handled = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, pass_on) for number in handled}
    try:
        status = process.wait()
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    return status if status >= 0 else _SIGNALLED - status


def _file(log: Path, out: Path, recording: Recording) -> None:
    with log.open(encoding="utf-8") as lines:
        for line in lines:
            seen: dict[str, Any] = json.loads(line) if line.endswith("\n") else {"error": "its process was killed"}
            if "unloadable" in seen:
                recording.unloadable = seen["unloadable"]
            elif "error" in seen:
                recording.errors[seen["error"]] += 1
            else:
                file = out / seen["file"]
                if not file.exists():
                    write_atomically(file, log.with_name(file.name).read_bytes())
                add_record(file, [RecordedPass(**each) for each in seen["passes"]])
                recording.graphs.add(file.name)
                recording.passes.update(each["name"] for each in seen["passes"])
