"""What a child process needs to take part in a run, and how it is pointed to that."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import startup

HOOK_FOLDERS = "ANYORDER_CHILD_PATH"
"""A variable of the guest's: folders with a `sitecustomize` that every child must run, whatever its environment."""


class Lineage(NamedTuple):
    """Two numbers that tell a child from the others of its run."""

    steady: int = 0  # The same in every run. Children that start in no fixed sequence share one.
    unique: int = 0  # Never shared, and the same in every run wherever children start in a fixed sequence.


class Ticket(NamedTuple):
    """The run in force. Its process keeps this in a file, which it replaces for each test of a suite."""

    settings: Mapping[str, Any]  # The host's first request.
    order: Mapping[str, Any]
    detail: bool
    traced_frames: int  # For `tracemalloc`, if the run notes where sets are made.
    lines: Mapping[str, Sequence[int]]  # Those that the gate traces, by file.
    mailbox: str
    hook_folders: list[str]

    @classmethod
    def read(cls, path: str) -> Ticket:
        with open(path, "rb") as stream:
            return cls(*json.load(stream))

    def write(self, path: str) -> None:
        draft = f"{path}.{os.getpid()}"
        append_line(draft, self)
        os.replace(draft, path)

    def environment(
        self, path: str, env: Mapping[str, str], original: Mapping[str, str], **more: Any
    ) -> dict[str, str]:
        """`env`, changed so that a Python joins the run. `path` is the ticket's, and `more` goes to `joining.enter`."""
        seeded = {**env, "PYTHONHASHSEED": env.get("PYTHONHASHSEED") or str(self.order["hash_seed"])}
        return startup.environment(
            seeded,
            "children.joining",
            {"ticket": path, **more},
            self.settings["bytecode"],
            hook_folders=self.hook_folders,
            failure_log=unfollowed_log(self.mailbox),
            original=original,
        )

    def report_unfollowed(self, program: str, why: str, is_python: bool) -> None:
        append_line(unfollowed_log(self.mailbox), {"program": program, "why": why, "is_python": is_python})


def unfollowed_log(mailbox: str) -> str:
    return f"{mailbox}.unfollowed"


def append_line(path: str, data: object) -> None:
    """By descriptor, or the engine would take the file for one that the target writes."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    try:
        os.write(descriptor, json.dumps(data).encode() + b"\n")
    finally:
        os.close(descriptor)
