"""A test, and the settings with which pytest is started on a project."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from anyorder.harness.engine.order import HASH_SEED, MAX_HASH_SEED
from anyorder.harness.engine.process import DEFAULT_MEMORY
from anyorder.harness.paths import portable

DEFAULT_TIMEOUT = 300.0

# A hang is rerun many times, so it gets a limit that is short, yet far above what a busy machine adds.
_SHORTEST_LIMIT = 3.0
_SLOWDOWN_ALLOWED = 20


class Test(NamedTuple):
    """`name` is the test's name within its file."""

    file: str
    name: str

    def __str__(self) -> str:
        return f"{self.file}::{self.name}"

    def shown(self, root: Path) -> str:
        return f"{portable(self.file, root)}::{self.name}"


def hash_seed_in_environment() -> int | None:
    text = os.environ.get("PYTHONHASHSEED", "").strip()
    return int(text) if text.isascii() and text.isdigit() and int(text) <= MAX_HASH_SEED else None


@dataclass(frozen=True)
class Suite:
    """How to start pytest on a project. Paths in `arguments` are relative to `folder`.

    PYTEST_ADDOPTS is no part of `arguments`, which are saved in reproducers. pytest reads it from the environment.
    """

    root: Path
    folder: Path
    packages: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    folder_on_path: bool = False  # As under `python -m pytest`.
    seed: int = 0
    timeout: float = DEFAULT_TIMEOUT
    memory: int = DEFAULT_MEMORY
    python: str | None = None
    worker: Mapping[str, Any] = field(default_factory=dict)  # What xdist tells a worker about itself.
    vary: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    caches: tuple[str, ...] = ()  # Files below `root` that the tests do not get to see.
    pinned_hash_seed: int | None = field(default_factory=hash_seed_in_environment)

    @property
    def hash_seed(self) -> int:
        return HASH_SEED if self.pinned_hash_seed is None else self.pinned_hash_seed

    def limit_after(self, seconds: float) -> float:
        """How long to wait for a test that has once taken `seconds`."""
        return min(self.timeout, _SHORTEST_LIMIT + _SLOWDOWN_ALLOWED * seconds)
