"""What a guest does so that the private view of the project behaves as the real one would."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import bytecode, renames


def install(settings: Mapping[str, Any]) -> None:
    """`settings` is the host's first request."""
    view = settings["view"]
    bytecode.install(view, settings["cache"])
    if view["is_overlay"]:
        renames.install()
